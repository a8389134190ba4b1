"""The web page in Chromium, against a real server. A console error or an outside request fails."""

import pytest

from core.methods import METHODS
from core.readers import ReadOptions
from core.stane.spec import SparseStaneSpec
from tests.interface.browser import await_plots, watched_page
from tests.interface.samples import HOSTILE
from tests.service import samples
from tests.service.samples import QUICK, SMALL
from tests.service.stack import Stack, assert_problem

pytestmark = pytest.mark.xdist_group("sqlite")

RANKS = {"shared_rank": "1", "dynamic_rank": "1", "n_groups": "2"}
CASES = {  # what is typed, part of the spec that it should give, and part of the finding
    "stane": (RANKS, {"n_groups": 2}, "the change is at snapshot 3"),
    "sparse_stane": (RANKS | {"mu": "0.5"}, {"mu": 0.5}, "the change is at snapshot 3"),
    "link_evaluation": (RANKS | {"repeats": "2"}, {"repeats": 2}, "of 2 splits"),
    "stability": ({"taus": "1, 2"}, {"taus": [1, 2]}, "communities"),
}


def file(content, name="edges.csv"):
    return {"name": name, "mimeType": "text/csv", "buffer": content}


def press(page, name):
    page.get_by_role("button", name=name).press("Enter")


def choose(page, content, name="edges.csv"):
    with page.expect_file_chooser() as choosing:
        press(page, "Choose files")
    choosing.value.set_files(file(content, name))


def report_of(page):
    report = page.frame_locator("iframe")
    await_plots(report)
    return report


def downloaded(page, control):
    with page.expect_download() as saving:
        control.press("Enter")
    return saving.value.path().read_bytes()


def refusals(page):
    """Take out the lines that Chromium itself logs for a 4xx answer."""
    statuses = [int(fault.split("status of ")[1][:3]) for fault in page.faults]
    page.faults.clear()
    return set(statuses)


@pytest.mark.parametrize("method", METHODS)
def test_from_a_file_to_a_report(method, page, server):
    typed, spec, finding = CASES[method]
    page.goto(server.url)
    choose(page, SMALL)
    page.locator(f"input[value={method}]").check()
    page.get_by_text("Options", exact=True).press("Enter")
    if method == "link_evaluation":
        page.get_by_text("Options of the model").press("Enter")
    for name, text in typed.items():
        page.locator(f"input[name={name}]").fill(text)
    press(page, "Run the analysis")

    report = report_of(page)
    assert finding in report.locator(".finding").inner_text()
    assert report.locator(".plot:has(svg)").count() >= 5
    api, job = server.client(), "/v1/jobs/" + page.url.rpartition("/")[2]
    assert api.read(job)["spec"].items() >= (spec | {"method": method}).items()
    mailed = downloaded(page, page.get_by_role("button", name="Download the report"))
    assert mailed == api.get(f"{job}/report").content
    assert downloaded(page, report.locator("button.save").first).startswith(b"<svg")
    page.get_by_text("Download tables").press("Enter")
    first = api.read(f"{job}/tables")["items"][0]
    table = downloaded(page, page.get_by_role("link", name=f"{first['name']}.csv"))
    assert table == api.get(first["url"], params={"format": "csv"}).content


