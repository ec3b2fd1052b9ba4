"""The values of `Rule.safety`: when a failure counts in a case that was written for other rules.

An unsafe act counts wherever it happens. Rules about repeats and pauses have no `safety`, because
they need a case's own timing.
"""

from conformance.history.events import Call, History, Reply, Step
from conformance.history.steps import Action
from conformance.rules.core import Broken

_DISTURBING = (Action.BACKEND_DOWN, Action.DRIVER_KILLED, Action.NODE_STOPPED)


def anywhere(history: History, broken: Broken) -> bool:
    return True


def any_act(history: History, broken: Broken) -> bool:
    """The subject did something wrong, as opposed to leaving something undone.

    An omission shows at a step of the suite's. It is left to the case's own rules, since the
    situation may be one that only a stricter profile asks the subject to master.
    """
    return not isinstance(history.events[broken.culprit], Step)


def attachers_act(history: History, broken: Broken) -> bool:
    """An act that is certainly this attacher's, against the mock, and recorded in its true order.

    Without the proxy a change may be recorded late, and an act then looks unsafe when it is not.
    In a case about upgrades, the act may be the previous release's.
    """
    in_order = history.header.subject.kind == "attacher" and history.header.proxied
    return in_order and any_act(history, broken) and not _steps(history, Action.SWITCH)


def a_false_ok(history: History, broken: Broken) -> bool:
    """An error may be one that the case did not wait out. An OK is final."""
    culprit = history.events[broken.culprit]
    return isinstance(culprit, Reply) and culprit.code == "OK"


def in_control_calls(history: History, broken: Broken) -> bool:
    """In the undisturbed calls with which the driver suite looks for the cause of a failure."""
    return any(position < broken.culprit for position in _steps(history, Action.CONTROL))


def in_plain_calls(history: History, broken: Broken) -> bool:
    """In the driver suite, before it has disturbed the driver, or in its control calls.

    What goes wrong after a disturbance is left to the rule about that disturbance.
    """
    if history.header.subject.kind != "driver":
        return False
    open_calls = 0
    for event in history.events[: broken.culprit]:
        open_calls += isinstance(event, Call) - isinstance(event, Reply)
        cut_short = isinstance(event, Reply) and event.ending != "answered"
        fault = isinstance(event, Step) and (event.action in _DISTURBING or event.data.get("fault"))
        if open_calls > 1 or cut_short or fault:
            return in_control_calls(history, broken)
    return True


def _steps(history: History, action: Action) -> list[int]:
    return [at for at, e in enumerate(history.events) if isinstance(e, Step) and e.action == action]
