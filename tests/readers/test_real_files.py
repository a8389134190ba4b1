"""Published files, against counts made independently with pandas."""

import pytest

from core.writers import csv_chunks, edge_table
from tests.readers.helpers import read, refusal

ARMS = {"source": "state1", "target": "state2", "time": "styear", "until": "endyear", "bin": 1}


def files(folder, pattern):
    return {path.name: path.read_bytes() for path in folder.glob(pattern)}


@pytest.mark.parametrize(
    ("pattern", "options", "right"),
    [
        ("formats/CollegeMsg.txt.gz", {"bin": "1d"}, (1899, 195, 25739)),
        ("formats/collegemsg_us_dates.csv.gz", {"bin": "1mo"}, (1899, 7, 15714)),
        ("formats/out.opsahl-ucsocial", {"bin": "1d"}, (1899, 194, 25834)),
        ("formats/primaryschool.csv.gz", {"bin": 600}, (242, 195, 44838)),
        ("formats/workplace_InVS_tij.dat.zip", {"bin": 86400}, (92, 12, 1462)),
        ("formats/copenhagen_sms.csv", {"bin": 86400}, (568, 28, 2803)),
        ("formats/baboons_*", {"bin": "1d", "time": "t"}, (13, 28, 1912)),
        ("formats/baboons_*", {"bin": "1d", "time": "DateTime"}, (13, 28, 1912)),
        ("formats/got/*.csv", {}, (407, 8, 4108)),
        ("formats/soc-sign-*", {"weight": 2, "time": 3, "bin": "1y"}, (5573, 7, 19060)),
        ("formats/grh_arms_races.xlsx", ARMS, (65, 131, 299)),
        ("formats/Enron*.mat", {}, (182, 189, 13713)),  # of 184 nodes
        ("networks/trade_cow_1948_2000.csv.gz", {}, (196, 53, 197400)),
        ("networks/polecat_*.csv.gz", {}, (193, 17, 8078)),
    ],
)
def test_nodes_with_edges_snapshots_and_edges(real_data, pattern, options, right):
    network = read(files(real_data, pattern), **options).network
    linked = len(set(network.edges[:, 1:].ravel().tolist()))
    assert (linked, network.n_snapshots, network.n_edges) == right
    assert read(b"".join(csv_chunks(edge_table(network)))).network.sha256 == network.sha256


def test_dynamic_gexf(real_data):
    assert read(files(real_data, "formats/ht2009*"), bin=900).network.n_nodes == 113


def test_a_static_network_is_refused(real_data):
    assert "no time column" in refusal(files(real_data, "formats/advogato*"))


@pytest.mark.parametrize(("name", "n_nodes"), [("sp_primary_school", 242), ("mathoverflow", 24818)])
def test_raw_times_need_no_options(real_data, name, n_nodes):
    network = read(files(real_data, f"networks/{name}.csv.gz")).network
    assert network.n_nodes == n_nodes
    assert 50 <= network.n_snapshots <= 110
