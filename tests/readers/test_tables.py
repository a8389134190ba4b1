import bz2
import datetime
import gzip
import io
import lzma
import tarfile
import unicodedata

import pandas as pd
import polars as pl
import pytest

from tests.readers.helpers import edges, read, refusal, saved, workbook, zipped

TIDY = "source,target,time,weight\nAnn,Bob,2020,1.5\nBob,Zoë,2020,2\nAnn,Zoë,2021,1234.5\n"
RIGHT = {("Ann", "Bob", "2020"): 1.5, ("Bob", "Zoë", "2020"): 2, ("Ann", "Zoë", "2021"): 1234.5}
HEADER, *ROWS = TIDY.splitlines()
CELLS = [line.split(",") for line in TIDY.splitlines()]
BODY = "\n".join(ROWS) + "\n"
FRAME = pl.read_csv(TIDY.encode())


def tarred(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:bz2") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return stream.getvalue()


def quoted(cells, separator):
    return separator.join(f'"{cell}"' for cell in cells)


SAME_TABLE = {
    "tidy": TIDY,
    "Windows": TIDY.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": TIDY.replace("\n", "\r"),
    "byte order mark": TIDY.encode("utf-8-sig"),
    "Excel's Unicode text": TIDY.replace(",", "\t").encode("utf-16"),
    "European": TIDY.replace(",", ";").replace(".", ","),
    "European thousands": TIDY.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands": TIDY.replace("1234.5", '"1,234.5"'),
    "separator line": "sep=;\n" + TIDY.replace(",", ";"),
    "aligned": "\n".join("".join(f"{cell:>9}" for cell in row) for row in CELLS),
    "spaces around": TIDY.replace(",", " , "),
    "spaces and quotes": "\n".join(quoted(row, ", ") for row in CELLS),
    "title": "Who met whom, by year\n\n" + TIDY,
    "padded title": "Contacts,,,\n,,,\n" + TIDY + ",,,\n,,,\n",
    "group names": "Pair,,Values,\n" + TIDY,
    "comments": f'# "one\n% two\n{HEADER}\n{ROWS[0]}\n# a,b,2020,1\n\n  \n{ROWS[1]}\n{ROWS[2]}',
    "commented header": f"# Nodes: 3\n# FromNodeId ToNodeId year count\n{BODY.replace(',', ' ')}",
    "header behind a hash": "#" + TIDY,
    "trailing separator": TIDY.replace("\n", ",\n"),
    "pandas index": f",{HEADER}\n" + "".join(f"{k},{row}\n" for k, row in enumerate(ROWS)),
    "R write.table": "\n".join(quoted([k] * bool(k) + row, " ") for k, row in enumerate(CELLS)),
    "joined files": f"{HEADER}\n{ROWS[0]}\n\ufeff{HEADER}\n{ROWS[1]}\n{ROWS[2]}\n",
    "other names": "Sender ID,Receiver ID,Survey Year,Count\n" + BODY,
    "unknown names": "person,friend,year,weight\n" + BODY,
    "reversed columns": "\n".join(",".join(row[::-1]) for row in CELLS),
    "float years": TIDY.replace("2020", "2020.0"),
    "accents apart": TIDY.replace("Zoë", unicodedata.normalize("NFD", "Zoë"), 1),
    "NUL padding": TIDY.replace("Ann", "Ann\0", 1),
    "gzip": gzip.compress(TIDY.encode()),
    "bzip2": bz2.compress(TIDY.encode()),
    "xz": lzma.compress(TIDY.encode()),
    "zip from a Mac": zipped({"d/e.csv": TIDY, "__MACOSX/d/._e.csv": "\1", "d/README": "Hello"}),
    "tar": tarred({"d/out.x": TIDY, "d/meta.x": "name: x"}),
    "Parquet": saved(FRAME.write_parquet),
    "JSON": FRAME.write_json(),
    "JSON Lines": FRAME.write_ndjson(),
    "JSON in an object": '{"next": null, "items": ' + FRAME.write_json() + "}",
    "xlsx": workbook(
        About=[["Notes"], ["More"]], Data=[["Title"], [], FRAME.columns, *FRAME.rows()]
    ),
}


@pytest.mark.parametrize("kind", SAME_TABLE)
def test_a_table_reads_the_same_however_it_is_saved(kind):
    assert edges(read(SAME_TABLE[kind])) == RIGHT


def test_names_are_text():
    reading = read("source,target,time\nNA,007,0\n1e3,7,0\n1000,null,1\n7.0,7,1\n")
    assert set(reading.network.nodes) == {"NA", "007", "7", "7.0", "1e3", "1000", "null"}


def test_a_column_that_pandas_made_floats_names_the_same_nodes():
    assert read("source,target,time\n1,2.0,0\n2,3.0,0\n").network.nodes == ["1", "2", "3"]


def test_names_that_look_alike_are_pointed_out():
    notes = read("source,target,time\nO'Neil,x,0\no’neil,y,0\n").notes
    assert notes == ["Names that look alike were kept as different nodes: \"O'Neil\", 'o’neil'."]


def test_nodes_are_in_natural_order():
    assert read("n10,n9,0\nb,A,0\nn9,b,1\n").network.nodes == ["A", "b", "n9", "n10"]


def test_quoted_cells_may_hold_anything():
    reading = read('source,target,time\n"a, ""b""","c\n# d",1\n5" disk,e,1\n')
    assert set(reading.network.nodes) == {'a, "b"', "c\n# d", '5" disk', "e"}


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("1 2 1\n2 3 1\n1 3 2\n", ("0", "1", "2")),
        ("0 1 2\n0 2 3\n1 3 1\n2 1 2\n3 2 3\n", ("1", "2", "0")),
        ("a,b,spring\nb,c,fall\n", ("0", "1", "2")),
        ("1,2,5,1289241911\n2,3,1,1289241999\n", ("0", "1", "3")),
        ("20 1 2 A A\n40 2 3 A B\n60 3 4 B A\n80 4 1 A B\n", ("1", "2", "0")),
        ("2020-01-05,ann,tea\n2020-01-06,bob,milk\n", ("1", "2", "0")),
        ("V1,V2,V3\n1990,a,b\n1991,b,c\n", ("V2", "V3", "V1")),
        ("0,1,2\na,b,1990\nb,c,1991\n", ("0", "1", "2")),
        ("date,time,from,to\n2020-01-05,10:00,a,b\n", ("from", "to", "date+time")),
        ("person,friend,wave\na,b,w1\nb,c,w2\n", ("person", "friend", "wave")),
        ("state1,state2,year,duration\nx,y,1990,3\n", ("state1", "state2", "year")),
    ],
)
def test_columns_are_found(text, columns):
    read_as = read(text).read_as
    assert (read_as.source, read_as.target, read_as.time, read_as.weight) == (*columns, None)


