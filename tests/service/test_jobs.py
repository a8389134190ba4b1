import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from core import methods
from store import jobs, models, networks
from tests.service import samples
from tests.service.samples import EVALUATION, FIT, QUICK, SMALL
from tests.service.stack import assert_problem, until


def test_trade_falls_into_four_periods(api, real_data):
    network = api.upload((real_data / "networks/trade_cow_1948_2000.csv.gz").read_bytes())
    spec = {"method": "stane", "shared_rank": 3, "dynamic_rank": 2, "n_groups": 4}
    job = api.run(network, spec)
    result = api.read(f"{job}/result")
    assert result["groups"] == sorted(result["groups"])
    assert 1989 <= int(result["times"][result["groups"].index(3)]) <= 1993
    assert api.every(f"{job}/change-points") == result["change_points"]
    names = {node["node"] for node in api.every(f"/v1/networks/{network}/nodes")}
    assert {row["node"] for row in api.every(f"{job}/embeddings")} == names


@pytest.mark.parametrize("spec", [FIT, QUICK, EVALUATION], ids=lambda spec: spec["method"])
def test_what_is_served_is_what_the_engine_computes(api, service, spec):
    network = api.upload(SMALL)
    job = api.run(network, spec)
    expected = methods.run(networks.load(service.db, network), jobs.parse_spec(spec))

    assert api.read(f"{job}/result") == expected.summary.model_dump(mode="json")
    served = np.load(io.BytesIO(api.get(f"{job}/result.npz").content), allow_pickle=False)
    np.testing.assert_equal(dict(served), expected.export())
    listed = {entry["name"]: entry for entry in api.every(f"{job}/tables")}
    assert list(listed) == list(expected.tables)
    for name, table in expected.tables.items():
        url, limit = listed[name]["url"], table.n_rows // 3 + 1
        assert api.every(url, limit=limit) == json.loads(table.whole().write_json())
        assert len(pl.read_csv(api.get(url, params={"format": "csv"}).content)) == table.n_rows


def test_a_job_is_accepted_and_can_be_waited_for(api):
    body = {"network_id": api.upload(SMALL), "spec": QUICK}
    response = api.post("/v1/jobs", json=body)
    assert response.status_code == 202
    assert response.headers["location"] == f"/v1/jobs/{response.json()['id']}"
    job = api.ended(response.json())
    assert (job["status"], job["attempts"], job["error"]) == ("succeeded", 1, None)
    assert job["progress"]["fraction"] == 1
    assert job["spec"] | QUICK == job["spec"]
    times = pl.Series([job[f"{event}_at"] for event in ("created", "started", "finished")])
    assert times.str.to_datetime(time_zone="UTC").is_sorted()


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({}, ["method", "required"]),
        ({"method": "magic"}, ["'stane'", "'stability'"]),
        ({"method": "stane", "rank": 2}, ["rank: there is no such field"]),
        ({"method": "stane", "shared_rank": -1}, ["spec.shared_rank:", "0, or 'auto'"]),
        ({"method": "stane", "n_groups": 7}, ["n_groups"]),
        ({"method": "stability", "taus": [99]}, ["taus"]),
    ],
)
def test_a_bad_spec_is_explained_and_stores_nothing(api, spec, words):
    response = api.post("/v1/jobs", json={"network_id": api.upload(SMALL), "spec": spec})
    assert_problem(response, 422, "invalid-input", *words)
    assert api.every("/v1/jobs") == []


def test_a_body_that_is_not_json_is_explained(api):
    as_json = {"Content-Type": "application/json"}
    assert_problem(api.post("/v1/jobs", content="{'a'", headers=as_json), 422, "invalid-input")
    as_curl_sends_it = api.post("/v1/jobs", data={"{}": ""})
    assert_problem(as_curl_sends_it, 422, "invalid-input", "Content-Type: application/json")
    half_a_character = '{"network_id": "\\ud800", "spec": {"method": "\\ud800"}, "\\ud800": 1}'
    assert api.post("/v1/jobs", content=half_a_character, headers=as_json).status_code == 422
    assert_problem(api.post("/v1/jobs", json={"network_id": "x", "spec": FIT}), 404, "not-found")


def test_a_question_that_the_result_cannot_answer_is_refused(api):
    job = api.run(api.upload(SMALL), QUICK)
    assert_problem(api.get(f"{job}/embeddings"), 404, "not-found", "stane", "stability")
    assert_problem(api.get(f"{job}/tables/none"), 404, "not-found", "change-points")
    assert_problem(api.get(f"{job}/snapshots?limt=1"), 422, "invalid-input", "limt", "limit")
    assert api.read(f"{job}/snapshots", offset=10**30) == {"items": [], "next": None}


