import io

import numpy as np
import pytest

from core.stane.simulate import paper_design, planted_design
from core.writers import csv_chunks, edge_table


def test_a_planted_change_is_served_by_name(api):
    network, truth = planted_design(seed=5)
    network_id = api.upload(b"".join(csv_chunks(edge_table(network))))
    spec = {"method": "sparse_stane", "shared_rank": 2, "dynamic_rank": 1, "n_groups": 2}
    job = api.run(network_id, spec)
    assert [point["time"] for point in api.read(f"{job}/change-points")["items"]] == ["12"]

    planted = set(np.array(network.nodes)[truth.support[0]])
    for query in ({"time": "12"}, {"group": 1}, {"from_group": 1, "to_group": 0}):
        rows = api.read(f"{job}/changed-nodes", **query)["items"]
        assert len(rows) == 400
        assert len({row["node"] for row in rows if row["changed"]} ^ planted) <= 6
    gained = api.read(f"{job}/changed-pairs", time="12", limit=1)["items"][0]
    assert {gained["source"], gained["target"]} <= planted

    arrays = np.load(io.BytesIO(api.get(f"{job}/result.npz").content))
    row = api.read(f"{job}/embeddings", group=1, offset=7, limit=1)["items"][0]
    assert row == {"node": "n007", "position": pytest.approx(arrays["U"][1, 7]), "signs": [1]}

    for route in ("missing-edges", "surprising-edges"):
        rows = api.read(f"{job}/{route}", time="15", limit=5)["items"]
        pairs = [[row["target"], row["source"], "15"] for row in rows]
        answer = api.post(f"{job}/predictions", json={"pairs": pairs}).json()
        assert answer["probabilities"] == pytest.approx([r["probability"] for r in rows], rel=1e-4)

    for response, cause in (
        (api.get(f"{job}/changed-nodes"), "Give one of"),
        (api.get(f"{job}/changed-nodes?time=3"), "not a change point"),
        (api.get(f"{job}/embeddings?group=2"), "no group 2"),
        (api.post(f"{job}/predictions", json={"pairs": [["n001", "x", "3"]]}), "no node 'x'"),
        (api.post(f"{job}/predictions", json={"pairs": [["n001", "n001", "3"]]}), "twice"),
    ):
        assert response.status_code == 422
        assert cause in response.json()["detail"]


def test_world_trade_has_four_unbroken_periods(api, real_data):
    content = (real_data / "networks" / "trade_cow_1948_2000.csv.gz").read_bytes()
    spec = {"method": "stane", "shared_rank": 3, "dynamic_rank": 2, "n_groups": 4}
    result = api.read(api.run(api.upload(content), spec) + "/result")
    assert result["groups"] == sorted(result["groups"])
    assert abs(int(result["times"][result["groups"].index(3)]) - 1991) <= 1


def test_a_fit_with_many_change_points_pages_its_tables(api):
    network = paper_design(n_nodes=40, n_snapshots=40, n_groups=9)[0]
    spec = {"method": "stane", "shared_rank": 2, "dynamic_rank": 3, "n_groups": 9}
    job = api.run(api.upload(b"".join(csv_chunks(edge_table(network)))), spec)
    n_points = len(api.every(f"{job}/change-points"))
    names = [table["name"] for table in api.every(f"{job}/tables", limit=25)]
    assert len(set(names)) == len(names) == 6 + 2 * 9 + 3 * n_points > 100
    assert api.read(f"{job}/tables", offset=500)["items"] == []

    ranked = api.every(f"{job}/tables/changed-nodes-group-8", limit=15)
    assert ranked == api.read(f"{job}/changed-nodes", group=8)["items"]
    assert sorted(row["node"] for row in ranked) == network.nodes
    assert len(api.get(f"{job}/tables/none").json()["detail"]) < 1000
