"""What the benchmarks of the service share: a deployment on Postgres and Redis."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager

from tests.service.stack import Postgres, Stack


@contextmanager
def deployment(*, embedded: bool = False, **settings: object) -> Iterator[Stack]:
    """Postgres syncs to disk here, unlike in the tests."""
    with tempfile.TemporaryDirectory() as folder:
        if embedded:
            with Stack(folder, **settings) as stack:
                yield stack
            return
        with closing(Postgres(durable=True)) as server, Stack(folder, server, **settings) as stack:
            yield stack
