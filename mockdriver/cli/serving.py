"""The body of `csi-mockdriver serve`."""

import asyncio
import gc
import json
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from mockdriver.cli.log import BackgroundLog
from mockdriver.config.loading import changed, load_config, parse_fault
from mockdriver.config.schema import Config
from mockdriver.control.client import TOKEN_VARIABLE
from mockdriver.server.control import FORWARDING_KEYS
from mockdriver.server.server import Server
from mockdriver.support.errors import InputError
from mockdriver.support.loop import quieten_grpc
from mockdriver.support.validation import validate


def _build_config(file: str | None, faults: Sequence[str], forwarding: bool, **keys: Any) -> Config:
    """The file's configuration, overridden by the command line, whose faults come first."""
    config = Config() if file is None else load_config(file)
    given = {key: value for key, value in keys.items() if value not in (None, ())}
    if faults:
        parsed = [parse_fault(text, f"--fault number {n}") for n, text in enumerate(faults, 1)]
        given["faults"] = [*parsed, *config.faults]
    if "capabilities" in given:
        added = validate(Config, {"capabilities": given["capabilities"]}, "command line")
        given["capabilities"] = config.capabilities + added.capabilities
    config = changed(config, validate(Config, given, "command line"))
    if forwarding and (idle := sorted(config.model_fields_set - FORWARDING_KEYS)):
        raise InputError(f"with --forward the real driver answers, so remove: {', '.join(idle)}")
    return config


def _by_node(options: Sequence[str]) -> dict[str, str]:
    addresses = {}
    for option in options:
        node, equals, address = option.partition("=")
        if not equals:
            raise InputError(f"--node-endpoint {option}: write ID=ADDRESS")
        if node in addresses:
            raise InputError(f"--node-endpoint is given twice for {node!r}")
        addresses[node] = address
    return addresses


def serve(
    endpoint: str,
    control: str | None,
    forward: str | None,
    state_file: str | None,
    node_endpoints: Sequence[str],
    no_paths: bool,
    quiet: bool,
    **options: Any,
) -> None:
    """Print the ready line, and serve until a signal says stop."""
    config = _build_config(forwarding=forward is not None, **options)
    token = os.environ.get(TOKEN_VARIABLE)
    server = Server(
        config,
        endpoint,
        control,
        token=token,
        forward=forward,
        state_file=state_file,
        node_endpoints=_by_node(node_endpoints),
        make_paths=not no_paths,
    )
    quieten_grpc()
    log = BackgroundLog() if sys.stderr else logging.NullHandler()
    logging.basicConfig(format="%(asctime)s %(message)s", handlers=[log])
    logging.getLogger("mockdriver").setLevel(logging.WARNING if quiet else logging.INFO)
    with closing(log):
        asyncio.run(_serve(server))


async def _serve(server: Server) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await server.start()
    # Collections stall every call. Make them rarer, and let them skip all that was loaded.
    gc.set_threshold(10_000)
    gc.freeze()
    gc.enable()
    try:
        ready: dict[str, object] = {"endpoint": server.endpoint, "control": server.control}
        if server.node_endpoints:
            ready["node_endpoints"] = server.node_endpoints
        print(json.dumps(ready), flush=True)
        await stop.wait()
    finally:
        await server.stop()
