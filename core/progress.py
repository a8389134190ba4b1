"""How long work says where it is, and how it is stopped."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the fraction done and the stage's name. It is cheap, and raises to cancel the work.

Work calls it at least twice a second, always from the thread that started the work.
"""


def silent(fraction: float, stage: str) -> None:
    """Ignore progress."""


def between(progress: Progress, start: float, end: float) -> Progress:
    """Give one step of the work its own 0 to 1, mapped onto `start` to `end` of the whole."""
    return lambda fraction, stage: progress(start + (end - start) * fraction, stage)
