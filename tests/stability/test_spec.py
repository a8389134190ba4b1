"""Options, refusals, and the tables of a result."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from core.errors import InputError, NotInResultError, TooLargeError
from core.network import Outline
from core.stability.result import ChangePoint, MembershipRow, SnapshotRow
from core.stability.spec import StabilitySpec
from tests.stability.plain import analyse, build, random_network

GB = 2**30


def outline(n_nodes, n_snapshots, edges=100):
    nodes, times = [f"n{i}" for i in range(n_nodes)], [f"t{t}" for t in range(n_snapshots)]
    return Outline(nodes, times, [edges] * n_snapshots, False, {"team": [None] * n_nodes})


def test_the_spec_and_result_import_without_numba():
    script = "import sys, core.stability.result; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("n_snapshots", "taus"),
    [(1, (1,)), (3, (1, 2)), (20, (1, 2, 3, 5, 10)), (1000, (1, 2, 3, 5, 10, 20, 30, 50, 100))],
)
def test_the_ladder_reaches_half_the_series(n_snapshots, taus):
    assert StabilitySpec().size(outline(100, n_snapshots)).taus == taus


def test_the_ladder_is_shortened_so_that_a_large_network_fits():
    large = outline(20_000, 1000, edges=2000)
    StabilitySpec().check(large, 4 * GB)
    assert 2 <= len(StabilitySpec().size(large).taus) < 9
    assert StabilitySpec().n_parts(large) > 1
    assert StabilitySpec().n_parts(outline(200, 50)) == 1


def test_a_preset_sets_defaults_only():
    assert StabilitySpec(preset="paper").null_model == "activity"
    assert StabilitySpec(preset="paper", null_model="covariance").null_model == "covariance"


@pytest.mark.parametrize(
    "options",
    [{"taus": []}, {"taus": [0]}, {"taus": [1.5]}, {"windows": [0]}, {"partitions": {"": "team"}}],
)
def test_malformed_options_are_refused(options):
    with pytest.raises(ValidationError):
        StabilitySpec(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"taus": [6, 1]}, "`taus` has 6.*up to 5"),
        ({"windows": [9]}, "`windows` has 9"),
        ({"partitions": {"optimal": "team"}}, "built-in"),
        ({"partitions": {"p": "colour"}}, "no attribute 'colour'.*'team'"),
        ({"partitions": {"p": {}}}, "empty"),
        ({"partitions": {"p": {"nobody": 1}}}, "'nobody'"),
        ({"partitions": {"p": {"t0": {"n0": 1}, "t9": {"n0": 1}}}}, "'t9'"),
        ({"partitions": {"p": {"t1": {"n0": 1}}}}, "first snapshot, 't0'"),
    ],
)
def test_options_that_do_not_suit_the_network_name_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        StabilitySpec(**options).check(outline(4, 5), GB)


def test_negative_weights_cannot_be_walked():
    network = build(3, 1, [(0, 0, 1), (0, 1, 2)], weights=[1, -1])
    assert analyse(network).summary.taus == [1]
    with pytest.raises(InputError, match="negative"):
        analyse(network, weighted=True)


def test_a_request_too_large_is_refused_with_a_size_that_fits():
    def refusal(network, limit, **options):
        with pytest.raises(TooLargeError) as caught:
            StabilitySpec(**options).check(network, limit)
        return str(caught.value)

    network = outline(20_000, 1000)
    assert 'walk: "sparse"' in refusal(network, 4 * GB, walk="exact")

    n = int(re.search(r"at most (\d+) value", refusal(network, 4 * GB, taus=[*range(1, 99)]))[1])
    StabilitySpec(taus=[*range(1, n + 1)]).check(network, 4 * GB)
    refusal(network, 4 * GB, taus=[*range(1, n + 2)])

    limit = StabilitySpec(taus=[1]).size(outline(20_000, 300)).bytes
    assert "at most 300 snapshots" in refusal(network, limit, taus=[1])


def test_nodes_without_a_label_are_alone_and_noted():
    network = random_network(0, 4, 3, 12)
    own = {"some": {"n0": 1, "n1": "1", "n2": None}, "all": {"n0": 0, "n1": 0, "n2": 1, "n3": 2}}
    summary = analyse(network, partitions=own).summary
    assert summary.curves["some"] == summary.curves["all"]
    assert "'some' gives no label to 2 node(s)" in summary.notes[-1]


class Counted:
    """An array that counts the numbers read from it."""

    def __init__(self, array):
        self.array, self.shape, self.n_read = array, array.shape, 0

    def __getitem__(self, key):
        self.n_read += self.array[key].size
        return self.array[key]


@pytest.fixture(scope="module")
def result():
    return analyse(random_network(0, 12, 5, 20), taus=[1, 3])


def test_tables_hold_the_arrays(result):
    tables, arrays = result.tables, result.export()
    rows = [MembershipRow(**row) for row in tables["membership"].whole().to_dicts()]
    assert len(rows) == (5 + 3) * 12
    for row in rows:
        at = [1, 3].index(row.tau), int(row.time[1:]), int(row.node[1:])
        assert (row.community, row.active) == (arrays["communities"][at], arrays["active"][at])
    one_tau = result.membership(3).whole()
    assert one_tau.equals(tables["membership"].whole().filter(tau=3))
    one_start = one_tau.filter(time="t2").drop("tau", "time")
    assert result.communities("t2", 3).whole().equals(one_start)

    rows = [SnapshotRow(**row) for row in tables["snapshots"].whole().to_dicts()]
    stability = arrays["stability"]
    assert [row.stability for row in rows] == stability[np.isfinite(stability)].tolist()
    assert rows[-1].vi_time is None
    assert tables["change-points"].whole().columns == list(ChangePoint.model_fields)
    optimal = tables["curves"].whole().filter(pl.col("partition") == "optimal")
    assert optimal["stability"].to_list() == result.summary.curves["optimal"]


@given(st.integers(0, 96), st.integers(0, 40))
def test_a_page_reads_little_more_than_its_rows(result, start, length):
    counted = Counted(result.arrays["communities"])
    lazy = replace(result, arrays={**result.arrays, "communities": counted})
    for name, table in lazy.tables.items():
        low, high = min(start, table.n_rows), min(start + length, table.n_rows)
        assert table.read(low, high).equals(result.tables[name].whole()[low:high])
    assert counted.n_read <= 3 * length


@pytest.mark.parametrize(
    ("time", "tau", "message"),
    [("t9", 1, "No snapshot"), ("t0", 2, r"taus are \[1, 3\]"), ("t3", 3, "latest start is 't2'")],
)
def test_a_window_that_the_result_lacks_is_explained(result, time, tau, message):
    with pytest.raises(NotInResultError, match=message):
        result.communities(time, tau)
