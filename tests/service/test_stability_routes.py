"""Temporal stability through the running service."""

import io

import numpy as np
import polars as pl
import pytest

from core.stability import analysis
from core.stability.simulate import planted
from core.stability.spec import StabilitySpec


def as_csv(network):
    t, i, j = network.edges.T
    return pl.DataFrame({"source": i, "target": j, "time": t}).write_csv().encode()


@pytest.fixture(scope="module")
def network():
    return planted(80, 12, degree=10, mixing=0.1, changes=[6])


def test_a_job_answers_on_every_route(api, network):
    first = dict(zip(network.nodes, network.attributes["community"], strict=True))
    spec = {"method": "stability", "windows": [6], "partitions": {"first": first}}
    job = api.run(api.upload(as_csv(network)), spec)

    result = api.read(f"{job}/result")
    assert result["taus"] == result["spec"]["taus"] == [1, 2, 3, 5]
    expected = analysis.run(network, StabilitySpec(**spec)).summary.curves
    assert result["curves"]["first"] == pytest.approx(expected["first"])
    assert set(result["curves"]) == {"optimal", "summed", "window_6", "first"}
    assert api.read(f"{job}/change-points")["items"] == result["change_points"]
    assert [point["time"] for point in result["change_points"]] == ["6"]
    assert api.read(f"{job}/time-scales")["items"] == result["time_scales"]
    assert len(api.read(f"{job}/curves")["items"]) == 4 * 4
    assert len(api.read(f"{job}/snapshots")["items"]) == 12 + 11 + 10 + 8

    members = api.read(f"{job}/communities", time="0", tau=5)["items"]
    assert len({(first[row["node"]], row["community"]) for row in members}) == 4
    arrays = np.load(io.BytesIO(api.get(f"{job}/result.npz").content))
    assert [row["node"] for row in members] == arrays["nodes"].tolist()
    assert [row["community"] for row in members] == arrays["communities"][3, 0].tolist()

    flat = pl.read_csv(api.get(f"{job}/membership", params={"format": "csv"}).content)
    assert flat.columns == ["tau", "time", "node", "community", "active"]
    assert (flat["community"].to_numpy() == arrays["communities"][arrays["communities"] >= 0]).all()
    page = api.read(f"{job}/membership", tau=5, offset=70, limit=20)["items"]
    assert [row["community"] for row in page] == arrays["communities"][3].ravel()[70:90].tolist()

    for query in ({"time": "11", "tau": 5}, {"time": "0", "tau": 4}, {"time": "noon"}):
        assert api.get(f"{job}/communities", params=query).status_code == 422


def test_a_spec_that_does_not_suit_the_network_is_refused_at_submission(api, network):
    body = {
        "network_id": api.upload(as_csv(network)),
        "spec": {"method": "stability", "taus": [13]},
    }
    response = api.post("/v1/jobs", json=body)
    assert response.status_code == 422
    assert "up to 12" in response.json()["detail"]
