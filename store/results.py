"""Stored results, and the stored parts of a split job."""

import json
from collections.abc import Hashable
from threading import Condition

from cachetools import LRUCache, cached
from sqlalchemy import Connection, select

from core.methods import METHODS, Part
from core.result import ENGINE_VERSION, Result
from store import bundles, networks
from store.database import Database
from store.models import part_chunks, result_chunks, tasks

_CACHED_RESULTS = 32  # each is a summary and names; it keeps arrays only to rank many groups


class ResultCache(LRUCache[Hashable, Result]):
    def popitem(self) -> tuple[Hashable, Result]:
        """A result and its tables refer to each other. Parted, they are freed at once."""
        key, result = super().popitem()
        vars(result).pop("tables", None)
        return key, result


def save(connection: Connection, job_id: str, result: Result) -> int:
    """Write a result, and return its size in bytes."""
    summary = result.summary.model_dump(mode="json")
    return bundles.save(connection, result_chunks, job_id, summary, result.arrays)


@cached(ResultCache(_CACHED_RESULTS), condition=Condition())
def load(db: Database, job_id: str, network_id: str, method: str) -> Result:
    document, arrays = bundles.load(db, result_chunks, job_id)
    kind = METHODS[method].result
    summary = kind.summary_type.model_validate_json(json.dumps(document))
    return kind(summary, networks.load_outline(db, network_id).nodes, arrays)


def save_part(connection: Connection, task_id: str, part: Part | None) -> None:
    """None stands for a part that was skipped."""
    made_by = None if part is None else ENGINE_VERSION
    bundles.save(connection, part_chunks, task_id, made_by, part or {})


def load_parts(db: Database, job_id: str) -> list[Part] | None:
    """The parts in order, unless any was skipped or made by another release."""
    query = select(tasks.c.id).filter_by(job_id=job_id, kind="part").order_by(tasks.c.position)
    with db.connect() as connection:
        task_ids = connection.scalars(query).all()
    stored = [bundles.load(db, part_chunks, task_id) for task_id in task_ids]
    if any(made_by != ENGINE_VERSION for made_by, _ in stored):
        return None
    return [{name: array[()] for name, array in arrays.items()} for _, arrays in stored]
