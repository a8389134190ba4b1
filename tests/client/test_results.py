"""Jobs and their results, against a real server."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import stane_client
from stane_client import Client, connection, result
from tests.service.samples import EVALUATION, FIT, QUICK, random_edges

pytestmark = pytest.mark.xdist_group("client")


def endless(client):
    return client.upload(random_edges(1500, 100, 4)), {"taus": range(1, 100)}


def test_from_graphs_to_the_planted_change(client):
    rng, blocs = np.random.default_rng(1), np.arange(60) // 30
    moved = np.r_[1 - blocs[:6], blocs[6:]]
    tensor = [
        np.triu(rng.random((60, 60)) < np.where(b[:, None] == b, 0.5, 0.03), 1)
        for b in [blocs] * 4 + [moved] * 4
    ]
    found = client.upload(tensor, times=range(2000, 2008)).fit(
        "sparse_stane", shared_rank=2, dynamic_rank=2, n_groups=2
    )
    assert found.change_points()["time"].to_list() == ["2004"]
    assert set(found.changed_nodes(2004, limit=6)["node"]) == set("012345")
    assert (
        found.changed_pairs(2004, "lost").select(pl.col("after") < pl.col("before"))["after"].all()
    )


def test_tables_agree_with_the_arrays_and_the_csv(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "PAGE_ROWS", 7)
    arrays, shared = fitted.arrays(), fitted.embeddings()
    assert shared["node"].to_list() == arrays["nodes"].tolist()
    assert shared["position_0"].to_numpy() == pytest.approx(arrays["Z"][:, 0])
    assert fitted.embeddings(1)["position_0"].to_numpy() == pytest.approx(arrays["U"][1, :, 0])
    assert fitted.embeddings(limit=9).equals(shared.head(9))
    assert fitted.snapshots()["group"].to_list() == fitted.summary["groups"]
    assert len(fitted.changed_nodes(from_group=0, to_group=1)) == 30
    saved = pl.read_csv(fitted.save_table("embeddings", tmp_path / "z.csv"), schema=shared.schema)
    assert saved.equals(shared)
    assert "changed-nodes-group-1" in fitted.table_names()
    assert (
        set(fitted.missing_edges(2)["time"]) == set(fitted.surprising_edges("2")["time"]) == {"2"}
    )


def test_each_library_gets_the_same_table(server, small, monkeypatch):
    monkeypatch.setattr(connection, "PAGE_ROWS", 6)  # so that a page has only nulls in a column
    job = small.submit(QUICK)
    tables = {}
    for frames in (None, "polars", "records"):
        with Client(server.url, server.key, frames=frames) as other:
            found = other.job(job.id).result()
            tables[frames] = found.snapshots(), found.change_points()
    rows, changes = tables["records"]
    assert (len(rows), changes) == (11, [])
    assert tables["polars"][0].to_dicts() == rows
    pd.testing.assert_frame_equal(tables[None][0], pd.DataFrame(rows))
    for frames in (None, "polars"):  # a table without rows still has its columns
        assert list(tables[frames][1].columns) == ["index", "time", "kind", "strength", "tau"]


def test_stability_and_evaluation(small):
    halves = {np.int64(node): np.int64(node % 2) for node in range(30)}
    found = small.fit("stability", taus=np.array([1, 2]), partitions={"halves": halves})
    assert set(found.curves()["partition"]) == {"optimal", "summed", "halves"}
    window = found.membership(tau=2).filter(time="3").drop("time", "tau")
    assert found.communities(3, tau=2).equals(window)
    assert "from_tau" in found.time_scales().columns
    assert small.fit(EVALUATION, repeats=2).metrics()["repeat"].to_list() == [0, 1, 0, 1]


def test_predictions_in_any_form_and_any_number(fitted, monkeypatch):
    likely = fitted.missing_edges(limit=25)
    monkeypatch.setattr(result, "_PAIRS_AT_ONCE", 10)
    triples = likely.drop("probability")
    for pairs in (likely, likely.to_pandas(), triples.rows(), triples.to_numpy().astype(float)):
        assert fitted.predict(pairs) == pytest.approx(likely["probability"].to_list(), rel=1e-3)
    assert fitted.predict([]) == []
    with pytest.raises(stane_client.InvalidInputError, match="no node 'x'") as refusal:
        fitted.predict([*triples.rows(), ("x", "1", "0")])
    assert refusal.value.__notes__ == ["Pairs are counted from number 20 of yours."]
    with pytest.raises(stane_client.InvalidInputError, match="each as"):
        fitted.predict(("abc", "def", "ghi"))


def test_a_download_replaces_a_file_only_when_it_is_whole(fitted, tmp_path):
    path = fitted.save_report(tmp_path / "report.html")
    with pytest.raises(stane_client.NotFoundError, match="It has: change-points"):
        fitted.save_table("nothing", path)
    assert path.read_text("utf-8").lower().startswith("<!doctype html>")
    assert list(tmp_path.iterdir()) == [path]


def test_earlier_work_is_found_and_deleted(server, monkeypatch):
    monkeypatch.setattr("stane_client.client._RECORDS_AT_ONCE", 2)
    monkeypatch.setenv("STANE_URL", server.url + "/")
    monkeypatch.setenv("STANE_API_KEY", server.new_key() + "\n")
    with Client() as client:
        networks = [client.upload(random_edges(30, 6, 8), name=f"run {k}") for k in range(3)]
        job = networks[0].submit(QUICK)
        assert [network.name for network in client.networks("run")] == ["run 2", "run 1", "run 0"]
        assert [other.id for other in client.jobs(method="stability")] == [job.id]
        client.network(networks[0].id).delete()
        with pytest.raises(stane_client.NotFoundError):
            job.refresh()


def test_progress_timeout_and_cancelling(client, capsys):
    network, options = endless(client)
    job = network.submit("stability", **options)
    with pytest.raises(stane_client.WaitTimeoutError, match="still"):
        job.result(timeout=0.3, progress=True)
    assert capsys.readouterr().err.startswith("\r[-")
    assert not job.refresh().done
    with pytest.raises(stane_client.JobCancelledError):
        job.cancel().result()

    def interrupt(fraction, stage):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        network.fit("stability", progress=interrupt, **options)
    assert [job.status for job in client.jobs(network_id=network.id)] == ["cancelled"] * 2


def test_refusals_have_their_types(server, small, fitted):
    with pytest.raises(stane_client.InvalidInputError, match="rank: there is no such") as refusal:
        small.fit(FIT, rank=2)
    copy = pickle.loads(pickle.dumps(refusal.value))  # as between the processes of a pool
    assert (copy.type, copy.status, str(copy)) == ("urn:stane:invalid-input", 422, copy.detail)
    with pytest.raises(stane_client.NotFoundError):
        fitted.curves()
    with Client(server.url, "wrong") as stranger, pytest.raises(stane_client.AuthenticationError):
        stranger.upload(b"a,b,1\n" * 1_000_000)


def test_it_works_with_httpx_alone(server):
    script = f"""
import sys
for name in "numpy pandas polars scipy networkx pyarrow pydantic app core store".split():
    sys.modules[name] = None
from stane_client import Client
network = Client({server.url!r}, {server.key!r}).upload([("a", "b", 1), ("b", "c", 2)])
print(network.fit("stability").communities(1)[2])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "'node': 'c'" in done.stdout and "'active': False" in done.stdout, done.stderr
