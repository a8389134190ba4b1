"""Reading uploads: growth with rows, memory, and the cost of refusing what is too large.

`benchmarks.service_upload` times the flights file through HTTP and into the database.
"""

import gzip
import io
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import polars as pl

from benchmarks.common import DATA, Targets, best_time
from core.errors import TooLargeError
from core.readers import Limits, ReadOptions, Upload, read_network

FLIGHTS = DATA / "networks" / "opensky_flights.csv.gz"


def read(content: bytes, **options: str) -> None:
    read_network([Upload("edges", content)], ReadOptions.model_validate(options), Limits())


def messages(n_rows: int, as_dates: bool) -> bytes:
    """A log in which nearly every row has a time of its own."""
    random = np.random.default_rng(0)
    source, target = random.integers(n_rows // 100, size=(2, n_rows))
    seconds = pl.Series(random.integers(1_500_000_000, 1_600_000_000, n_rows))
    times = pl.from_epoch(seconds).dt.strftime("%d/%m/%Y %H:%M:%S") if as_dates else seconds
    return pl.DataFrame({"from": source, "to": target, "time": times}).write_csv().encode()


def too_large() -> dict[str, tuple[bytes, dict[str, str]]]:
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (1000, 10**5, 10**5)}
    np.lib.format.write_array_header_1_0(header, claim)
    return {
        "10 GB of zeros, gzipped": (gzip.compress(bytes(10**7)) * 1000, {}),
        "an array that claims 80 TB": (header.getvalue(), {}),
        "four billion bins": (b"a,b,0\nb,c,4000000000\n", {"bin": "1"}),
    }


def cost(content: bytes, options: dict[str, str]) -> tuple[bool, float, float]:
    """Whether an upload is refused, its seconds, and the peak GB of this process."""
    start, refused = time.perf_counter(), False
    try:
        read(content, **options)
    except TooLargeError:
        refused = True
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return refused, time.perf_counter() - start, peak


def main() -> None:
    targets, flights = Targets(), FLIGHTS.read_bytes()
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh:
        targets.at_most("flights: peak GB", fresh.submit(cost, flights, {}).result()[2], 2)
        for name, case in too_large().items():
            refused, seconds, peak = fresh.submit(cost, *case).result()
            targets.at_most(f"{name}: seconds to refuse", seconds if refused else np.inf, 5)
            targets.at_most(f"{name}: peak GB", peak, 0.5)

    baseline = best_time(partial(pl.read_csv, FLIGHTS))
    seconds = best_time(partial(read, flights))
    label = f"flights: reading ({seconds:.2f} s) over polars' read ({baseline:.2f} s)"
    targets.at_most(label, seconds / baseline, 4)

    text = gzip.decompress(flights)
    tenth = text[: text.index(b"\n", len(text) // 10) + 1]
    pairs = {"flights": (tenth, text)}
    for name, as_dates in (("Unix times", False), ("dates", True)):
        pairs[name] = messages(300_000, as_dates), messages(3_000_000, as_dates)
    for name, contents in pairs.items():
        small, large = (best_time(partial(read, content), 2) for content in contents)
        label = f"{name}: ten times the rows ({large:.2f} s) over once ({small:.2f} s)"
        targets.at_most(label, large / small, 15)
    targets.finish()


if __name__ == "__main__":
    main()
