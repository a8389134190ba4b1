import pytest

from core.errors import InputError
from tests.readers.helpers import at_times, edges, read, refusal

DAY = 86_400


def labels(*times, **options):
    return at_times(*times, **options).network.times


@pytest.mark.parametrize(
    "written",
    [
        ("2020-01-31", "2020-02-01"),
        ("2020/1/31", "2020/2/1"),
        ("31/01/2020", "01/02/2020"),
        ("1/31/20", "2/1/20"),
        ("31.01.2020 23:59", "01.02.2020"),
        ("31 Jan 2020", "1 Feb 2020"),
        ("January 31, 2020", "February 1, 2020"),
        ("31-Jan-20", "1-Feb-20"),
        ("31jan2020", "01feb2020"),
        ("1/31/2020 11:59 PM", "2/1/2020 12:00 AM"),
        ("2020-01-31T23:59:59.999Z", "2020-02-01T00:00:00Z"),
        ("2020-02-01T05:00:00+05:30", "2020-01-31 20:00:00 -0400"),
        ("Fri, 31 Jan 2020 10:00:00 -0800 (PST)", "Sat, 1 Feb 2020 10:00:00 GMT"),
        ("Fri Jan 31 20:19:24 +0000 2020", "Sat Feb 01 20:19:24 +0000 2020"),
        ("20200131", "20200201"),
        ("1580428800.0", "1580515200"),
        ("1580428800000", "1580515200000"),
        ("1580428800000000000", "1580515200000000000"),
    ],
)
def test_dates_in_every_spelling(written):
    right = {("a", "n0", "2020-01-31"): 1, ("a", "n1", "2020-02-01"): 1}
    assert edges(at_times(*written, bin="1d")) == right


@pytest.mark.parametrize(
    "ordered",
    [
        ("-1", "0", "0.5", "2", "10"),
        ("1990", "1991"),
        ("wave 2", "wave 10"),
        ("2019-Q4", "2020-Q1"),
        ("Q4 2019", "Q1 2020"),
        ("2019-12", "2020-01"),
        ("Dec 2019", "Feb 2020", "Apr 2020"),
        ("January", "February", "April"),
        ("Mon", "Tue", "Fri"),
        ("2011-12", "2012-13"),
        ("before", "during", "after"),
        ("Spring 2020", "Fall 2020", "Spring 2021"),
        ("9:05 AM", "1:15 PM"),
    ],
)
def test_few_times_are_each_a_snapshot_in_order(ordered):
    assert labels(*reversed(ordered)) == list(ordered)


@pytest.mark.parametrize(
    ("times", "options", "right"),
    [
        ((5, 31), {"bin": 10}, ["0", "10", "20", "30"]),
        ((5, 31), {"bin": 10, "empty": "drop"}, ["0", "30"]),
        ((0, 4e9), {"bin": 1, "empty": "drop"}, ["0", "4000000000"]),
        ((-0.05, 0.3), {"bin": 0.1, "empty": "drop"}, ["-0.1", "0.3"]),
        ((1990, 1996), {"bin": "5y"}, ["1990-01-01", "1995-01-01"]),
        (("2023-10-01", "2023-10-02"), {"bin": "1w"}, ["2023-09-25", "2023-10-02"]),
        (("2023-02-11", "2023-04-01"), {"bin": "3mo"}, ["2023-01-01", "2023-04-01"]),
        ((1580515260,), {"bin": "10m"}, ["2020-02-01T00:00:00"]),
        ((1580515260,), {"bin": "1d", "timezone": "America/New_York"}, ["2020-01-31"]),
        (("2020-02-01 00:01Z",), {"bin": "1d", "timezone": "America/New_York"}, ["2020-01-31"]),
        (("2020-02-01 00:01",), {"bin": "1d", "timezone": "America/New_York"}, ["2020-02-01"]),
        ((-1, 1), {"bin": "1mo"}, ["1969-12-01", "1970-01-01"]),
        (("1/2/2020 9:00",), {"date_format": "%d/%m/%Y"}, ["2020-02-01T09:00:00"]),
        (("2020_02_01 09h30",), {"date_format": "%Y_%m_%d %Hh%M"}, ["2020-02-01T09:30:00"]),
        ((43862,), {"date_format": "excel"}, ["2020-02-01"]),
        (("1/31/65",), {}, ["1965-01-31"]),
        (("2020.10", "2020.1"), {"date_format": "label"}, ["2020.1", "2020.10"]),
        ((1, 2, 3, 4), {"first": 2, "last": 3}, ["2", "3"]),
        (("w1", "w2", "w10"), {"first": "w2"}, ["w2", "w10"]),
        (("2020-01-31 23:00", "2020-02-01"), {"last": "2020-01-31", "bin": "1d"}, ["2020-01-31"]),
        (("31/12/2020", "01/01/2021"), {"last": "2020"}, ["2020-12-31"]),
        ((1580428800, 1580515200), {"first": "2020-02", "bin": "1d"}, ["2020-02-01"]),
        ((1580428800, 1580515200), {"first": 1580515200, "bin": "1d"}, ["2020-02-01"]),
    ],
)
def test_bins_and_ranges(times, options, right):
    assert labels(*times, **options) == right


