"""Lets any number of requests wait on jobs, for the price of one query at a time."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from anyio import to_thread

from store import jobs
from store.database import AnyRow, Database
from store.errors import UnavailableError

# Polls come often at first and then less so, which adds about 2% to any job's time.
_PAUSE_PER_SECOND_WAITED = 0.04
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.2

State = AnyRow | None  # None once the job has been deleted


class Watcher:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._waiting: dict[asyncio.Future[State], str] = {}
        self._newest = 0.0  # when the latest wait began
        self._arrival = asyncio.Event()
        self._poller: asyncio.Task[None] | None = None
        self._closed = False

    async def changes(self, job_id: str) -> AsyncIterator[AnyRow]:
        """Yield each new state of a job until it ends or is deleted, or the server stops."""
        self._newest = time.monotonic()
        self._arrival.set()
        last = None
        while not self._closed and (state := await self._next_poll(job_id)):
            if state != last:
                yield state
            if state.status not in jobs.UNFINISHED:
                return
            last = state

    async def wait(self, job_id: str, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                async for _ in self.changes(job_id):
                    pass

    def close(self) -> None:
        """End all waits, so that the server can stop without cutting them off."""
        self._closed = True
        self._answer(dict(self._waiting), {})

    async def _next_poll(self, job_id: str) -> State:
        future: asyncio.Future[State] = asyncio.get_running_loop().create_future()
        self._waiting[future] = job_id
        if self._poller is None or self._poller.done():
            self._poller = asyncio.create_task(self._poll())
        try:
            return await future
        finally:
            del self._waiting[future]

    async def _poll(self) -> None:
        while asked := dict(self._waiting):
            try:
                self._answer(asked, await to_thread.run_sync(jobs.states, self._db, asked.values()))
            except UnavailableError:
                await asyncio.sleep(_LONGEST_PAUSE)  # waits outlast a restart of the database
            self._arrival.clear()
            pause = (time.monotonic() - self._newest) * _PAUSE_PER_SECOND_WAITED
            await asyncio.sleep(_SHORTEST_PAUSE)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrival.wait(), min(pause, _LONGEST_PAUSE))

    @staticmethod
    def _answer(asked: dict[asyncio.Future[State], str], states: dict[str, AnyRow]) -> None:
        for future, job_id in asked.items():
            if not future.done():
                future.set_result(states.get(job_id))
