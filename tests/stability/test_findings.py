"""What a user reads from a result, on planted and real networks."""

import numpy as np
import pytest

from core.readers import Limits, ReadOptions, Upload, read_network
from core.stability.simulate import planted, two_blocks
from tests.stability import plain
from tests.stability.plain import analyse, build, same_partition


def shocks(result):
    return {point.time: point.kind for point in result.summary.change_points}


@pytest.mark.parametrize("null_model", ["covariance", "activity"])
def test_two_blocks_hidden_in_the_sum_are_found_at_tau_20(null_model):
    network = two_blocks()
    block = np.array(network.attributes["block"])
    own = {"blocks": "block"}
    result = analyse(network, taus=[1, 10, 20, 30], partitions=own, null_model=null_model)

    summed = plain.adjacency(network).sum(axis=0)
    assert plain.score(summed, block) / summed.sum() == pytest.approx(0.5, abs=0.02)
    assert result.summary.static_curves["blocks"][0] == pytest.approx(0, abs=0.02)
    exact = [same_partition(labels, block) for labels in result.arrays["communities"][2, :211:30]]
    optimal, _, blocks = result.arrays["curve_stability"][:, 2, :211:30]
    assert sum(exact) >= 6
    assert (exact | (optimal > blocks)).all(), "a node with few edges may really be better alone"
    assert result.summary.curves["blocks"] == pytest.approx([0.39, 0.21, 0.05, 0], abs=0.02)
    switches = [t for t in range(1, 240) if t % 30 in (0, 20)]
    assert [point.index for point in result.summary.change_points] == pytest.approx(switches, abs=1)


@pytest.mark.parametrize("taus", ["auto", [1], [4], [8]])
@pytest.mark.parametrize("seed", range(3))
def test_a_shock_is_dated_by_the_snapshot_that_brought_it(taus, seed):
    result = analyse(planted(changes=[14], seed=seed), taus=taus)
    assert shocks(result) == {"14": "reorganisation"}


@pytest.mark.parametrize("degree", [0.5, 2, 10])
@pytest.mark.parametrize("mixing", [0.1, 1])
def test_a_steady_network_has_no_shock(degree, mixing):
    assert not shocks(analyse(planted(100, 60, degree=degree, mixing=mixing)))


@pytest.mark.parametrize("tau", [1, 3])
def test_nodes_falling_silent_and_returning_are_dated_at_any_tau(tau):
    edges = planted(n_snapshots=24).edges
    silent = (edges[:, 0] // 8 == 1) & (edges[:, 2] >= 60)
    result = analyse(build(200, 24, edges[~silent]), taus=[tau])
    assert shocks(result) == {"t8": "collapse", "t16": "surge"}


def test_labels_follow_communities_through_a_merger_and_a_silence():
    a, b, c = range(5), range(5, 9), range(9, 12)
    history = [[a, b, c], [c, b, a], [[*a, *b], c], [a, b, c], [], [b, c], [a, b, c]]
    edges = [(t, i, j) for t, groups in enumerate(history) for g in groups for i in g for j in g]
    labels = analyse(build(12, 7, edges), taus=[1]).arrays["communities"][0]
    assert len(set(labels[0])) == 3
    for t in (1, 3, 6):
        assert (labels[t] == labels[0]).all()
    assert set(labels[2, :9]) == {labels[0, 0]}
    assert len(set(labels[4]) - set(labels[0])) == 12


def test_time_scales_span_the_taus_at_which_the_planted_communities_are_found():
    scales = analyse(planted(mixing=0.1, degree=8), taus=[2, 3, 5, 10]).summary.time_scales
    assert [(s.from_tau, s.to_tau, s.n_communities) for s in scales] == [(2, 10, 4)]
    assert not analyse(planted(mixing=1), taus=[2, 3, 5, 10]).summary.time_scales


def read(folder, name, **options):
    edges, nodes = (folder / "networks" / f"{name}{end}" for end in (".csv.gz", ".nodes.csv"))
    upload, table = (Upload(path.name, path.read_bytes()) for path in (edges, nodes))
    return read_network([upload], ReadOptions(**options), Limits(), nodes=table).network


@pytest.mark.parametrize("null_model", ["covariance", "activity"])
def test_the_school_has_ten_classes_and_a_lunch_break(real_data, null_model):
    network = read(real_data, "sp_primary_school", bin="600")
    result = analyse(network, taus=[1, 6], null_model=null_model)
    arrays, classes = result.export(), np.array(network.attributes["class"])

    def pupils(t):
        present = arrays["active"][1, t] & (classes != "Teachers")
        return arrays["communities"][1, t, present], classes[present]

    assert same_partition(*pupils(33))
    assert len(set(pupils(33)[0])) == 10
    assert len(set(pupils(22)[0])) == 3
    found = {point.index for point in result.summary.change_points}
    assert found & {19, 20, 21}, "lunch begins"
    assert found & {31, 32, 33}, "lunch ends"


def test_the_world_wars_show_at_tau_1_and_not_at_tau_10(real_data):
    result = analyse(read(real_data, "trade_cow_1870_2009"), taus=[1, 10], preset="paper")
    count = (result.arrays["n_communities"] + result.arrays["n_inactive"])[:, :131]
    for before, war in ((1913, 1914), (1938, 1939)):
        rise = count[:, war - 1870] - count[:, before - 1870]
        assert rise[0] >= 25
        assert abs(rise[1]) <= 8
    assert shocks(result) == {
        "1914": "collapse",
        "1920": "surge",
        "1939": "collapse",
        "1948": "surge",
    }
