"""One split job on one single-thread worker, and on two."""

from functools import partial

from benchmarks.common import Targets, best_time
from benchmarks.service_common import deployment
from tests.service.samples import EVALUATION, random_edges

JOBS = {
    "evaluation": ((800, 20, 20), EVALUATION | {"repeats": 10}),
    "stability sweep": ((1500, 96, 8), {"method": "stability", "taus": [1, 2, 4, 8, 16]}),
}


def main() -> None:
    targets = Targets()
    seconds: dict[str, list[float]] = {name: [] for name in JOBS}
    results: dict[str, list[object]] = {name: [] for name in JOBS}
    with deployment(worker_threads=1) as stack:
        stack.api()
        api = stack.client()
        networks = {name: api.upload(random_edges(*shape)) for name, (shape, _) in JOBS.items()}
        for _ in range(2):
            stack.worker().ready()
            for name, (_, spec) in JOBS.items():
                seconds[name].append(best_time(partial(api.run, networks[name], spec), 2))
                newest = api.read("/v1/jobs")["items"][0]
                results[name].append(api.read(f"/v1/jobs/{newest['id']}/result"))
    for name, (one, two) in seconds.items():
        targets.at_least(f"{name}, one worker ({one:.1f} s) over two ({two:.1f} s)", one / two, 1.7)
        targets.at_most(f"{name}, results that differ", results[name][0] != results[name][1], 0)
    targets.finish()


if __name__ == "__main__":
    main()
