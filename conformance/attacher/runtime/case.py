"""Everything that one case runs on, wired together. It lives on the shared event loop."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, aclosing, suppress
from functools import partial
from typing import Any

import aiohttp

from conformance.attacher.proxy.server import Proxy
from conformance.attacher.runtime.environment import Environment
from conformance.attacher.runtime.supervisor import Supervisor
from conformance.attacher.runtime.waiting import Waiting
from conformance.kube.cleanup import remove_labelled
from conformance.kube.client import (
    CASE_LABEL,
    MERGE_PATCH,
    RUN_LABEL,
    Api,
    ApiError,
    Object,
    explain,
    lines,
)
from conformance.process.children import child_environment, private_directory, read_log
from conformance.recording.log import EventLog
from conformance.recording.objects import RECORDED, ObjectRecorder
from conformance.recording.recorder import Recorder
from mockdriver import Config
from mockdriver.control.client import AsyncClient, ControlError
from mockdriver.server.server import Server

TAG = re.compile(r"-cc([0-9a-f]{6})[0-9a-f]{6}$")
"""Ends the name of everything that a case makes. Its group is the run's ID."""


class CaseRuntime:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.tag = f"cc{environment.run_id}{secrets.token_hex(3)}"
        self.proxy: Proxy | None = None
        self.supervisor: Supervisor | None = None
        self._stack = AsyncExitStack()

    async def open(self, log: EventLog) -> None:
        environment, stack = self.environment, self._stack
        self._directory = stack.enter_context(private_directory())
        control = environment.mock_control or await self._serve_mock()
        self.mock = AsyncClient(control)
        stack.push_async_callback(self.mock.close)
        selector = f"{CASE_LABEL}={self.tag}"
        if environment.mock_control:
            self.driver = (await self.mock.state()).name
            stack.push_async_callback(forget_in_mock, self.mock, self.tag)
        if not environment.api.cluster.private:
            stack.push_async_callback(self._remove_objects, selector)

        only = self.tag if environment.mock_control else ""
        self.recorder = Recorder(log, self.mock, only)
        await stack.enter_async_context(aclosing(self.recorder))
        await self.recorder.start()
        watch = partial(_watch, environment.api, selector)
        self.objects = ObjectRecorder(self.recorder, watch, environment.command is not None)
        await self.objects.start()
        if environment.command:
            self.proxy = Proxy(
                environment.api,
                self.recorder,
                self.objects,
                selector,
                environment.credentials.proxy_token,
            )
            url = await self.proxy.start(environment.tls)
            stack.push_async_callback(self.proxy.aclose)
            environment.credentials.write_kubeconfig(
                self.kubeconfig, url, environment.credentials.proxy_token
            )
        self.waiting = Waiting(self.recorder, self.proxy, environment)

    async def aclose(self) -> None:
        await self._stack.aclose()

    def launch(self, tuning: Mapping[str, str]) -> None:
        assert self.environment.command
        assert self.proxy
        socket, kubeconfig = str(self._socket), str(self.kubeconfig)
        self.supervisor = self.waiting.supervisor = Supervisor(
            self.recorder,
            self.environment.command.argv(socket, kubeconfig, tuning),
            # What stays in a buffer is not in the log when that is searched for secrets.
            child_environment(
                KUBECONFIG=kubeconfig, CSI_ENDPOINT=f"unix://{socket}", PYTHONUNBUFFERED="1"
            ),
            self._directory / "attacher.log",
            self.proxy.forget_attacher,
        )
        self._stack.callback(self.supervisor.close)
        self.supervisor.start()

    def log(self) -> str:
        text = read_log(self._directory / "attacher.log")
        return text.replace(self.environment.credentials.proxy_token, "<redacted>")

    async def create(self, kind: str, name: str, body: Object, **metadata: Any) -> None:
        labels = {RUN_LABEL: self.environment.run_id, CASE_LABEL: self.tag}
        body = body | {"metadata": {"name": name, "labels": labels, **metadata}}
        await self._write(kind, "POST", self.environment.api.path(kind), body)

    async def delete(self, kind: str, name: str) -> None:
        await self._write(kind, "DELETE", self.environment.api.path(kind, name))

    async def patch(self, kind: str, name: str, patch: Object, subresource: str = "") -> None:
        path = self.environment.api.path(kind, name) + subresource
        await self._write(kind, "PATCH", path, patch, MERGE_PATCH)

    async def _write(
        self,
        kind: str,
        method: str,
        path: str,
        body: object = None,
        media: str = "application/json",
    ) -> None:
        since = len(self.recorder.log.events)
        # Cancelled half-way, a creation could land after the clean-up has looked for it.
        request = asyncio.ensure_future(
            self.environment.api.request(method, path, body, media=media)
        )
        try:
            item = await asyncio.shield(request)
        except asyncio.CancelledError:
            self._stack.push_async_callback(asyncio.wait, [request])
            raise
        if kind in RECORDED:
            gone = method == "DELETE" and not item["metadata"].get("finalizers")
            self.objects.credit(await self.objects.stored(kind, item, gone), since, "suite")

    async def _serve_mock(self) -> str:
        self.driver = self.environment.forwarded_name or f"{self.tag}.csi-conformance.example"
        self._socket = self._directory / "csi" / "csi.sock"
        self.kubeconfig = self._directory / "kubeconfig"
        self._socket.parent.mkdir()
        server = Server(
            Config(name=self.driver),
            f"unix://{self._socket}",
            f"unix://{self._directory / 'control.sock'}",
            forward=self.environment.forward,
        )
        await server.start()
        self._stack.push_async_callback(server.stop)
        return server.control

    async def _remove_objects(self, selector: str) -> None:
        with suppress(ApiError):  # The run's own clean-up tries again, and reports.
            await remove_labelled(self.environment.api, selector)


async def _watch(api: Api, selector: str, kind: str, version: int) -> AsyncIterator[bytes]:
    async def read() -> AsyncIterator[bytes]:
        try:
            async with response:
                response.raise_for_status()
                async for line in lines(response):
                    yield line
        except aiohttp.ClientError as error:
            raise ConnectionError(explain(error)) from None

    query = {"watch": "true", "labelSelector": selector, "resourceVersion": str(version)}
    try:
        response = await api.open("GET", api.path(kind), query)
    except (aiohttp.ClientError, OSError) as error:
        raise api.unreachable(error) from None
    return read()


async def forget_in_mock(mock: AsyncClient, tag: str = "", dry_run: bool = False) -> list[str]:
    """Remove from a shared mock what cases made whose tag starts so, and return its names."""

    def ours(name: str) -> bool:
        return (match := TAG.search(name)) is not None and match[0][1:].startswith(tag)

    removed = []
    with suppress(ControlError):  # A mock that is gone has nothing of ours.
        faults = [status.name for status in await mock.list_faults() if ours(status.name)]
        if faults and not dry_run:
            await mock.clear_faults(*faults)
        state = await mock.state()
        for kind, names, delete in (
            ("volume", state.volumes, mock.delete_volume),
            ("node", state.nodes, mock.delete_node),
        ):
            for name in filter(ours, names):
                if not dry_run:
                    await delete(name)
                removed.append(f"{kind} {name}")
    return removed