@pytest.mark.parametrize(
    ("times", "options", "words"),
    [
        (("01/02/2020", "03/04/2020"), {}, "date_format=%d/%m/%Y or date_format=%m/%d/%Y"),
        (("31/01/2020", "01/31/2020"), {}, "is not a date"),
        (("2020-01-31", "2020-02-30"), {}, "Row 3"),
        (("2020-01-31 25:00",), {}, "time of day"),
        (("2020-01-31 10:00 EST",), {}, "date_format"),
        (("2020.1", "2020.10"), {}, "date_format=label"),
        (("2020-01-31",), {"bin": 7}, "needs a unit"),
        (("w1", "w2"), {"bin": 7}, "labels"),
        ((43831, 43900), {"bin": "1mo"}, "date_format=excel"),
        ((1, 2), {"first": 3}, "No row"),
        ((1, 2), {"first": "soon"}, "'soon' in 'first'"),
    ],
)
def test_doubtful_times_are_refused(times, options, words):
    with pytest.raises(InputError) as caught:
        at_times(*times, **options)
    assert words in str(caught.value)


def test_many_times_get_a_round_width_that_stray_dates_do_not_decide():
    usual = [1_600_000_000 + 7001 * k for k in range(1000)]  # 81 days
    plain, with_strays = at_times(*usual), at_times(0, 20 * DAY, *usual)
    assert plain.read_as.bin == with_strays.read_as.bin == "1d"
    assert with_strays.network.times == ["1970-01-01", "1970-01-21", *plain.network.times]
    assert any("bins of 1d" in note for note in plain.notes)
    assert at_times(*range(1000)).network.times == [str(t) for t in range(0, 1000, 10)]


def test_a_spell_is_in_every_snapshot_that_it_touches():
    text = "source,target,start,end\na,b,1990,1992\nb,c,1992,NA\nc,d,1994,1994\n"
    years = {
        pair: [t for *p, t in edges(read(text)) if tuple(p) == pair]
        for pair in map(tuple, ["ab", "bc"])
    }
    assert years == {("a", "b"): ["1990", "1991", "1992"], ("b", "c"): ["1992", "1993", "1994"]}
    assert edges(read(text, first=1991, last=1991)) == {("a", "b", "1991"): 1}
    assert edges(read(text.replace("NA", "Inf"))) == edges(read(text))
    assert len(edges(read(text, until="none"))) == 3
    assert "Row 5" in refusal(text + "a,c,1995,1990\n")


def test_a_spell_has_one_date_format_at_both_ends():
    reading = read("i,j,t,until\na,b,01/02/2020,13/03/2020\n", bin="1mo")
    assert reading.network.times == ["2020-02-01", "2020-03-01"]


@pytest.mark.parametrize("header", ["", "source target time\n", "source target date time\n"])
def test_a_space_does_not_part_a_date_from_its_hour(header):
    assert read(header + "a b 2020-01-31 10:00\n").network.times == ["2020-01-31T10:00:00"]


def test_columns_join_into_one_time():
    text = "source,target,year,month\na,b,2020,10\na,b,2020,9\n"
    assert "time=year+month" in refusal(text)
    assert read(text, time="year+month", bin="1mo").network.times == ["2020-09-01", "2020-10-01"]
