"""The report on a job."""

from threading import Condition, Semaphore

from cachetools import LRUCache, cached
from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from app import report
from app.dependencies import Db, KeyId, SucceededJob
from store import networks, results
from store.database import Database

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["results"])

_CACHED_BYTES = 64 * 2**20  # about ten reports
_rendering = Semaphore(2)  # each report holds a whole network in memory while it is made


@router.get("/report", response_class=HTMLResponse)
def get_report(db: Db, key_id: KeyId, job: SucceededJob) -> Response:
    """The finding in sentences and plots: one HTML page that works offline and can be mailed."""
    title = networks.get(db, key_id, job.network_id).name
    return HTMLResponse(_page(db, job.id, job.network_id, job.method, title))


@cached(LRUCache(_CACHED_BYTES, len), condition=Condition())
def _page(db: Database, job_id: str, network_id: str, method: str, title: str) -> bytes:
    with _rendering:
        result = results.load(db, job_id, network_id, method)
        return report.render(result, networks.load(db, network_id), title).encode()