def test_events_follow_a_job_to_its_end(api):
    job = samples.lasting(api)
    with api.stream("GET", f"/v1/jobs/{job['id']}/events") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        events = [json.loads(line[5:]) for line in response.iter_lines() if line[:5] == "data:"]
    fractions = [event["progress"]["fraction"] for event in events]
    assert fractions == sorted(fractions)
    assert any(0 < fraction < 1 for fraction in fractions)
    assert events[-1] == api.job(job)
    assert events[-1]["status"] == "succeeded"


def test_cancelling_frees_the_worker(api, service):
    job = samples.endless(api)
    path = f"/v1/jobs/{job['id']}"
    api.await_running(job)
    assert api.job(job, wait=1)["status"] == "running"
    assert_problem(api.get(f"{path}/result"), 409, "no-result", "running")
    behind = samples.quick(api)
    with ThreadPoolExecutor(50) as pool:  # more waits than the server has threads
        waits = [pool.submit(api.ended, job) for _ in range(50)]
        assert api.job(behind, wait=0.5)["status"] == "queued"
        assert api.post(f"{path}/cancel").json()["status"] == "cancelled"
    assert {wait.result()["status"] for wait in waits} == {"cancelled"}
    assert api.job(behind, wait=20)["status"] == "succeeded"
    assert_problem(api.get(f"{path}/result"), 409, "no-result", "cancelled")
    assert service.count_rows(models.tasks, job_id=job["id"]) == 0
    assert api.post(f"/v1/jobs/{behind['id']}/cancel").json()["status"] == "succeeded"


def test_an_idempotency_key_creates_one_job_even_in_a_race(api):
    body = {"network_id": api.upload(SMALL), "spec": QUICK}
    once = {"Idempotency-Key": "first"}
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: api.post("/v1/jobs", json=body, headers=once), range(8)))
    (job,) = api.every("/v1/jobs")
    assert {(answer.status_code, answer.json()["id"]) for answer in answers} == {(202, job["id"])}
    other = api.post("/v1/jobs", json=body | {"spec": FIT}, headers=once)
    assert_problem(other, 422, "idempotency-key-reused")


def test_jobs_are_listed_by_status_method_and_network(api):
    fit = api.submit(api.upload(SMALL), FIT, wait=60)
    running = samples.endless(api)
    queued = samples.quick(api)
    api.await_running(running)

    def listed(**filters):
        return [job["id"] for job in api.every("/v1/jobs", limit=2, **filters)]

    assert listed() == [queued["id"], running["id"], fit["id"]]
    assert listed(status="running") == [running["id"]]
    assert listed(status="queued", method="stability") == [queued["id"]]
    assert listed(method="stane") == listed(network_id=fit["network_id"]) == [fit["id"]]
    assert_problem(api.get("/v1/jobs?method=sparse"), 422, "invalid-input", "sparse_stane")
    table = pl.read_csv(api.get("/v1/jobs?format=csv").content)
    assert table["status"].to_list() == ["queued", "running", "succeeded"]


def test_deleting_removes_all_the_data_even_while_jobs_run(api, service):
    done = samples.quick(api, wait=60)
    api.read(f"/v1/jobs/{done['id']}/result")
    assert service.count_rows(models.result_chunks, owner_id=done["id"]) > 0
    assert api.delete(f"/v1/jobs/{done['id']}").status_code == 204
    assert_problem(api.get(f"/v1/jobs/{done['id']}/result"), 404, "not-found")

    network = api.upload(samples.random_edges(200, 10, 8))
    job = api.submit(network, EVALUATION | {"repeats": 100})
    until(lambda: service.count_rows(models.part_chunks), what="a finished part")
    assert api.delete(f"/v1/networks/{network}").status_code == 204
    assert api.delete(f"/v1/networks/{network}").status_code == 404
    assert api.get(f"/v1/jobs/{job['id']}").status_code == 404
    assert api.delete(f"/v1/networks/{done['network_id']}").status_code == 204
    for table in models.metadata.sorted_tables:
        assert table is models.api_keys or service.count_rows(table) == 0, table
    assert samples.quick(api, wait=60)["status"] == "succeeded"


def test_limits_on_time_and_memory_hold(stack):
    stack.serve(max_job_seconds=1.5, max_job_memory_bytes="1GB").ready()
    api = stack.client()
    job = api.ended(samples.endless(api))
    assert (job["status"], job["error"]["type"]) == ("failed", "urn:stane:time-limit")
    assert_problem(api.get(f"/v1/jobs/{job['id']}/result"), 409, "no-result", "failed")
    assert samples.quick(api, wait=60)["status"] == "succeeded"

    spec = {"method": "stability", "walk": "exact"}
    body = {"network_id": api.upload(samples.random_edges(30_000, 3, 2)), "spec": spec}
    assert_problem(api.post("/v1/jobs", json=body), 422, "too-large", "GB")
