"""What runs in a worker's child processes."""

import logging
import os
import time
from contextlib import suppress
from functools import cache

from celery import shared_task, signals

from store import machine, queue
from store.database import Database
from store.errors import UnavailableError
from store.settings import Settings
from worker import logs
from worker.broker import TASK

log = logging.getLogger(__name__)

WORKER_ID = "_STANE_WORKER_ID"  # the environment variable in which a worker names itself


def holder(pid: int) -> str:
    """The name under which a child process of this worker holds its leases."""
    return f"{os.environ[WORKER_ID]}/{pid}"


@cache
def _database() -> Database:
    return Database(Settings())


@signals.setup_logging.connect
def _configure_logs(**_: object) -> None:
    logs.configure()


@signals.worker_process_init.connect
def _warm_up(**_: object) -> None:
    """Import and compile before the first job, so that no job waits for it under a lease."""
    from worker import runner

    machine.die_first_without_memory()
    start = time.monotonic()
    log.info("loading kernels; the first time they are compiled, and jobs wait for that")
    runner.warm_up()
    _database()  # it imports its driver
    log.info("worker ready", extra={"seconds": round(time.monotonic() - start, 2)})


@shared_task(name=TASK)
def wake() -> None:
    """Work until the queue is empty."""
    from worker import runner  # it imports numba, which the parent process does not need

    db = _database()
    with suppress(UnavailableError):  # the sweep will send another wake-up
        while work := queue.claim(db, holder(os.getpid()), machine.identity()):
            runner.attempt(db, work)
