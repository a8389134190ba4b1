"""Runs one attempt at one task, and records how it ended."""

import logging
import time
from collections.abc import Callable
from functools import cache, partial
from typing import TypeVar

import numba
from structlog.contextvars import bound_contextvars
from threadpoolctl import ThreadpoolController, threadpool_limits

from core import methods
from core.errors import InputError
from core.progress import Progress
from core.result import ENGINE_VERSION
from store import jobs, networks, queue, results
from store.database import Database
from store.errors import (
    DiskFullError,
    InvalidInputError,
    NotFoundError,
    OutOfMemoryError,
    ServiceError,
    UnavailableError,
)
from worker.heartbeat import Heartbeat, Stopped

log = logging.getLogger(__name__)
T = TypeVar("T")

_RETRY_SECONDS = 0.5
_OUT_OF_MEMORY = OutOfMemoryError(
    "The worker ran out of memory. Ask for less, or give the workers more memory."
)
_OUR_FAULT = ServiceError(
    "The analysis met a fault in STANE itself. The worker's log has the details under the job's id."
)
_libraries = cache(ThreadpoolController)


def warm_up() -> None:
    """On one thread: threads that spin on cores busy with other jobs take many times as long."""
    numba.set_num_threads(1)
    with threadpool_limits(1, "blas"):
        methods.warm_up()
    _libraries()


def attempt(db: Database, work: queue.Work) -> None:
    claim = work.claim
    part = {} if work.kind == "whole" else {"part": work.position}
    with bound_contextvars(job_id=claim.job_id, attempt=work.attempt, **part):
        log.info(f"{work.kind} started" if part else "job started")
        heartbeat = Heartbeat(db, claim)
        record: Callable[[], object] | None = None
        try:
            with heartbeat:
                outcome = "saved" if _run(db, work, heartbeat) else "no longer wanted"
        except (Stopped, NotFoundError):
            outcome = "stopped"
        except MemoryError:
            outcome = "out of memory"
            record = partial(queue.spend_attempt, db, claim, _OUT_OF_MEMORY)
        except DiskFullError:
            outcome = "disk full"
            record = partial(queue.spend_attempt, db, claim, DiskFullError())
        except InputError as error:
            outcome = "refused"
            record = partial(queue.fail, db, claim, InvalidInputError(str(error)).problem)
        except Exception:
            log.exception("the analysis failed")
            outcome = "failed"
            record = partial(queue.fail, db, claim, _OUR_FAULT.problem)
        if record:
            _patiently(db, record)
        log.info("work ended", extra={"outcome": outcome, "seconds": round(heartbeat.seconds, 3)})


def _run(db: Database, work: queue.Work, heartbeat: Heartbeat) -> bool:
    """Compute and save. False means that the lease was lost, and nothing was saved.

    Releases may split a job differently. After an upgrade in mid-job, the remaining parts are
    skipped, and the task that would have merged them does the whole job.
    """
    spec = jobs.parse_spec(work.options)
    network = _patiently(db, partial(networks.load, db, work.network_id))
    progress = _following(heartbeat)
    if work.kind == "part":
        wanted = work.engine_version == ENGINE_VERSION
        part = methods.run_part(network, spec, work.position, progress) if wanted else None
        save = partial(queue.finish_part, db, work.claim, part, heartbeat.seconds)
    else:
        load_parts = partial(results.load_parts, db, work.claim.job_id)
        if work.kind == "merge" and (parts := _patiently(db, load_parts)):
            result = methods.merge(network, spec, parts, progress)
        else:
            result = methods.run(network, spec, progress)
        save = partial(queue.succeed, db, work.claim, result)
    progress(1, "saving")
    return _patiently(db, save)


def _following(heartbeat: Heartbeat) -> Progress:
    """Take the task's share of the cores now, and follow that share whenever the work reports."""
    threads = heartbeat.threads
    numba.set_num_threads(threads)
    _libraries().limit(limits=threads, user_api="blas")

    def progress(fraction: float, stage: str) -> None:
        nonlocal threads
        heartbeat.report(fraction, stage)
        if heartbeat.threads != threads:
            if heartbeat.threads < threads:  # never up: a method may have limited BLAS itself
                _libraries().limit(limits=1, user_api="blas")
            threads = heartbeat.threads
            numba.set_num_threads(threads)

    return progress


def _patiently(db: Database, step: Callable[[], T]) -> T:
    """Wait as long as it takes for the database to return, and one lease for room on its disk."""
    give_up = time.monotonic() + db.settings.lease_seconds
    warned = False
    while True:
        try:
            return step()
        except UnavailableError as error:
            if isinstance(error, DiskFullError) and time.monotonic() > give_up:
                raise
            if not warned:
                log.warning("waiting for the database", extra={"cause": str(error.__cause__)})
            warned = True
            time.sleep(_RETRY_SECONDS)
