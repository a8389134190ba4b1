"""The folder that `stane fit` writes to. It replaces only files that an earlier fit put there."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from core.errors import InputError

MANIFEST = ".stane-fit.json"  # the files that we wrote
_VERSION = 1


@contextmanager
def staged(folder: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a hidden folder to write to, whose files move into `folder` if all goes well.

    A folder that cannot be used is refused before the work, and work that fails leaves no trace.
    """
    _replaceable(folder, overwrite)
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        stage = Path(mkdtemp(prefix=".stane-fit-", dir=folder))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another --out.") from None
    try:
        yield stage
    except BaseException:
        shutil.rmtree(stage, ignore_errors=True)
        with suppress(OSError):
            for path in created:
                path.rmdir()
        raise
    try:
        _publish(stage, folder, overwrite)
    except InputError as error:
        raise InputError(f"{error} The new result is kept in {stage}.") from None


def _replaceable(folder: Path, overwrite: bool) -> set[str]:
    """The files of an earlier result. Hidden files, such as .gitkeep, are nobody's concern."""
    if not folder.exists():
        return set()
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out a new or empty folder.")
    present = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
    earlier = present & _listed(folder)
    if present and not earlier:
        raise InputError(
            f"{folder} has other files in it, such as {min(present)}. Give --out a new or empty "
            f"folder, such as {folder / 'result'}."
        )
    if earlier and not overwrite:
        raise InputError(
            f"{folder} holds an earlier result. Choose another --out, or add --overwrite."
        )
    return earlier


def _listed(folder: Path) -> set[str]:
    try:
        return set(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return set()


def _publish(stage: Path, folder: Path, overwrite: bool) -> None:
    earlier = _replaceable(folder, overwrite)  # again, since a fit can take long
    new = {path.name for path in stage.iterdir()}
    if others := [name for name in sorted(new - earlier) if (folder / name).exists()]:
        raise InputError(f"{folder / others[0]} is not from an earlier result, so it stays.")
    for name in earlier:
        (folder / name).unlink()
    (stage / MANIFEST).write_text(json.dumps({"version": _VERSION, "files": sorted(new)}))
    for name in (MANIFEST, *new):
        (stage / name).replace(folder / name)
    stage.rmdir()
