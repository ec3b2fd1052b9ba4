"""The errors that users see. Each message can be shown as it is, without a traceback."""


class MockError(Exception):
    """The base of every error that the mock raises for bad input or a failed request."""


class InputError(MockError, ValueError):
    """A file, option or address that the user gave cannot be used."""


class ControlError(MockError):
    """The mock could not be reached, or refused a request."""
