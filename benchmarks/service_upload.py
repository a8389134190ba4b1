"""The flights file through HTTP into the database: time, memory, and other requests meanwhile."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl
import psutil

from benchmarks.common import DATA, Targets, best_time
from benchmarks.service_common import deployment
from tests.service.stack import Process, Stack

FLIGHTS = next(DATA.rglob("opensky_flights.csv.gz"))


def resident_bytes(server: Process) -> int:
    with suppress(psutil.Error):
        return sum(process.memory_info().rss for process in server.family())
    return 0


def watch_an_upload(stack: Stack, server: Process, content: bytes) -> tuple[int, float]:
    """The peak memory of all the server's processes, and p99 milliseconds of other requests."""
    other, peak, waits = stack.client(), 0, []
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(stack.client().upload, content, FLIGHTS.name)
        while not upload.done():
            start = time.perf_counter()
            other.read("/v1/jobs")
            waits.append(1000 * (time.perf_counter() - start))
            peak = max(peak, resident_bytes(server))
            time.sleep(0.01)
        upload.result()
    return peak, float(np.percentile(waits, 99))


def main() -> None:
    targets, content = Targets(), FLIGHTS.read_bytes()
    for name in ("SQLite", "Postgres"):
        with deployment(embedded=name == "SQLite") as stack:
            server = stack.api()
            peak, wait = watch_an_upload(stack, server, content)
            reading = best_time(partial(pl.read_csv, FLIGHTS), 3)
            seconds = best_time(partial(stack.client().upload, content, FLIGHTS.name), 3)
        label = f"{name}: upload ({seconds:.2f} s) over polars' read ({reading:.2f} s)"
        targets.at_most(label, seconds / reading, 4)
        targets.at_most(f"{name}: peak GB", peak / 1e9, 2)
        targets.at_most(f"{name}: p99 ms of other requests meanwhile", wait, 100)
    targets.finish()


if __name__ == "__main__":
    main()
