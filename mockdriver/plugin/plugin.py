"""The mock's own driver: the three services over one back end."""

import asyncio
import logging
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from mockdriver.config.capabilities import NEEDED_BY
from mockdriver.config.schema import Config
from mockdriver.plugin.attaching import LATE_DETACH_SECONDS
from mockdriver.plugin.backend import MockBackend, OnAttachment
from mockdriver.plugin.call import IncomingCall, RpcResult
from mockdriver.plugin.controller import ControllerService
from mockdriver.plugin.identity import IdentityService
from mockdriver.plugin.node import NodeService, OnMount
from mockdriver.plugin.service import Proposal, Refusal, Service, brief
from mockdriver.plugin.state_file import StateFile
from mockdriver.protocol.methods import Method
from mockdriver.protocol.redact import scrub, to_dict
from mockdriver.support.errors import InputError

# Like the Identity service's calls, these are answered even while the state file cannot be written.
_SELF_DESCRIPTIONS = ("ControllerGetCapabilities", "NodeGetCapabilities", "NodeGetInfo")

_logger = logging.getLogger("mockdriver")


class MockPlugin:
    def __init__(
        self,
        config: Config,
        on_attachment: OnAttachment,
        *,
        state_path: Path | None = None,
        node_services: Collection[str] = (),
        make_paths: bool = True,
        on_mount: OnMount | None = None,
    ) -> None:
        self.backend = MockBackend(self._attachment_changed)
        self._on_attachment = on_attachment
        self._state_file = state_path and StateFile(state_path, self.backend)
        self._timers: set[asyncio.TimerHandle] = set()
        self._controller = ControllerService(config, self.backend, self._schedule)
        self._node_services = node_services
        self._make_paths, self._on_mount = make_paths, on_mount

    def load(self) -> None:
        """Fill the back end from the state file, or else from the configuration."""
        if not (self._state_file and self._state_file.load()):
            self._populate(self._controller.config)
        self.backend.unsaved.nodes = True  # so that the first save writes, even if there are none

    @property
    def advertised(self) -> tuple[str, ...]:
        return self._controller.advertised

    def configure(self, config: Config) -> None:
        self._controller.configure(config)

    def reset(self, config: Config) -> None:
        self.configure(config)
        self._controller.reset()
        for snapshot_id in list(self.backend.snapshots):
            self.backend.delete_snapshot(snapshot_id)
        self.backend.set_volumes(())
        self.backend.set_nodes(())
        self._populate(config)
        self.save()

    def save(self) -> None:
        if not self._state_file:
            self.backend.unsaved.clear()
        elif self.backend.unsaved:
            self._state_file.save()

    def save_or_log(self) -> None:
        """For a change that no caller waits for. After a failure, the next call tries again."""
        try:
            self.save()
        except InputError as error:
            _logger.error("%s", error)

    async def answer(self, call: IncomingCall) -> RpcResult:
        controller = self._controller
        if (
            "late-detach" in controller.config.quirks
            and call.started.rpc == "ControllerUnpublishVolume"
            and self.preview(call).code == "OK"
            and controller.nodes_to_detach(call.request)
        ):
            try:
                await asyncio.sleep(LATE_DETACH_SECONDS)
            except asyncio.CancelledError:
                controller.detach_after_next_publish(call.request)
                raise
            if call.overdue():  # On a busy machine grpc may not have cancelled the handler yet.
                controller.detach_after_next_publish(call.request)
                return RpcResult("DEADLINE_EXCEEDED")
        return self.run(call.method, call.request, call.started.node)

    async def apply(self, call: IncomingCall) -> RpcResult:
        return self.run(call.method, call.request, call.started.node, promised=True)

    def preview(self, call: IncomingCall) -> RpcResult:
        return self.run(call.method, call.request, call.started.node, apply=False)

    def run(
        self,
        method: Method | None,
        request: Any,
        node: str = "",
        apply: bool = True,
        promised: bool = False,
    ) -> RpcResult:
        """A `promised` change is made even while saves fail: its caller may have had an OK."""
        try:
            proposal = self._plan(method, request, node, save_first=not promised)
            if apply and proposal.effect:
                proposal.effect()
                self.save()
            elif promised and method and _uses_backend(method):
                self.save()
        except Refusal as refusal:
            return RpcResult(refusal.code, refusal.message)
        except InputError as error:
            return RpcResult("INTERNAL", str(error))
        return RpcResult.ok(proposal.response)

    def redact_request(self, request: Any) -> dict[str, Any]:
        return to_dict(request)

    def redact_answer(self, call: IncomingCall, answer: RpcResult) -> tuple[str, dict[str, Any]]:
        message = answer.message
        if message and (secrets := getattr(call.request, "secrets", None)):
            message = scrub(message, secrets.values())
        return message, {} if answer.response is None else to_dict(answer.response)

    async def close(self) -> None:
        for timer in self._timers:
            timer.cancel()
        if self._state_file:
            self._state_file.close()

    def _plan(self, method: Method | None, request: Any, node: str, save_first: bool) -> Proposal:
        if method is None:
            raise Refusal("UNIMPLEMENTED", "the mock does not implement this method")
        needed = NEEDED_BY.get(method.name)
        if needed and needed not in self._controller.advertised:
            raise Refusal("UNIMPLEMENTED", f"{method.name} needs {needed}, which is not advertised")
        if request is None:
            raise Refusal("INVALID_ARGUMENT", f"the request is not a {method.request.__name__}")
        for key, value in self._controller.config.required_secrets.get(method.name, {}).items():
            if request.secrets.get(key) != value:
                raise Refusal("UNAUTHENTICATED", f"the secret {brief(key)} is missing or wrong")
        if save_first and self._state_file and _uses_backend(method):
            # After a failed save, no answer may rest on a change that a kill would lose.
            self.save()
        plan: Proposal = getattr(self._service(method.service, node), method.name)(request)
        return plan

    def _service(self, name: str, node: str) -> Service:
        """Only the Controller service remembers anything, so the others are made for each call."""
        if name == "Controller":
            return self._controller
        config = self._controller.config
        if name == "Identity":
            return IdentityService(config, self.backend)
        # If the first node has its own service, the main endpoint shares it.
        node = node or next(iter(config.nodes), "")
        owner = node if node in self._node_services else ""
        return NodeService(config, self.backend, owner, self._make_paths, self._on_mount)

    def _populate(self, config: Config) -> None:
        self.backend.set_nodes(config.nodes)
        self.backend.set_volumes(config.volumes)
        self.backend.set_attachments(config.attachments)

    def _attachment_changed(self, volume: str, node: str, published: bool) -> None:
        self._on_attachment(volume, node, published)
        if not published:
            self._controller.forget(volume, node)

    def _schedule(self, delay: float, effect: Callable[[], None]) -> None:
        def fire() -> None:
            self._timers.discard(timer)
            effect()
            self.save_or_log()

        timer = asyncio.get_running_loop().call_later(delay, fire)
        self._timers.add(timer)


def _uses_backend(method: Method) -> bool:
    return method.service != "Identity" and method.name not in _SELF_DESCRIPTIONS
