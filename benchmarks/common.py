"""What the benchmarks share. Run each from the project's root as `python -m benchmarks.NAME`."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

DATA = Path(os.environ.get("STANE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

Work = Callable[[], object]


def best_time(work: Work, repeats: int = 5) -> float:
    """The shortest of several runs, in seconds: the one least disturbed by other processes."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def in_turns(*works: Work, rounds: int = 5, repeats: int = 1) -> list[float]:
    """The best time of each. They take turns, so a slow spell of the machine slows them all."""
    times = [[best_time(work, repeats) for work in works] for _ in range(rounds)]
    return [min(each) for each in zip(*times, strict=True)]


class Targets:
    """Prints each figure beside its target; `finish` exits with 1 if any was missed."""

    def __init__(self) -> None:
        self.missed = 0

    def at_least(self, name: str, figure: float, target: float) -> None:
        self._report(name, figure, f">= {target:g}", figure >= target)

    def at_most(self, name: str, figure: float, target: float) -> None:
        self._report(name, figure, f"<= {target:g}", figure <= target)

    def growth(self, name: str, usual: Work, large: Work, *, most: float, rounds: int = 2) -> None:
        """How many times as long the large work takes."""
        short, long = in_turns(usual, large, rounds=rounds)
        self.at_most(f"{name}: {short:.3f} s, then {long:.3f} s; ratio", long / short, most)

    def finish(self) -> None:
        sys.exit(1 if self.missed else 0)

    def _report(self, name: str, figure: float, target: str, met: bool) -> None:
        self.missed += not met
        print(f"{'met   ' if met else 'MISSED'} {name}: {figure:.4g} (target {target})", flush=True)
