import os

import pytest

from tests.interface.browser import CHROMIUM, launch, watched_page


@pytest.fixture(scope="module")
def browser():
    """Playwright holds this thread's event loop while it is open, so it ends with the module."""
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with launch() as running:
        yield running


@pytest.fixture
def offline_page(browser):
    with watched_page(browser) as page:
        page.context.set_offline(True)
        yield page
    assert page.faults == []


@pytest.fixture
def page(browser, server):
    with watched_page(browser, server.url) as page:
        yield page
    assert page.faults == []
