"""Runs the examples of the README and the docs, as a reader would type them.

A page's shell blocks run in one shell, and then its Python blocks in one interpreter. A `text`
block holds lines that they must print, in which … stands for anything.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from app.cli.fit_options import parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The tests are installed already and have a server, so make only has to know its targets.
PRELUDE = f"""
make() {{ command make --dry-run --directory {shlex.quote(str(ROOT))} "$@" > /dev/null; }}
curl() {{ command curl --noproxy 127.0.0.1 "$@"; }}
"""

pytestmark = pytest.mark.xdist_group("docs")


def blocks(page, language):
    text = (ROOT / page).read_text("utf-8")
    return "".join(re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL))


@pytest.fixture
def run(server, tmp_path):
    """Run a page's examples in an empty folder, and return all that they printed."""
    (tmp_path / ".venv").symlink_to(sys.prefix)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = server.environment(url=server.url) | {"PATH": path}

    def run_page(page):
        shell = PRELUDE + blocks(page, "sh").replace("http://127.0.0.1:8000", server.url)
        printed = ""
        for command in (
            ["bash", "-euo", "pipefail", "-c", shell],
            [sys.executable, "-c", blocks(page, "python")],
        ):
            done = subprocess.run(
                command, cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            assert (done.returncode, done.stderr) == (0, ""), done.stdout
            printed += done.stdout
        for line in blocks(page, "text").splitlines():
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert re.search(f"^{pattern}$", printed, re.MULTILINE), f"{line}\nnot in\n{printed}"
        return printed

    return run_page


def test_the_readme(run, tmp_path):
    printed = run("README.md")
    assert "snapshot 12" in printed and re.search(r"node +score +changed\n0 +n\d{3} ", printed)
    assert "planted.csv" in (tmp_path / "result/report.html").read_text("utf-8")


def test_the_tutorial(run, tmp_path):
    if not (shutil.which("curl") and shutil.which("jq")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("curl and jq are not installed")
    n_changed = re.search(r"(\d+) of 400 nodes", run("docs/tutorial.md"))[1]
    assert 25 <= int(n_changed) <= 35  # 30 were planted
    assert (tmp_path / "changed.csv").read_text().count(",true") == int(n_changed)


def test_the_clients_page(run):
    assert re.search(r"node +community +active", run("docs/client.md"))


def test_the_command_lines_page_names_real_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("result").mkdir()
    Path("result/result.json").write_text('{"spec": {"method": "stability"}}')
    lines = blocks("docs/command-line.md", "sh").splitlines()
    methods = {parse(shlex.split(line)[2:]).spec.method for line in lines}
    assert methods == {"stane", "sparse_stane", "link_evaluation", "stability"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in slugs, f"{file}#{anchor}"
