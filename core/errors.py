"""Refusals whose message is written for the user: it names the cause and the cure."""


class InputError(ValueError):
    """A file, an option or a spec cannot be used as it is."""


class TooLargeError(InputError):
    """The input is past a stated limit."""


class NotInResultError(InputError):
    """A query names a node, snapshot, group or time-scale that the result does not have."""
