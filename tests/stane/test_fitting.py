from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from core.network import Network
from core.stane.accuracy import accuracy, nmi, p_error
from core.stane.changed_nodes import State, compare
from core.stane.grouping import best_path
from core.stane.model import Model
from core.stane.optimiser import minimise
from core.stane.partitions import Likeness
from core.stane.simulate import draw, paper_design, planted_design
from core.stane.sparsity import mcp_shrinkage
from tests.stane import plain

TRUE = {"shared_rank": 2, "dynamic_rank": 3, "n_groups": 3, "node_effects": False}


def oracle_error(network, truth):
    problem = plain.problem_of(network, node_effects=False)
    return p_error(minimise(problem, truth, sparse=True).model, truth)


@pytest.mark.parametrize("seed", range(3))
def test_the_dense_design_is_fitted_as_well_as_from_the_truth(seed):
    network, truth = paper_design(seed=seed)
    result = plain.analyse(network, **TRUE)
    assert result.summary.converged
    assert result.summary.groups == truth.groups.tolist()
    assert p_error(result.model, truth) == pytest.approx(0.00127, rel=0.15)
    assert p_error(result.model, truth) < 1.05 * oracle_error(network, truth)
    assert_allclose(result.model.U.mT @ result.model.U / 200, [np.eye(3)] * 3, atol=1e-9)
    assert not result.model.alpha.any()
    assert not result.model.beta.any()


@pytest.mark.parametrize("zero_rows", [0.3, 0.5])
def test_the_sparse_design_has_its_exact_support(zero_rows):
    network, truth = paper_design(zero_rows=zero_rows, seed=1)
    found = accuracy(plain.analyse(network, "sparse_stane", **TRUE).model, truth)
    assert (found.tpr, found.fpr) == (1, 0)
    assert found.p_error < 1.1 * oracle_error(network, truth)


def test_a_large_dense_network_is_fitted_as_well_from_a_share_of_its_pairs():
    network, truth = paper_design(640, seed=5)
    assert plain.problem_of(network).coarse(3).share < 1 / 3
    result = plain.analyse(network, **TRUE)
    assert result.summary.groups == truth.groups.tolist()
    assert p_error(result.model, truth) < 1.05 * oracle_error(network, truth)


def test_a_change_too_faint_for_a_share_of_the_pairs_is_sought_in_all():
    network, truth = planted_design(640, n_changed=16, density=-1.5, seed=2)
    assert plain.problem_of(network).coarse(1).share < 1 / 3
    result = plain.analyse(network, shared_rank=2, dynamic_rank=1, n_groups=1)
    assert [point.index for point in result.summary.change_points] == [12]
    first = result.changed_at("12").read(0, 16)["node"]
    assert set(first) == set(np.array(network.nodes)[truth.support[0]])


@pytest.mark.parametrize("contiguous", [False, True])
def test_a_series_longer_than_its_landmarks_has_its_groups(contiguous):
    network, truth = paper_design(40, n_snapshots=1300, seed=1)
    if contiguous:
        truth = replace(truth, groups=np.sort(truth.groups))
        network = draw(truth, np.random.default_rng(0))
    hidden = np.argwhere(np.triu(np.random.default_rng(0).random((1300, 40, 40)) < 0.1, 1))
    partial = Network.build(network.nodes, network.times, network.edges, unobserved=hidden)
    result = plain.analyse(partial, **TRUE, contiguous=contiguous)
    assert result.summary.groups == truth.groups.tolist()


