"""A worker's parent process: it runs Celery, and answers for the leases of its children."""

import logging
import os
import signal
import socket
import sys
import threading
import warnings
from contextlib import suppress
from typing import Any

import psutil
from billiard import semaphore_tracker
from celery import signals
from celery.exceptions import SecurityWarning

from store import owned, queue
from store.database import Database
from store.errors import UnavailableError
from worker import tasks
from worker.broker import celery_app

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.25
_THREAD_VARIABLES = ("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")


def run(db: Database, *, until_stdin_closes: bool = False) -> None:
    """Work until SIGTERM or SIGINT, then hand back any unfinished work and exit."""
    settings = db.settings
    os.environ[tasks.WORKER_ID] = f"{socket.gethostname()}/{owned.new_id()}"
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(settings.threads)))
    warnings.simplefilter("ignore", SecurityWarning)  # for root, it advises an option we lack
    os.environ.setdefault("PYTHONWARNINGS", "ignore:semaphore_tracker")  # see `_shut_down`

    stop = threading.Event()
    signals.worker_shutting_down.connect(lambda **_: stop.set(), weak=False)
    if until_stdin_closes:
        threading.Thread(target=_await_end_of_input, args=[stop], daemon=True).start()

    app = celery_app(settings)
    app.set_current()
    worker = app.Worker(
        pool="prefork",
        concurrency=settings.worker_processes,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    supervisor = threading.Thread(target=_supervise, args=[db, worker, stop], daemon=True)
    supervisor.start()
    worker.start()
    if not stop.is_set():
        sys.exit(worker.exitcode or 1)
    supervisor.join()


def _await_end_of_input(stop: threading.Event) -> None:
    """`stane serve` holds the other end, so its worker goes with it, however it dies."""
    while os.read(0, 1024):
        pass
    stop.set()


def _supervise(db: Database, worker: Any, stop: threading.Event) -> None:
    """Requeue the task of a child that dies, without waiting for its lease to lapse."""
    known: set[int] = set()
    while not stop.wait(_WATCH_SECONDS):
        alive = _children(worker)
        for pid in known - alive:
            _release(db, pid, orderly=False)
        known = alive
    try:
        _shut_down(db, worker, known)
    finally:
        os._exit(0)


def _shut_down(db: Database, worker: Any, known: set[int]) -> None:
    """Celery would wait for running jobs. All their writes are atomic, so killing them is safe."""
    logging.getLogger("celery").setLevel(logging.CRITICAL)
    logging.getLogger("multiprocessing").setLevel(logging.CRITICAL)
    worker.pool.close()  # so that it starts no replacements
    children = _children(worker)
    for pid in children:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for pid in known | children:
        _release(db, pid, orderly=True)
    os.close(semaphore_tracker.getfd())  # at which that helper removes the pool's semaphores
    psutil.wait_procs(psutil.Process().children(), timeout=1)
    log.info("worker stopped")


def _children(worker: Any) -> set[int]:
    try:
        return set(worker.pool.info["processes"]) - {None}
    except AttributeError:  # the pool has not started, or has stopped
        return set()


def _release(db: Database, pid: int, *, orderly: bool) -> None:
    with suppress(UnavailableError):  # then the lease lapses, to the same effect
        for claim in queue.release(db, tasks.holder(pid), orderly=orderly):
            event = "job handed back" if orderly else "the process running this job died"
            log.warning(event, extra={"job_id": claim.job_id})
