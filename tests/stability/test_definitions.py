"""Stability, its curves and its maps equal their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from core.stability.jit import stream
from core.stability.leiden.search import optimise
from core.stability.product import Product
from core.stability.simulate import planted
from core.stability.walk import temporal_walk
from tests.stability import plain
from tests.stability.plain import analyse, build, random_network

NULLS = st.sampled_from(["covariance", "activity"])
SEEDS = st.integers(0, 10**6)
_ = np.nan


@pytest.mark.parametrize(
    ("m", "omega", "values"),
    [
        (1, [1 / 4] * 4, [[0.5, 0.29166667, 0.5], [0.29166667] * 2 + [_], [0.29166667, _, _]]),
        (
            2,
            np.array([8, 8, 8, 7]) / 31,
            [[0.49947971, 0.28442595, 0.49947971], [0.29249046, 0.28442595, _], [0.29249046, _, _]],
        ),
    ],
)
def test_worked_values(m, omega, values):
    network = build(4, 3, [(0, 0, 1), (0, 2, 3), (1, 0, 1), (1, 1, 2), (2, 0, 1), (2, 2, 3)])
    pairs = {"pairs": {"n0": "a", "n1": "a", "n2": "b", "n3": "b"}}
    result = analyse(
        network, taus=[1, 2, 3], preset="paper", links_per_activation=m, partitions=pairs
    )
    assert_allclose(result.arrays["omega"], omega)
    assert_allclose(result.arrays["curve_stability"][-1], values, atol=1e-8)
    assert_allclose(result.summary.curves["pairs"], np.nanmean(values, axis=1), atol=1e-8)


@given(SEEDS, st.integers(2, 90), st.integers(1, 900), st.booleans(), st.booleans(), NULLS)
def test_every_score_agrees_with_plain_numpy(seed, n, n_edges, directed, weighted, null_model):
    network = random_network(seed, n, 7, n_edges, directed)
    before, after = np.random.default_rng(seed).integers(3, size=(2, n))
    early, late = (dict(zip(network.nodes, z.tolist(), strict=True)) for z in (before, after))
    taus, options = [1, 2, 3, 7], {"weighted": weighted, "null_model": null_model}
    own = {"changing": {"t0": early, "t3": late}, "fixed": early}
    result = analyse(network, taus=taus, partitions=own, windows=[2], **options)

    arrays = result.export()
    optimal, *rivals = arrays["curve_stability"]
    for k, t, b in plain.autocovariances(network, taus, **options):
        partitions = arrays["communities"][k, t], before if t < 3 else after, before
        scores = optimal[k, t], rivals[-2][k, t], rivals[-1][k, t]
        assert_allclose(scores, [plain.score(b, labels) for labels in partitions], atol=1e-12)
        assert all(optimal[k, t] >= rival[k, t] for rival in rivals)
    curves = result.summary.curves
    assert list(curves) == ["optimal", "summed", "window_2", "changing", "fixed"]
    assert (np.array(list(curves.values())) <= curves["optimal"]).all()


def all_partitions(n):
    found = [[0]]
    for _ in range(n - 1):
        found = [[*labels, new] for labels in found for new in range(max(labels) + 2)]
    return np.array(found)


@given(SEEDS, st.integers(2, 8), st.integers(1, 60), st.booleans(), st.booleans(), NULLS)
def test_the_optimum_is_that_of_exhaustive_search(seed, n, n_edges, directed, weighted, null_model):
    network = random_network(seed, n, 4, n_edges, directed)
    options = {"weighted": weighted, "null_model": null_model}
    found = analyse(network, taus=[1, 2, 4], **options).arrays["stability"]
    labels = all_partitions(n)
    together = (labels[:, :, None] == labels[:, None, :]).reshape(len(labels), -1)
    for k, t, b in plain.autocovariances(network, [1, 2, 4], **options):
        assert found[k, t] == pytest.approx((together @ b.ravel()).max(), abs=1e-7)


@given(SEEDS, st.integers(2, 8), st.integers(1, 20), st.booleans())
def test_the_optimiser_finds_that_optimum_on_sparse_rows_too(seed, n, n_edges, directed):
    network = random_network(seed, n, 1, n_edges, directed)
    walk, state = temporal_walk(network, True), stream(seed)
    product = Product(walk, np.zeros(1, np.int32), True, 1, state, lambda: None).extend_to(1)
    graph = product.autocovariance()
    assert not graph.dense.size
    labels = product.spread(optimise(graph, False, state, lambda: None))
    [(_, _, b)] = plain.autocovariances(network, [1], weighted=True)
    best = max(plain.score(b, labels) for labels in all_partitions(n))
    assert plain.score(b, labels) == pytest.approx(best, abs=1e-7)


@given(SEEDS, st.integers(2, 40), st.integers(1, 120), st.booleans())
def test_counts_and_maps_leave_out_inactive_nodes(seed, n, n_edges, directed):
    network, taus = random_network(seed, n, 6, n_edges, directed), [1, 2, 4]
    arrays = analyse(network, taus=taus).export()
    labels, active = arrays["communities"], arrays["active"]

    def variation(a, b):
        both = active[a] & active[b] if b[0] < 3 and b[1] < 6 else np.zeros(n, bool)
        return plain.variation(labels[a][both], labels[b][both]) if both.any() else np.nan

    for k, t in np.ndindex(3, 6):
        if t + taus[k] > 6:
            assert (labels[k, t] == -1).all()
            assert np.isnan(arrays["stability"][k, t])
            continue
        assert (active[k, t] == plain.active(network)[t : t + taus[k]].any(axis=0)).all()
        assert arrays["n_inactive"][k, t] == n - active[k, t].sum()
        assert arrays["n_communities"][k, t] == len(set(labels[k, t][active[k, t]]))
        assert arrays["n_communities"][k, t] + arrays["n_inactive"][k, t] == len(set(labels[k, t]))
        others = {"vi_persistence": (0, t), "vi_scale": (k + 1, t), "vi_time": (k, t + 1)}
        for name, other in others.items():
            assert_allclose(arrays[name][k, t], variation((k, t), other), atol=1e-12)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_static_stability_is_the_least_over_markov_times(directed, weighted):
    network = random_network(1, 30, 6, 50, directed)
    labels = np.arange(30) % 3
    own = {"thirds": dict(zip(network.nodes, labels.tolist(), strict=True))}
    summary = analyse(network, taus=[1, 2, 6], weighted=weighted, partitions=own).summary

    a = plain.adjacency(network, weighted).sum(axis=0)
    pi = a.sum(axis=1) / a.sum()
    a += np.diag(pi == 0)
    step = a / a.sum(axis=1, keepdims=True)
    powers = [np.linalg.matrix_power(step, s) for s in range(1, 7)]
    values = [plain.score(pi[:, None] * (power - pi @ power), labels) for power in powers]
    assert_allclose(summary.static_curves["thirds"], [values[0], min(values[:2]), min(values)])
    assert summary.static_curves["summed"][0] > summary.static_curves["thirds"][0]


def test_window_partitions_are_the_communities_of_each_window():
    cliques = [[(0, 1, 2), (3, 4, 5)], [(0, 1, 5), (2, 3, 4)]]
    edges = [(t, i, j) for t in range(4) for c in cliques[t // 2] for i in c for j in c]
    network = build(6, 4, edges)
    scores = analyse(network, taus=[1, 3], windows=[2]).arrays["curve_stability"][2]
    truth = [[0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 1, 0]]
    for k, t, b in plain.autocovariances(network, [1, 3]):
        assert scores[k, t] == pytest.approx(plain.score(b, truth[t // 2]))


def test_fully_mixed_walkers_form_one_community():
    result = analyse(planted(40, 60, degree=20, mixing=1), taus=[50])
    assert set(result.arrays["n_communities"][0, :11]) == {1}
