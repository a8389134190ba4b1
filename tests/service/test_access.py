import re
import socket
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select

from store import models
from tests.service import samples
from tests.service.samples import QUICK, SMALL
from tests.service.stack import assert_problem, until


def operations(api, job):
    """Every operation below /v1, so that a route added later is held to the same rules."""
    ids = {"job_id": job["id"], "network_id": job["network_id"], "name": "snapshots"}
    paths = api.read("/openapi.json")["paths"]
    return [
        (method, path.format(**ids))
        for path, methods in paths.items()
        if path.startswith("/v1/")
        for method in methods
    ]


def start_post(stack, path, *headers):
    """Send the head of a request, and none of the body that it announces."""
    connection = socket.create_connection(("127.0.0.1", stack.port), timeout=30)
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", "Content-Length: 100000", *headers]
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    return connection


def test_every_route_needs_a_key(api, service):
    job = samples.quick(api, wait=60)
    for client in (service.client(), service.client("stane_guess")):
        for method, path in operations(api, job):
            response = client.request(method, path)
            assert_problem(response, 401, "unauthorized")
            assert response.headers["www-authenticate"] == "Bearer"


def test_another_keys_work_does_not_exist(api, service):
    job = samples.quick(api, wait=60)
    other = service.client(service.new_key())
    for method, path in operations(api, job):
        if job["id"] in path or job["network_id"] in path:
            assert_problem(other.request(method, path), 404, "not-found", "has the id")
    assert other.every("/v1/networks") == other.every("/v1/jobs") == []
    assert other.every("/v1/jobs", network_id=job["network_id"]) == []
    body, once = {"network_id": job["network_id"], "spec": QUICK}, {"Idempotency-Key": "same"}
    assert api.post("/v1/jobs", json=body, headers=once).status_code == 202
    assert_problem(other.post("/v1/jobs", json=body, headers=once), 404, "not-found")
    assert api.job(job) == job


def test_the_key_is_checked_before_the_body_is_read(api, service):
    for path in ("/v1/networks", "/v1/jobs"):
        with start_post(service, path, "Content-Type: application/json") as connection:
            assert connection.recv(12) == b"HTTP/1.1 401"


def test_keys_are_made_hashed_rotated_and_revoked(service):
    key = service.command("keys", "create", "ada").stdout.removesuffix("\n")
    network = f"/v1/networks/{service.client(key).upload(SMALL)}"
    with service.db.connect() as connection:
        assert key[12:] not in repr(connection.execute(select(models.api_keys)).all())
    again = service.command("keys", "create", "ada")
    assert (again.returncode, again.stdout, again.stderr.count("\n")) == (1, "", 1)

    service.command("keys", "revoke", "ada")
    assert_problem(service.client(key).get(network), 401, "unauthorized", "revoked")
    listing = service.command("keys", "list").stdout
    assert re.search(r"^ada .* revoked", listing, re.MULTILINE)
    assert key not in listing

    rotated = service.command("keys", "rotate", "ada").stdout.strip()
    assert service.client(key).get(network).status_code == 401
    assert service.client(rotated).delete(network).status_code == 204
    assert key not in service.server.output


def test_a_keyless_server_answers_only_its_own_machine_and_page(stack):
    stack.api()
    api = stack.client()
    network = f"/v1/networks/{api.upload(SMALL)}"
    for own in (
        {"Origin": stack.url, "Sec-Fetch-Site": "same-origin"},
        {"Host": f"localhost:{stack.port}"},
        {"Host": "[::1]:8000"},
    ):
        assert api.get(network, headers=own).status_code == 200
    for foreign in (
        {"Origin": "https://example.org"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "example.org"},
        {"Host": "127.0.0.1.example.org"},
        {"Host": "["},
        {"Sec-Fetch-Site": "cross-site"},
        {"X-Forwarded-For": "127.0.0.2"},
    ):
        assert_problem(api.delete(network, headers=foreign), 403, "forbidden")
        assert_problem(api.get("/metrics", headers=foreign), 403, "forbidden")
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert api.get("/docs", headers=link).status_code == 200
    assert api.get(network, headers=link).status_code == 403

    assert "`stane keys create default`" in stack.command("keys", "create", "ada").stderr
    created = stack.command("keys", "create", "default")
    key = created.stdout.strip()
    assert created.stderr == ""
    stack.command("keys", "revoke", "ada")
    assert api.get(network).status_code == 401
    assert stack.client(key).get(network, headers={"Host": "example.org"}).status_code == 200
    stack.command("keys", "revoke", "default")
    assert api.get(network).status_code == 401


def test_a_public_server_makes_a_key_and_shows_it_once(stack):
    first = stack.serve("--no-worker", "--host", "0.0.0.0")
    (key,) = re.findall(r"stane_[0-9a-f]{64}", first.output)
    assert stack.client().get("/v1/jobs").status_code == 401
    first.close()
    second = stack.serve("--no-worker", "--host", "0.0.0.0")
    assert not re.search(r"stane_[0-9a-f]{64}", second.output)
    assert stack.client(key).get("/v1/jobs").status_code == 200


def test_each_key_has_its_own_exact_quotas(stack):
    stack.api(max_jobs_per_key=3, max_bytes_per_key="8KB", max_uploads_per_key=1)
    key = stack.new_key()
    api, other = stack.client(key), stack.client(stack.new_key())
    body = {"network_id": api.upload(SMALL), "spec": QUICK}
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda _: api.post("/v1/jobs", json=body), range(10)))
    refused = [answer for answer in answers if answer.status_code != 202]
    assert len(refused) == 7
    for answer in refused:
        assert_problem(answer, 429, "too-many-jobs")
        assert int(answer.headers["retry-after"]) > 0
    api.post(f"/v1/jobs/{api.every('/v1/jobs')[0]['id']}/cancel")
    assert api.post("/v1/jobs", json=body).status_code == 202

    large = {"file": samples.random_edges(30, 12, 8)}
    answer = api.post("/v1/networks", files=large)
    assert_problem(answer, 429, "storage-quota")
    assert int(answer.headers["retry-after"]) > 0
    assert samples.quick(other)["status"] == "queued"
    api.delete(f"/v1/networks/{body['network_id']}")
    assert api.post("/v1/networks", files=large).status_code == 201

    form = "Content-Type: multipart/form-data; boundary=x"
    with start_post(stack, "/v1/networks", f"Authorization: Bearer {key}", form):
        until(lambda: list(stack.scratch.glob("stane-upload-*")))
        answer = api.post("/v1/networks", files={"file": b""})
        assert_problem(answer, 503, "unavailable", "uploads")
        assert int(answer.headers["retry-after"]) > 0
        assert other.post("/v1/networks", files={"file": b""}).status_code == 422
    until(lambda: api.post("/v1/networks", files={"file": b""}).status_code == 422)
