"""A real Chromium for tests and benchmarks: the one on the PATH, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.service.stack import PATIENCE

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def launch():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def watched_page(browser, home="", width=1150):
    """A page whose `faults` list its console errors, and its requests to anywhere but `home`."""
    with browser.new_context(viewport={"width": width, "height": 900}) as context:
        context.set_default_timeout(1000 * PATIENCE)
        page = context.new_page()
        page.faults = []
        own = (home or "file:", "data:", "blob:")
        page.on("console", lambda line: line.type == "error" and page.faults.append(line.text))
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith(own) or page.faults.append(sent.url))
        yield page


def await_plots(report):
    """`report` is a page or a frame."""
    report.locator("body[aria-busy=false]").wait_for()


def open_report(page, html, path):
    path.write_text(html, encoding="utf-8")
    page.goto(path.as_uri())
    await_plots(page)
