"""The rules of the queue, with the test in the place of the workers."""

import os
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from unittest.mock import Mock

import numpy as np
import pytest

import migrations
from core import methods
from core.readers import Limits, ReadOptions, Upload, read_network
from store import jobs, keys, machine, models, networks, queue, results
from store.errors import InvalidInputError
from store.owned import Origin
from tests.service.samples import EVALUATION, QUICK, SMALL
from tests.service.stack import until
from worker import runner
from worker.heartbeat import Heartbeat, Stopped

READING = read_network([Upload("a.csv", SMALL)], ReadOptions(), Limits())


class Owner:
    def __init__(self, stack):
        self.db = stack.db
        self.origin = Origin(keys.find(self.db, stack.new_key()))
        self.network = networks.add(self.db, self.origin, "small", READING)

    def submit(self, spec=QUICK):
        return jobs.submit(self.db, self.origin, self.network, jobs.parse_spec(spec))

    def job(self, job_id):
        return jobs.get(self.db, self.origin.key_id, job_id)


@pytest.fixture
def db(stack):
    migrations.upgrade(stack.db)
    return stack.db


@pytest.fixture
def owner(stack, db):
    return Owner(stack)


@pytest.fixture(scope="module")
def result():
    return methods.run(READING.network, jobs.parse_spec(QUICK))


def claim(db, holder="worker"):
    return queue.claim(db, holder, "machine")


def set_tasks(db, **values):
    with db.connect() as connection:
        connection.execute(models.tasks.update().values(values))


def test_each_task_is_claimed_once(db, owner):
    submitted = [owner.submit() for _ in range(40)]

    def drain(_):
        return [work.claim.job_id for work in iter(lambda: claim(db), None)]

    with ThreadPoolExecutor(6) as pool:
        claimed = [job for some in pool.map(drain, range(6)) for job in some]
    assert sorted(claimed) == sorted(submitted)


def test_keys_take_turns_on_a_lone_worker(stack, db, owner, result):
    backlog = [owner.submit() for _ in range(4)]
    latecomer = Owner(stack)
    late = [latecomer.submit() for _ in range(2)]
    order = []
    while work := claim(db):
        order.append(work.claim.job_id)
        queue.succeed(db, work.claim, result)
    assert order == [backlog[0], late[0], backlog[1], late[1], backlog[2], backlog[3]]


def test_the_key_with_fewest_running_goes_first(stack, db, owner, result):
    for _ in range(3):
        owner.submit()
    claim(db)
    other = Owner(stack)
    theirs = [other.submit() for _ in range(2)]
    queue.succeed(db, claim(db).claim, result)
    assert claim(db).claim.job_id == theirs[1]


def test_a_worker_that_lost_its_lease_changes_nothing(db, owner, result):
    job = owner.submit()
    stale = claim(db).claim
    assert queue.release_lapsed(db) == []
    set_tasks(db, lease_until=0)
    assert queue.release_lapsed(db) == [stale]
    current = claim(db).claim

    assert queue.renew(db, stale, 0.9, "stale", 1) is None
    assert not queue.succeed(db, stale, result)
    queue.fail(db, stale, InvalidInputError("stale").problem)
    now = owner.job(job)
    assert (now.status, now.attempts, now.progress.fraction) == ("running", 2, 0)
    assert queue.succeed(db, current, result)
    assert not queue.succeed(db, current, result)


def test_only_disorderly_stops_use_up_the_three_attempts(db, owner):
    job = owner.submit()
    for orderly in [True, False, True, True, False, True]:
        claim(db)
        queue.release(db, "worker", orderly=orderly)
    assert (owner.job(job).status, owner.job(job).attempts) == ("queued", 2)
    claim(db)
    queue.release(db, "worker", orderly=False)
    assert (owner.job(job).status, owner.job(job).attempts) == ("failed", 3)
    assert claim(db) is None


def test_parts_that_finish_together_queue_one_merge(db, owner):
    for _ in range(5):
        job = owner.submit(EVALUATION)
        parts = list(iter(lambda: claim(db), None))
        together = Barrier(len(parts))

        def finish(work, together=together):
            together.wait()
            return queue.finish_part(db, work.claim, {"x": np.array(work.position)}, 0)

        with ThreadPoolExecutor(len(parts)) as pool:
            assert list(pool.map(finish, parts)) == [True] * EVALUATION["repeats"]
        assert owner.job(job).progress.fraction == pytest.approx(0.95)
        assert [work.kind for work in iter(lambda: claim(db), None)] == ["merge"]
        assert [part["x"] for part in results.load_parts(db, job)] == [0, 1, 2, 3]


def test_one_failed_part_stops_the_others(db, owner):
    job = owner.submit(EVALUATION)
    first, second = claim(db), claim(db)
    queue.fail(db, first.claim, InvalidInputError("no good").problem)
    assert owner.job(job).error.detail == "no good"
    assert queue.renew(db, second.claim, 0.5, "fitting", 1) is None
    assert claim(db) is None


def test_a_job_split_by_another_release_is_done_whole(db, owner):
    job = owner.submit(EVALUATION)
    queue.finish_part(db, claim(db).claim, {"in another layout": np.zeros(1)}, 0)
    set_tasks(db, engine_version="0.0.1")
    while work := claim(db):
        runner.attempt(db, work)
    expected = methods.run(READING.network, jobs.parse_spec(EVALUATION))
    assert results.load(db, job, owner.network, "link_evaluation").summary == expected.summary


def test_memory_that_is_refused_spends_attempts_and_a_fault_does_not(db, owner, monkeypatch):
    for error, kind, attempts in [
        (MemoryError, "out-of-memory", 3),
        (KeyError, "internal-error", 1),
    ]:
        monkeypatch.setattr(methods, "run", Mock(side_effect=error("a user's data")))
        job = owner.submit()
        while work := claim(db):
            runner.attempt(db, work)
        ended = owner.job(job)
        assert (ended.error.type, ended.attempts) == (f"urn:stane:{kind}", attempts)
        assert "a user's data" not in ended.error.detail


def test_tasks_on_one_machine_divide_its_cores(db, owner, monkeypatch):
    monkeypatch.setattr(machine, "visible_cores", lambda: list(range(8)))
    monkeypatch.setattr(machine, "cores", lambda: 8)
    for _ in range(4):
        owner.submit()
    queue.claim(db, "worker", "another machine")
    with Heartbeat(db, claim(db).claim) as first:
        assert first.threads == 8
        claim(db, "second"), claim(db, "third")
        until(lambda: first.threads == 2, 10)
        queue.release(db, "third", orderly=True)
        until(lambda: first.threads == 4, 10)


def test_work_that_never_reports_is_ended_after_a_cancel(db, owner, monkeypatch):
    monkeypatch.setattr(os, "_exit", exit_process := Mock())
    job = owner.submit()
    with Heartbeat(db, claim(db).claim) as heartbeat:
        jobs.cancel(db, owner.origin.key_id, job)
        until(lambda: exit_process.called, 10)
        with pytest.raises(Stopped):
            heartbeat.report(0.5, "fitting")
