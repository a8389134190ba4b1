"""Who may call, and how much they may send. Both are settled before any of the body is read."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from anyio import fail_after, to_thread
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import problems
from store import keys
from store.database import Database
from store.errors import ServiceError

_PROTECTED = "/v1/"
_MAX_JSON_BYTES = 128 * 2**20  # room for a million pairs of long names
_MAX_SPEC_BYTES = 16 * 2**20  # a spec comes back with every reading of its job
_SILENCE_SECONDS = 120  # or a sender that vanished would hold one of its key's uploads for ever
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_RESPONSE_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"SAMEORIGIN")]


class Access:
    """Middleware, since FastAPI reads a JSON body before it runs a route's dependencies."""

    def __init__(self, app: ASGIApp, db: Database, loopback: bool) -> None:
        self._app, self._db, self._loopback = app, db, loopback
        upload_limit = db.settings.max_upload_bytes
        self._limits = {"/v1/networks": upload_limit, "/v1/jobs": _MAX_SPEC_BYTES}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_RESPONSE_HEADERS]
            await send(message)

        headers, path = Headers(scope=scope), scope["path"]
        try:
            if path.startswith(_PROTECTED):
                key_id = await to_thread.run_sync(self._authenticate, headers)
                scope.setdefault("state", {})["key_id"] = key_id
            elif _is_foreign(headers, may_link=True) and await to_thread.run_sync(self._keyless):
                raise _forbidden()
            receive = _limited(receive, headers, self._limits.get(path, _MAX_JSON_BYTES))
        except (HTTPException, ServiceError) as error:
            return await problems.respond(error)(scope, receive, send_with_headers)
        await self._app(scope, receive, send_with_headers)

    def _keyless(self) -> bool:
        return self._loopback and not keys.any_issued(self._db)

    def _authenticate(self, headers: Headers) -> str:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (key_id := keys.find(self._db, secret.strip())):
            return key_id
        if not scheme and self._keyless():
            if _is_foreign(headers, may_link=False):
                raise _forbidden()
            return keys.DEFAULT
        cause = "This API key is unknown or revoked." if scheme else "This server needs an API key."
        cure = "Send `Authorization: Bearer KEY`; the operator makes keys with `stane keys create`."
        raise HTTPException(401, f"{cause} {cure}", {"WWW-Authenticate": "Bearer"})


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _is_foreign(headers: Headers, *, may_link: bool) -> bool:
    """Whether the request comes through a proxy, a rebound DNS name, or another site's page."""
    host = headers.get("host", "")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "") and "@" not in host
    except ValueError:
        local = False
    linked = may_link and headers.get("sec-fetch-mode") == "navigate"
    return (
        not local
        or any(name in headers for name in _PROXY_HEADERS)
        or headers.get("origin", f"http://{host}") != f"http://{host}"
        or (headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not linked)
    )


def _forbidden() -> HTTPException:
    return HTTPException(
        403,
        "A server without keys answers only programs on its own machine and its own page, at "
        "localhost or 127.0.0.1. To let others in, make a key with `stane keys create`.",
    )


def _limited(receive: Receive, headers: Headers, limit: int) -> Receive:
    """Refuse a body that is declared too large now, and one that turns out so as it arrives."""
    too_large = HTTPException(
        413,
        f"The request is larger than the limit of {limit:,} bytes. For an upload, gzip the file, "
        "or have the operator raise STANE_MAX_UPLOAD_BYTES.",
    )
    if int(headers.get("content-length", 0)) > limit:
        raise too_large
    received, complete = 0, False

    async def receive_within_limit() -> Message:
        nonlocal received, complete
        try:
            with fail_after(None if complete else _SILENCE_SECONDS):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, "The request's body stopped arriving. Try again.") from None
        received += len(message.get("body", b""))
        complete = not message.get("more_body")
        if received > limit:
            raise too_large
        return message

    return receive_within_limit
