import csv
import io

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from core import writers
from core.network import Network
from core.result import Table
from core.writers import csv_chunks, edge_table, node_table
from tests.readers.helpers import npz, read

NAMES = [
    "NA",
    "007",
    "=1+1",
    "'=x",
    "'a",
    "@b",
    "-1",
    "-x",
    "#tag",
    "% c",
    'q"',
    "a,b",
    "l\nm",
    "é",
]
NAMES += ["source", "node", "1.0", "1", "x;y;z", "```"]
LABELS = [["0", "1", "2"], ["b", "NA", "=a"], ["01/02/2020", "1.0", "1"], ["-2", "-1", "0.5"]]


def written(table):
    return b"".join(csv_chunks(table))


def test_text_that_a_spreadsheet_would_run_is_defused():
    frame = pl.DataFrame({"=head": ["=A1", "+1", "-x", "@y", "\tz", "-1", "a=b", None], "n": -1})
    rows = list(csv.reader(io.StringIO(written(Table.of(frame)).decode())))
    right = ["'=head", "'=A1", "'+1", "'-x", "'@y", "'\tz", "-1", "a=b", ""]
    assert rows == [[text, "-1" if k else "n"] for k, text in enumerate(right)]


def test_lists_are_spread_over_columns():
    for position in ([[1.5, 2.0]], np.array([[1.5, 2.0]])):
        table = Table.of(pl.DataFrame({"node": ["a"], "position": position}))
        assert written(table) == b"node,position_0,position_1\na,1.5,2.0\n"


def test_pages_join_up_and_excel_is_told_of_utf8(monkeypatch):
    monkeypatch.setattr(writers, "PAGE_ROWS", 2)
    frame = pl.DataFrame({"node": ["a", "b", "é"]})
    assert written(Table.of(frame)) == "\ufeffnode\na\nb\né\n".encode()
    assert written(Table.of(frame[:0])) == b"node\n"


def test_an_ordinary_network_exports_as_its_edges_alone():
    text = b"source,target,time,weight\na,b,2020,1.0\nb,c,2021,2.5\n"
    assert written(edge_table(read(text).network)) == text


def test_pages_of_an_edge_table_agree_with_the_whole():
    network = Network.build("abcd", "xyz", [(0, 0, 1), (0, 1, 2)], unobserved=[(1, 0, 2)])
    table = edge_table(network)
    assert pl.concat(table.read(k, k + 1) for k in range(table.n_rows)).equals(table.whole())
    assert edge_table(network, edges_only=True).whole().equals(table.whole()[:2, :4])


@given(
    names=st.lists(st.sampled_from(NAMES), min_size=4, max_size=4, unique=True),
    times=st.sampled_from(LABELS),
    seed=st.integers(0, 1000),
    options=st.fixed_dictionaries(
        {"directed": st.booleans(), "absent": st.sampled_from(["zero", "unobserved"])}
    ),
)
def test_an_export_uploads_again_to_the_same_network(names, times, seed, options):
    random = np.random.default_rng(seed)
    tensor = random.choice([0, 0.1, 1e-12, np.nan], (3, 4, 4), p=[0.85, 0.05, 0.05, 0.05])
    tensor[0, 0, 1] = 1
    teams = pl.DataFrame({"node": names, "=team": names[::-1]})
    first = read(npz(adjacency=tensor, nodes=names, times=times), **options).network
    assert (first.nodes, first.times) == (names, times)
    second = read(written(edge_table(first)), nodes=written(Table.of(teams))).network

    def facts(network):
        def key(t, i, j):
            pair = network.nodes[i], network.nodes[j]
            return t, pair if network.directed else frozenset(pair)

        return (
            network.times,
            network.directed,
            {key(*edge): w for edge, w in zip(network.edges, network.weights, strict=True)},
            {key(*entry) for entry in network.unobserved},
            dict(zip(network.nodes, network.presence.tolist(), strict=True)),
        )

    assert facts(second) == facts(first)
    assert set(node_table(second).whole().rows()) == set(teams.rows())
    third = read(written(edge_table(second)), nodes=written(node_table(second))).network
    assert third.sha256 == second.sha256


def test_many_snapshots_are_not_binned_again():
    network = read("".join(f"a,b,{t}\n" for t in range(0, 1000, 2)), bin=1).network
    assert read(written(edge_table(network))).network.sha256 == network.sha256
