"""The ways in which a case ends early while the run goes on."""


class CannotRun(Exception):
    """This set-up lacks something. The message names the option that would supply it."""


class Stalled(Exception):
    """A step on the way to the case's situation failed, so the case proves nothing."""


class Inapplicable(Exception):
    """The situation cannot arise with this driver. `fact` tells the rules why."""

    def __init__(self, fact: str, text: str) -> None:
        super().__init__(text)
        self.fact = fact
