from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from core.errors import InputError, NotInResultError
from core.readers import Limits, ReadOptions, Upload, read_network
from core.stane import changed_nodes
from core.stane.changed_nodes import State, compare
from core.stane.persistence import carry_over
from core.stane.result import group_ranking_name
from core.stane.simulate import draw, planted_design, switching_design
from core.stane.steps import Series
from tests.stane import plain

t = np.arange(42)


@pytest.mark.parametrize(
    ("signal", "steps"),
    [
        (0 * t, []),
        (0.5 * t, []),
        (8.0 * (t % 7 > 4), []),
        (20.0 * (t == 9), []),
        (np.random.default_rng(1).normal(0, 3, 42).cumsum(), []),
        (6.0 * (t >= 25), [25]),
        (0.5 * t - 12 * (t >= 25), [25]),
        (8.0 * (t % 7 > 4) + 10 * (t >= 23), [23]),
        (10.0 * ((t >= 8) & (t < 19)) + 10 * (t >= 33), [8, 19, 33]),
        (10.0 * (t >= 20) + 30 * (t >= 21), [21]),
    ],
)
def test_only_steps_are_steps(signal, steps):
    series = signal + np.random.default_rng(0).normal(size=42)
    assert Series(t, np.diff(series), np.ones(42)).steps().tolist() == steps


@pytest.mark.parametrize(
    ("signal", "spikes"),
    [
        (0 * t, []),
        (12.0 * (t % 7 == 3), []),
        (20.0 * (t >= 9), []),
        (t - 20.0 * (t == 9), [9]),
        (-40.0 * (t == 9) - 33 * (t == 10), []),
    ],
)
def test_only_spikes_are_spikes(signal, spikes):
    series = signal + np.random.default_rng(0).normal(size=42)
    assert Series(t, np.diff(series), np.ones(42)).spikes(5).tolist() == spikes
    assert not len(Series(t, np.diff(series), np.ones(42)).spikes(30))


@pytest.mark.parametrize("seed", range(10))
def test_a_week_keeps_its_phase_across_missing_days(seed):
    rng, days = np.random.default_rng(seed), np.arange(70)
    days = days[rng.random(70) > np.where(days % 7 == 6, 0.5, 0.05)]
    values = rng.normal(size=len(days)) - 25 * (days % 7 > 4) - 12 * (days >= 31)
    series = Series(days, np.diff(values), np.ones(len(days)))
    assert series.steps().tolist() == [np.searchsorted(days, 31)]
    assert not len(series.spikes(7))


@pytest.mark.parametrize(
    "scatter",
    [
        lambda rng: 2.5 * rng.standard_t(4, 364),
        lambda rng: (np.arange(364) % 7 == 6) * rng.normal(-40, 7, 364),
    ],
    ids=["heavy tails", "uneven Sundays"],
)
def test_a_year_of_ordinary_scatter_seldom_has_a_spike(scatter):
    def has_spike(rng):
        values = scatter(rng) + rng.normal(size=364)
        return len(Series(np.arange(364), np.diff(values), np.ones(364)).spikes(7)) > 0

    assert sum(has_spike(np.random.default_rng(seed)) for seed in range(50)) <= 5


def test_a_jump_that_is_not_known_makes_no_step_beside_it():
    values = np.random.default_rng(0).normal(size=600)
    values[[299, 300]] = 3, -3
    jumps = np.where(np.arange(599) == 299, np.nan, np.diff(values))
    assert not len(Series(np.arange(600), jumps, np.ones(600)).steps())
    assert len(Series(np.arange(600), np.nan_to_num(jumps), np.ones(600)).steps())


def changes(result):
    return [(p.index, p.kind, p.recurring) for p in result.summary.change_points]


def test_a_lockdown_is_a_change_of_density_in_which_nobody_stands_out():
    truth = planted_design(n_nodes=150, n_changed=0, density=-3)[1]
    beta = truth.beta - (np.arange(20) >= 7) + (np.arange(20) >= 14)
    result = plain.analyse(draw(replace(truth, beta=beta), np.random.default_rng(0)))
    assert changes(result) == [(7, "density", False), (14, "density", True)]
    assert result.summary.change_points[0].n_changed == 0
    assert result.summary.change_points[0].strength > 100


