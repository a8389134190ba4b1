"""Receives an upload onto disk, and hands it to a separate process to read and store.

Reading can take gigabytes and hold the interpreter for seconds. Apart, it stalls no other request,
and a file that crashes a parser takes nothing else down.
"""

import errno
import os
import re
import shutil
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import psutil
from anyio import BrokenWorkerProcess, CapacityLimiter, to_process, to_thread
from pydantic import ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

from app import intake
from app.wording import explain
from core.errors import InputError, TooLargeError
from core.readers import ReadOptions
from store.errors import DiskFullError, UnavailableError
from store.owned import Origin
from store.settings import Settings

_SMALL_BYTES = 256 * 1024  # uploads this small have a lane of their own, past any large ones
_MAX_NAME = 200
_FOLDER = "stane-upload-"
_FILES = {
    "file": "The edges: one file, or one for each snapshot.",
    "nodes": "A table of node attributes, which may add nodes that have no edge.",
    "unobserved": "A table of (source, target, time) that were not observed.",
}


def form_schema() -> dict[str, Any]:
    """The form is read from the request by hand, so FastAPI cannot describe it."""
    binary = {"type": "string", "format": "binary"}
    files: dict[str, Any] = {name: binary | {"description": text} for name, text in _FILES.items()}
    files["file"] = {"type": "array", "items": binary, "minItems": 1, "description": _FILES["file"]}
    name = {"type": "string", "description": "By default, the first file's name."}
    schema = ReadOptions.model_json_schema()
    properties = files | {"name": name} | schema["properties"]
    return schema | {"title": "Upload", "properties": properties, "required": ["file"]}


class Uploads:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._large_lane = CapacityLimiter(settings.upload_readers)
        self._small_lane = CapacityLimiter(1)
        self._under_way: Counter[str] = Counter()
        _remove_leftovers()

    async def warm_up(self) -> None:
        await to_process.run_sync(intake.warm_up, cancellable=True, limiter=self._small_lane)

    async def receive(self, request: Request, origin: Origin) -> str:
        """Return the id of the stored network."""
        if not request.headers.get("content-type", "").startswith("multipart/form-data"):
            raise HTTPException(415, "Send a multipart form, as in `curl -F file=@edges.csv`.")
        if self._under_way[origin.key_id] >= self._settings.max_uploads_per_key:
            raise UnavailableError("This key has too many uploads under way. Try again shortly.")
        self._under_way[origin.key_id] += 1
        try:
            return await self._receive(request, origin)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise DiskFullError from error
            raise
        except (BrokenWorkerProcess, MemoryError) as error:
            raise TooLargeError(
                "Reading this file crashed or ran out of memory, and nothing was stored. If it is "
                "large, upload a part of it; otherwise it may be damaged, so save it again."
            ) from error
        finally:
            self._under_way[origin.key_id] -= 1

    async def _receive(self, request: Request, origin: Origin) -> str:
        with TemporaryDirectory(prefix=f"{_FOLDER}{os.getpid()}-") as folder:
            async with request.form(max_files=self._settings.max_snapshots + 2) as form:
                delivery = await to_thread.run_sync(_unpack, form, Path(folder))
            lane = self._small_lane if delivery.size <= _SMALL_BYTES else self._large_lane
            return await to_process.run_sync(
                intake.store, self._settings, origin, delivery, cancellable=True, limiter=lane
            )


def _remove_leftovers() -> None:
    """Remove what killed servers left. In a container, ours may be the same process id again."""
    for folder in Path(gettempdir()).glob(f"{_FOLDER}*"):
        pid = folder.name.removeprefix(_FOLDER).partition("-")[0]
        if pid.isdigit() and (int(pid) == os.getpid() or not psutil.pid_exists(int(pid))):
            shutil.rmtree(folder, ignore_errors=True)


def _unpack(form: FormData, folder: Path) -> intake.Delivery:
    fields: dict[str, str] = {}
    files: list[intake.Spooled] = []
    for field, value in form.multi_items():
        if field != "file" and len(form.getlist(field)) > 1:
            raise InputError(f"{field[:60]}: give this field only once.")
        if not isinstance(value, UploadFile):
            fields[field] = value
        elif field not in _FILES:
            raise InputError(f"{field[:60]}: files go in the fields {', '.join(_FILES)}.")
        elif value.filename or value.size:  # a browser sends an empty part for "no file chosen"
            files.append(intake.Spooled(field, value.filename or field, folder / str(len(files))))
            with files[-1].path.open("wb") as copy:
                shutil.copyfileobj(value.file, copy)

    for field in _FILES:
        if fields.pop(field, ""):
            raise InputError(f"{field}: send a file, not text. With curl: -F {field}=@PATH.")
    edges = [file for file in files if file.field == "file"]
    if not edges:
        raise InputError("file: this field is required. With curl: -F file=@PATH.")
    name = re.sub(r"[\x00-\x1f]", " ", fields.pop("name", "") or edges[0].name)[:_MAX_NAME]
    try:
        return intake.Delivery(name, ReadOptions.model_validate(fields), files)
    except ValidationError as error:
        raise InputError(explain(error.errors())) from None
