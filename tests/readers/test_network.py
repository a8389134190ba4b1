from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.network import Network

ENTRIES = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.integers(0, 3)), max_size=25)


@given(ENTRIES, ENTRIES, st.booleans(), st.booleans())
def test_build_agrees_with_counting(rows, hidden, directed, weighted):
    def key(t, i, j):
        return (t, i, j) if directed else (t, min(i, j), max(i, j))

    weights = [k + 1.0 if weighted else 1.0 for k in range(len(rows))]
    presence = [(0, 2), (0, 2), (0, 2), (1, 2)]
    unobserved = {key(t, i, j) for t, i, j in hidden if i != j}
    right = Counter()
    for (t, i, j), weight in zip(rows, weights, strict=True):
        if i != j and key(t, i, j) not in unobserved and (t > 0 or 3 not in (i, j)):
            right[key(t, i, j)] += weight
    given = {"directed": directed, "unobserved": hidden, "presence": presence}
    network = Network.build("abcd", "xyz", rows, weights if weighted else None, **given)
    found = zip(map(tuple, network.edges.tolist()), network.weights, strict=True)
    assert list(found) == sorted(right.items())
    assert list(map(tuple, network.unobserved.tolist())) == sorted(unobserved)
    counts = [sum(entry[0] == t for entry in right) for t in range(3)]
    assert network.outline.edges_per_snapshot == counts


def test_keys_too_long_to_carry_their_rows():
    n, t = 10**6, 99_999
    rows = [(t, n - 1, n - 2), (0, 0, 1)] * 100
    network = Network.build([""] * n, [""] * (t + 1), rows, [2.0, 3.0] * 100)
    assert network.edges.tolist() == [[0, 0, 1], [t, n - 2, n - 1]]
    assert network.weights.tolist() == [300, 200]


def test_undirected_keeps_an_edge_seen_in_one_direction():
    rows, hidden = [(0, 1, 0), (0, 0, 1), (0, 2, 0)], [(0, 0, 2), (0, 2, 1)]
    network = Network.build("abc", "x", rows, directed=True, unobserved=hidden).undirected()
    assert (network.edges.tolist(), network.weights.tolist()) == ([[0, 0, 1], [0, 0, 2]], [2, 1])
    assert network.unobserved.tolist() == [[0, 1, 2]]


@pytest.mark.parametrize(
    "change",
    [
        {"nodes": "abd"},
        {"times": "xz"},
        {"weights": [2]},
        {"directed": True},
        {"unobserved": [(1, 0, 1)]},
        {"presence": [(0, 1), (0, 1), (1, 1)]},
        {"attributes": {"team": ["r", "r", None]}},
    ],
)
def test_the_fingerprint_sees_everything(change):
    plain = {"nodes": "abc", "times": "xy", "edges": [(0, 0, 1)]}
    assert Network.build(**plain).sha256 == Network.build(**plain, weights=None).sha256
    assert Network.build(**plain | change).sha256 != Network.build(**plain).sha256
