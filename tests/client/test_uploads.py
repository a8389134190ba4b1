"""Every kind of object gives the network that it holds."""

import io
from collections import namedtuple
from datetime import date, datetime

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from stane_client import InvalidInputError, TooLargeError, files

pytestmark = pytest.mark.xdist_group("client")

NAMES = ["007", "#tag", "=1+1", "NA", "Zoë 李 😀", 'a,"b"', "<script>x</script>"]
ROWS = [(NAMES[k], NAMES[(k + t) % 7], 1990 + t, k + t / 2) for t in (1, 2, 3) for k in range(7)]
COLUMNS = ["source", "target", "time", "weight"]
YEARS = [1991, 1992, 1993]
LABELLED = {"node_names": NAMES, "times": YEARS}


def edges(network):
    return {(frozenset((i, j)), t, w) for i, j, t, w in network.edges().iter_rows()}


def frame():
    return pd.DataFrame(ROWS, columns=COLUMNS)


def tensor():
    array = np.zeros((3, 7, 7))
    for i, j, t, weight in ROWS:
        i, j = NAMES.index(i), NAMES.index(j)
        array[t - 1991, i, j] = array[t - 1991, j, i] = weight
    return array


def graphs():
    return [nx.Graph([(i, j, {"weight": w}) for i, j, t, w in ROWS if t == year]) for year in YEARS]


def text():
    return frame().to_csv(index=False, quoting=1)


KINDS = {
    "bytes": lambda: (text().encode(), {}),
    "text stream": lambda: (io.StringIO(text()), {}),
    "pandas": lambda: (frame(), {}),
    "pandas, indexed by time": lambda: (frame().set_index("time"), {}),
    "pandas, categories": lambda: (frame().astype("category"), {}),
    "pandas, objects": lambda: (frame().astype(object).sample(frac=1, random_state=0), {}),
    "pandas, periods": lambda: (
        frame().assign(time=lambda f: pd.PeriodIndex(f.time.astype(str), freq="Y")),
        {},
    ),
    "pandas, own names": lambda: (
        frame().set_axis(["x", "y", "z", "euros"], axis=1),
        {"source": "x", "target": 1, "time": "z", "weight": "euros"},
    ),
    "polars": lambda: (pl.from_pandas(frame()), {}),
    "polars, lazy": lambda: (pl.from_pandas(frame()).lazy(), {}),
    "tuples": lambda: (iter(ROWS), {}),
    "named tuples": lambda: (
        [namedtuple("Row", "year weight src dst")(t, w, i, j) for i, j, t, w in ROWS],
        {},
    ),
    "pyarrow": lambda: (pl.from_pandas(frame()).to_arrow(), {}),
    "columns": lambda: (frame().to_dict("list"), {}),
    "structured array": lambda: (frame().to_records(index=False), {}),
    "dicts": lambda: (frame().to_dict("records"), {}),
    "array of rows": lambda: (frame().to_numpy(), {}),
    "tensor": lambda: (tensor(), LABELLED),
    "tensor, time last": lambda: (np.moveaxis(tensor(), 0, 2), LABELLED),
    "dense matrices": lambda: (list(tensor()), LABELLED),
    "sparse arrays": lambda: ([scipy.sparse.coo_array(m) for m in tensor()], LABELLED),
    "sparse triangles by time": lambda: (
        {
            year: scipy.sparse.lil_matrix(np.triu(m))
            for year, m in zip(YEARS, tensor(), strict=True)
        },
        {"node_names": np.array(NAMES)},
    ),
    "graphs": lambda: (graphs(), {"times": np.array(YEARS)}),
    "graphs by time": lambda: (dict(zip(YEARS, graphs(), strict=True)), {}),
    "one graph with times": lambda: (
        nx.MultiGraph([(i, j, {"time": t, "weight": w}) for i, j, t, w in ROWS]),
        {},
    ),
}
EXPECTED = {(frozenset((i, j)), str(t), w) for i, j, t, w in ROWS}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_object_gives_the_same_network(client, kind):
    data, options = KINDS[kind]()
    network = client.upload(data, **options)
    assert edges(network) == EXPECTED
    assert (network.n_nodes, network.times) == (7, ["1991", "1992", "1993"])


def test_pandas_needs_no_pyarrow(client, monkeypatch):
    monkeypatch.setattr(files, "find_spec", lambda name: None)
    network = client.upload(frame())
    assert (edges(network), network.read_as["format"]) == (EXPECTED, "text")


def test_paths_and_folders(client, tmp_path):
    (tmp_path / "by year").mkdir()
    (tmp_path / "by year" / ".DS_Store").write_bytes(b"\0\1")
    for year, rows in frame().drop(columns="time").groupby(frame().time):
        (tmp_path / str(year)).mkdir()
        for path in (f"by year/{year}.csv", f"{year}/edges.csv"):
            rows.to_csv(tmp_path / path, index=False, quoting=1)
    (tmp_path / "all.csv").write_text(text(), "utf-8")
    assert client.upload(tmp_path / "all.csv").name == "all.csv"
    for data in (str(tmp_path / "all.csv"), tmp_path / "by year", tmp_path.glob("*/edges.csv")):
        assert edges(client.upload(data)) == EXPECTED


FORMS_OF_ROWS = [
    list,
    lambda rows: np.array(rows, object),
    lambda rows: [dict(zip(COLUMNS, row, strict=False)) for row in rows],
    lambda rows: pd.DataFrame(rows, columns=COLUMNS[:3], dtype=object),
]


