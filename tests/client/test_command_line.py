"""`stane fit`, and the errors of every command."""

import csv
import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from app.cli import fit_run, main
from app.cli.fit_options import SPECS, flag, parse, with_flags
from core.readers import ReadOptions
from tests.service.samples import SMALL, random_edges
from tests.service.stack import STANE, until

FIT = "fit edges.csv --shared-rank 1 --dynamic-rank 1 --n-groups 2 --out result"
QUICK = "fit edges.csv --method stability --taus 1,2 --out result"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_bytes(SMALL)


@pytest.fixture
def stane(monkeypatch, capsys):
    """Run a command in this process. Return its exit status, its output and its errors."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setenv("PYTHONSAFEPATH", "1")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["stane", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def listing(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def spec_of(*arguments):
    return parse(["edges.csv", "--out", "result", *arguments]).spec


def test_a_fit_writes_its_tables_and_says_what_it_found(stane):
    Path("edges.csv").write_bytes(SMALL.replace(b"\n7,", b"\n=1+1,").replace(b",7,", b",=1+1,"))
    status, out, err = stane(FIT)
    assert (status, err) == (0, "")
    assert "edges.csv: 30 nodes" in out and "2 periods" in out and "report.html" in out
    summary = json.loads(Path("result/result.json").read_text())
    assert (
        summary["groups"] == np.load("result/result.npz")["groups"].tolist() == [0, 0, 0, 1, 1, 1]
    )
    assert [row["time"] for row in rows("result/change-points.csv")] == ["3"]
    assert "'=1+1" in [row["node"] for row in rows("result/changed-nodes-at-3.csv")]
    assert json.loads(Path("result/network.json").read_text())["read_as"]["time"] == "time"
    assert "edges.csv" in Path("result/report.html").read_text("utf-8")

    assert stane("fit edges.csv --spec result/result.json --out again --quiet") == (0, "", "")
    assert json.loads(Path("again/result.json").read_text())["spec"] == summary["spec"]


def test_an_evaluation_of_a_folder_of_snapshots(stane):
    Path("waves").mkdir()
    lines = [line.rsplit(",", 1) for line in SMALL.decode().split()[1:]]
    for t in "012345":
        Path(f"waves/w{t}.csv").write_text(
            "\n".join(["from,to", *(e for e, at in lines if at == t)])
        )
    options = "--method link_evaluation --repeats 2 --shared-rank 1 --dynamic-rank 1 --n-groups 2"
    status, out, _ = stane(f"fit waves {options} --out deep/result")
    assert status == 0 and "6 snapshots from w0 to w5" in out
    assert len(rows("deep/result/metrics.csv")) == 4


def test_every_field_is_an_option(stane):
    _, out, _ = stane("fit --help")
    for model in (ReadOptions, *SPECS.values()):
        assert [name for name in model.model_fields if f"\n  {flag(name)}" not in out] == []


def test_options_reach_their_fields():
    line = "--directed true a.csv --no-header b.csv --min_weight=2 --bin 1d -o x"
    request = parse(line.split())
    assert request.options == ReadOptions(directed=True, header=False, min_weight=2, bin="1d")
    assert request.files == [Path("a.csv"), Path("b.csv")]
    paper = spec_of("--preset", "paper", "--pair-memory", "--n-groups", "each", "--ridge", "2")
    assert (paper.node_effects, paper.pair_memory) == (False, True)
    assert (paper.n_groups, paper.ridge) == ("each", 2)
    assert spec_of("--groups", "war,peace, war").groups == ["war", "peace", "war"]
    study = spec_of("--method=link_evaluation", "--model=sparse_stane", "--mu=3", "--seed=5")
    assert (study.seed, study.model.method, study.model.mu) == (5, "sparse_stane", 3)
    assert not spec_of("--method=link_evaluation", "--preset=paper").model.node_effects
    assert spec_of("--spec", study.model_dump_json(), "--gamma=4").model.mu == 3
    Path("mine.json").write_text('{"mine": {"a": 1}}', "utf-16")
    for text, partitions in [
        ("team,floors=floor", {"team": "team", "floors": "floor"}),
        ("@mine.json", {"mine": {"a": 1}}),
    ]:
        sweep = spec_of("--method=stability", "--taus=4", "--partitions", text)
        assert (sweep.taus, sweep.partitions) == ([4], partitions)


def test_advice_is_spelled_as_options_and_names_are_left_alone():
    advice = "Row 2 of my_time=3.csv has no time in 'min_weight'. Set bin, or set incomplete=drop."
    assert with_flags(advice) == advice.replace("bin", "--bin").replace("inc", "--inc")


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("fit edges.csv", 2, "--out"),
        ("fit none.csv -o a/b", 1, "none.csv: No such file"),
        ("fit edges.csv -o edges.csv", 1, "is a file"),
        ("fit edges.csv -o edges.csv/a", 1, "Not a directory"),
        ("fit edges.csv -o a/b --ngroups 2", 2, "Did you mean --n-groups?"),
        ("fit edges.csv -o a/b --ridge -1", 2, "--ridge: should be greater"),
        ("fit edges.csv -o a/b --mu 2", 2, "of sparse_stane, and the method is stane"),
        ("fit edges.csv -o a/b --spec {", 2, "--spec: this is not JSON"),
        ("fit edges.csv -o a/b --spec [1]", 2, "give a JSON object"),
        ("fit edges.csv -o a/b --time when", 1, "--time=when must name one column"),
        ("fit edges.csv -o a/b --n-groups 9", 1, "Lower --n-groups"),
        ("simulate planets", 1, "Choose from: planted"),
        ("simulate planted --seed -1", 2, "--seed"),
        ("simulate planted --out a/b.csv", 1, "b.csv: No such file"),
        ("keys create", 2, "Missing argument"),
        ("fti", 2, "No such command"),
    ],
)
def test_an_error_is_one_line_and_leaves_nothing(stane, line, status, words):
    code, out, err = stane(line)
    assert (code, out, err.count("\n")) == (status, "", 1)
    assert err.startswith("Error: ") and words in err
    assert listing() == ["edges.csv"]


def test_only_an_earlier_result_is_replaced_and_only_when_asked(stane, monkeypatch):
    monkeypatch.setattr(fit_run.report, "render", lambda *_: "")
    assert "other files in it" in stane(QUICK.replace("result", ". --overwrite"))[2]
    assert stane(FIT)[0] == 0
    Path("result/notes.csv").write_text("mine")
    before = listing("result")
    assert "add --overwrite" in stane(QUICK)[2]
    assert stane(f"{QUICK} --overwrite --taus 99")[0] == 1
    assert listing("result") == before

    assert stane(f"{QUICK} --overwrite")[0] == 0
    assert {"notes.csv", "curves.csv"} <= {*listing("result")}
    assert "embeddings.csv" not in listing("result")

    Path("result/embeddings.csv").write_text("mine too")
    status, _, err = stane(f"{FIT} --overwrite")
    kept = Path(err.split("kept in ")[1].strip().removesuffix("."))
    assert status == 1 and "result.json" in listing(kept) and "curves.csv" in listing("result")
    assert Path("result/embeddings.csv").read_text() == "mine too"


def test_in_a_terminal_beside_the_users_own_modules_and_from_a_pipe():
    Path("core").mkdir()
    for name in ("app.py", "core/__init__.py", "store.py"):
        Path(name).write_text("raise SystemExit('the wrong module')")
    screen, terminal = pty.openpty()
    command = [STANE, *QUICK.replace("edges.csv", "-").split()]
    with Path("edges.csv").open() as edges:
        streams = {"stdin": edges, "stdout": terminal, "stderr": terminal}
        process = subprocess.Popen(command, env=os.environ | {"TERM": "xterm"}, **streams)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # which is how Linux says that the command has ended
        while block := os.read(screen, 4096):
            shown += block
    os.close(screen)
    assert process.wait() == 0, shown
    assert b"100%" in shown and b"standard input: 30 nodes" in shown


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_fit_leaves_nothing(number):
    Path("edges.csv").write_bytes(random_edges(1500, 100, 4))
    command = [STANE, *QUICK.split(), "--taus", ",".join(map(str, range(1, 100)))]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        until(lambda: Path("result").exists() and listing("result"))
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (128 + number, b"")
    assert listing() == ["edges.csv"]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"numpy", "polars"}), (["fit", "--help"], {"numba", "scipy", "sqlalchemy"})],
)
def test_help_imports_nothing_slow(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", STANE, *arguments]
    plain_terminal = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, env=plain_terminal, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & unwanted
