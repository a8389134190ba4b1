"""Fixtures that run the service on both back ends. `api` is the one that most tests want."""

import os
from contextlib import closing

import pytest

from tests.service.stack import Postgres, Stack, servers_installed

# Several deployments share the cores here, and threads that spin while waiting would starve them.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

# Each of xdist's processes takes one back end, so that each shared service starts only once.
BACK_ENDS = [
    pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("sqlite", "postgres")
]
on_sqlite = pytest.mark.parametrize("back_end", BACK_ENDS[:1], indirect=True)
on_postgres = pytest.mark.parametrize("back_end", BACK_ENDS[1:], indirect=True)


@pytest.fixture(scope="session")
def postgres():
    if not servers_installed():
        reason = "Postgres and Redis are not installed (Debian: postgresql, redis-server)"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session", params=BACK_ENDS)
def back_end(request):
    """A Postgres server, or None for SQLite."""
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


@pytest.fixture(scope="session")
def service(back_end, tmp_path_factory):
    """A running `stane serve` that tests share."""
    with Stack(tmp_path_factory.mktemp("service"), back_end) as stack:
        stack.server = stack.serve().ready()
        yield stack


@pytest.fixture
def api(service):
    """A client with a new key, so it sees nothing of other tests. Its jobs end with the test."""
    client = service.client(service.new_key())
    yield client
    for network in client.read("/v1/networks", limit=1000)["items"]:
        client.delete(f"/v1/networks/{network['id']}")


@pytest.fixture
def stack(back_end, tmp_path):
    """An empty deployment with nothing started, for tests that break things."""
    with Stack(tmp_path, back_end, lease_seconds=2) as deployment:
        yield deployment
