"""The web page. Its files hold no one's data, so they need no key."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Response
from starlette.exceptions import HTTPException

from app.report.assets import script_hashes

router = APIRouter(include_in_schema=False)

_FILES = {file.name: file for file in files("app").joinpath("web").iterdir()}
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


@router.api_route("/", methods=["GET", "HEAD"])
def get_page() -> Response:
    return get_page_file("index.html")


@router.get("/web/{name}")
def get_page_file(name: str) -> Response:
    media_type = _TYPES.get(PurePath(name).suffix)
    if name not in _FILES or not media_type:
        raise HTTPException(404)
    # A report's frame inherits this policy, so it must admit the report's scripts and styles.
    policy = (
        f"default-src 'self'; script-src 'self' {script_hashes()}; img-src 'self' data: blob:; "
        "style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'"
    )
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-cache"}
    return Response(_FILES[name].read_bytes(), headers=headers, media_type=media_type)
