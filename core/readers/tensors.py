"""Reads adjacency tensors from .npy, .npz and .mat files."""

import io
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse
from numpy.typing import NDArray

from core.errors import InputError
from core.readers import Upload, dates
from core.readers.context import Context, listing, parsing
from core.readers.edgelists import snapshot_names
from core.readers.events import Events
from core.readers.matlab import load_mat
from core.readers.values import Column, natural_order


def read_tensor(files: Sequence[tuple[str, Upload]], context: Context) -> Events:
    arrays: dict[str, Any] = {}
    for stem, (kind, file) in zip(snapshot_names([f.name for _, f in files]), files, strict=True):
        with parsing(file.name, "a NumPy array" if kind == "npy" else "a MATLAB file"):
            found = (
                {stem: _npy(file, context)} if kind == "npy" else load_mat(file.content, context)
            )
        if len(files) > 1 and kind == "mat":
            found = {stem if len(found) == 1 else f"{stem} {k}": v for k, v in found.items()}
        arrays |= found
    context.choices["format"] = "npz" if files[0][0] == "npy" and len(files) > 1 else files[0][0]
    nodes, times = (_names(name, arrays.pop(name, None), context) for name in ("nodes", "times"))
    matrices, labels = _snapshots(arrays, context)
    n = matrices[0].shape[0]
    context.limits.check("max_nodes", n, "The number of nodes")
    if any(matrix.shape != (n, n) or matrix.dtype.kind not in "biuf" for matrix in matrices):
        raise InputError("Each snapshot must be a square matrix of real numbers, all of one size.")
    node = _checked("nodes", nodes or [str(k) for k in range(n)], n)
    time = _checked("times", times or labels, len(matrices))
    t, i, j, weights = _entries(matrices, context)
    return Events(
        replace(node, codes=i),
        replace(node, codes=j),
        replace(time, codes=t),
        weights,
        times_are="ordered",
        nodes=node.values.to_list(),
        nodes_ordered=True,
    )


def _npy(file: Upload, context: Context) -> NDArray[Any]:
    """A view of the bytes: nothing is unpickled, and no memory is taken on the header's word."""
    stream = io.BytesIO(file.content)
    is_first_version = np.lib.format.read_magic(stream) == (1, 0)
    module = np.lib.format
    read = module.read_array_header_1_0 if is_first_version else module.read_array_header_2_0
    shape, is_fortran, dtype = read(stream)
    if dtype.hasobject:
        raise InputError(
            f"{file.name} holds pickled Python objects, which could run code. Save it as numbers, "
            "or names with .astype(str)."
        )
    size = math.prod(max(length, 1) for length in shape) * max(dtype.itemsize, 1)
    context.limits.check("max_unpacked_bytes", size, f"The size in bytes that {file.name} claims")
    flat = np.frombuffer(file.content, dtype, math.prod(shape), stream.tell())
    return flat.reshape(shape, order="F" if is_fortran else "C")


def _names(what: str, array: Any, context: Context) -> list[str] | None:
    if array is None:
        return None
    limit = "max_nodes" if what == "nodes" else "max_snapshots"
    context.limits.check(limit, array.size, f"The number of {what}")
    with parsing(f"The array {what!r}", "a list of names"):
        array = array.ravel()
        if array.dtype.kind == "M":
            return dates.iso(array.astype("M8[us]").astype(np.int64) / 1e6)
        items = [item.item() if isinstance(item, np.ndarray) else item for item in array.tolist()]
        return [_text(item).encode().decode() for item in items]


