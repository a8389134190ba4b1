"""Loads a .mat file. SciPy trusts every size and type in one, and crashes if they are wrong."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import scipy.io

from core.readers.context import Context, printable

HEADER_BYTES = 128
PIECE = 4096  # bytes, which unpack to a few megabytes at most
# The codes of the format's data types, and of its classes of array.
MATRIX, COMPRESSED = 14, 15
PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
CELL, CHAR, SPARSE, LAST_NUMERIC = 1, 4, 5, 15
IS_COMPLEX = 0x800


def load_mat(content: bytes, context: Context) -> dict[str, Any]:
    """The variables that are numbers, text or cells of these. SciPy sees only what was checked."""
    if content[126:HEADER_BYTES] != b"IM":
        raise ValueError("it is big-endian or damaged")
    checked: list[bytes | memoryview] = [content[:HEADER_BYTES]]
    for kind, body in _elements(memoryview(content)[HEADER_BYTES:], padded=False):
        if kind == COMPRESSED:
            kind, body = next(_elements(_inflated(body, context)))
        if kind == MATRIX and _is_plain(body, context):
            checked += [struct.pack("<II", kind, len(body)), body]
    loaded = scipy.io.loadmat(io.BytesIO(b"".join(checked)), spmatrix=False)
    return {printable(name): array for name, array in loaded.items() if not name.startswith("__")}


def _elements(data: memoryview, padded: bool = True) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at + 8 <= len(data):
        kind, size = struct.unpack_from("<II", data, at)
        start, at = at + 8, at + 8 + size + (-size % 8 if padded else 0)
        if kind >> 16:  # up to four bytes share their tag's eight
            kind, size, start, at = kind & 0xFFFF, kind >> 16, start - 4, start
        if start + size > min(at, len(data)):
            raise ValueError("it is cut short or damaged")
        yield kind, data[start : start + size]


def _inflated(packed: memoryview, context: Context) -> memoryview:
    stream = zlib.decompressobj()
    for at in range(0, len(packed), PIECE):
        size = len(stream.decompress(packed[at : at + PIECE]))
        context.spend("max_unpacked_bytes", size, "The unpacked size in bytes, counted so far,")
    return memoryview(zlib.decompress(packed))


def _is_plain(matrix: memoryview, context: Context) -> bool:
    """False for a struct or an object; an error if the parts are not what the header says."""
    if not matrix:
        return True
    parts = _elements(matrix)
    flags, _ = struct.unpack("<II", next(parts)[1])
    kind = flags & 0xFF
    if kind != CELL and not CHAR <= kind <= LAST_NUMERIC:
        return False
    shape, _ = next(parts)[1].cast("I"), next(parts)
    n_items = 0 if kind == SPARSE else math.prod(shape[:64])
    limit = "max_nodes" if kind == CELL else "max_unpacked_bytes"
    context.limits.check(limit, max(n_items, *shape), "The size that an array claims")
    n_parts = n_items if kind == CELL else (3 if kind == SPARSE else 1) + bool(flags & IS_COMPLEX)
    for part, body in parts:
        if part not in ({MATRIX} if kind == CELL else PLAIN_TYPES) or not n_parts:
            raise ValueError("an array is damaged")
        if kind == CELL and not _is_plain(body, context):
            return False
        n_parts -= 1
    if n_parts or n_items > len(matrix) or len(shape) < 2:
        raise ValueError("an array is damaged")
    return True
