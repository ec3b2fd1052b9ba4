"""One attempt at one case. It goes the same way in every suite, and for a user's own test."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from conformance.errors import CannotRun, Inapplicable, SetupError, Stalled
from conformance.history.events import End, History, Recording, Skip
from conformance.process.debugging import pause_before_clean_up, tell
from conformance.recording.log import EventLog
from conformance.report.formats.terminal import event_printer
from conformance.rules import RULES
from conformance.run.cases import Case
from mockdriver.support.errors import ControlError


class OpenCase(ABC):
    """What a suite has set up for one case."""

    stage: object
    """The scenario's argument."""
    log: EventLog
    debug: bool

    @abstractmethod
    def need(self, feature: str) -> None:
        """Raise `CannotRun` if an option would provide it, and `Inapplicable` if none would."""

    def completed(self) -> None:  # noqa: B027 (not every suite has anything to check)
        """The scenario has run to its end. This may still raise `Stalled`."""

    @abstractmethod
    def stalled(self) -> None:
        """The scenario has stalled. Record the end state, which may show the rules why."""

    @abstractmethod
    def finish(self) -> None:
        """However the scenario ended, record the last events before the clean-up."""

    @abstractmethod
    def recording(self) -> Recording:
        """After the clean-up: all that happened. The caller fills in the case's name and rules."""

    @abstractmethod
    def addresses(self) -> str:
        """For --debug: how the user can look at what is there."""


class Runner(ABC):
    """Opens a suite's cases, in one process."""

    @abstractmethod
    def open(self, case: Case) -> AbstractContextManager[OpenCase]:
        """Wait for the case's turn and set it up. Leaving the block cleans up."""

    def attempt(self, case: Case) -> Recording:
        return play(self.open(case), case)


def play(opening: AbstractContextManager[OpenCase], case: Case) -> Recording:
    with attempting(opening, case) as opened:
        for feature in case.needs:
            opened.need(feature)
        case.run(opened.stage)
    return recording_of(opened, case)


@contextmanager
def attempting(opening: AbstractContextManager[OpenCase], case: Case) -> Iterator[OpenCase]:
    """The block is the scenario. The exceptions that end only one case are recorded here."""
    try:
        with opening as opened:
            log = opened.log
            if opened.debug:
                tell(f"{case.name} begins.\n{opened.addresses()}")
                # Only an orchestrator's calls do not say who made them.
                orchestrated = any(RULES[id].side == "orchestrator" for id in case.rules)
                log.follow(event_printer("orchestrator" if orchestrated else "attacher", tell))
            try:
                yield opened
                opened.completed()
            except Inapplicable as stop:
                if case.own_test:  # It may name no rule that would say "does not apply".
                    log.add(Skip(log.now(), str(stop), "scope"))
                else:
                    log.step(stop.fact, str(stop), reason=str(stop), **stop.data)
            except CannotRun as stop:
                log.add(Skip(log.now(), str(stop), stop.gap))
            except Stalled as stop:
                opened.stalled()
                log.doubt(str(stop))
            opened.finish()
            if opened.debug:
                pause_before_clean_up(case.name, opened.addresses())
    except ControlError as error:
        raise SetupError(str(error)) from None


def recording_of(opened: OpenCase, case: Case) -> Recording:
    """After `attempting`."""
    recording = opened.recording()
    events = recording.history.events
    header = replace(
        recording.history.header, case=case.name, rules=case.rules, summary=case.summary
    )
    end = End(max((event.t for event in events), default=0.0))
    return Recording(History(header, (*events, end)), recording.log)
