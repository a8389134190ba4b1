from dataclasses import replace

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from core.stane.blocks import inverted
from core.stane.holdout import Holdout
from core.stane.likelihood import Probes, Term, sweep
from core.stane.model import Model
from core.stane.optimiser import _Chart
from core.stane.pairs import listed_pairs
from core.stane.partitions import snapshot_likeness
from core.stane.sampling import sampled_pairs
from core.stane.simulate import paper_design, planted_design
from tests.stane import plain

cases = st.builds(
    plain.random_case,
    seed=st.integers(0, 999),
    n=st.integers(10, 70),
    n_snapshots=st.sampled_from([1, 2, 7, 70]),
    n_groups=st.integers(1, 3),
    shared_rank=st.integers(0, 9),
    dynamic_rank=st.integers(0, 5),
)


def layouts(network):
    i, j = np.triu_indices(network.n_nodes, 1)
    listed = listed_pairs(network, np.arange(network.n_snapshots), i * network.n_nodes + j)
    return plain.problem_of(network).pairs, listed


def close(found, expected):
    assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max(initial=1))


@given(cases)
def test_the_loss_and_gradient_match_plain_numpy(case):
    network, model = case
    R = (expit(plain.logits(model)) - plain.tensor(network, network.edges)) * plain.observed(
        network
    )
    U = model.U[model.groups]
    for pairs in layouts(network):
        sums = sweep(pairs, model)
        assert pairs.n_entries == plain.observed(network).sum() / 2
        assert sums.loss == pytest.approx(plain.losses(network, model).sum() / 2, rel=1e-6)
        close(sums.by_node, np.c_[R.sum(axis=(0, 2)), R.sum(axis=0) @ model.Z])
        close(sums.by_group, np.tensordot(model.membership, R @ U * model.V[:, None], 1))
        close(sums.by_snapshot, np.c_[R.sum(axis=(1, 2)), np.sum(U * (R @ U), axis=1)] / 2)


@given(cases, st.sampled_from([Term.VARIANCE, Term.LOSS]))
def test_other_terms_and_probes_match_plain_numpy(case, term):
    network, model = case
    P = expit(plain.logits(model))
    w = plain.losses(network, model) if term == Term.LOSS else P * (1 - P) * plain.observed(network)
    rng = np.random.default_rng(0)
    X, Y = rng.random((model.n_nodes, 2)), rng.random((model.n_groups, model.n_nodes, 5))
    C = rng.normal(size=(model.n_snapshots, 5))
    for pairs in layouts(network):
        sums = sweep(pairs, model, term, Probes(X, Y, C))
        close(sums.by_node, w.sum(axis=0) @ X)
        close(sums.by_group, np.tensordot(model.membership, w @ Y[model.groups] * C[:, None], 1))
        close(sums.by_snapshot[:, 0], w.sum(axis=(1, 2)) / 2)


@pytest.mark.parametrize("node_effects", [True, False])
def test_the_constrained_gradient_matches_finite_differences(node_effects):
    network, model = plain.random_case(1, 20, 6, 2, 2, 3)
    chart = _Chart(
        plain.problem_of(network, node_effects=node_effects, ridge=3.0), model, False, False
    )
    rng = np.random.default_rng(0)
    x = chart.origin + rng.normal(0, 0.2, len(chart.origin))
    for direction in rng.normal(0, 0.003, (10, len(x))):
        rise = chart.objective(x + direction)[0] - chart.objective(x - direction)[0]
        assert chart.objective(x)[1] @ direction == pytest.approx(rise / 2, abs=5e-4)


@pytest.mark.parametrize("beta", [-300.0, -18.0, 18.0, 300.0])
def test_extreme_logits_keep_their_precision(beta):
    network, model = plain.random_case(0, 40, 3, 1, 1, 1)
    network = plain.network_of(np.full((3, 40, 40), abs(beta) < 100 and beta > 0))
    network = network if beta > -100 else plain.network_of(np.ones((3, 40, 40), dtype=bool))
    model = replace(model, beta=np.full(3, beta))
    expected = plain.losses(network, model).sum() / 2
    assert sweep(layouts(network)[0], model).loss == pytest.approx(expected, rel=1e-5)