def test_a_collapse_for_one_snapshot_has_its_beginning_and_its_end():
    truth = planted_design(n_nodes=150, n_changed=0, density=-3)[1]
    beta = truth.beta - 0.6 * (np.arange(20) == 7)
    result = plain.analyse(draw(replace(truth, beta=beta), np.random.default_rng(0)))
    assert changes(result) == [(7, "density", False), (8, "density", True)]


def test_empty_snapshots_cause_no_change_and_keep_the_indexes():
    sides = np.tile(np.arange(40) % 2, (14, 1))
    sides[9:, :8] ^= 1
    adjacency = plain.blocs(sides)
    adjacency[[0, 4, 5, 8]] = False
    result = plain.analyse(plain.network_of(adjacency))
    assert [point.index for point in result.summary.change_points] == [9]
    assert set(result.changed_at("9").read(0, 8)["node"]) == {f"n{i}" for i in range(8)}
    for way, sign in (("gained", 1), ("lost", -1)):
        for source, target, before, after in result.changed_pairs("9", way).read(0, 20).rows():
            same = sides[9, int(source[1:])] == sides[9, int(target[1:])]
            assert same == (sign > 0)
            assert sign * (after - before) > 0.2
    with pytest.raises(NotInResultError, match="This fit has: '9'"):
        result.changed_at("3")


def test_nodes_that_enter_and_leave_are_counted():
    adjacency = plain.blocs(np.tile(np.arange(50) % 2, (12, 1)))
    adjacency[:6, :7] = adjacency[:6, :, :7] = adjacency[6:, 47:] = adjacency[6:, :, 47:] = False
    (point,) = plain.analyse(plain.network_of(adjacency)).summary.change_points
    assert (point.index, point.n_entered, point.n_left) == (6, 7, 3)


def test_scores_are_the_divergence_at_equal_density(monkeypatch):
    model = plain.random_case(0, 300, 2, 2, 2, 2)[1]
    model = replace(model, groups=np.arange(2))
    states = [State.of(model, np.array([s]), np.tile([0, 1], (300, 1))) for s in (0, 1)]

    def divergence(theta):
        return (
            (expit(theta[1]) - expit(theta[0])) * (theta[1] - theta[0]) * (1 - np.eye(300))
        ).sum(1)

    found = compare(model, *states)
    expected = divergence(plain.logits(replace(model, beta=np.full(2, model.beta.mean()))))
    assert_allclose(found.scores, expected, rtol=1e-4)
    assert found.strength == pytest.approx(divergence(plain.logits(model)).sum() / 2, rel=1e-4)
    gains = np.triu(np.diff(expit(plain.logits(model)), axis=0)[0], 1)
    assert_allclose(
        found.gained[:, 3] - found.gained[:, 2], -np.sort(-gains.ravel())[:100], atol=1e-5
    )

    monkeypatch.setattr(changed_nodes, "_MOST_PARTNERS", 200)
    assert np.corrcoef(compare(model, *states).scores, expected)[0, 1] > 0.95


ODD = {
    "one snapshot": plain.blocs([np.arange(30) % 2]),
    "two snapshots": plain.blocs([np.arange(30) % 2] * 2),
    "complete": np.ones((6, 12, 12), dtype=bool),
    "five nodes": plain.blocs([[0, 0, 0, 1, 1]] * 8),
    "one edge": np.arange(27).reshape(3, 3, 3) == 1,
    "isolated nodes": np.pad(plain.blocs([np.arange(20) % 2] * 6), ((0, 0), (0, 9), (0, 9))),
}


def assert_sound(result):
    for name, array in result.arrays.items():
        assert name == "clarity" or np.isfinite(array).all(), name
    for table in result.tables.values():
        assert len(table.whole()) == table.n_rows


@pytest.mark.parametrize("method", ["stane", "sparse_stane"])
@pytest.mark.parametrize("name", ODD)
def test_odd_networks_get_a_sound_result_with_no_change(name, method):
    result = plain.analyse(plain.network_of(ODD[name]), method)
    assert_sound(result)
    assert result.summary.converged
    assert result.summary.change_points == []


