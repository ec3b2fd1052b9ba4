"""What a subject did after the suite's last look at the end state.

The subject had no time to finish that, so only the safety rules read it.
"""

from collections.abc import Container
from dataclasses import replace

from conformance.history.events import Doubt, End, History, Process, Skip, Step
from conformance.history.steps import Action

# After one of these the scenario has gone on, and its last look is no longer the end.
_GOING_ON = (Action.CREATE, Action.DELETE, Action.EDIT, Action.FORGE, Action.WINDOW)
_NEVER_LATE = Step | Doubt | Skip | Process | End


def late_positions(history: History) -> set[int]:
    late = set()
    for position in reversed(range(len(history.events))):
        event = history.events[position]
        if not isinstance(event, _NEVER_LATE):
            late.add(position)
        elif isinstance(event, Step) and event.action in (Action.FINAL, *_GOING_ON):
            return late if event.action == Action.FINAL else set()
    return set()


def without(history: History, positions: Container[int]) -> History:
    """The history with blank steps at these positions, so that all others stay where they are."""
    events = (Step(e.t, "", "") if at in positions else e for at, e in enumerate(history.events))
    return replace(history, events=tuple(events)) if positions else history