@pytest.mark.parametrize("form", FORMS_OF_ROWS)
def test_a_gap_is_no_node_and_a_whole_float_is_its_integer(client, form):
    gaps = [(1, gap, 0) for gap in (None, np.nan, np.float32("nan"), pd.NA, pd.NaT)]
    data = form([(1, 2.0, 0), (np.float32(2), "nan", 1.0), *gaps])
    with pytest.raises(InvalidInputError, match="Rows that lack a value: 5"):
        client.upload(data)
    assert client.upload(data, incomplete="drop").nodes()["node"].to_list() == ["1", "2", "nan"]


def test_ordered_categories_order_the_snapshots(client):
    order = ["low", "mid", "high"]
    rows = {"source": [1, 2, 3], "target": [2, 3, 1], "time": order[::-1]}
    in_pandas = pd.DataFrame(rows).astype({"time": pd.CategoricalDtype(order, ordered=True)})
    assert client.upload(in_pandas.rename(columns={"time": "dose"}), time="dose").times == order
    assert client.upload(pl.DataFrame(rows).cast({"time": pl.Enum(order)})).times == order


def test_the_users_frame_is_left_as_it_was(client):
    mine = frame().astype("category")
    client.upload(mine)
    assert mine.equals(frame().astype("category"))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, list])
def test_dates_are_binned(client, kind):
    moments = [datetime(2024, 1, 31, 23), datetime(2024, 2, 1), datetime(2024, 4, 2, 8, 30)]
    rows = [{"from": 1, "to": 2, "sent": moment} for moment in moments]
    network = client.upload(
        kind(rows), time="sent", bin="1mo", empty="drop", first=date(2024, 2, 1)
    )
    assert network.times == ["2024-02-01", "2024-04-01"]


def test_graphs_keep_their_order_direction_attributes_and_empty_places(client):
    first = nx.DiGraph([(2, 1, {"calls": 5}), (1, 2)])
    first.add_node(9, team="red", position=[0, 1])
    by_time = {"winter": first, "none": nx.DiGraph(), "autumn": nx.DiGraph([(1, 3)])}
    network = client.upload(by_time, weight="calls")
    assert (network.times, network.directed) == (["winter", "none", "autumn"], True)
    assert network.nodes().rows() == [("1", None), ("2", None), ("3", None), ("9", "red")]
    assert network.edges().rows() == [
        ("1", "2", "winter", 1),
        ("2", "1", "winter", 5),
        ("1", "3", "autumn", 1),
    ]
    assert client.upload(by_time, directed=False, weight="none").edges()["weight"].sum() == 3


def test_tables_of_nodes_and_of_unobserved_pairs(client):
    nodes = pd.DataFrame({"team": ["a", "b"]}, index=pd.Index(["007", "alone"], name="node"))
    network = client.upload(ROWS, nodes=nodes, unobserved=[ROWS[0][:3]], name="mine")
    assert (network.name, network.n_nodes, network.n_edges) == ("mine", 8, len(ROWS) - 1)
    assert network.nodes().drop_nulls().rows() == [("007", "a"), ("alone", "b")]


def test_masked_entries_are_unobserved(client):
    masked = np.ma.masked_equal(tensor(), 0.5)
    for data in (masked, list(masked)):
        assert "Pairs unobserved in a snapshot: 1." in client.upload(data).notes


@settings(max_examples=12)
@given(
    st.lists(
        st.sampled_from([1, 255, 256, 0.1, 2049, 1e-9, 2**24 + 1, 1e60]), min_size=2, max_size=2
    )
)
def test_making_a_tensor_smaller_changes_no_weight(client, weights):
    array = np.zeros((2, 3, 3))
    array[:, 0, 1] = weights
    assert client.upload(array).edges()["weight"].to_list() == weights


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ([], {}, "nothing to upload"),
        (7, {}, "cannot be uploaded"),
        ([frame(), frame()], {}, "a column of times"),
        (np.eye(3), {}, "one for each snapshot"),
        (np.ones((2, 3, 3)).tolist(), {}, "cannot be uploaded"),
        ([(1, 2, 3), (1, 2)], {}, "Rows must all be"),
        ([np.eye(3), np.eye(4)], {}, "Matrix 1 has the shape"),
        ([nx.path_graph(3), np.eye(3)], {}, "mixes graphs"),
        ([nx.path_graph(3), nx.DiGraph([(1, 2)])], {}, "Some graphs are directed"),
        ([nx.Graph([(1, "1")])], {}, "would have the same name"),
        (graphs(), {"times": [1, 2]}, "3 distinct labels"),
        (graphs(), {"weight": "wieght"}, "No edge has the attribute"),
        (frame(), {"times": YEARS}, "for matrices and graphs"),
        (frame(), {"bins": 2}, "bins: there is no such field"),
        (tensor(), {"node_names": "abc"}, "has 3 entries"),
        ([("a", None, 1), ("a", "b", 2)], {}, "has no target"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(client, data, options, words):
    with pytest.raises(InvalidInputError, match=words):
        client.upload(data, **options)


def test_an_upload_refused_half_way_still_says_why(client):
    with pytest.raises(TooLargeError, match="8,000,000 bytes"):
        client.upload(b"a,b,1\n" * 5_000_000)
