from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from core.errors import InputError, TooLargeError
from core.network import Outline
from core.stane.holdout import Holdout
from core.stane.persistence import count_distinct
from core.stane.simulate import paper_design, planted_design, switching_design
from core.stane.spec import StaneSpec
from tests.stane import plain


def setting(result):
    spec = result.summary.spec
    return spec.shared_rank, spec.dynamic_rank, spec.n_groups


@pytest.mark.parametrize("n_groups", [2, 5])
def test_no_options_recover_the_ranks_and_groups(n_groups):
    network, truth = paper_design(n_groups=n_groups, seed=11)
    result = plain.analyse(network)
    assert setting(result) == (2, 3, n_groups)
    assert result.summary.groups == truth.groups.tolist()
    tried = {c.n_groups for c in result.summary.candidates if c.criterion == "validation"}
    assert {n_groups - 1, n_groups, n_groups + 1} <= tried
    for point in result.summary.change_points:
        assert point.recurring == (truth.groups[point.index] in truth.groups[: point.index])
    assert result.tables["snapshots"].whole()["clarity"].min() > 1000


def test_the_papers_preset_selects_by_bic():
    result = plain.analyse(paper_design(seed=3)[0], preset="paper")
    shared_rank, dynamic_rank, n_groups = setting(result)
    assert (shared_rank + dynamic_rank, n_groups) == (5, 3)
    assert not result.summary.spec.node_effects
    assert {c.criterion for c in result.summary.candidates} == {"bic1", "bic2", "objective"}


@pytest.mark.parametrize("method", ["stane", "sparse_stane"])
def test_no_options_find_a_planted_change_and_its_nodes(method):
    rates = []
    for seed in (21, 22, 23):
        network, truth = planted_design(seed=seed)
        result = plain.analyse(network, method)
        assert [point.time for point in result.summary.change_points] == ["12"]
        marked = np.isin(network.nodes, result.changed_at("12").whole().filter("changed")["node"])
        rates.append([marked[truth.support[0]].mean(), marked[~truth.support[0]].mean()])
    tpr, fpr = np.mean(rates, axis=0)
    assert tpr >= 0.9
    assert fpr <= 0.02


@pytest.mark.parametrize(("count", "least_found"), [(0, 0), (18, 4), (60, 6)])
def test_no_options_find_nodes_that_switch_communities(count, least_found):
    """18 of 600 nodes is near the limit of what validation can see, so some seeds show nothing."""
    found = 0
    for seed in range(1, 7):
        network, switchers = switching_design(n_switchers=count, seed=seed)
        result = plain.analyse(network)
        if times := [point.time for point in result.summary.change_points]:
            assert count and times == ["7"]
            top = np.isin(network.nodes, result.changed_at("7").whole()["node"][:count])
            found += top[switchers].mean() >= 0.7
    assert found >= least_found


@pytest.mark.parametrize(
    "options", [{}, {"method": "sparse_stane"}, {"likelihood": "sampled"}, {"dynamic_rank": 2}]
)
def test_lasting_ties_are_not_taken_for_a_change(options):
    network, _ = switching_design(120, 0, seed=1, persistence=0.7)
    summary = plain.analyse(network, **options).summary
    assert summary.change_points == []
    assert summary.spec.n_groups == 1
    assert any("outlast a snapshot" in note for note in summary.notes)


def test_a_change_is_found_among_lasting_ties():
    network, _ = switching_design(120, 24, seed=1, persistence=0.7)
    assert [point.time for point in plain.analyse(network).summary.change_points] == ["7"]


@pytest.mark.parametrize(("n_switchers", "n_distinct"), [(0, 1), (30, 2)])
@pytest.mark.parametrize("seed", range(4))
def test_groups_that_differ_only_by_lasting_ties_count_once(n_switchers, n_distinct, seed):
    """Nor do nodes that enter late, or hidden entries, set groups apart."""
    network, _ = switching_design(200, n_switchers, seed, persistence=0.7)
    presence = network.presence.copy()
    presence[:50, 0] = 4
    problem = plain.problem_of(replace(network, presence=presence))
    problem = replace(problem, pairs=problem.pairs.without(Holdout.seeded((seed,), 0.2)))
    assert count_distinct(problem, np.repeat([0, 1, 2, 3], [4, 3, 3, 2])) == n_distinct


@pytest.mark.parametrize("method", ["stane", "sparse_stane"])
def test_progress_moves_evenly_and_the_resolved_spec_repeats_the_fit(method):
    network, _ = planted_design(seed=21)
    fractions = []
    result = plain.analyse(network, method, lambda fraction, _: fractions.append(fraction))
    assert fractions == sorted(fractions)
    assert 0.25 < fractions[len(fractions) // 2] < 0.75

    resolved = result.summary.spec.model_dump()
    assert "auto" not in resolved.values()
    again = plain.analyse(network, **resolved)
    assert again.summary.spec == result.summary.spec
    assert again.summary.change_points == result.summary.change_points


@pytest.mark.parametrize("method", ["stane", "sparse_stane"])
def test_no_options_find_nothing_where_nothing_changed(method):
    result = plain.analyse(planted_design(n_changed=0, seed=22)[0], method)
    assert setting(result) == (2, 0, 1)
    assert result.summary.change_points == []


def test_contiguous_groups_never_recur_and_a_cap_is_reported():
    network, _ = paper_design(n_nodes=80, seed=1)
    result = plain.analyse(network, contiguous=True, max_groups=2, shared_rank=2, dynamic_rank=3)
    assert result.summary.groups == sorted(result.summary.groups)
    assert any("max_groups = 2" in note for note in result.summary.notes)


def test_the_users_groups_are_kept_and_scored_against_the_best():
    network, truth = paper_design(n_nodes=80, n_groups=2, seed=1)
    result = plain.analyse(network, groups=["b"] * 10 + ["a"] * 10, shared_rank=2, dynamic_rank=3)
    assert result.summary.groups == [0] * 10 + [1] * 10
    validated = [c for c in result.summary.candidates if c.criterion == "validation"]
    best = min(validated, key=lambda candidate: candidate.score)
    assert best.groups == truth.groups.tolist()
    assert not best.chosen


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shared_rank": 3, "dynamic_rank": 2}, "5 nodes cannot carry 5 axes"),
        ({"n_groups": 3}, "3 groups need as many snapshots"),
        ({"groups": [0, 1]}, "one label per snapshot"),
        ({"groups": [0, 1, 0]}, "only empty snapshots"),
        ({"n_groups": 2, "dynamic_rank": 0}, "raise dynamic_rank"),
        ({"groups": [0, 1, 1], "n_groups": 3}, "leave n_groups out"),
        ({"groups": [0, 1, 0], "contiguous": True}, "recurs"),
        ({"mu": 1.0}, "Extra inputs"),
    ],
)
def test_what_the_data_cannot_carry_is_refused(options, cause):
    outline = Outline(list("abcde"), list("123"), [4, 0, 4], False, {})
    with pytest.raises((InputError, ValidationError), match=cause):
        StaneSpec(method="stane", **options).check(outline, 10**10)


def test_a_fit_too_large_for_memory_is_refused():
    outline = Outline(["n"] * 200_000, ["t"] * 20, [250_000] * 20, False, {})
    StaneSpec(method="stane").check(outline, 16 * 10**9)
    with pytest.raises(TooLargeError, match="leave likelihood"):
        StaneSpec(method="stane", likelihood="exact").check(outline, 16 * 10**9)
