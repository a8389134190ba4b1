"""Times reports, in Python and in Chromium. With the argument `picture`, remakes docs/report.png.

The STANE results here are random arrays of a fit's shapes, which cost a report what real ones do.
"""

import base64
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

from app.report import render
from benchmarks.common import Targets, best_time
from core.examples import example
from core.network import Network
from core.result import Result
from tests.interface.browser import launch, open_report, watched_page
from tests.interface.samples import made_up, run
from tests.service.samples import random_edges
from tests.service.stack import Stack

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"


def measure(name: str, result: Result, network: Network, folder: Path) -> tuple[float, ...]:
    """Seconds to make the page, seconds to open and draw it, its bytes, and peak memory."""
    making = best_time(lambda: render(result, network, name), repeats=2)
    tracemalloc.start()
    html = render(result, network, name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with launch() as browser, watched_page(browser) as page:
        start = time.perf_counter()
        open_report(page, html, folder / "report.html")
        drawing = time.perf_counter() - start
        assert not page.faults, page.faults
    print(
        f"{name}: made in {making:.2f} s with {peak / 1e6:.0f} MB; "
        f"{len(html) / 1e6:.1f} MB, drawn in {drawing:.1f} s",
        flush=True,
    )
    return making, drawing, len(html), peak


def over_http(folder: Path) -> None:
    """The first request loads the network and the result from the database; the next is cached."""
    with Stack(folder) as stack:
        stack.serve().ready()
        api = stack.client()
        for name, sizes in (
            ("start-up", (30, 6, 8)),
            ("usual", (200, 20, 25)),
            ("large", (20_000, 20, 10)),
        ):
            job = api.run(api.upload(random_edges(*sizes)), {"method": "stability", "taus": [1]})
            fetch = partial(api.get, f"{job}/report")
            first, again = best_time(fetch, repeats=1), best_time(fetch)
            fetch().raise_for_status()
            print(f"GET /report, {name}, {sizes[0]:,} nodes: {first:.2f} s, then {again:.3f} s")


def main(folder: Path) -> None:
    def stane(*sizes: int) -> tuple[float, ...]:
        name = "STANE, {:,} nodes, {:,} snapshots, {:,} edges".format(*sizes)
        return measure(name, *made_up(*sizes), folder)

    def stability(*sizes: int, taus: list[int]) -> tuple[float, ...]:
        name = "stability, {:,} nodes, {:,} snapshots, {:,} edges".format(*sizes)
        return measure(name, *run(made_up(*sizes)[1], method="stability", taus=taus), folder)

    usual, tenth = stane(200, 20, 50_000), stane(2000, 20, 500_000)
    large = {
        "20,000 nodes": stane(20_000, 20, 5_000_000),
        "100,000 nodes": stane(100_000, 20, 5_000_000),
        "1,000 snapshots": stane(200, 1000, 500_000, 100),
        "stability of 20,000 nodes": stability(20_000, 10, 100_000, taus=[1, 2]),
        "stability of 1,000 snapshots": stability(200, 1000, 100_000, taus=[1, 2, 3, 5, 10, 20]),
    }
    over_http(folder)
    targets = Targets()
    making, _, _, peak = large["20,000 nodes"]
    targets.at_most("ten times the nodes and edges: time to make", making / tenth[0], 12)
    targets.at_most("ten times the nodes and edges: memory", peak / tenth[3], 12)
    for name, (_, drawing, size, _) in large.items():
        targets.at_most(f"{name} against 200: time to draw", drawing / usual[1], 2.5)
        targets.at_most(f"{name} against 200: size", size / usual[2], 2)
    targets.finish()


def picture(folder: Path) -> None:
    """Two parts of the report on `stane simulate planted`, side by side."""
    width, height = 1040, 1320
    html = render(*run(example("planted"), method="sparse_stane"), "planted.csv")
    with launch() as browser, watched_page(browser, width=width) as page:
        open_report(page, html, folder / "report.html")
        maps = page.get_by_text("Before", exact=True).first.bounding_box()["y"] - 70
        clips = [{"x": 0, "y": top, "width": width, "height": height} for top in (12, maps)]
        shots = [base64.b64encode(page.screenshot(clip=c, full_page=True)).decode() for c in clips]
        sheet = page.context.new_page()
        style = f"width: {width * 0.7}px; outline: 1px solid #c5ccd4; margin: 6px; float: left"
        images = "".join(f'<img style="{style}" src="data:image/png;base64,{s}">' for s in shots)
        sheet.set_content(f'<div style="display: flex; width: max-content">{images}</div>')
        sheet.locator("div").screenshot(path=PICTURE)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (picture if sys.argv[1:] == ["picture"] else main)(Path(scratch))
