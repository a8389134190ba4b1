"""What a report says, and the numbers behind its plots."""

import base64
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.report import attributes, changes, findings, geometry, membership, render
from core.network import Network
from core.stane.model import Model, orthonormal
from tests.interface.samples import hostile, made_up, run, two_camps

RANKS = {"shared_rank": 1, "dynamic_rank": 1, "n_groups": 2}


def unpacked(figure):
    z = figure["data"][0]["z"]
    cells = np.frombuffer(base64.b64decode(z["bdata"]), z["dtype"])
    return cells.reshape([int(length) for length in z["shape"].split(",")])


def test_the_finding_dates_the_change_and_names_who_switched():
    sentences = findings(run(two_camps(40), method="stane", **RANKS)[0])
    assert sentences[0] == "The network has 2 periods; the change is at 2004."
    (named,) = [s.removeprefix("Most changed: ") for s in sentences if "Most changed" in s]
    assert set(named[:-1].replace(" and", ",").split(", ")) < {f"n{i}" for i in range(6)}


def test_the_finding_on_a_steady_network():
    steady = two_camps(switchers=0)
    assert "No change point" in findings(run(steady, method="stane")[0])[0]
    sentences = findings(run(steady, method="stability", taus=[1, 2])[0])
    assert (
        sentences[0] == "The network holds about 2 communities at time-scales of 1 to 2 snapshots."
    )
    assert sentences[-1] == "No sudden change was found."


def test_the_finding_says_when_the_baseline_wins():
    for rank, verdict in ((0, "worse than"), (2, "better than")):
        model = {"method": "stane", "shared_rank": rank, "dynamic_rank": 0, "pair_memory": False}
        result, _ = run(two_camps(switchers=0), method="link_evaluation", model=model, repeats=3)
        assert verdict in findings(result)[0]


def test_sentences_are_safe_to_print_and_need_no_plotting_library():
    assert all(s.isprintable() for s in findings(run(hostile(), method="stane", **RANKS)[0]))
    heavy = "{'plotly', 'jinja2', 'numba', 'scipy.cluster'}"
    code = f"import sys, app.report; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@given(
    st.integers(0, 1000), st.lists(st.sampled_from([-2.0, 0.0, 0.5, 3.0]), min_size=6, max_size=6)
)
def test_aligning_keeps_each_groups_part_of_the_logits(seed, weights):
    U = orthonormal(np.random.default_rng(seed).normal(size=(2, 9, 3)))
    model = replace(Model.blank(9, 2), U=U, V=np.reshape(weights, (2, 3)), groups=np.arange(2))
    space = geometry.align(model, [0, 1], np.ones(2, bool))
    for t, X in enumerate(space.positions):
        np.testing.assert_allclose((X * space.signs) @ X.T, model.logits(t), atol=1e-9)


def test_aligning_leaves_no_movement_between_groups_that_differ_only_in_their_axes():
    U = orthonormal(np.random.default_rng(0).normal(size=(30, 3)))
    turned = U[:, [2, 1, 0]] @ np.array([[-1, 0, 0], [0, 0.6, 0.8], [0, -0.8, 0.6]])
    V = np.array([[2.0, 2, -1], [-1, 2, 2]])
    model = replace(Model.blank(30, 2), U=np.stack([U, turned]), V=V, groups=np.arange(2))
    first, second = geometry.align(model, [0, 1], np.ones(2, bool)).positions
    np.testing.assert_allclose(first, second, atol=1e-9)


def test_clusters_find_a_handful_of_nodes_among_thousands():
    truth = np.repeat([0, 2, 1], [5000, 6, 4])
    points = np.array([[0, 0], [3, 0], [0, 3]])[truth]
    noise = np.random.default_rng(0).normal(0, 0.02, points.shape)
    assert geometry.clusters(points + noise, degrees=truth * 1.0).tolist() == truth.tolist()


def test_the_maps_and_the_table_show_the_observed_ties():
    result, network = run(two_camps(20), method="stane", **RANKS)
    A = np.zeros((8, 20, 20))
    A[tuple(network.edges.T)] = 1
    before, after = ((half + half.mT).mean(axis=0) for half in (A[:4], A[4:]))
    order = np.random.default_rng(0).permutation(20)
    (view,) = changes.describe(result, network, order)
    plots = view["maps"]["The whole network"]["plots"]
    for name, shares in (("Before", before), ("After", after), ("Difference", after - before)):
        np.testing.assert_array_equal(unpacked(plots[name]), 100 * shares[np.ix_(order, order)])
    assert plots["After"]["layout"]["yaxis"]["names"] == [f"n{i}" for i in order]
    node = view["nodes"][0]
    i, (partner, old, new) = int(node["name"][1:]), node["gained"][0]
    assert (node["before"], node["after"]) == (before[i].sum(), after[i].sum())
    assert new - old == (after - before)[i].max() == (after - before)[i, int(partner[1:])]


def test_a_node_that_is_no_longer_observed_is_nobodys_lost_tie():
    result, whole = run(two_camps(), method="stane", **RANKS)
    presence = [[0, 7]] * 6 + [[0, 3]] * 18
    network = Network.build(whole.nodes, whole.times, whole.edges, presence=presence)
    for node in changes.describe(result, network, np.arange(24))[0]["nodes"]:
        assert {name for name, _, _ in node["lost"]} <= set(whole.nodes[:6])


def test_the_membership_map_keeps_camps_together_and_describes_them():
    camps = {"camp": ["even", "odd"] * 12}
    result, network = run(replace(two_camps(switchers=0), attributes=camps), method="stability")
    view = membership.describe(result, network, [2])[2]
    sides = [name.endswith("odd") for name in view["plot"]["layout"]["yaxis"]["names"]]
    assert np.count_nonzero(np.diff(sides)) == 1
    cells = unpacked(view["plot"])
    assert (cells == cells[0]).T.tolist() == [[side == sides[0] for side in sides]] * 7
    assert sorted(c["mostly"] for c in view["communities"]) == [
        ["camp even (100%)"],
        ["camp odd (100%)"],
    ]


def test_the_most_telling_attribute_colours_first_and_identifiers_never():
    columns = {
        "code": [f"c{i}" for i in range(24)],
        "age": [str(i) for i in range(24)],
        "alive": ["no"] + ["yes"] * 23,
        "region": ["north", "south", "east", None] * 6,
    }
    found = attributes.colourings(replace(two_camps(), attributes=columns), np.arange(4))
    assert list(found) == ["region", "alive", "age"]
    assert (found["region"]["codes"], found["age"]["numbers"]) == ([1, 2, 0, -1], [0, 1, 2, 3])


@pytest.mark.parametrize("sizes", [(20_000, 10, 100_000, 3), (300, 1000, 100_000, 200)])
def test_a_large_result_takes_little_memory_and_makes_a_page_fit_to_mail(sizes):
    result, network = made_up(*sizes)
    tracemalloc.start()
    html = render(result, network, "large")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # a byte for each pair of 20,000 nodes would be 400 MB
    assert len(html) < 9e6


def test_directions_play_no_part_in_a_stane_report():
    plain = two_camps()
    both_ways = np.r_[plain.edges, plain.edges[::2, [0, 2, 1]]]
    directed = Network.build(plain.nodes, plain.times, both_ways, directed=True)
    result, _ = run(plain, method="stane", **RANKS)
    bodies = [render(result, network, "").partition("<main>")[2] for network in (plain, directed)]
    assert hash(bodies[0]) == hash(bodies[1])  # a diff of megabytes would take minutes
