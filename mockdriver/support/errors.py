"""The errors that users see, by whose fault they are. Each message can be shown as it is."""


class InputError(ValueError):
    """A file, option or address that the user gave cannot be used."""


class ControlError(Exception):
    """The mock could not be reached, or refused a request."""
