import pytest

from stane_client import Client
from tests.service.samples import FIT, SMALL
from tests.service.stack import Stack


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """A real `stane serve`. The service's own tests hold its two back ends alike."""
    with Stack(tmp_path_factory.mktemp("server"), max_upload_bytes="8MB") as stack:
        stack.serve().ready()
        stack.key = stack.new_key()
        yield stack


@pytest.fixture(scope="package")
def client(server):
    with Client(server.url, server.key, frames="polars") as client:
        yield client


@pytest.fixture(scope="package")
def small(client):
    return client.upload(SMALL)


@pytest.fixture(scope="package")
def fitted(small):
    return small.fit(FIT)
