"""The attacher under test, as a scenario starts, kills and restarts it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from conformance.attacher.runtime.supervisor import Supervisor
from conformance.errors import CannotRun, Stalled
from conformance.history.steps import Action
from mockdriver.support.loop import run

if TYPE_CHECKING:
    from conformance.attacher.stage.stage import Stage

PUBLISHING = ("PUBLISH_UNPUBLISH_VOLUME",)
LISTING = (*PUBLISHING, "LIST_VOLUMES", "LIST_VOLUMES_PUBLISHED_NODES")
START_SECONDS = 15
# Seconds, but for the request rates. Calls time out only in the cases that are about that.
_USUAL_TUNING: dict[str, float] = {
    "timeout": 60,
    "retry_interval_start": 0.05,
    "retry_interval_max": 0.4,
    "kube_api_qps": 5000,
    "kube_api_burst": 5000,
}
_COUNTS = ("kube_api_qps", "kube_api_burst", "max_entries", "v")


def flag_values(time_scale: float, **tuning: float) -> dict[str, str]:
    return {
        name.replace("_", "-"): f"{value:.0f}" if name in _COUNTS else f"{value * time_scale:g}s"
        for name, value in (_USUAL_TUNING | tuning).items()
    }


class AttacherControl:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.started = False
        self.retry_cap: float | None = None

    def start(self, capabilities: Sequence[str] | None = None, **tuning: float) -> None:
        """Start it with these values for whichever of the flags it offers, and wait for it.

        A scenario that needs nothing special can leave this to its first volume.
        """
        self.launch(capabilities, **tuning)
        if not self._stage.live:
            self.wait_ready()

    def launch(self, capabilities: Sequence[str] | None = None, **tuning: float) -> None:
        stage, runtime = self._stage, self._stage.runtime
        self.started = True
        if capabilities is None and stage.live:
            self._note_capabilities()
        elif not runtime.environment.forward:
            self.advertise(PUBLISHING if capabilities is None else capabilities)
        if not stage.live:
            if runtime.waiting.tuned:
                cap = (_USUAL_TUNING | tuning)["retry_interval_max"]
                self.retry_cap = cap * runtime.environment.time_scale
            stage.on_loop(
                lambda: runtime.launch(flag_values(runtime.environment.time_scale, **tuning))
            )

    def offers(self, flag: str) -> bool:
        command = self._stage.runtime.environment.command
        return command is not None and flag in command.flags

    def advertise(self, capabilities: Sequence[str]) -> None:
        self._stage.needs_own_mock()
        run(self._stage.runtime.mock.configure(capabilities=list(capabilities)))
        self._note_capabilities()

    def wait_ready(self) -> None:
        stage, proxy = self._stage, self._stage.api.proxy
        patience = START_SECONDS * max(stage.runtime.environment.time_scale, 1)
        if not stage.wait(lambda: proxy.synced, "the attacher to start", patience):
            raise Stalled("the attacher did not start")
        stage.step(Action.READY, "see the attacher follow VolumeAttachments")

    def needs_process(self) -> None:
        if self._stage.live:
            raise CannotRun("it needs the attacher's process: give it with --command or --image")

    def restart(self) -> None:
        with self.down():
            pass

    @contextmanager
    def down(self) -> Iterator[None]:
        """Kill it with SIGKILL, and start it again after the block."""
        self.needs_process()
        run(self._supervisor.kill())
        try:
            yield
        finally:
            self._stage.on_loop(self._supervisor.start)
        self.wait_ready()

    @property
    def _supervisor(self) -> Supervisor:
        assert self._stage.runtime.supervisor, "the scenario has not started the attacher"
        return self._stage.runtime.supervisor

    def _note_capabilities(self) -> None:
        names = list(run(self._stage.runtime.mock.state()).capabilities)
        text = f"advertise {', '.join(names) or 'no Controller service'}"
        self._stage.step(Action.CAPABILITIES, text, names=names)
