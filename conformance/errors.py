"""A `RunError` ends a run with exit code 2. The other exceptions end only one case."""

from conformance.history.events import Gap
from conformance.history.steps import Action


class RunError(Exception):
    """The run cannot go on. The message is written for the user and stands alone."""


class UsageError(RunError):
    """An option or a file of the user's is wrong."""


class SetupError(RunError):
    """The subject, the control plane or something that they need could not start."""


class CannotRun(Exception):
    """This set-up cannot run the case, which is skipped. The message says what would."""

    def __init__(self, reason: str, gap: Gap = "set-up") -> None:
        super().__init__(reason)
        self.gap: Gap = gap


class Inapplicable(CannotRun):
    """The case's situation cannot arise for a subject of this design. The message says why."""

    def __init__(self, reason: str, fact: str = Action.INAPPLICABLE, **data: str) -> None:
        """`fact` is the action of the step that records it. By default, no rule applies."""
        super().__init__(reason)
        self.fact, self.data = fact, data


class Stalled(Exception):
    """A step on the way to the case's situation failed, so no rule can pass on this case."""
