"""Opens compressed files and archives, within the limit on unpacked size."""

import bz2
import io
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

from isal import igzip

from core.errors import InputError
from core.readers import Upload
from core.readers.context import Context, parsing, printable

DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": igzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
SIGNATURES = {
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "tar": rb"(?s).{257}ustar[\0 ]",
    "npy": rb"\x93NUMPY",
    "mat": rb"MATLAB \d\.\d MAT-file",
    "parquet": rb"PAR1[\x00-\x1f]",
    "xml": rb"(\xef\xbb\xbf)?\s*<(\?xml|!--|!DOCTYPE|gexf|graphml)|\xff\xfe<\0\?\0x",
}
UNSUPPORTED = {
    rb"\x80[\x02-\x05]": "a Python pickle, which could run code. Save it as CSV or .npz",
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as plain .xlsx",
    rb"(?s)PK.{28}mimetype": "an OpenDocument file. Save it as .xlsx or CSV",
    rb"MATLAB 7\.3|\x89HDF": "an HDF5 file. Save it as .npz, or in MATLAB with save -v7",
    rb"RD[XA][23]\n|X\n\0\0\0": "an R data file. Save the edges with write.csv",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!": "packed in a way that is not supported. Use gzip or zip",
}
MAX_DEPTH = 3  # a gzipped file in a .tar.gz
USUAL_RATIO = 20  # what unpacks to more than this many times its size is measured before it is kept
USUAL_SIZE = 2**28
CHUNK = 2**22


def unpack(upload: Upload, context: Context, depth: int = 0) -> Iterator[tuple[str, Upload]]:
    """Every file in an upload, with its format as far as its bytes tell. An .npz is a zip."""
    name, content = upload.name, upload.content
    for signature, what in UNSUPPORTED.items():
        if re.match(signature, content):
            raise InputError(f"{name} is {what}.")
    kind = next((kind for kind, start in SIGNATURES.items() if re.match(start, content)), "text")
    opener = next((f for start, f in DECOMPRESSORS.items() if re.match(start, content)), None)
    inner: list[Upload] = []
    with parsing(name, "a compressed file"):
        if opener:
            plain = inflate(lambda: opener(io.BytesIO(content)), len(content), context)
            inner = [Upload(re.sub(r"(?i)\.(gz|bz2|xz)$", "", name), plain)]
        elif kind == "tar":
            inner = _tar_members(content, context)
        elif kind == "zip":
            kind = _zip_kind(content, context)
            inner = list(zip_members(content, context, _is_visible)) if kind == "zip" else []
    if not opener and kind not in ("zip", "tar"):
        yield kind, upload
    elif depth == MAX_DEPTH:
        raise InputError(f"{name} lies in too many layers of archives. Unpack it first.")
    for member in inner:
        yield from unpack(member, context, depth + 1)


def inflate(open_stream: Callable[[], IO[bytes]], packed_size: int, context: Context) -> bytes:
    """Read a stream whole. Sizes that an archive states are not believed."""
    room = context.left("max_unpacked_bytes")
    with open_stream() as stream:
        content = stream.read(min(USUAL_RATIO * packed_size, USUAL_SIZE, room))
        size = len(content)
        while size <= room and (chunk := stream.read(CHUNK)):
            size += len(chunk)
    context.spend("max_unpacked_bytes", size, "The unpacked size in bytes, counted so far,")
    if size > len(content):
        with open_stream() as stream:
            content = stream.read(size)
    return content


def zip_members(
    content: bytes, context: Context, is_wanted: Callable[[str], bool] = bool
) -> Iterator[Upload]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [m for m in archive.infolist() if not m.is_dir() and is_wanted(m.filename)]
        stated = sum(member.file_size for member in members)
        context.limits.check("max_unpacked_bytes", stated, "The unpacked size in bytes")
        for member in members:
            # Python unpacks the other methods with no bound on memory.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError("The zip uses a rare method of compression. Zip it with Deflate.")
            plain = inflate(partial(archive.open, member), member.compress_size, context)
            yield Upload(printable(member.filename), plain)


def _zip_kind(content: bytes, context: Context) -> str:
    _check_count(content.count(b"PK\x01\x02"), context)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return "xlsx" if "xl/workbook.xml" in archive.namelist() else "zip"


def _tar_members(content: bytes, context: Context) -> list[Upload]:
    members: list[Upload] = []
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        for count, member in enumerate(archive):
            _check_count(count, context)
            wanted = member.isfile() and not member.issparse() and _is_visible(member.name)
            if wanted and (stream := archive.extractfile(member)):
                members.append(Upload(printable(member.name), stream.read()))
    return members


def _check_count(n_files: int, context: Context) -> None:
    """A snapshot may come with a node table, a folder and macOS's shadow of each."""
    if n_files > 6 * context.limits.max_snapshots + 100:
        context.limits.check("max_snapshots", n_files, "The number of files")


def _is_visible(path: str) -> bool:
    return not re.search(r"(?i)(^|/)(\.[^./]|~\$|__MACOSX/|Thumbs\.db|desktop\.ini)", path)
