"""A CSI caller on a real socket, and the mock as a process of its own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import grpc

from mockdriver.control.client import AsyncClient
from mockdriver.protocol.endpoints import CHANNEL_OPTIONS, grpc_target
from mockdriver.protocol.methods import METHODS
from mockdriver.support.loop import run

PUBLISH = "ControllerPublishVolume"
UNPUBLISH = "ControllerUnpublishVolume"
PATIENCE = 30


def capability(mode="SINGLE_NODE_WRITER", kind="mount"):
    return {kind: {}, "access_mode": {"mode": mode}}


class Caller:
    def __init__(self, endpoint):
        self.channel = grpc.insecure_channel(grpc_target(endpoint), CHANNEL_OPTIONS)

    def start(self, rpc, timeout=PATIENCE, **fields):
        method = METHODS[rpc]
        send = self.channel.unary_unary(
            method.path, method.request.SerializeToString, method.response.FromString
        )
        return send.future(method.request(**fields), timeout=timeout, wait_for_ready=True)

    def call(self, rpc, **fields):
        return self.start(rpc, **fields).result()

    def code(self, rpc, **fields):
        return self.start(rpc, **fields).code().name

    def publish(self, volume="vol-1", node="node-1", mode="SINGLE_NODE_WRITER", **fields):
        fields.setdefault("volume_capability", capability(mode))
        return self.code(PUBLISH, volume_id=volume, node_id=node, **fields)

    def unpublish(self, volume="vol-1", node="node-1", **fields):
        return self.start_unpublish(volume, node, **fields).code().name

    def start_unpublish(self, volume="vol-1", node="node-1", **fields):
        return self.start(UNPUBLISH, volume_id=volume, node_id=node, **fields)

    def create(self, name, **fields):
        return self.call("CreateVolume", name=name, volume_capabilities=[capability()], **fields)


def attached(mock, volume="vol-1"):
    return list(mock.state().volumes[volume].published_to)


def time_out_unpublish(mock, caller):
    """An unpublish that reached the mock and then met its deadline, once it has ended there."""
    # On a busy machine a short deadline can pass before the call arrives.
    for seconds in (0.4, 4, PATIENCE):
        assert caller.unpublish(timeout=seconds) == "DEADLINE_EXCEEDED"
        if arrived := mock.calls(UNPUBLISH):
            return mock.wait_for_call(UNPUBLISH, count=len(arrived), ended=True)
    raise AssertionError("no call reached the mock")


def read_journal(mock, after=0, wait=0.0):
    client = AsyncClient(mock.control)
    try:
        return run(client.read_journal(after, wait))
    finally:
        run(client.close())


def wait_until_detached(mock):
    cursor = read_journal(mock, None).cursor
    while attached(mock):
        page = read_journal(mock, cursor, wait=PATIENCE)
        assert page.entries, "the volume stayed attached"
        cursor = page.cursor


def environment(**variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("CSI_", "GRPC_"))}
    return inherited | variables


def python(*arguments, cwd=None, **variables):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=120,
        cwd=cwd,
        env=environment(**variables),
    )


@contextmanager
def serving(*arguments, **variables):
    """`csi-mockdriver serve`, and its ready line."""
    with subprocess.Popen(
        [sys.executable, "-m", "mockdriver", "serve", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=environment(**variables),
    ) as process:
        try:
            ready = process.stdout.readline()
            assert ready, process.stderr.read()
            yield process, json.loads(ready)
        finally:
            process.terminate()