@settings(max_examples=60)
@given(
    st.integers(0, 999),
    st.integers(3, 12),
    st.integers(1, 6),
    st.fixed_dictionaries(
        {"method": st.sampled_from(["stane", "sparse_stane"])},
        optional={
            "shared_rank": st.integers(0, 4),
            "dynamic_rank": st.integers(1, 4),
            "n_groups": st.sampled_from([1, 2, 4, "each"]),
            "node_effects": st.booleans(),
            "contiguous": st.booleans(),
            "selection": st.just("bic"),
            "likelihood": st.just("sampled"),
            "ridge": st.sampled_from([0.001, 1e6]),
        },
    ),
)
def test_any_small_network_gets_a_sound_result_or_a_refusal(seed, n, n_snapshots, options):
    network = plain.random_case(seed, n, n_snapshots, 1, 0, 0)[0]
    try:
        result = plain.analyse(network, **options)
    except InputError:
        return
    assert_sound(result)
    assert len(result.summary.groups) == n_snapshots


def read(folder, name):
    path = folder / "networks" / f"{name}.csv.gz"
    return read_network([Upload(path.name, path.read_bytes())], ReadOptions(), Limits()).network


@pytest.mark.parametrize("method", ["stane", "sparse_stane"])
def test_the_conflict_network_changes_in_october_2023(real_data, method):
    network = read(real_data, "polecat_monthly_2023_2024")
    result = plain.analyse(network, method, shared_rank=2, dynamic_rank=2, n_groups=2)
    assert [point.time for point in result.summary.change_points] == ["2023-10-01"]
    leaders = set(result.changed_at("2023-10-01").read(0, 6)["node"])
    assert {"Israel", "Palestinian Territories"} <= leaders
    assert len([c for c in result.summary.candidates if c.criterion == "objective"]) > 1


@pytest.mark.parametrize("persistence", [0.0, 0.3, 0.7])
def test_the_chance_that_a_tie_is_carried_over_is_recovered_despite_a_change(persistence):
    pairs = plain.problem_of(switching_design(300, 60, 1, persistence)[0]).pairs
    assert carry_over(pairs) == pytest.approx(persistence, rel=0.1)


@pytest.mark.parametrize(
    ("before", "after"), [([2, 3, 4, 5], [6, 7, 9]), ([8, 9, 30], [1, 2, 3, 4, 5]), ([3], [4])]
)
def test_lasting_ties_widen_the_test_by_the_variance_of_the_contrast(before, after):
    times = np.r_[before, after]
    w = np.r_[np.full(len(before), 1 / len(before)), np.full(len(after), -1 / len(after))]
    expected = max(w @ 0.6 ** np.abs(times - times[:, None]) @ w / (w @ w), 1)
    found = changed_nodes._inflation(np.array(before), np.array(after), 0.6)
    assert found == pytest.approx(expected)


def test_lasting_ties_do_not_mark_most_nodes_as_changed():
    network, switchers = switching_design(200, 30, seed=1, persistence=0.6)
    result = plain.analyse(network, shared_rank=0, dynamic_rank=2, n_groups=2)
    for table in (result.changed_at("7"), result.changed_between(0, 1)):
        marked = np.isin(network.nodes, table.whole().filter("changed")["node"])
        assert marked[switchers].mean() > 0.6
        assert marked.mean() < 0.35


@pytest.mark.parametrize("dropped", [(), ("carried",)], ids=["current", "stored by 0.1.0"])
def test_groups_ranked_on_request_match_those_ranked_in_advance(dropped):
    network = switching_design(60, 15, seed=1, persistence=0.0 if dropped else 0.6)[0]
    result = plain.analyse(network, shared_rank=0, dynamic_rank=2, groups=[0] * 7 + [1] * 5)
    dropped = (*dropped, group_ranking_name(0, 1))
    arrays = {name: array for name, array in result.arrays.items() if name not in dropped}
    bare = type(result)(result.summary, network.nodes, arrays)
    assert bare.changed_between(0, 1).whole().equals(result.changed_between(0, 1).whole())
