"""The work of `stane fit`: read, analyse, write, and say what was found."""

import json
import shlex
import shutil
import signal
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from app import report
from app.cli.fit_folder import staged
from app.cli.fit_options import Request, with_flags
from app.cli.fit_progress import progress_bar
from core import methods
from core.errors import InputError
from core.progress import Progress, between
from core.readers import Limits, Reading, Upload, read_network
from core.result import Result
from core.writers import PAGE_ROWS, csv_chunks
from store.settings import Settings

_STANDARD_INPUT = Path("-")
_READ_BY, _ANALYSED_BY = 0.03, 0.93  # of the progress bar
_WIDEST_LINE = 100


def run(request: Request) -> None:
    settings = Settings()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so as to clean up
    paths = [file for path in request.files for file in _files_at(path)]
    title = _title(request.files)
    with (
        staged(request.out, overwrite=request.overwrite) as stage,
        progress_bar(shown=not request.quiet) as progress,
    ):
        with _advice_as_flags():
            progress(0, "reading")
            reading = _read(paths, request, settings.limits)
            request.spec.check(reading.network.outline, settings.job_memory)
            progress(_READ_BY, "starting")
            _use_threads(settings.threads)
            analysing = between(progress, _READ_BY, _ANALYSED_BY)
            result = methods.run(reading.network, request.spec, analysing)
        n_tables = _write(stage, title, reading, result, between(progress, _ANALYSED_BY, 1))
    if not request.quiet:
        _summarise(title, reading, result)
        print(f"\nWrote {n_tables} CSV tables, result.json and result.npz to {request.out}")
        print(f"Open the report: {request.out / 'report.html'}")


@contextmanager
def _advice_as_flags() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(with_flags(str(error))) from None


def _use_threads(most: int) -> None:
    """numba would take every core that it sees, whatever a container's quota."""
    import numba

    numba.set_num_threads(min(most, numba.get_num_threads()))


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if file.is_file() and file.name[0] != ".")
    if not files:
        raise InputError(f"{path} is a folder with no files in it.")
    return files


def _title(paths: Sequence[Path]) -> str:
    first = _name(Path(paths[0].absolute().name))
    return first if len(paths) == 1 else f"{first} and {len(paths) - 1:,} more"


def _name(path: Path) -> str:
    return (
        "standard input" if path == _STANDARD_INPUT else str(path).encode(errors="replace").decode()
    )


def _read(paths: Sequence[Path], request: Request, limits: Limits) -> Reading:
    def load(path: Path) -> Upload:
        is_piped = path == _STANDARD_INPUT
        return Upload(_name(path), sys.stdin.buffer.read() if is_piped else path.read_bytes())

    sides = {"nodes": request.nodes, "unobserved": request.unobserved}
    size = sum(p.stat().st_size for p in (*paths, *sides.values()) if p and p != _STANDARD_INPUT)
    cure = "Compress it with gzip, or raise STANE_MAX_UPLOAD_BYTES."
    limits.check("max_upload_bytes", size, "The input's size in bytes", cure)
    tables = {name: load(path) for name, path in sides.items() if path}
    return read_network([load(path) for path in paths], request.options, limits, **tables)


def _write(folder: Path, title: str, reading: Reading, result: Result, progress: Progress) -> int:
    """Return the number of tables."""
    tables = result.tables
    n_chunks, done = sum(table.n_rows // PAGE_ROWS + 3 for table in tables.values()), 0
    for name, table in tables.items():
        with (folder / f"{name}.csv").open("wb") as file:
            for chunk in csv_chunks(table):
                file.write(chunk)
                done += 1
                progress(done / n_chunks, "writing the tables")
    np.savez(folder / "result.npz", allow_pickle=False, **result.export())
    progress(1, "writing the report")
    network = reading.network
    as_read = {
        "name": title,
        **{key: getattr(network, key) for key in ("n_nodes", "n_snapshots", "n_edges", "directed")},
        "times": network.times,
        "edges_per_snapshot": network.outline.edges_per_snapshot,
        "read_as": reading.read_as.model_dump(),
        "notes": reading.notes,
    }
    texts = {
        "result.json": result.summary.model_dump_json(indent=2),
        "network.json": json.dumps(as_read, indent=2, ensure_ascii=False),
        "report.html": report.render(result, network, title),
    }
    for name, text in texts.items():
        (folder / name).write_bytes(f"{text}\n".encode())
    return len(tables)


def _summarise(title: str, reading: Reading, result: Result) -> None:
    network, read_as = reading.network, reading.read_as.model_dump()
    roles = ("source", "target", "time", "until", "weight", "bin")
    choices = [f"--{role}={shlex.quote(read_as[role])}" for role in roles if read_as[role]]
    choices.append("--directed" if network.directed else "--no-directed")
    size = (
        f"{title}: {network.n_nodes:,} nodes, {network.n_edges:,} edges, "
        f"{network.n_snapshots:,} snapshots from {network.times[0]} to {network.times[-1]}"
    )
    _section(size, [f"Read with {' '.join(choices)}", *map(with_flags, reading.notes)])
    print()
    _section(
        f"Found by {result.summary.model_dump(include={'method'})['method']}",
        report.findings(result),
    )
    if result.summary.notes:
        print()
        _section("Notes", [with_flags(note) for note in result.summary.notes])


def _section(heading: str, sentences: Sequence[str]) -> None:
    width = min(shutil.get_terminal_size((_WIDEST_LINE, 0)).columns - 1, _WIDEST_LINE)
    print(_printable(heading))
    for sentence in sentences:
        lines = textwrap.wrap(
            _printable(sentence), max(width - 4, 20), break_long_words=False, break_on_hyphens=False
        )
        print("  " + "\n    ".join(lines))


def _printable(text: str) -> str:
    """A node's name must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
