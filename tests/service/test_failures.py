"""Whatever dies, an accepted job ends, and ends once."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.service import samples
from tests.service.conftest import on_postgres
from tests.service.stack import Stack, assert_problem, until
from tests.service.test_access import start_post


def deploy(stack, **settings):
    """Start an API and a worker, and return both with a client."""
    worker = stack.worker(**settings)
    return stack.api(**settings), worker.ready(), stack.client()


def assert_succeeds_once(stack, api, job, attempts=None):
    ended = api.ended(job)
    assert ended["status"] == "succeeded", ended
    assert attempts in (None, ended["attempts"])
    assert api.read(f"/v1/jobs/{job['id']}/result")["method"] == job["spec"]["method"]

    def saves():
        events = [event for process in stack.processes for event in process.events("work ended")]
        return sum(e["job_id"] == job["id"] and e["outcome"] == "saved" for e in events)

    assert until(saves) == 1


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_killed_child_is_replaced_without_waiting_for_its_lease(stack):
    _, worker, api = deploy(stack, lease_seconds=3600)
    (child,) = worker.children()
    job = samples.lasting(api)
    api.await_running(job)
    child.kill()
    assert_succeeds_once(stack, api, job, attempts=2)


def test_a_killed_workers_job_goes_to_another(stack):
    _, worker, api = deploy(stack)
    family = worker.family()
    job = samples.lasting(api)
    api.await_running(job)
    worker.kill()
    stack.worker()
    assert_succeeds_once(stack, api, job, attempts=2)
    assert all(map(is_gone, family))


def test_a_worker_that_thaws_cannot_save_a_second_result(stack):
    _, frozen, api = deploy(stack)
    job = samples.lasting(api)
    api.await_running(job)
    stack.freeze(frozen)
    second = stack.worker()
    ended = api.ended(job)
    frozen.signal_all(signal.SIGCONT)
    until(lambda: frozen.events("work ended") or "did not stop" in frozen.output)
    assert_succeeds_once(stack, api, job, attempts=2)
    assert api.job(job) == ended

    second.terminate()
    second.wait()
    assert_succeeds_once(stack, api, samples.quick(api), attempts=1)


def test_a_deploy_hands_the_job_back_with_its_attempt(stack):
    server, worker, api = deploy(stack, lease_seconds=3600)
    family = worker.family() + server.family()
    job = samples.lasting(api)
    api.await_running(job)
    worker.terminate()
    assert worker.wait() == 0
    assert (api.job(job)["status"], api.job(job)["attempts"]) == ("queued", 0)

    with api.stream("GET", f"/v1/jobs/{job['id']}/events") as events:
        server.terminate()
        assert "queued" in events.read().decode()  # the stream is ended, not cut
    assert server.wait() == 0
    assert all(map(is_gone, family))
    assert "Traceback" not in server.output + worker.output
    deploy(stack)
    assert_succeeds_once(stack, api, job, attempts=1)


def test_a_killed_server_loses_nothing_and_leaves_nothing_behind(stack):
    server = stack.serve().ready()
    api = stack.client()
    done = samples.quick(api, wait=60)
    result = api.read(f"/v1/jobs/{done['id']}/result")
    running, queued = samples.lasting(api), samples.quick(api)
    with start_post(stack, "/v1/networks", "Content-Type: multipart/form-data; boundary=x"):
        (half_an_upload,) = until(lambda: list(stack.scratch.glob("stane-upload-*")))
        family = server.family()
        server.kill()
        server.wait()
    until(lambda: all(map(is_gone, family)), what="every process ending")
    stack.serve()
    assert not half_an_upload.exists()
    assert api.read(f"/v1/jobs/{done['id']}/result") == result
    for job in (running, queued):
        assert_succeeds_once(stack, api, job, attempts=1)


def test_a_job_outlives_its_lease_while_its_worker_lives(stack):
    _, _, api = deploy(stack, lease_seconds=1)
    job = samples.endless(api)
    api.await_running(job)
    assert api.job(job, wait=4)["attempts"] == 1


def test_a_job_that_always_exhausts_memory_fails_and_others_go_on(stack):
    """The test plays the kernel's out-of-memory killer."""
    _, worker, api = deploy(stack)
    limit = worker.children()[0].memory_info().rss + 100e6
    hog, other = samples.hungry(api), samples.quick(api)

    def ended_under_the_limit():
        for child in worker.children():
            with suppress(psutil.Error):
                if child.memory_info().rss > limit:
                    child.kill()
        return api.job(hog)["finished_at"]

    until(ended_under_the_limit)
    job = api.job(hog)
    assert (job["status"], job["attempts"]) == ("failed", 3)
    assert "ran out of memory" in job["error"]["detail"]
    assert_succeeds_once(stack, api, other, attempts=1)


