"""1,000 jobs from 20 clients, while workers, their children and Redis are killed at random."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.common import Targets
from benchmarks.service_common import deployment
from tests.service.samples import EVALUATION, QUICK, random_edges
from tests.service.stack import Client, Stack

N_CLIENTS, JOBS_EACH, N_WORKERS = 20, 50, 3
SECONDS_BETWEEN_KILLS = (0.5, 2.5)


def submit_and_collect(stack: Stack, key: str) -> list[tuple[dict, dict | None]]:
    """Each job as first seen ended, with its result. Every tenth is split into parts."""
    api = stack.client(key)
    network = api.upload(random_edges(100, 10, 8))
    specs = [(QUICK if n % 10 else EVALUATION) | {"seed": n} for n in range(JOBS_EACH)]
    accepted = [api.submit(network, spec) for spec in specs]
    return [(job, _result(api, job)) for job in map(api.ended, accepted)]


def _result(api: Client, job: dict) -> dict | None:
    return api.read(f"/v1/jobs/{job['id']}/result") if job["status"] == "succeeded" else None


def wreak_havoc(stack: Stack, over: threading.Event) -> Counter[str]:
    rng, kills = random.Random(0), Counter[str]()
    workers = [stack.worker() for _ in range(N_WORKERS)]
    for worker in workers:
        worker.ready()
    lost = [0] * N_WORKERS  # how many children each has had killed
    while not over.wait(rng.uniform(*SECONDS_BETWEEN_KILLS)):
        victim, place = rng.choice(["worker", "child", "redis"]), rng.randrange(N_WORKERS)
        if victim != "redis" and len(workers[place].events("worker ready")) <= lost[place]:
            continue  # on a slow machine, workers would never get as far as a job
        if victim == "redis":
            stack.redis.kill()
            stack.redis.start()
        elif victim == "worker":
            workers[place].kill()
            workers[place], lost[place] = stack.worker(), 0
        else:
            for child in workers[place].children():
                child.kill()
            lost[place] += 1
        kills[victim] += 1
    return kills


def main() -> None:
    targets, over = Targets(), threading.Event()
    with deployment(lease_seconds=2) as stack, ThreadPoolExecutor(N_CLIENTS + 1) as pool:
        stack.api()
        keys = [stack.new_key() for _ in range(N_CLIENTS)]
        start = time.perf_counter()
        havoc = pool.submit(wreak_havoc, stack, over)
        try:
            by_key = dict(
                zip(keys, pool.map(partial(submit_and_collect, stack), keys), strict=True)
            )
        finally:
            over.set()
        print(f"kills in {time.perf_counter() - start:.0f} s: {dict(havoc.result())}")

        time.sleep(3)  # time for a straggler to write a second result, if it could
        changed = 0
        for key, outcomes in by_key.items():
            api = stack.client(key)
            changed += sum(api.job(job) != job for job, _ in outcomes)
        outcomes = [outcome for outcomes in by_key.values() for outcome in outcomes]
        ends = [event for process in stack.processes for event in process.events("work ended")]
        saves = Counter((e["job_id"], e.get("part")) for e in ends if e["outcome"] == "saved")

    # All clients send the same network and specs, so each seed must have one answer.
    answers = {(job["spec"]["seed"], repr(result)) for job, result in outcomes if result}
    succeeded = sum(job["status"] == "succeeded" for job, _ in outcomes)
    targets.at_most("jobs lost or failed", N_CLIENTS * JOBS_EACH - succeeded, 0)
    targets.at_most("results saved twice", sum(count > 1 for count in saves.values()), 0)
    targets.at_most("jobs that changed after ending", changed, 0)
    targets.at_most("results that differ for the same request", len(answers) - JOBS_EACH, 0)
    targets.at_least("jobs that a kill interrupted", sum(j["attempts"] > 1 for j, _ in outcomes), 1)
    targets.finish()


if __name__ == "__main__":
    main()
