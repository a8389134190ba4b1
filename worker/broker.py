"""Celery's settings, and the sending of wake-ups.

A message only wakes a worker, which then takes its work from the database. So messages may be
lost or repeated, and none of Celery's redelivery is needed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from celery import Celery
from celery.loaders.app import AppLoader
from kombu import Connection
from kombu.exceptions import KombuError

from store.errors import UnavailableError
from store.settings import Settings, sqlite_file

TASK = "stane.wake"
_QUEUE = "stane"
_SOCKET_SECONDS = 2  # a frozen Redis must not hold anyone for long
_COMPILE_SECONDS = 1800  # Celery would kill a new process that is still compiling kernels


class Loader(AppLoader):
    def import_from_cwd(self, module: str, *_: object, **__: object) -> ModuleType:
        """Celery would look in the working directory first, where anyone may have a worker.py."""
        return import_module(module)


def celery_app(settings: Settings) -> Celery:
    transport: dict[str, Any]
    url = settings.broker
    if file := sqlite_file(url):
        url = "localhost"
        transport = {
            "broker_transport": "worker.embedded:Transport",
            "broker_transport_options": {"file": str(file)},
        }
    else:
        transport = {
            "broker_transport_options": {
                "socket_timeout": _SOCKET_SECONDS,
                "socket_connect_timeout": _SOCKET_SECONDS,
                "socket_keepalive": True,
            },
            "worker_disable_prefetch": True,  # or a busy worker holds what an idle one could take
        }
    app = Celery("stane", loader=Loader, include=["worker.tasks"], set_as_current=False, fixups=[])
    app.conf.update(
        **transport,
        broker_read_url=url,  # unlike `broker_url`, these two win over a stray CELERY_BROKER_URL
        broker_write_url=url,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        task_default_queue=_QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_prefetch_multiplier=1,
        worker_pool_start_method="spawn",  # numba's threads and polars do not survive a fork
        worker_proc_alive_timeout=_COMPILE_SECONDS,
    )
    return app


class Broker:
    """The API's side of the broker."""

    def __init__(self, settings: Settings) -> None:
        self._app = celery_app(settings)

    def top_up(self, wanted: int) -> None:
        """Send wake-ups until that many are waiting."""
        with self._connection() as connection:
            producer = self._app.amqp.Producer(connection, auto_declare=False)
            for _ in range(wanted - _depth(connection)):
                self._app.send_task(TASK, producer=producer, ignore_result=True)

    def ping(self) -> None:
        with self._connection() as connection:
            _depth(connection)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        with self._app.pool.acquire(block=True) as connection:
            failures = (*connection.connection_errors, *connection.channel_errors)
            try:
                yield connection.ensure_connection(max_retries=0)
            except (KombuError, OSError, *failures) as error:
                connection.collect()
                raise UnavailableError("The broker does not answer.") from error


def _depth(connection: Connection) -> int:
    return connection.default_channel.queue_declare(_QUEUE).message_count
