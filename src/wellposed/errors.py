"""The errors that users can cause. The command turns each into one message and exit status 2."""


class InputError(ValueError):
    """A description, file or option that cannot be used. The message names the cause."""


class ImpossibleDescription(InputError):
    """A description that no picture can satisfy."""
