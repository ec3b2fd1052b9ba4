"""Records, for one case, what the supervisor sees: the driver's requests, its log and its exits."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from conformance.driver.client.hooks import Hooks
from conformance.driver.client.turns import Turns
from conformance.driver.launch.bypass import Span
from conformance.driver.launch.requests import BackendRequest
from conformance.driver.launch.supervisor import Supervisor
from conformance.driver.options import DriverOptions
from conformance.errors import SetupError
from conformance.history.events import Step
from conformance.history.steps import Action
from conformance.process.children import last_output
from conformance.process.remote import Remote
from conformance.recording.log import EventLog

if TYPE_CHECKING:  # Few runs need a cluster, and the others need not load its client.
    from conformance.driver.launch.cluster import ClusterObjects

# A process closes its sockets a moment before its parent can see that it has ended.
_EXIT_SECONDS = 1.0
_OUTCOMES = {
    **dict.fromkeys(("401", "403", "429", "500"), "{} (injected)"),
    "expired": "{}, as if the session had expired (injected)",
    "dropped": "connection dropped (injected)",
    "lost": "{}, but the reply is lost (injected)",
    "held": "held back",
    "released": "{}, delivered now",
}


class Monitor:
    """Without --driver-command there is no supervisor, and so little to record."""

    def __init__(self, options: DriverOptions, log: EventLog, turns: Turns) -> None:
        self.supervisor = (
            cast(Supervisor, Remote(options.supervisor)) if options.supervisor else None
        )
        self.hooks = Hooks(options.hooks, log, self.hide)
        self.requests: list[BackendRequest] = []
        """Those of this case. While other cases run, only a path with its volume's ID tells."""
        self.calls: list[Span] = []
        """When each call of this case that has ended was open."""
        self.lost_driver = False
        """Whether the driver exited or dropped a connection, without being made to."""
        self._log, self._turns = log, turns
        self._relayed, self._several_hosts = bool(options.backend), len(options.backend) > 1
        self._cluster = cast("ClusterObjects", Remote(options.cluster)) if options.cluster else None
        self._volumes: set[str] = set()
        self._open: dict[int, tuple[str, Mapping[str, Any], float]] = {}
        self._events_seen = 0
        self._exit_seconds = _EXIT_SECONDS * options.time_scale
        cursors = self.supervisor.cursors() if self.supervisor else (0, 0, 0)
        self._exits, self._requests, self._log_start = cursors

    def hide(self, text: str) -> str:
        hidden = self.supervisor.hide(text) if self.supervisor and text else text
        return self._log.redactor.text(hidden)

    def call_starts(self, id: int, rpc: str, request: Mapping[str, Any], record: bool) -> None:
        if volume := request.get("volume_id"):
            self._volumes.add(volume)
        if self._cluster:
            self._remove_missing_nodes(self._cluster)
            self._cluster.before(rpc, request)
        self.catch_up(record)
        self._open[id] = rpc, request, time.monotonic()

    def call_ends(self, id: int, response: Mapping[str, Any] | None, record: bool) -> None:
        """`response` is None unless the answer is OK."""
        self.catch_up(record)
        rpc, request, started = self._open.pop(id)
        self.calls.append((started, time.monotonic()))
        if response is not None and self._cluster:
            self._cluster.after_ok(rpc, request, response)

    def catch_up(self, record: bool = True) -> None:
        """Take in the requests so far, so that they stand between their call and its reply."""
        if not (self.supervisor and self._relayed):
            return
        new = self.supervisor.requests(self._requests, self._volumes)
        self._requests += len(new)
        if not record or not new:
            return
        # A long poll that was waiting before the call is not the call's, whenever it is answered.
        opened = min((started for _, _, started in self._open.values()), default=0)
        new = [r for r in new if r.began >= opened or r.writes or r.fault]
        if self._turns.crowded:
            new = [r for r in new if any(volume in r.path for volume in self._volumes)]
        self.requests += new
        for request in new:
            self._log.add(self._step(request))

    def _step(self, request: BackendRequest) -> Step:
        outcome = _OUTCOMES.get(request.fault, "{}").format(request.status or "no reply")
        place = (request.origin if self._several_hosts else "") + request.path
        text = " ".join(filter(None, [request.method, place, request.operation, "->", outcome]))
        data = {"method": request.method, "path": request.path, "status": request.status}
        data |= {"fault": request.fault}
        t = round(max(0.0, self._log.now() - (time.monotonic() - request.time)), 4)
        return Step(t, Action.BACKEND_REQUEST, text, data=data)

    def _remove_missing_nodes(self, cluster: "ClusterObjects") -> None:
        events = self._log.events[self._events_seen :]
        self._events_seen += len(events)
        for event in events:
            if isinstance(event, Step) and event.action == Action.NODE_MISSING:
                cluster.remove_node(str(event.data["node"]))

    def check(self, request: str, legal: bool = True, dropped: bool = False) -> None:
        """See whether the driver has exited, after this request. If so, start it again."""
        self.lost_driver |= dropped
        if not self.supervisor:
            return
        exits = self.supervisor.exits(self._exits, self._exit_seconds if dropped else 0)
        self._exits += len(exits)
        for exit in exits:
            self.lost_driver = True
            self._log.step(
                Action.DRIVER_EXITED,
                f"the driver exits with code {exit.code}",
                code=exit.code,
                request=request,
                legal=legal,
                message=exit.log,
            )
        if exits:
            try:
                self.supervisor.revive()
            except SetupError as error:  # The history that shows the exit must not be lost.
                self._log.note(str(error))

    def has_exited(self) -> bool:
        return bool(self.supervisor and self.supervisor.exits(self._exits))

    def background(self) -> str:
        """Words to append to an error that ends the run."""
        if not self.supervisor:
            return ""
        output = last_output(self.supervisor.log(0))
        return f".{self.supervisor.backend_trouble()} See --driver-command.{output}"

    def driver_log(self) -> str:
        text = self.supervisor.log(self._log_start) if self.supervisor else ""
        return text and f"The driver's log meanwhile:\n{text}"
