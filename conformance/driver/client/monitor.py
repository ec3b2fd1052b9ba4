"""Records, for one case, what the supervisor sees: the driver's requests, its log and its exits."""

import time
from typing import cast

from conformance.driver.client.hooks import Hooks
from conformance.driver.client.turns import Turns
from conformance.driver.launch.requests import BackendRequest
from conformance.driver.launch.supervisor import Supervisor
from conformance.driver.options import DriverOptions
from conformance.errors import SetupError
from conformance.history.events import Step
from conformance.history.steps import Action
from conformance.process.children import last_output
from conformance.process.remote import Remote
from conformance.recording.log import EventLog

# A process closes its sockets a moment before its parent can see that it has ended.
_EXIT_SECONDS = 1.0
_OUTCOMES = {
    "500": "{} (injected)",
    "429": "{} (injected)",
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
        self.volumes: set[str] = set()
        self.lost_driver = False
        """Whether the driver exited or dropped a connection, without being made to."""
        self._log, self._turns = log, turns
        self._relayed = bool(options.backend)
        self._exit_seconds = _EXIT_SECONDS * options.time_scale
        cursors = self.supervisor.cursors() if self.supervisor else (0, 0, 0)
        self._exits, self._requests, self._log_start = cursors

    def hide(self, text: str) -> str:
        hidden = self.supervisor.hide(text) if self.supervisor and text else text
        return self._log.redactor.text(hidden)

    def catch_up(self, record: bool = True) -> None:
        """Take in the requests so far, so that they stand between their call and its reply."""
        if not (self.supervisor and self._relayed):
            return
        new = self.supervisor.requests(self._requests)
        self._requests += len(new)
        if not record or not new:
            return
        if self._turns.crowded:
            new = [r for r in new if any(volume in r.path for volume in self.volumes)]
        self.requests += new
        for request in new:
            outcome = _OUTCOMES.get(request.fault, "{}").format(request.status or "no reply")
            data = {"method": request.method, "path": request.path, "status": request.status}
            t = round(max(0.0, self._log.now() - (time.monotonic() - request.time)), 4)
            text = f"{request.method} {request.path} -> {outcome}"
            data["fault"] = request.fault
            self._log.add(Step(t, Action.BACKEND_REQUEST, text, data=data))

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
