"""The errors that users see. Each message can be shown as it is, without a traceback."""


class InputError(ValueError):
    """A file, option or address that the user gave cannot be used."""


class ControlError(Exception):
    """The mock could not be reached, or refused a request."""