def test_an_example_on_a_narrow_screen_has_every_option_and_keeps_a_preset(page, server):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(server.url)
    page.get_by_text("reading options").click()
    names = "fields => fields.map(field => field.name)"
    assert set(page.locator(".fields [name]").evaluate_all(names)) > set(ReadOptions.model_fields)
    press(page, "Two-blocks")
    page.get_by_text("100 nodes").wait_for()
    page.get_by_label("Sparse STANE").check()
    options = set(page.locator("form:has(.cards) .fields [name]").evaluate_all(names))
    assert options == set(SparseStaneSpec.model_fields) - {"method"}
    page.locator("input[value=stability]").check()
    page.get_by_text("Options", exact=True).click()
    page.get_by_label("Preset", exact=True).select_option("paper")
    assert "covariance (default)" not in page.get_by_label("Null model").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_label("Taus").fill("20")
    page.get_by_label("Taus").press("Enter")
    assert '"null_model": "activity"' in report_of(page).locator("pre").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_dropped_file_is_refused_then_read_then_corrected(page, server):
    text = f"source,target,time\n{HOSTILE[2]},b,01/02/2020\nb,c,03/04/2020\n"
    page.goto(server.url)
    carried = page.evaluate_handle(
        """([text, name]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], name));
            return transfer;
        }""",
        [text, "<i>dates.csv"],
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": carried})
    assert "date_format" in page.get_by_role("alert").inner_text()
    assert refusals(page) == {422}
    page.get_by_label("Date format").fill("%d/%m/%Y")
    press(page, "Read again")
    page.get_by_role("cell", name=HOSTILE[2]).wait_for()
    assert page.inner_text("h1") == "<i>dates.csv"

    page.get_by_text("Correct the reading").click()
    page.get_by_label("Bin", exact=True).fill("1y")
    page.get_by_label("Nodes", exact=True).set_input_files(file(b"node,team\nb,x\nc,y\n"))
    press(page, "Read again")
    page.get_by_text("2 edges · 1 snapshot").wait_for()
    (network,) = server.client().every("/v1/networks", name="dates")
    assert network["read_as"]["attributes"] == ["team"]


def test_a_node_table_chosen_with_the_edges_holds_attributes(page, server):
    page.goto(server.url)
    page.set_input_files("#files", [file(b"node,team\n1,x\n", "a.nodes.csv"), file(SMALL, "a.csv")])
    assert "Attributes team" in " ".join(page.inner_text(".facts").split())


def test_earlier_work_is_found_cancelled_and_deleted(page, server):
    api = server.client()
    job = samples.endless(api)
    assert_problem(api.get(f"/v1/jobs/{job['id']}/report"), 409, "no-result")
    page.goto(server.url)
    page.get_by_role("link", name="Earlier work").press("Enter")
    page.get_by_role("link", name="Stability of edges.csv").first.press("Enter")
    page.locator("#stage", has_text="%").wait_for()
    press(page, "Cancel")
    page.get_by_text("The analysis was cancelled").wait_for()
    assert api.job(job)["status"] == "cancelled"

    page.go_back()
    page.on("dialog", lambda question: question.accept())
    page.get_by_role("row", name="1,500 nodes").get_by_role("button").click()
    page.get_by_text("cancelled").wait_for(state="detached")
    assert api.get(f"/v1/networks/{job['network_id']}").status_code == 404


def test_the_page_asks_for_a_key_and_a_report_is_its_keys_alone(browser, tmp_path):
    with Stack(tmp_path) as stack, watched_page(browser, stack.url) as page:
        stack.serve().ready()
        key = stack.new_key()
        api = stack.client(key)
        job = api.run(api.upload(SMALL), QUICK)
        page.goto(f"{stack.url}/#{job.removeprefix('/v1')}")
        page.get_by_role("textbox", name="API key").fill("wrong")
        page.keyboard.press("Enter")
        page.get_by_text("unknown or revoked").wait_for()
        page.keyboard.type(key + "\n")
        report_of(page)
        page.get_by_text("Download tables").click()
        assert downloaded(page, page.get_by_role("link", name="curves.csv")).startswith(
            b"partition"
        )
        assert refusals(page) == {401}
        assert_problem(stack.client(stack.new_key()).get(f"{job}/report"), 404, "not-found")


def test_the_api_docs_need_nothing_from_outside(page, server):
    page.goto(f"{server.url}/docs")
    page.get_by_text("/v1/jobs/{job_id}/report").wait_for()


def test_examples_follow_their_seed_and_only_the_pages_files_are_served(server):
    api = server.client()
    drawn = [api.get("/v1/examples/two-blocks", params={"seed": s}).content for s in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2]
    assert_problem(api.get("/v1/examples/nothing"), 404, "not-found", "planted")
    assert_problem(api.get("/web/api.py"), 404, "not-found")
