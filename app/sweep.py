"""Keeps the queue moving: takes back lapsed leases, and sends the wake-ups that are missing.

It is the only sender of wake-ups, and runs on a thread of its own, so no request waits for the
broker. Any number of API processes may sweep at once.
"""

import logging
import threading
import time
from contextlib import suppress
from typing import Self

from store import queue
from store.database import Database
from store.errors import UnavailableError
from worker.broker import Broker

log = logging.getLogger(__name__)

_PERIOD_SECONDS = 0.5
_MOST_WAKE_UPS = 256  # a woken worker empties the queue, so more than one each is of no use
_RECOVERY_SECONDS = 2  # after an outage, live workers get this long to renew their leases


class Sweep:
    def __init__(self, db: Database, broker: Broker) -> None:
        self._db, self._broker = db, broker
        self._due = threading.Event()
        self._stopping = False
        self._next_release = time.monotonic() + _RECOVERY_SECONDS
        self._outage: str | None = None

    def __enter__(self) -> Self:
        threading.Thread(target=self._run, name="sweep", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self.now()

    def now(self) -> None:
        """Sweep at once: there is new work."""
        self._due.set()

    def _run(self) -> None:
        with suppress(Exception):  # the loop reports whatever fault lasts
            self._broker.ping()  # so that the first job waits for no import and no connection
        while not self._stopping:
            self._due.clear()
            try:
                if wanted := self._count_queued():
                    self._broker.top_up(min(wanted, _MOST_WAKE_UPS))
                self._outage = None
            except UnavailableError as error:
                if self._outage != str(error):
                    log.warning(str(error), extra={"cause": str(error.__cause__)})
                self._outage = str(error)
            except Exception:
                log.exception("the sweep failed, and will try again")
            self._due.wait(_PERIOD_SECONDS)

    def _count_queued(self) -> int:
        try:
            if time.monotonic() >= self._next_release:
                self._next_release = time.monotonic() + _PERIOD_SECONDS
                for claim in queue.release_lapsed(self._db):
                    log.warning("the job's worker fell silent", extra={"job_id": claim.job_id})
            return queue.n_queued(self._db)
        except UnavailableError:
            self._next_release = time.monotonic() + _RECOVERY_SECONDS
            raise