def test_a_first_row_like_the_others_is_an_edge():
    assert len(edges(read("a,b,1\nb,c,2\n"))) == 2
    assert len(edges(read({"x.csv": "n1,n2\nn3,n4\n", "y.csv": "i,j\nj,k\n"}))) == 4


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ["no rows"]),
        (HEADER, ["no rows"]),
        ("source,target,rating\na,b,3\n", ["no time column", "'rating'"]),
        ("1 2 5 7\n2 3 6 9\n3 1 8 9\n", ["'2', '3'", "Set time"]),
        ("from,to,date,timestamp\na,b,2020-01-01,1577836800\n", ["'date', 'timestamp'"]),
        ("from,to,time,count,value\na,b,1,2,3\n", ["'count', 'value'", "Set weight"]),
        (TIDY + "\nAnn,Bob\n", ["Row 6", "no time", "incomplete=drop"]),
        (TIDY + "Total,,,1238\n", ["Row 5", "no target"]),
        (TIDY + "Ann,Bob,2020,NA\n", ["Row 5", "no weight", "weight=none"]),
        (TIDY + "Ann,Bob,2020,many\n", ["Row 5", "'many'", "'weight'"]),
        (TIDY + "Ann,Bob,2020,inf\n", ["Row 5", "'inf'"]),
        (TIDY + "Ann,Bob,unknown,1\n", ["Row 5", "'unknown'", "date_format=label"]),
        ("a,b,#REF!\nb,c,1\nc,a,2\n", ["Row 1", "'#REF!'"]),
        (TIDY + "Lee, Ann,Bob,2020,1\n", ["Row 5", "more cells"]),
        (TIDY + '"Ann,Bob,2020,1\n' + BODY, ["Row 5", "quote"]),
        (TIDY + "#tag,Bob,2020,1\n", ["Row 5", "comments=false"]),
        (HEADER + '\na,b,1,"1,234"\n', ["Row 2", "decimal=comma"]),
        ("source;target;time;weight\na;b;1;1.234\n", ["Row 2", "decimal=point"]),
        (HEADER + "\na,a,1,1\n", ["No edges", "Self-loops"]),
        (gzip.compress(TIDY.encode(), mtime=0)[:-12], ["edges.csv", "compressed"]),
        (FRAME.write_ndjson() + '{"source": \n', ["Row 4"]),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\1\x81", ["not text"]),
    ],
)
def test_a_refusal_names_the_cause_and_the_cure(text, words):
    message = refusal(text)
    assert all(word in message for word in words), message


