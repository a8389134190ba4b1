"""Work on every core, while the thread that asked for it reports progress and can cancel."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, ThreadPoolExecutor, wait
from itertools import islice
from threading import Event
from typing import TypeVar

import numba

from core.progress import Progress

Output = TypeVar("Output")

_REPORT_SECONDS = 0.2


class Crew:
    """Threads that run kernels, which release the GIL. Use it in a `with` block."""

    def __init__(self, max_threads: int) -> None:
        self._max_threads = max_threads
        self._pool = ThreadPoolExecutor(max_threads, "stability")  # it starts threads on demand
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
        """Do the tasks on as many threads as numba is allowed, which `progress` may change."""
        waiting = deque(enumerate(tasks))
        done: dict[int, Output] = {}
        lanes: dict[int, Future[None]] = {}

        def serve(lane: int) -> None:
            while lane < allowed:
                self.check()
                try:
                    k, task = waiting.popleft()
                except IndexError:
                    return
                done[k] = task()

        while waiting or lanes:
            progress(len(done) / len(tasks), stage)
            allowed = min(numba.get_num_threads(), self._max_threads)
            for lane in islice((k for k in range(allowed) if k not in lanes), len(waiting)):
                lanes[lane] = self._pool.submit(serve, lane)
            wait(lanes.values(), _REPORT_SECONDS, FIRST_EXCEPTION)
            for lane in [k for k, future in lanes.items() if future.done()]:
                lanes.pop(lane).result()
        return [done[k] for k in range(len(tasks))]
