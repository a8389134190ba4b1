"""Keeps a task's lease alive, carries its progress out, and carries the order to stop in."""

import contextvars
import logging
import os
import threading
import time
from typing import Self

from store import machine, queue
from store.database import Database
from store.errors import TimeLimitError, UnavailableError

log = logging.getLogger(__name__)

_BEAT_SECONDS = 0.25
_GRACE_SECONDS = 1.25  # work reports progress twice a second; past this, it is stuck in a kernel


class Stopped(BaseException):
    """The work is no longer wanted. Not an `Exception`, so that no handler on the way eats it."""


class Heartbeat:
    """A thread that runs beside one attempt at a task."""

    def __init__(self, db: Database, claim: queue.Claim) -> None:
        self._db, self._claim = db, claim
        self._start = time.monotonic()
        self._fraction, self._stage = 0.0, "starting"
        self._unwanted = False
        self._over = threading.Event()
        self.threads = db.settings.threads
        """This task's share of the cores, given how many tasks run on the machine."""

    def __enter__(self) -> Self:
        self._beat()
        context = contextvars.copy_context()  # so that its log lines name the job
        threading.Thread(target=context.run, args=[self._keep_beating], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def report(self, fraction: float, stage: str) -> None:
        if self._unwanted:
            raise Stopped
        self._fraction, self._stage = min(max(self._fraction, float(fraction)), 1.0), stage

    def _keep_beating(self) -> None:
        while not self._unwanted and not self._over.wait(_BEAT_SECONDS):
            self._beat()
        if not self._over.wait(_GRACE_SECONDS):
            log.warning("the work did not stop when told to, so this process is being replaced")
            os._exit(1)

    def _beat(self) -> None:
        settings = self._db.settings
        try:
            renewal = queue.renew(self._db, self._claim, self._fraction, self._stage, self.seconds)
            if renewal is None:
                self._unwanted = True
            elif renewal.job_seconds > settings.max_job_seconds:
                queue.fail(self._db, self._claim, _too_long(settings.max_job_seconds).problem)
                self._unwanted = True
            else:
                self.threads = _share(settings.threads, settings.worker_processes, renewal)
        except UnavailableError:
            pass  # work on: when the database is back, it will say whether the lease still holds


def _share(most: int, processes: int, renewal: queue.Renewal) -> int:
    """Workers on one machine divide its cores, and a worker's processes divide its CPU quota."""
    of_machine = len(machine.visible_cores()) // renewal.neighbours
    of_quota = machine.cores() // min(processes, renewal.neighbours)
    return max(1, min(most, of_machine, of_quota))


def _too_long(limit: float) -> TimeLimitError:
    return TimeLimitError(
        f"The job ran past the time limit of {limit:,g} seconds. Ask for less, or have the "
        "operator raise STANE_MAX_JOB_SECONDS."
    )