def test_options_settle_what_is_ambiguous():
    assert edges(read(TIDY + "Ann,Bob\n", incomplete="drop")) == RIGHT
    assert edges(read(TIDY + "#tag,Bob,2020,1\n", comments=True)) == RIGHT
    assert "#tag" in read(TIDY + "#tag,Bob,2020,1\n", comments=False).network.nodes
    assert edges(read(HEADER + '\na,b,1,"1,234"\n', decimal="point")) == {("a", "b", "1"): 1234}
    assert edges(read("a:b:1", separator=":")) == {("a", "b", "1"): 1}
    assert "Жук" in read("Жук,b,1".encode("cp1251"), encoding="cp1251").network.nodes
    assert edges(read("x,y,z\na,b,c", header=True, time="Z")) == {("a", "b", "c"): 1}
    assert "'weight'" in refusal(TIDY, time="when")


def test_hashtags_are_nodes():
    assert read("#a,#b,1\n#b,c,2\n#a,5,2\n").network.nodes == ["#a", "#b", "5", "c"]


def test_file_names_label_the_snapshots():
    files = {"s10.csv": "from,to\na,b\n", "s2.csv": "from,to\nb,c\n", "s3.csv": "from,to\n"}
    for given in (files, {"all.zip": zipped(files)}):
        reading = read(given)
        assert reading.network.times == ["s2", "s3", "s10"]
        assert edges(reading) == {("a", "b", "s10"): 1, ("b", "c", "s2"): 1}
    by_folder = {"2020/edges.txt": "a b", "2019/edges.txt": "b c"}
    assert read({"all.zip": zipped(by_folder)}).network.times == ["2019", "2020"]


def test_a_third_column_without_a_name_is_not_guessed_in_files_per_snapshot():
    files = {"x.txt": "a b 3\nb c 4", "y.txt": "a c 5"}
    assert "weight=2" in refusal(files)
    assert edges(read(files, weight=2))["a", "c", "y"] == 5


def test_a_first_row_that_all_files_share_may_be_a_header():
    files = {"x.csv": "person,friend\na,b", "y.csv": "person,friend\nb,c"}
    assert "header=true" in refusal(files)
    assert read(files, header=True).network.nodes == ["a", "b", "c"]


def test_files_must_agree_on_having_times():
    assert "b.csv has none" in refusal({"a.csv": TIDY, "b.csv": "source,target,weight\na,b,1"})


def test_matrices_are_not_mistaken_for_edge_lists():
    files = {
        "1.csv": ",a,b,c\na,0,2,0\nb,2,0,0\nc,0,0,0",
        "2.csv": ",a,b,c\na,0,0,1\nb,0,0,0\nc,1,0,0",
    }
    assert edges(read(files)) == {("a", "b", "1"): 2, ("a", "c", "2"): 1}
    bare = {"1.txt": "0 1 0\n1 0 0\n0 0 0", "2.txt": "0 0 0\n0 0 1\n0 1 0"}
    assert edges(read(bare)) == {("0", "1", "1"): 1, ("1", "2", "2"): 1}


