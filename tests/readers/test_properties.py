import csv
import gzip
import io
import json
from collections import Counter
from contextlib import suppress
from xml.sax.saxutils import quoteattr

import numpy as np
import polars as pl
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import InputError
from tests.readers.helpers import edges, npz, read, saved, workbook, zipped

COLUMNS = ["source", "target", "time", "weight"]
AWKWARD = ["NA", "007", "7", "1e3", "a b", "O'Neil", 'say "hi"', "x,y", "p;q", "Zoë", "東京", "-1"]
NAMES = st.sampled_from([*AWKWARD, "source", "=1+1", "<b>"]) | st.from_regex(r"\A[a-z0-9]{1,4}\Z")
TIMES = [["0", "1", "10"], ["1999", "2000"], ["2020-01-31", "2020-02-01"], ["w2", "w10"]]


@st.composite
def edge_lists(draw):
    """Rows that name each of the times."""
    names = st.sampled_from(draw(st.lists(NAMES, min_size=2, max_size=6, unique=True)))
    pairs = st.lists(names, min_size=2, max_size=2, unique=True)
    rows = [
        (*draw(pairs), time, draw(st.sampled_from([1, 2, 0.5, 1250])))
        for time in draw(st.sampled_from(TIMES))
        for _ in range(draw(st.integers(1, 4)))
    ]
    return draw(st.permutations(rows))


def text(rows, separator=",", columns=COLUMNS, **style):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, **style).writerows([columns, *rows])
    return stream.getvalue()


def per_snapshot(rows, write):
    times = {time for _, _, time, _ in rows}
    return {f"{t}.dat": write([(i, j, w) for i, j, time, w in rows if time == t]) for t in times}


def frame(rows):
    return pl.DataFrame(rows, dict.fromkeys(COLUMNS, pl.String) | {"weight": float}, orient="row")


def arrays(rows):
    nodes, times = (sorted({row[k] for row in rows for k in ks}) for ks in ((0, 1), (2,)))
    tensor = np.zeros((len(times), len(nodes), len(nodes)))
    for i, j, t, w in rows:
        tensor[times.index(t), nodes.index(i), nodes.index(j)] += w
    return {"adjacency": tensor, "nodes": nodes, "times": times}


def mat(rows):
    content = {
        k: np.array(v, object if k != "adjacency" else None) for k, v in arrays(rows).items()
    }
    undated = b"MATLAB 5.0 MAT-file".ljust(116)
    return undated + saved(scipy.io.savemat, content)[len(undated) :]


def ends(i, j):
    return f"source={quoteattr(i)} target={quoteattr(j)}"


def gexf(rows):
    edges = "".join(
        f'<edge {ends(i, j)} start="{t}" end="{t}" weight="{w}"/>' for i, j, t, w in rows
    )
    return f"<gexf><graph><edges>{edges}</edges></graph></gexf>"


def graphml(rows):
    edges = "".join(f'<edge {ends(i, j)}><data key="w">{w}</data></edge>' for i, j, w in rows)
    return f'<graphml><key id="w" for="edge" attr.name="weight"/><graph>{edges}</graph></graphml>'


def short(rows):
    return text(rows, columns=["from", "to", "count"])


WRITERS = {
    "comma": text,
    "tab, UTF-16": lambda rows: text(rows, "\t").encode("utf-16"),
    "semicolon, quoted": lambda rows: text(rows, ";", quoting=csv.QUOTE_ALL),
    "space": lambda rows: text(rows, " "),
    "title, gzip": lambda rows: gzip.compress(f"# note\nTitle\n\n{text(rows)}".encode(), mtime=0),
    "xlsx": lambda rows: workbook(Edges=[COLUMNS, *rows]),
    "Parquet": lambda rows: saved(frame(rows).write_parquet),
    "JSON": lambda rows: json.dumps(frame(rows).to_dicts(), indent=1),
    "JSON Lines": lambda rows: frame(rows).write_ndjson(),
    "files": lambda rows: per_snapshot(rows, short),
    "zip": lambda rows: zipped(per_snapshot(rows, short)),
    "npz": lambda rows: npz(**arrays(rows)),
    "mat": mat,
    "GEXF": gexf,
    "GraphML": lambda rows: per_snapshot(rows, graphml),
}
SAMPLE = [("a", "b", "2020-01-31", 1), ("b", "c", "2020-02-01", 2.5), ("c", "a", "2020-02-01", 1)]


@pytest.mark.parametrize("kind", WRITERS)
@settings(max_examples=15)
@given(rows=edge_lists())
def test_a_network_reads_back_however_it_is_written(kind, rows):
    right = Counter()
    for i, j, t, w in rows:
        right[i, j, t] += w
    assert edges(read(WRITERS[kind](rows), directed=True, time_axis="first")) == right


@given(rows=edge_lists())
def test_row_order_and_the_header_change_nothing(rows):
    bare = text(rows[::-1]).partition("\n")[2]
    named = read(bare, source=0, target=1, time=2, weight=3)
    assert named.network.sha256 == read(text(rows)).network.sha256


def check_network_or_refusal(content, **options):
    with suppress(InputError):
        reading = read(content, **options)
        network = reading.network
        assert network.n_edges and (network.weights > 0).all()
        for names in (network.nodes, network.times):
            assert all(names) and len(set(names)) == len(names)
        said = [network.nodes, network.times, reading.notes, reading.read_as.model_dump()]
        assert "\\u0000" not in json.dumps(said, allow_nan=False)


@settings(max_examples=100)
@given(st.binary(max_size=200))
def test_any_bytes_give_a_network_or_a_refusal(content):
    check_network_or_refusal(content)


CELLS = st.sampled_from(
    [*AWKWARD, *COLUMNS, "", " ", '"', "#x", "\0", "1", "2", "1e308", "nan", "1,5", "until", "9:30"]
) | st.sampled_from(
    ["2020-01-31", "1/2/03", "1580428800", "0001-01-01", "observed", "snapshot_index", "false"]
)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "bin": st.sampled_from(["1", "1e-9", "1d", "1mo", "999999y"]),
        "time": st.sampled_from(["0", "2", "2+3", "none"]),
        "until": st.just("3"),
        "first": CELLS.filter(lambda cell: "\0" not in cell),
        "date_format": st.sampled_from(["%Y", "%", "%H", "%s", "excel", "label"]),
        "timezone": st.just("Asia/Tokyo"),
        "incomplete": st.just("drop"),
        "empty": st.just("drop"),
        "header": st.booleans(),
    },
)
TABLES = st.lists(st.lists(CELLS, min_size=2, max_size=4), max_size=5)


@settings(max_examples=200)
@given(TABLES, st.sampled_from(",; "), OPTIONS, st.sampled_from(["file", "nodes", "unobserved"]))
def test_any_table_gives_a_network_or_a_refusal(rows, separator, options, part):
    table = "\n".join(separator.join(row) for row in rows)
    if part == "file":
        check_network_or_refusal(table, **options)
    else:
        check_network_or_refusal("i,j,t\n1,2,1\n7,NA,2\n", **options, **{part: table})


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if kind not in ("files", "GraphML")])
def test_a_damaged_file_gives_a_network_or_a_refusal(kind):
    whole = WRITERS[kind](SAMPLE)
    whole = whole.encode() if isinstance(whole, str) else whole
    random = np.random.default_rng(0)
    for _ in range(25):
        content = np.frombuffer(whole, np.uint8).copy()
        content[random.integers(len(content), size=2)] = random.integers(256, size=2)
        check_network_or_refusal(content.tobytes())
        check_network_or_refusal(whole[: random.integers(len(whole))])
