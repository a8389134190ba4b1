import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.service.stack import Stack

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which are not ours to ship."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("STANE_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("no real data: set STANE_TEST_DATA")
    return folder


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A real `stane serve`, without keys."""
    with Stack(tmp_path_factory.mktemp("server")) as stack:
        stack.serve().ready()
        yield stack