@pytest.mark.parametrize(
    ("n_nodes", "n_snapshots", "first", "length", "weekend"),
    [(50, 2500, 1930, 16, 0), (80, 365, 70, 4, -1.5)],
)
def test_a_brief_regime_gets_its_own_group(n_nodes, n_snapshots, first, length, weekend):
    rng, days = np.random.default_rng(51), np.arange(n_snapshots)
    groups = 1 * (days >= n_snapshots // 2)
    groups[first : first + length] = 2
    truth = Model(
        Z=rng.normal(0, 0.7, (n_nodes, 2)),
        U=rng.choice([-1.0, 1.0], (3, n_nodes, 1)),
        V=np.full((n_snapshots, 1), 1.2),
        groups=groups,
        alpha=rng.normal(0, 0.5, n_nodes),
        beta=weekend * (days % 7 > 4) - 1.5,
    )
    result = plain.analyse(draw(truth, rng), shared_rank=2, dynamic_rank=1, n_groups=3)
    expected = sorted([first, first + length, n_snapshots // 2])
    assert [(point.index, point.kind) for point in result.summary.change_points] == [
        (t, "regime") for t in expected
    ]


def test_each_of_many_groups_finds_its_snapshots():
    network, truth = paper_design(60, n_snapshots=52, n_groups=12, seed=3)
    result = plain.analyse(network, **TRUE | {"n_groups": 12})
    assert result.summary.groups == truth.groups.tolist()
    assert result.arrays["clarity"].min() > 100


def test_a_huge_mu_empties_every_group():
    result = plain.analyse(paper_design(n_nodes=60)[0], "sparse_stane", **TRUE, mu=1e6)
    assert not result.model.U.any()
    assert not result.changed_in(0).whole()["changed"].any()


def test_simplified_stane_has_a_group_for_each_snapshot():
    network, truth = paper_design(seed=4)
    result = plain.analyse(network, **TRUE | {"n_groups": "each"})
    assert result.summary.groups == list(range(20))
    apart = replace(truth, U=truth.U[truth.groups], groups=np.arange(20))
    assert p_error(result.model, truth) < 1.05 * oracle_error(network, apart)
    switches = np.flatnonzero(np.diff(truth.groups)) + 1
    assert [point.index for point in result.summary.change_points] == switches.tolist()
    apart = result.changed_between(switches[0] - 1, switches[0]).whole()
    assert apart["changed"].mean() > 0.9


def test_unobserved_entries_are_not_read_as_absent():
    network, truth = paper_design(seed=2)
    hidden = np.argwhere(np.triu(np.random.default_rng(0).random((20, 200, 200)) < 0.4, 1))
    partial = Network.build(network.nodes, network.times, network.edges, unobserved=hidden)
    assert p_error(plain.analyse(partial, **TRUE).model, truth) < 0.003


def test_the_same_seed_gives_the_same_bits_and_renaming_nodes_the_same_conclusions():
    network, _ = planted_design(seed=3)
    options = {"shared_rank": 2, "dynamic_rank": 1, "n_groups": 2}
    first, second = (plain.analyse(network, **options) for _ in range(2))
    assert first.summary == second.summary
    assert np.array_equal(first.model.Z, second.model.Z)

    place = np.random.default_rng(0).permutation(400)
    names = np.array(network.nodes)[np.argsort(place)].tolist()
    edges = np.c_[network.edges[:, 0], place[network.edges[:, 1:]]]
    shuffled = plain.analyse(Network.build(names, network.times, edges), **options)
    assert shuffled.summary.groups == first.summary.groups == [0] * 12 + [1] * 8
    top = [set(result.changed_at("12").read(0, 20)["node"]) for result in (first, shuffled)]
    assert len(top[0] & top[1]) >= 18


def test_the_sampled_fit_finds_what_the_exact_one_does():
    network, truth = planted_design(n_nodes=1000, n_changed=100, density=-5.5, seed=1)
    options = {"shared_rank": 2, "dynamic_rank": 1, "n_groups": 1}
    exact, sampled = (plain.analyse(network, **options, likelihood=x) for x in ("exact", "sampled"))
    assert sampled.summary.spec.likelihood == "sampled"
    assert [[p.index for p in r.summary.change_points] for r in (exact, sampled)] == [[12], [12]]
    assert p_error(sampled.model, truth) < 1.5 * p_error(exact.model, truth)


def test_a_sampled_fit_of_a_very_sparse_network_does_not_overstate_its_change():
    network, truth = planted_design(4000, n_changed=300, density=np.log(2.3 / 4000), seed=1)
    options = {"shared_rank": 2, "dynamic_rank": 1, "n_groups": 1, "likelihood": "sampled"}
    (found,) = plain.analyse(network, **options).summary.change_points
    states = (State.of(truth, np.array([t]), network.presence) for t in (11, 12))
    assert found.index == 12
    assert found.strength < 2.5 * compare(truth, *states).strength


@given(st.integers(0, 999), st.sampled_from([0.0, 0.5, 3.0]), st.booleans())
def test_the_best_path_is_the_best_of_all(seed, penalty, contiguous):
    losses = np.random.default_rng(seed).normal(size=(3, 6))
    paths = np.array(list(product(range(3), repeat=6)))
    if contiguous:
        paths = np.array([p for p in paths if (np.diff(p) >= 0).all() and len(set(p)) == 3])
    costs = losses[paths, np.arange(6)].sum(axis=1) + penalty * (np.diff(paths) != 0).sum(axis=1)
    assert best_path(losses, penalty, contiguous).tolist() == paths[costs.argmin()].tolist()


@given(st.integers(0, 999))
def test_the_segmentation_is_the_best_of_all(seed):
    points = np.random.default_rng(seed).normal(size=(8, 3))

    def cost(groups):
        return sum(points[groups == k].var(axis=0).sum() * (groups == k).sum() for k in range(3))

    cuts = [(a, b) for a in range(1, 8) for b in range(a + 1, 8)]
    least = min(cost(np.searchsorted(cut, np.arange(8), side="right")) for cut in cuts)
    assert cost(Likeness(points, np.arange(8)).periods(3)) == pytest.approx(least)


def test_the_row_threshold_has_the_worked_values():
    assert_allclose(mcp_shrinkage(np.array([0, 1, 2, 3, 9.0]), 1, 3), [0, 0, 0.75, 1, 1])


def test_the_error_measures_have_the_worked_values():
    truth = paper_design(n_nodes=20)[1]
    found = accuracy(replace(truth, Z=2 * truth.Z, V=-1.5 * truth.V[:, ::-1]), truth)
    assert_allclose(
        [found.z_error, found.u_error, found.v_error, found.nmi], [9, 0, 0.25, 1], atol=1e-9
    )
    assert nmi(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])) == pytest.approx(0)
    assert nmi(np.array([0, 0, 1, 1]), np.array([0, 1, 2, 3])) == pytest.approx(2 / 3)


@given(st.integers(0, 999))
def test_tidying_a_model_changes_no_probability(seed):
    model = replace(plain.random_case(seed, 12, 4, 3, 2, 2)[1], groups=np.array([2, 0, 2, 1]))
    tidy = model.centred().canonical()
    assert_allclose(plain.logits(tidy), plain.logits(model), atol=1e-9)
    assert tidy.groups.tolist() == [0, 1, 0, 2]
