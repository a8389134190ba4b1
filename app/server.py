"""Runs the API, and beside it a worker that lives exactly as long."""

import gc
import logging
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from app.access import is_loopback
from store import keys
from store.database import Database
from store.errors import UnavailableError

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 20  # for uploads and downloads under way when the server is told to stop
_KEEP_ALIVE_SECONDS = 75  # longer than clients and proxies keep theirs, so that they close first
# At Python's 700, collecting takes twenty times as long as parsing a million pairs to predict.
_OBJECTS_PER_COLLECTION = 50_000
_RESTART_SECONDS = 1
_STOP_SECONDS = 10


def serve(db: Database, host: str, port: int, *, with_worker: bool) -> None:
    listener = _listen(host, port)
    address, port = listener.getsockname()[:2]
    loopback = is_loopback(address)
    if not loopback and (secret := keys.create_first(db)):
        print(f"This server needs an API key. Here is the first, shown only once:\n\n{secret}\n")
        sys.stdout.flush()
    url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
    # Uvicorn raises again the signal that stopped it, and the worker must still be seen out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), _worker() if with_worker else nullcontext():
        _run_api(db, listener, url, loopback)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise UnavailableError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None
    # Connections inherit this. Without it a body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def _run_api(db: Database, listener: socket.socket, url: str, loopback: bool) -> None:
    # Imported only now, so that the worker starts meanwhile.
    import uvicorn

    from app.api import create_app

    app = create_app(db, loopback=loopback)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            log.info(f"STANE is at {url}")

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            app.state.watcher.close()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    Server(config).run([listener])


@contextmanager
def _worker() -> Iterator[None]:
    stop = threading.Event()
    keeper = threading.Thread(target=_keep_worker, args=[stop])
    keeper.start()
    try:
        yield
    finally:
        stop.set()
        keeper.join()


def _keep_worker(stop: threading.Event) -> None:
    """Its own process group keeps Ctrl-C from it: it stops when its standard input closes."""
    command = [sys.executable, "-m", "app.cli", "worker", "--until-stdin-closes"]
    while not stop.is_set():
        with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as worker:
            while worker.poll() is None and not stop.wait(_RESTART_SECONDS):
                pass
            if not stop.is_set():
                log.warning("the worker stopped, and is being started again")
            try:
                worker.communicate(timeout=_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                worker.kill()
