"""The routes that only stane results have."""

from fastapi import APIRouter

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["stane"])
