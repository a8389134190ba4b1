"""Parts, threads, cancelling and the sparse walk."""

import pkgutil
import subprocess
import sys
import threading
import time

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import core.stability
from core.progress import silent
from core.stability import analysis, sizing
from core.stability.jit import stream
from core.stability.product import Product
from core.stability.simulate import planted
from core.stability.spec import StabilitySpec
from core.stability.walk import temporal_walk
from tests.stability import plain
from tests.stability.plain import analyse, random_network


def assert_identical(one, other):
    assert one.summary == other.summary
    for name, array in one.arrays.items():
        assert_array_equal(array, other.arrays[name], name)


@pytest.mark.parametrize("walk", ["exact", "sparse"])
@pytest.mark.parametrize("taus", [[1, 2, 6], [31]])
def test_parts_on_one_thread_give_the_result_of_one_piece_on_all(monkeypatch, walk, taus):
    monkeypatch.setattr(sizing, "_PART_SECONDS", 1e-6)
    network = planted(300, 32, degree=2, changes=[9])
    spec = StabilitySpec(taus=taus, walk=walk, windows=[5], partitions={"first": "community"})
    whole = analysis.run(network, spec)
    assert spec.n_parts(network.outline) == 4
    threads = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        parts = [analysis.run_part(network, spec, part, silent) for part in range(4)]
        assert_identical(whole, analysis.merge(network, spec, parts, silent))
    finally:
        numba.set_num_threads(threads)


def test_the_resolved_spec_gives_the_same_result():
    network = planted(60, 12)
    first = analyse(network, seed=5)
    assert "auto" not in first.summary.spec.model_dump().values()
    assert_identical(first, analyse(network, **first.summary.spec.model_dump()))


def test_cancelling_stops_every_thread():
    network, callers = planted(1500, 200), set()

    def cancel(fraction, stage):
        callers.add(threading.current_thread())
        if fraction > 0.05:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        analysis.run(network, StabilitySpec(), cancel)
    assert callers == {threading.current_thread()}
    deadline = time.monotonic() + 10
    while any(thread.name.startswith("stability") for thread in threading.enumerate()):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("null_model", ["covariance", "activity"])
def test_the_sparse_walk_reports_real_stabilities_close_to_the_exact_optimum(null_model):
    network, taus = planted(600, 5, n_communities=6, mixing=0.4), [1, 2, 5]
    exact, sparse = (
        analyse(network, taus=taus, walk=walk, null_model=null_model) for walk in ("auto", "sparse")
    )
    assert_allclose(sparse.summary.curves["optimal"], exact.summary.curves["optimal"], rtol=0.01)
    for k, t, b in plain.autocovariances(network, taus, null_model=null_model):
        real = plain.score(b, sparse.arrays["communities"][k, t])
        assert sparse.arrays["stability"][k, t] == pytest.approx(real, abs=1e-12)
    assert exact.summary.sampling is None
    assert 0 < sparse.summary.sampling.max_error < 0.005
    assert "sparse walk" in sparse.summary.notes[0]


def test_sampling_keeps_the_expected_stability():
    network = random_network(0, 60, 4, 400, directed=True)
    walk, labels = temporal_walk(network, True), np.arange(60, dtype=np.int32) // 20
    steps = np.arange(4, dtype=np.int32)[::-1].copy()
    products = [Product(walk, steps, True, 6, stream(seed), lambda: None) for seed in range(400)]
    values = [product.extend_to(4).stability(labels) for product in products]
    [(_, _, b)] = plain.autocovariances(network, [4], weighted=True)
    assert np.std(values) > 0.001
    assert np.mean(values) == pytest.approx(plain.score(b, labels), abs=4 * np.std(values) / 20)


def test_a_large_network_takes_the_sparse_walk_and_finds_its_communities():
    network = planted(6000, 3, n_communities=10, degree=10, mixing=0.1)
    result = analyse(network, taus=[3])
    assert result.summary.spec.walk == "sparse"
    truth = np.array(network.attributes["community"]).astype(int)
    assert plain.variation(result.arrays["communities"][0, 0], truth) < 0.01


def test_warming_up_loads_every_kernel():
    found = pkgutil.walk_packages(core.stability.__path__, "core.stability.")
    names = [module.name for module in found]
    script = f"""
import importlib
from core.stability import analysis
analysis.warm_up()
for name in {names}:
    for item in vars(importlib.import_module(name)).values():
        if getattr(item, "targetoptions", dict()).get("nogil"):
            print(item.__name__, len(item.signatures))
"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert len(lines) > 10
    assert [line for line in lines if line.endswith(" 0")] == []