def test_the_number_of_threads_changes_no_bit():
    network, model = paper_design(n_nodes=300)
    pairs, threads = plain.problem_of(network).pairs, numba.get_num_threads()
    many = sweep(pairs, model)
    numba.set_num_threads(1)
    try:
        one = sweep(pairs, model)
    finally:
        numba.set_num_threads(threads)
    assert all(map(np.array_equal, vars(one).values(), vars(many).values()))


@pytest.mark.parametrize("whole_pairs", [False, True])
def test_a_holdout_hides_its_share_and_the_same_entries_in_every_layout(whole_pairs):
    network, model = plain.random_case(0, 70, 20, 2, 1, 1)
    holdout = Holdout.seeded((5,), 0.2, whole_pairs)
    entries = np.argwhere(np.triu(plain.observed(network)))
    hidden = holdout.hides(entries)
    assert hidden.mean() == pytest.approx(0.2, abs=0.03)
    assert np.array_equal(hidden, holdout.hides(entries * [0, 1, 1])) == whole_pairs
    expected = plain.losses(network, model)[tuple(entries[hidden].T)].sum()
    for pairs in layouts(network):
        assert sweep(pairs.only(holdout), model).loss == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("guided", [False, True])
def test_the_sampled_likelihood_is_unbiased(guided):
    network, truth = planted_design(n_nodes=900, n_snapshots=4, change_at=2, density=-6)
    exact = plain.problem_of(network).pairs
    samples = [
        sampled_pairs(network, np.arange(4), (s,), truth if guided else None) for s in range(12)
    ]
    assert samples[0].edges.size < exact.edges.size / 3
    assert np.mean([p.n_entries for p in samples]) == pytest.approx(exact.n_entries, rel=0.005)
    mean_loss = np.mean([sweep(pairs, truth).loss for pairs in samples])
    assert mean_loss == pytest.approx(sweep(exact, truth).loss, rel=0.001)


def test_snapshots_are_compared_where_both_are_observed():
    network, _ = plain.random_case(3, 50, 7, 1, 0, 0)
    A, seen = (
        x.reshape(7, -1) * 1.0
        for x in (plain.tensor(network, network.edges), plain.observed(network))
    )
    points = snapshot_likeness(layouts(network)[0], False).points
    centre = np.eye(7) - 1 / 7
    assert_allclose(points @ points.T, centre @ (A @ A.T / (seen @ seen.T)) @ centre)


def test_a_share_of_the_pairs_gives_each_node_about_its_whole_sum():
    network, truth = paper_design(400, 4)
    pairs = plain.problem_of(network).pairs
    ones = Probes.of(truth, X=np.ones((400, 1)))
    whole, part = (sweep(pairs, truth, Term.VARIANCE, ones, share) for share in (1.0, 0.25))
    assert np.count_nonzero(part.tile_losses) == pytest.approx(len(pairs.edges) / 4, rel=0.02)
    assert part.loss == pytest.approx(whole.loss, rel=0.02)
    assert_allclose(part.by_node, whole.by_node, rtol=0.4)


def test_a_logit_of_exactly_zero_is_a_probability_of_one_half():
    network = paper_design(40, 4)[0]
    sums = sweep(plain.problem_of(network).pairs, Model.blank(40, 4))
    assert_allclose(sums.by_snapshot[:, 0], 40 * 39 / 4 - np.diff(network.offsets), atol=1e-3)


@given(seed=st.integers(0, 999), count=st.integers(0, 5), size=st.integers(0, 12))
def test_blocks_are_inverted_as_lapack_does_and_left_as_they_were(seed, count, size):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(2, count, size, size + 2)) * 10.0 ** rng.uniform(-3, 3, (size, 1))
    blocks = roots @ roots.mT
    before, scales = blocks.copy(), np.linalg.norm(roots, axis=-1)
    units = scales[..., None] * scales[..., None, :]
    assert_allclose(inverted(blocks) * units, np.linalg.inv(blocks / units), atol=1e-6)
    assert np.array_equal(blocks, before)