def test_square_edge_lists_are_not_mistaken_for_matrices():
    rows = "0,1,1\n2,0,1\n1,2,0\n"
    assert len(edges(read(rows, time=2))) == 3
    assert len(edges(read(dict.fromkeys("ab", "source,target,time\n" + rows)))) == 3


def test_workbooks():
    day = datetime.date(2020, 2, 1)
    one, two = ([["from", "to", "date"], ["007", name, day]] for name in ("NA", 12))
    assert "Set sheet" in refusal(workbook(One=one, Two=two))
    assert edges(read(workbook(One=one, Two=two), sheet="Two")) == {("007", "12", "2020-02-01"): 1}
    waves = workbook(w2=[["from", "to"], ["a", "b"]], w1=[["from", "to"], ["a", "c"]], Blank=[])
    assert edges(read(waves)) == {("a", "c", "w1"): 1, ("a", "b", "w2"): 1}


def test_typed_columns():
    moment = datetime.datetime(2020, 1, 1, 23, 30, tzinfo=datetime.UTC)
    frame = pl.DataFrame({"src": [2**60 + 1], "dst": [2.0], "ts": [moment], "tags": [["x"]]})
    frame = frame.with_columns(pl.col("ts").dt.convert_time_zone("Asia/Tokyo"))
    right = {("2", str(2**60 + 1), "2020-01-01T23:30:00"): 1}
    assert edges(read(saved(frame.write_parquet))) == right
    by_column = '{"source": {"0": "a"}, "target": {"0": "b"}, "time": {"0": 1}}'
    for text in (by_column, '{"source": ["a"], "target": ["b"], "time": [1]}', '[["a", "b", 1]]'):
        assert edges(read(text)) == {("a", "b", "1"): 1}


PHASES = ["low", "mid", "high"]


def periods(frequency):
    return pd.period_range("2020-01-01", periods=3, freq=frequency)


@pytest.mark.parametrize(
    ("column", "right"),
    [
        (pd.to_timedelta([0, 1.5, 60], unit="s"), ["0", "1.5", "60"]),
        (periods("Y"), ["2020", "2021", "2022"]),
        (periods("Q"), ["2020-Q1", "2020-Q2", "2020-Q3"]),
        (periods("M"), ["2020-01", "2020-02", "2020-03"]),
        *((periods(f), list(periods(f).start_time.astype(str))) for f in ("W", "W-WED", "D", "h")),
        ([b"\xfd", b"\xfe", b"\xff"], ["fd", "fe", "ff"]),
    ],
)
def test_parquet_types_read_as_their_text(column, right):
    ends = {"source": list("abc"), "target": list("xyz")}
    typed, plain = (pd.DataFrame(ends | {"time": time}) for time in (column, right))
    assert edges(read(typed.to_parquet())) == edges(read(plain.to_csv(index=False)))
    unused = pd.DataFrame(ends | {"time": 1, "other": column})
    assert len(edges(read(unused.to_parquet()))) == 3


def test_ordered_categories_give_the_order_of_times():
    columns = {"source": list("abc"), "target": list("xyz"), "time": PHASES[::-1]}
    of_pandas = pd.DataFrame(columns).astype({"time": pd.CategoricalDtype(PHASES, ordered=True)})
    of_polars = pl.DataFrame(columns).cast({"time": pl.Enum(PHASES)})
    for content in (of_pandas.to_parquet(row_group_size=2), saved(of_polars.write_parquet)):
        reading = read(content)
        assert reading.network.times == PHASES
        assert edges(reading) == dict.fromkeys(zip(*columns.values(), strict=True), 1)


def test_plain_categories_give_no_order():
    columns = {"source": list("ab"), "target": list("xy"), "time": ["wave 10", "wave 9"]}
    of_polars = pl.DataFrame(columns).cast({"time": pl.Categorical})
    of_pandas = pd.DataFrame(columns).astype({"time": "category"})
    for content in (of_pandas.to_parquet(), saved(of_polars.write_parquet)):
        assert read(content).network.times == ["wave 9", "wave 10"]
