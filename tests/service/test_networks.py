import gzip
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from core.readers import ReadOptions
from store import models, networks
from tests.service.samples import SMALL
from tests.service.stack import assert_problem, until

TIDY = b"source,target,time\na,b,1\nb,a,1\nb,c,2\nc,d,2\n"


def post(api, content=TIDY, headers=None, **fields):
    files = {"file": ("edges.csv", content)}
    return api.post("/v1/networks", files=files, data=fields, headers=headers)


def test_an_upload_is_described_and_found_at_its_location(api):
    response = post(api, gzip.compress(TIDY), name="Trade")
    network = response.json()
    assert response.status_code == 201
    expected = {"name": "Trade", "n_nodes": 4, "n_snapshots": 2, "n_edges": 3, "directed": False}
    assert network | expected == network
    assert (network["times"], network["edges_per_snapshot"]) == (["1", "2"], [1, 2])
    assert api.read(response.headers["location"]) == network
    assert api.every("/v1/networks") == [network]
    edges = api.every(f"/v1/networks/{network['id']}/edges", limit=2)
    assert [tuple(edge.values()) for edge in edges] == [
        ("a", "b", "1", 2),
        ("b", "c", "2", 1),
        ("c", "d", "2", 1),
    ]


def test_options_and_tables_reach_the_reader(api, service):
    files = [
        ("file", ("s10.csv", b"x;y;n\na;b;1\nb;a;5\n")),
        ("file", ("s2.csv", b"x;y;n\nb;c;7\n")),
        ("nodes", ("nodes.csv", b"node,club\na,red\nb,blue\nc,red\nz,none\n")),
        ("unobserved", ("hidden.csv", b"source,target,time\na,c,s2\n")),
    ]
    options = {"source": "x", "target": "y", "weight": "n", "directed": "true", "min_weight": "2"}
    response = api.post("/v1/networks", files=files, data=options | {"bin": ""})
    assert response.status_code == 201, response.text
    path = response.headers["location"]
    assert [tuple(edge.values()) for edge in api.every(f"{path}/edges")] == [
        ("b", "c", "s2", 7),
        ("b", "a", "s10", 5),
    ]
    clubs = {node["node"]: node["club"] for node in api.every(f"{path}/nodes")}
    assert clubs == {"a": "red", "b": "blue", "c": "red", "z": "none"}
    assert len(networks.load(service.db, response.json()["id"]).unobserved) == 1


def test_the_api_describes_every_option_of_the_reader(api):
    body = api.read("/openapi.json")["paths"]["/v1/networks"]["post"]["requestBody"]
    described = body["content"]["multipart/form-data"]["schema"]["properties"]
    assert set(described) == {"file", "nodes", "unobserved", "name", *ReadOptions.model_fields}


def test_an_npz_tensor_uploads(api):
    adjacency = np.zeros((2, 3, 3))
    adjacency[0, 0, 1] = adjacency[0, 1, 0] = adjacency[1, 1, 2] = adjacency[1, 2, 1] = 1
    file = io.BytesIO()
    np.savez(file, adjacency=adjacency, nodes=["x", "y", "z"], times=["May", "June"])
    network = api.read(f"/v1/networks/{api.upload(file.getvalue(), 'a.npz')}")
    assert (network["times"], network["n_nodes"], network["n_edges"]) == (["May", "June"], 3, 2)


def test_exported_edges_upload_again_to_the_same_network(api, service):
    awkward = 'source,target,time\n=1+1,"a,b",1\n007,NA,1\n<script>,Zoë,2\n'.encode()
    first = api.upload(awkward)
    export = api.get(f"/v1/networks/{first}/edges", params={"format": "csv", "limit": 1})
    assert export.headers["content-type"].startswith("text/csv")
    assert "'=1+1" in export.text
    second = api.upload(export.content)
    assert networks.load(service.db, second).sha256 == networks.load(service.db, first).sha256


