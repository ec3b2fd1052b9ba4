"""Errors that end a run with one message and exit code 2, split by whose fault they are."""


class RunError(Exception):
    """The run cannot go on. The message is written for the user and stands alone."""


class UsageError(RunError):
    """An option or a file of the user's is wrong."""


class SetupError(RunError):
    """The subject, the control plane or something that they need could not start."""
