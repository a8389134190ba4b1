"""Direction, weights, node attributes, and what is unobserved."""

import subprocess
import sys

import pytest
from pydantic import ValidationError

from core.readers import ReadOptions
from tests.readers.helpers import edges, named, read, refusal, zipped

TRADE = (
    "source,target,time,weight\na,b,1,2\nb,a,1,3\na,b,1,1\na,c,1,4\nc,a,1,-4\nc,c,1,9\nb,d,2,0\n"
)
CHAIN = "source,target,time\na,b,1\nb,c,2\nb,d,3\nb,c,4\n"


def test_rows_add_their_weights_and_negative_ones_are_dropped_first():
    reading = read(TRADE)
    assert edges(reading) == {("a", "b", "1"): 6, ("a", "c", "1"): 4}
    assert (reading.network.nodes, reading.network.times) == (["a", "b", "c", "d"], ["1", "2"])
    assert {
        "Rows dropped for a negative weight: 1.",
        "Rows dropped for a weight of 0: 1.",
        "Self-loops dropped: 1.",
        "Rows merged with another of the same pair and snapshot, in either direction: 2.",
    } <= set(reading.notes)


@pytest.mark.parametrize(
    ("options", "right"),
    [
        ({"directed": True}, {"ab": 3, "ba": 3, "ac": 4}),
        ({"reciprocal": True}, {"ab": 6}),
        ({"reciprocal": True, "directed": True}, {"ab": 3, "ba": 3}),
        ({"min_weight": 6}, {"ab": 6}),
        ({"weight": "none", "last": 1}, {"ab": 3, "ac": 2}),
    ],
)
def test_direction_and_weight(options, right):
    assert {i + j: w for (i, j, _), w in edges(read(TRADE, **options)).items()} == right


def test_a_file_may_say_that_it_is_directed():
    text = "Source,Target,Type,Time\nb,a,Directed,1\n"
    assert edges(read(text)) == {("b", "a", "1"): 1}
    assert edges(read(text, directed=False)) == {("a", "b", "1"): 1}


@pytest.mark.parametrize(
    "table",
    [
        "node,region\nb,NA\nz,EU\na,\n",
        "region;Country\nNA;b\nEU;z\n;a\nNA;b\n",
        "Details,\nnode,region\nb,NA\nz,EU\n",
        "id region\nb NA\nz EU\n",
    ],
)
def test_a_node_table_gives_attributes_and_nodes_without_edges(table):
    network = read(CHAIN, nodes=table).network
    assert network.nodes == ["a", "b", "c", "d", "z"]
    assert network.attributes == {"region": [None, "NA", None, None, "EU"]}


def test_node_tables_of_other_shapes():
    text = "source,target,time\nNew York,Rome,1\n"
    assert len(read(text, nodes="New York\nSan Marino\nRome\n").network.nodes) == 3
    assert read(CHAIN, nodes="a\t5B\nb\t1A\n").network.attributes == {"1": ["5B", "1A", None, None]}
    both = zipped({"edges.csv": CHAIN, "nodes.csv": "# index, age\na,3\n"})
    assert read(both).network.attributes == {"age": ["3", None, None, None]}
    assert "No column" in refusal(CHAIN, nodes="node,age\nx,3\n")
    assert "Row 2" in refusal(CHAIN, nodes="node,age\na,3\na,4\n")


def test_unobserved_pairs():
    reading = read(CHAIN, unobserved="source,target,time\nc,a,1\nc,b,2.0\n")
    assert named(reading.network, reading.network.unobserved) == [("a", "c", "1"), ("b", "c", "2")]
    assert ("b", "c", "2") not in edges(reading)
    assert "'x'" in refusal(CHAIN, unobserved="source,target,time\nx,a,1\n")
    assert "no snapshot" in refusal(CHAIN, unobserved="source,target,time\nc,a,1.5\n")


def test_unobserved_pairs_are_binned_as_the_edges_are():
    text = "source,target,date\na,b,31/01/2020\nb,c,01/03/2020\n"
    network = read(text, bin="1mo", unobserved="source,target,date\na,c,01/02/2020\n").network
    assert named(network, network.unobserved) == [("a", "c", "2020-02-01")]


def test_absent_nodes():
    assert read(CHAIN).network.presence.tolist() == [[0, 3]] * 4
    presence = read(CHAIN, absent="unobserved", nodes="a\nz").network.presence
    assert presence.tolist() == [[0, 0], [0, 3], [1, 3], [2, 2], [0, -1]]


def test_options_come_from_a_form():
    form = {"directed": "true", "min_weight": "2", "bin": "", "separator": "tab"}
    assert ReadOptions(**form) == ReadOptions(directed=True, min_weight=2, separator="\t")


@pytest.mark.parametrize(
    "form",
    [
        {"bins": ""},
        {"bin": "0"},
        {"bin": "1M"},
        {"bin": "1e999"},
        {"timezone": "../etc"},
        {"encoding": "zlib"},
        {"min_weight": "nan"},
        {"time": "a\0"},
    ],
)
def test_bad_options_are_refused(form):
    with pytest.raises(ValidationError):
        ReadOptions(**form)


def test_options_import_without_the_parsers():
    check = "import sys, core.readers; sys.exit(bool({'polars', 'numpy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", check], check=True)


RATINGS = "1,1,1\n1,2,1\n2,1,1\n"


@pytest.mark.parametrize(
    ("head", "options", "one", "other"),
    [
        ("user_id,item_id,time", {}, "user", "item"),
        ("movieId,USERID,time", {}, "movie", "user"),
        ("% bip unweighted", {"time": 2}, "source", "target"),
        ("bank_id,fund_id,time", {"two_mode": True}, "bank", "fund"),
    ],
)
def test_the_sides_of_a_two_mode_table_stay_apart(head, options, one, other):
    reading = read(f"{head}\n{RATINGS}", unobserved="source,target,time\n2,2,1\n", **options)
    pairs = {frozenset(edge[:2]) for edge in edges(reading)}
    assert pairs == {frozenset([f"{one}:{i}", f"{other}:{j}"]) for i, j in ("11", "12", "21")}
    (hidden,) = named(reading.network, reading.network.unobserved)
    assert {*hidden} == {f"{one}:2", f"{other}:2", "1"}
    assert reading.read_as.two_mode
    assert any("two_mode=false" in note for note in reading.notes)


@pytest.mark.parametrize(
    ("head", "options", "doubt"),
    [
        ("user_id,item_id", {"two_mode": False}, False),
        ("user1,user2", {}, False),
        ("from_user,to_user", {}, False),
        ("user_id,friend_id", {}, True),
        ("user,post_author", {}, True),
    ],
)
def test_one_kind_of_node_stays_one(head, options, doubt):
    reading = read(f"{head},time\n{RATINGS}", **options)
    assert edges(reading) == {("1", "2", "1"): 2}
    assert any("two_mode=true" in note for note in reading.notes) == doubt


def test_sides_that_share_no_name_keep_their_names():
    assert edges(read("user,item,time\nann,tea,1\n")) == {("ann", "tea", "1"): 1}


@pytest.mark.parametrize("table", ["item,user,time\n3,2,1", "source,target,time\nitem:3,user:2,1"])
def test_unobserved_pairs_find_their_sides(table):
    network = read(f"user,item,time\n{RATINGS}1,3,1\n", unobserved=table).network
    assert named(network, network.unobserved) == [("item:3", "user:2", "1")]
