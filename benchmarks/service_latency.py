"""What the service adds to a small job, how fast it answers under load, and what a page costs."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import psutil
from httpx import URL

from benchmarks.common import Targets
from benchmarks.service_common import deployment
from core import methods
from store import jobs, networks
from tests.service.samples import FIT, QUICK, SMALL, random_edges
from tests.service.stack import Client, Stack

N_READERS, READS_EACH = 5, 300
PAGE_ROWS = 100


def milliseconds(work: Callable[[], object], repeats: int, pause: float = 0) -> list[float]:
    times = []
    for _ in range(repeats):
        time.sleep(pause)
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return times


def added_to_a_small_job(stack: Stack) -> float:
    """From POST to `succeeded`, less the same fit in this process."""
    api = stack.client()
    network = api.upload(SMALL)
    here = partial(methods.run, networks.load(stack.db, network), jobs.parse_spec(FIT))
    served = milliseconds(partial(api.run, network, FIT), 30, pause=0.05)
    return float(np.median(served) - np.median(milliseconds(here, 30, pause=0.05)))


def status_reads_while_fitting(stack: Stack) -> float:
    api = stack.client()
    network = api.upload(random_edges(1500, 20, 20))
    job = api.submit(network, {"method": "link_evaluation", "repeats": 100})
    api.await_running(job)
    time.sleep(1)
    readers = [partial(stack.client().job, job) for _ in range(N_READERS)]
    psutil.cpu_percent()
    with ThreadPoolExecutor(N_READERS) as pool:
        times = list(pool.map(lambda read: milliseconds(read, READS_EACH, pause=0.01), readers))
    print(f"cores busy: {psutil.cpu_percent():.0f}%; median read: {np.median(times):.1f} ms")
    assert api.job(job)["status"] == "running"
    api.delete(f"/v1/networks/{network}")
    return float(np.percentile(times, 99))


def seconds_to_free_the_worker(api: Client) -> float:
    """The longest time from cancelling a large job until a small one behind it has ended."""
    large, small = api.upload(random_edges(2500, 30, 20)), api.upload(SMALL)
    specs = [{"method": "sparse_stane"}, {"method": "stability", "taus": list(range(1, 30))}]
    times = []
    for spec, after in product(specs, (0.1, 0.7, 2)):
        job, behind = api.submit(large, spec), api.submit(small, QUICK)
        time.sleep(after)
        start = time.perf_counter()
        assert api.post(f"/v1/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
        api.ended(behind)
        times.append(time.perf_counter() - start)
    return max(times)


def page_urls(api: Client, n_nodes: int) -> dict[str, str]:
    """A page from the middle of each table that has enough rows."""
    network = api.upload(random_edges(n_nodes, 6, 6))
    fit = api.run(network, FIT)
    sweep = api.run(network, {"method": "stability", "taus": [1]})
    rows = {f"{fit}/{route}": n_nodes for route in ("embeddings", "changed-nodes?group=1")}
    rows[f"{sweep}/communities?time=0&tau=1"] = n_nodes
    rows |= {f"/v1/networks/{network}/{route}": n_nodes for route in ("nodes", "edges")}
    for job in (fit, sweep):
        rows |= {f"{job}/tables/{t['name']}": t["n_rows"] for t in api.every(f"{job}/tables")}
    return {
        path.split("/", 4)[4]: str(
            URL(path).copy_merge_params({"limit": PAGE_ROWS, "offset": n // 2})
        )
        for path, n in rows.items()
        if n >= 2 * PAGE_ROWS
    }


def compare_pages(api: Client, targets: Targets) -> None:
    """The two sizes take turns, so that anything else on the machine slows both alike."""
    small, large = page_urls(api, 300), page_urls(api, 30_000)
    for route in sorted(small.keys() & large.keys()):
        reads = [partial(api.read, urls[route]) for urls in (small, large)]
        turns = [[milliseconds(read, 1)[0] for read in reads] for _ in range(30)]
        on_small, on_large = np.median(turns, axis=0)
        name = f"a page of {route} ({on_large:.1f} ms), 30,000 nodes over 300"
        targets.at_most(name, on_large / on_small, 1.5)


def main() -> None:
    targets = Targets()
    with deployment(embedded=True) as stack:
        stack.serve().ready()
        print(f"on SQLite, the service adds {added_to_a_small_job(stack):.1f} ms to a small job")
    with deployment() as stack:
        stack.serve().ready()
        targets.at_most("ms added to a small job on Redis", added_to_a_small_job(stack), 100)
        in_a_row = milliseconds(partial(stack.client().read, "/v1/jobs", limit=1), 50)
        targets.at_most("median ms of reads in a row on one connection", np.median(in_a_row), 20)
        targets.at_most("p99 ms of a status read", status_reads_while_fitting(stack), 100)
        targets.at_most("seconds to free a worker", seconds_to_free_the_worker(stack.client()), 2)
        compare_pages(stack.client(), targets)
    targets.finish()


if __name__ == "__main__":
    main()
