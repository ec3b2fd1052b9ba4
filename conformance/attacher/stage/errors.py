"""The two ways in which a scenario ends early. Neither is a verdict: the rules give that."""


class Unavailable(Exception):
    """This set-up cannot run the case. The message says what would."""


class Stuck(Exception):
    """The attacher never got to where the story goes on."""
