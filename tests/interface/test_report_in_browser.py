"""A report as its reader gets it: a file, opened offline. Any console error fails a test."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from app.report import render
from core.network import Network
from tests.interface.browser import await_plots, open_report
from tests.interface.samples import HOSTILE, hostile, run, two_camps

pytestmark = pytest.mark.xdist_group("sqlite")


def fit(network, shared=1, dynamic=1, groups=2, method="stane"):
    return run(network, method=method, shared_rank=shared, dynamic_rank=dynamic, n_groups=groups)


def with_gaps():
    network = two_camps()
    kept = network.edges[(network.edges[:, 0] % 3 > 0) & (network.edges[:, 2] < 23)]
    return Network.build(network.nodes, network.times, kept)


ODD = {
    "no change": lambda: run(two_camps(switchers=0), method="sparse_stane"),
    "no axes": lambda: fit(two_camps(), 0, 0, 1),
    "no shared axes": lambda: fit(two_camps(), 0, 2),
    "one snapshot": lambda: run(two_camps(n_snapshots=1), method="stane"),
    "a group for each": lambda: fit(two_camps(n_snapshots=14), 1, 1, "each"),
    "five nodes": lambda: fit(two_camps(5, switchers=2), method="sparse_stane"),
    "empty snapshots, by BIC": lambda: run(with_gaps(), method="stane", preset="paper"),
    "stability of one edge": lambda: run(
        Network.build(["a", "b"], ["0"], [(0, 0, 1)]), method="stability"
    ),
    "stability with gaps": lambda: run(with_gaps(), method="stability", taus=[1, 8]),
    "one split": lambda: run(two_camps(), method="link_evaluation", repeats=1, holdout="pairs"),
}


def show_last_views(page):
    for menu in page.locator("select.views:visible").all():
        menu.select_option(index=menu.locator("option").count() - 1)
    await_plots(page)


@pytest.mark.parametrize("case", ODD)
def test_an_odd_result_gives_a_sound_report(case, offline_page, tmp_path):
    page = offline_page
    page.set_viewport_size({"width": 360, "height": 700})
    open_report(page, render(*ODD[case](), case), tmp_path / "report.html")
    show_last_views(page)
    assert (
        page.locator(".plot:visible").count() == page.locator(".plot:visible:has(svg)").count() > 0
    )
    assert not re.findall(r"\b(nan|NaN|inf|None|undefined)\b", page.inner_text("body"))
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("method", ["stane", "stability"])
def test_hostile_names_stay_text(method, offline_page, tmp_path):
    page, network = offline_page, hostile()
    partitions = {HOSTILE[2]: HOSTILE[1]}
    result, _ = (
        fit(network) if method == "stane" else run(network, method=method, partitions=partitions)
    )
    open_report(page, render(result, network, HOSTILE[0]), tmp_path / "report.html")
    show_last_views(page)
    assert page.inner_text("h1") == HOSTILE[0]
    assert page.title().startswith(HOSTILE[0])
    assert page.locator("main a, img").count() == 0
    assert any(text.startswith("<a href=") for text in page.locator("svg text").all_text_contents())


def test_a_reader_can_find_a_node_recolour_zoom_and_save(offline_page, tmp_path):
    page = offline_page
    network = replace(two_camps(), attributes={"camp": ["even", "odd"] * 12})
    open_report(page, render(*fit(network, shared=2), "camps"), tmp_path / "report.html")
    figure = page.locator("figure", has_text="shared by all times")
    assert figure.locator(".legendtext").all_text_contents() == ["even", "odd"]
    page.get_by_label("Colour by").select_option("hierarchical cluster")
    page.get_by_label("Find a node").fill("N17")
    await_plots(page)
    assert figure.locator(".legendtext").first.text_content() == "Cluster 1"
    assert figure.locator(".annotation-text").first.text_content() == "n17"
    figure.locator(".scatterlayer .trace").last.locator(".point").hover(force=True)
    assert figure.locator(".hovertext").text_content().startswith("n17")

    timeline = page.locator("figure").first
    with page.expect_download() as saving:
        timeline.get_by_role("button").click()
    assert "2004" in ElementTree.parse(saving.value.path()).getroot().itertext()

    bar = timeline.locator(".bars .point").nth(2).bounding_box()
    page.mouse.move(bar["x"], bar["y"] + 50)
    page.mouse.down()
    page.mouse.move(bar["x"] + 2 * bar["width"], bar["y"] + 50, steps=3)
    page.mouse.up()
    timeline.locator(".xtick", has_text="2000").wait_for(state="detached")
    assert "".join(timeline.locator(".xtick").all_text_contents()) == "20022003"
