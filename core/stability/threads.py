"""Work on every core, while the thread that asked for it reports progress and can cancel."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from threading import Event
from typing import TypeVar

import numba

from core.progress import Progress

Output = TypeVar("Output")

_REPORT_SECONDS = 0.2


class Crew:
    """Threads that run kernels, which release the GIL. Use it in a `with` block."""

    def __init__(self, max_threads: int) -> None:
        self._n_threads = min(numba.get_num_threads(), max_threads)
        self._pool = ThreadPoolExecutor(self._n_threads, "stability")
        self._stopped = Event()

    def __enter__(self) -> "Crew":
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._pool.shutdown(wait=False)  # a thread still in a kernel ends at its next `check`

    def check(self) -> None:
        """Call this between kernels: it raises once the work is no longer wanted."""
        if self._stopped.is_set():
            raise CancelledError

    def run(
        self, tasks: Sequence[Callable[[], Output]], progress: Progress, stage: str
    ) -> list[Output]:
        waiting = iter(range(len(tasks)))
        done: dict[int, Output] = {}

        def serve() -> None:
            for k in waiting:
                self.check()
                done[k] = tasks[k]()

        running = {self._pool.submit(serve) for _ in range(self._n_threads)}
        while running:
            progress(len(done) / max(1, len(tasks)), stage)
            ended, running = wait(running, _REPORT_SECONDS, FIRST_EXCEPTION)
            for future in ended:
                future.result()
        return [done[k] for k in range(len(tasks))]
