"""A progress bar on one line of a terminal or a notebook."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[float, str], None]
"""Takes the fraction done and the name of the stage."""

_CELLS = 20


@contextmanager
def reporter(wanted: bool | Progress | None) -> Iterator[Progress | None]:
    """With None, draw a bar only if someone is there to see it."""
    if wanted is None:
        wanted = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    if not isinstance(wanted, bool):
        yield wanted
    elif not wanted:
        yield None
    else:
        start, width = time.monotonic(), min(shutil.get_terminal_size().columns - 1, 72)

        def draw(fraction: float, stage: str) -> None:
            bar = "#" * int(fraction * _CELLS)
            line = f"[{bar:-<{_CELLS}}] {fraction:4.0%} {time.monotonic() - start:4.0f} s  {stage}"
            print(f"\r{line:{width}.{width}}", end="", file=sys.stderr, flush=True)

        try:
            yield draw
        finally:
            print(file=sys.stderr)