def _text(item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode()
    return str(item).removesuffix(".0") if isinstance(item, float) else str(item)


def _checked(what: str, names: list[str], length: int) -> Column:
    if len(names) != length:
        raise InputError(f"{what!r} has {len(names):,} entries, but the tensor has {length:,}.")
    column = Column.of(what, names, "The tensor")
    column.refuse(column.values.is_duplicated() | (column.values == ""), "is blank or repeated.")
    return column


def _snapshots(arrays: dict[str, Any], context: Context) -> tuple[Sequence[Any], list[str]]:
    """One matrix for each snapshot, and their labels if `times` gives none."""
    tensors = [name for name, array in arrays.items() if array.ndim == 3 or _is_cells(array)]
    squares = [name for name, array in arrays.items() if _is_square(array)]
    name = context.options.sheet
    if name is None and ("adjacency" in tensors or len(tensors) == 1):
        name = "adjacency" if "adjacency" in tensors else tensors[0]
    matrices: Any
    if name is None and not tensors and len(squares) > 1:
        labels = natural_order(pl.Series(squares)).to_list()
        matrices, used = [arrays[label] for label in labels], labels
    elif name in tensors:
        context.choices["sheet"] = name
        array = arrays[name]
        matrices = _time_first(array, context) if array.ndim == 3 else array.ravel()
        labels, used = [], [name]
    else:
        shapes = listing([f"{name} {array.shape}" for name, array in arrays.items()])
        raise InputError(
            "The upload must hold one array of shape (time, node, node) or (node, node, time), or "
            f"a square one for each snapshot. It has: {shapes or 'none'}. To choose among "
            "several, set sheet."
        )
    context.limits.check("max_snapshots", len(matrices), "The number of snapshots")
    if others := [name for name in arrays if name not in used]:
        context.note(f"Arrays not used: {listing(others)}.")
    return list(matrices), labels or [str(k) for k in range(len(matrices))]


def _is_square(array: Any) -> bool:
    return getattr(array, "ndim", 0) == 2 and array.shape[0] == array.shape[1] > 1


def _is_cells(array: Any) -> bool:
    """MATLAB has no sparse tensor, so people keep a cell array of matrices."""
    return array.dtype == object and array.size > 0 and all(map(_is_square, array.flat))


def _time_first(tensor: NDArray[Any], context: Context) -> NDArray[Any]:
    views = {"first": tensor, "last": np.moveaxis(tensor, 2, 0)}
    fitting = [axis for axis, view in views.items() if view.size and _is_square(view[0])]
    fitting = [axis for axis in fitting if context.options.time_axis in (None, axis)]
    if len(fitting) == 2 and tensor.dtype.kind in "biuf":  # a cube
        for test in (_is_symmetric, _has_empty_diagonal):
            if len(passing := [axis for axis in fitting if test(views[axis])]) == 1:
                fitting = passing
                break
    if len(fitting) == 2:
        raise InputError(
            f"In an array of shape {tensor.shape}, time could be the first axis or the last. Set "
            "time_axis=first or time_axis=last."
        )
    if not fitting:
        shapes = {"first": "(time, node, node)", "last": "(node, node, time)"}
        wanted = shapes.get(context.options.time_axis or "") or " or ".join(shapes.values())
        raise InputError(f"The array's shape is {tensor.shape}, but must be {wanted}.")
    context.choices["time_axis"] = fitting[0]
    return views[fitting[0]]


def _is_symmetric(matrices: Any) -> bool:
    return all(
        not (m != m.T).nnz if scipy.sparse.issparse(m) else np.array_equal(m, m.T, equal_nan=True)
        for m in matrices
    )


def _has_empty_diagonal(tensor: NDArray[Any]) -> bool:
    return not np.nan_to_num(np.diagonal(tensor, axis1=1, axis2=2)).any()


def _entries(matrices: Sequence[Any], context: Context) -> tuple[NDArray[Any], ...]:
    """Snapshot, source, target and weight of every entry that is not 0."""
    for matrix in matrices:
        count = matrix.nnz if scipy.sparse.issparse(matrix) else np.count_nonzero(matrix)
        context.spend("max_edges", int(count), "The number of entries that are not 0")
    parts = []
    for snapshot, matrix in enumerate(matrices):
        if scipy.sparse.issparse(matrix):
            with parsing("The upload", "a sparse matrix"):
                matrix.check_format(full_check=True)
        i, j = matrix.nonzero()
        weights = np.asarray(matrix[i, j], float) if len(i) else np.zeros(0)
        parts.append(
            (np.full(len(i), snapshot, np.int32), i.astype(np.int32), j.astype(np.int32), weights)
        )
    t, i, j, weights = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    if np.isinf(weights).any():
        k = np.isinf(weights).argmax()
        raise InputError(f"Entry ({i[k]}, {j[k]}) of snapshot {t[k]} is infinite.")
    context.choices["n_rows"] = len(t)
    keep = np.ones(len(t), bool)
    if context.merges_directions:
        half = len(matrices) * math.comb(matrices[0].shape[0], 2)
        for unused in (i > j, i < j):  # a triangle that mirrors the other, or is all NaN
            if _is_symmetric(matrices) or np.isnan(weights[unused]).sum() == half:
                keep = ~unused
                break
    return t[keep], i[keep], j[keep], weights[keep]