@pytest.mark.parametrize(
    ("request_parts", "status", "kind", "word"),
    [
        ({"json": {"file": "a"}}, 415, "wrong-content-type", "multipart"),
        ({"files": {"edges": ("a.csv", TIDY)}}, 422, "invalid-input", "edges"),
        ({"files": {"nodes": ("a.csv", TIDY)}}, 422, "invalid-input", "file"),
        ({"files": {"file": (None, "a.csv")}}, 422, "invalid-input", "file=@"),
        ({"files": {"file": b""}}, 422, "invalid-input", ""),
        ({"files": {"file": bytes(range(256))}}, 422, "invalid-input", ""),
        ({"files": {"file": TIDY}, "data": {"binn": "1"}}, 422, "invalid-input", "binn"),
        ({"files": {"file": TIDY}, "data": {"bin": "soon"}}, 422, "invalid-input", "bin"),
        ({"files": {"file": TIDY}, "data": {"bin": ["1", "2"]}}, 422, "invalid-input", "once"),
        ({"files": {"file": TIDY}, "data": {"time": "day"}}, 422, "invalid-input", "day"),
        ({"files": {"file": TIDY}, "params": {"bin": "1"}}, 422, "invalid-input", "bin"),
        (
            {"content": b"x", "headers": {"Content-Type": "multipart/form-data"}},
            400,
            "bad-request",
            "boundary",
        ),
    ],
)
def test_a_bad_upload_is_explained_and_stores_nothing(api, request_parts, status, kind, word):
    assert_problem(api.post("/v1/networks", **request_parts), status, kind, word)
    assert api.every("/v1/networks") == []


def test_a_name_that_postgres_would_refuse_is_cleaned(api):
    assert post(api, name="a\0b").json()["name"] == "a b"
    assert_problem(api.get("/v1/networks/a%00b"), 404, "not-found")
    assert_problem(api.get("/v1/networks?name=%00"), 422, "invalid-input", "name")


def test_an_idempotency_key_creates_one_network_even_in_a_race(api):
    once = {"Idempotency-Key": "first"}
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: post(api, SMALL, once), range(4)))
    assert {answer.status_code for answer in answers} == {201}
    assert {answer.json()["id"] for answer in answers} == {api.every("/v1/networks")[0]["id"]}
    assert_problem(post(api, TIDY, once), 422, "idempotency-key-reused")
    assert_problem(post(api, SMALL, once, directed="true"), 422, "idempotency-key-reused")
    assert len(api.every("/v1/networks")) == 1


def test_lists_are_filtered_and_their_pages_do_not_shift(api):
    ids = [post(api, name=name).json()["id"] for name in ("Été 50%", "b", "50 c", "d", "=e")]
    page = api.read("/v1/networks", limit=2)
    assert [network["id"] for network in page["items"]] == [ids[4], ids[3]]
    api.upload(TIDY)
    api.delete(f"/v1/networks/{ids[3]}")
    assert [network["id"] for network in api.every(page["next"])] == ids[2::-1]
    for part in ("50%", "Été"):
        assert [network["id"] for network in api.every("/v1/networks", name=part)] == ids[:1]
    table = pl.read_csv(api.get("/v1/networks?format=csv&limit=1").content)
    assert table["name"].to_list() == ["edges.csv", "'=e", "50 c", "b", "Été 50%"]
    assert_problem(api.get("/v1/networks?cursor=x"), 422, "invalid-input", "cursor")
    assert_problem(api.get("/v1/networks?limit=10001"), 422, "invalid-input", "limit")


def test_uploads_past_the_limits_are_refused(stack):
    server = stack.api(max_upload_bytes="2KB", max_nodes=3)
    api = stack.client()
    assert_problem(post(api, SMALL), 413, "too-large", "2,000")

    head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    of_unstated_length = iter([head, SMALL, b"\r\n--x--\r\n"])
    multipart = {"Content-Type": "multipart/form-data; boundary=x"}
    response = api.post("/v1/networks", content=of_unstated_length, headers=multipart)
    assert_problem(response, 413, "too-large")
    assert_problem(post(api, TIDY), 422, "too-large", "max_nodes")
    assert stack.count_rows(models.networks) == 0
    assert "Traceback" not in server.output


def test_a_read_that_hangs_or_crashes_disturbs_nothing_else(stack):
    server = stack.api()
    api = stack.client()
    api.upload(TIDY)
    _, reader = server.family()
    reader.suspend()
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(post, api)
        until(lambda: list(stack.scratch.glob("stane-upload-*/0")))
        assert len(api.every("/v1/networks")) == 1
        assert not upload.done()
        reader.kill()
        assert_problem(upload.result(), 422, "too-large", "crashed")
    assert post(api).status_code == 201
    assert list(stack.scratch.glob("stane-upload-*")) == []
