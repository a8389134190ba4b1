"""The routes that only stability results have."""

from fastapi import APIRouter

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["stability"])
