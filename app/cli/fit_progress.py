"""The progress bar of `stane fit`, drawn on standard error if that is a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from core.progress import Progress, silent

_COMPILING = "compiling, on the first run only"


@contextmanager
def progress_bar(*, shown: bool) -> Iterator[Progress]:
    if not (shown and sys.stderr.isatty()):
        yield silent
        return
    from numba.core import event
    from rich import progress as rich
    from rich.console import Console

    bar = rich.Progress(
        rich.BarColumn(bar_width=24),
        rich.TaskProgressColumn(),
        rich.TimeElapsedColumn(),
        rich.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=5,
    )
    task = bar.add_task("starting", total=1)

    class Compilations(event.Listener):
        """A kernel that is not in numba's cache holds the bar still for seconds."""

        def on_start(self, _: Any) -> None:
            bar.update(task, description=_COMPILING)

        def on_end(self, _: Any) -> None:
            pass

    with bar, event.install_listener("numba:compile", Compilations()):
        yield lambda fraction, stage: bar.update(task, completed=fraction, description=stage)