@on_postgres
def test_redis_may_be_down_frozen_or_emptied(stack):
    stack.redis.kill()
    stack.api()
    api = stack.client()
    first = samples.quick(api)
    assert_problem(api.get("/readyz"), 503, "unavailable", "broker")
    assert api.get("/healthz").status_code == 200

    stack.redis.start()
    until(lambda: stack.redis.depth() == 1)
    time.sleep(1.2)
    assert stack.redis.depth() == 1, "the sweep floods the broker"
    stack.redis.kill()
    stack.redis.start()
    stack.worker()
    assert_succeeds_once(stack, api, first, attempts=1)

    running = samples.lasting(api)
    api.await_running(running)
    stack.redis.kill()
    stack.redis.start()
    assert_succeeds_once(stack, api, running, attempts=1)

    stack.redis.process.send_signal(signal.SIGSTOP)
    last = samples.quick(api)
    assert api.get("/readyz").status_code == 503
    stack.redis.process.send_signal(signal.SIGCONT)
    assert_succeeds_once(stack, api, last, attempts=1)
    until(lambda: api.get("/readyz").status_code == 200)


@on_postgres
def test_postgres_may_crash_in_mid_job(stack):
    _, worker, api = deploy(stack)
    job = samples.lasting(api)
    api.await_running(job)
    stack.postgres.crash()
    try:
        response = api.get(f"/v1/jobs/{job['id']}")
        assert_problem(response, 503, "unavailable", "database")
        assert int(response.headers["retry-after"]) > 0
        assert api.get("/readyz").status_code == 503
        assert api.get("/healthz").status_code == 200
        assert "stane_database_up 0" in api.get("/metrics").text
        worker.await_output("waiting for the database")
        time.sleep(2)  # past the lease
    finally:
        stack.postgres.start()
    assert_succeeds_once(stack, api, job, attempts=1)


@pytest.fixture
def small_disk(back_end):
    disk = Path(tempfile.mkdtemp(prefix="stane-disk-"))
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "tmpfs", disk]
    try:
        if os.geteuid() or subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("mounting a small disk takes root")
        yield disk
        subprocess.run(["umount", "--lazy", disk], check=True)
    finally:
        disk.rmdir()


@pytest.fixture
def cramped(back_end, small_disk, tmp_path):
    """A deployment whose database is on the small disk."""
    if not back_end:
        with Stack(tmp_path, data_dir=small_disk) as stack:
            yield stack
        return
    shutil.chown(small_disk, back_end.user)
    with psycopg.connect(back_end.url(), autocommit=True) as admin:
        admin.execute(f"CREATE TABLESPACE small LOCATION '{small_disk}'")
        url = back_end.new_database("TABLESPACE small")
        with Stack(tmp_path, back_end, database_url=url) as stack:
            yield stack
        admin.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
        admin.execute("DROP TABLESPACE small")


def test_a_full_disk_refuses_new_work_and_loses_none(cramped, small_disk):
    _, worker, api = deploy(cramped)
    job = samples.lasting(api)
    api.await_running(job)
    with suppress(OSError), (small_disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(2**16))

    upload = {"file": samples.random_edges(2000, 30, 8)}
    assert_problem(api.post("/v1/networks", files=upload), 507, "disk-full")
    assert len(api.every("/v1/networks")) == 1
    # SQLite may still have room for the result inside its write-ahead log.
    worker.await_output("waiting for the database|work ended")
    (small_disk / "filler").unlink()
    assert_succeeds_once(cramped, api, job, attempts=1)
    assert api.post("/v1/networks", files=upload).status_code == 201


def test_twenty_large_uploads_are_read_a_few_at_a_time(stack):
    server = stack.api()
    api = stack.client()
    content = samples.random_edges(2000, 25, 10)
    with ThreadPoolExecutor(20) as pool:
        uploads = [pool.submit(api.upload, content) for _ in range(20)]
        most_readers = 0
        while not all(upload.done() for upload in uploads):
            most_readers = max(most_readers, len(server.family()) - 1)
            assert api.get("/readyz").status_code == 200
            time.sleep(0.1)
    stored = api.every("/v1/networks")
    assert {network["id"] for network in stored} == {upload.result() for upload in uploads}
    assert len({network["n_edges"] for network in stored}) == 1
    assert 1 <= most_readers <= 3
