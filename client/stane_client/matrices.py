"""Adjacency matrices as files to upload. Whoever has such matrices has NumPy or SciPy."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from stane_client.errors import InvalidInputError
from stane_client.files import File

_COMPRESS_FROM = 2**27  # bytes; below this, compressing takes longer than sending
Names = Mapping[str, Sequence[str]]  # `nodes` and `times`, where they are given


def dense(tensor: Any, names: Names) -> File:
    """A tensor with time first or last. Masked entries, like NaN, are unobserved."""
    import numpy as np

    if tensor.dtype.kind not in "biuf":
        raise InvalidInputError(f"An adjacency array must hold real numbers, not {tensor.dtype}.")
    if np.ma.isMaskedArray(tensor):
        tensor = np.ma.filled(tensor.astype(float), np.nan)
    arrays: dict[str, Any] = {name: np.array(values) for name, values in names.items()}
    arrays["adjacency"] = _narrow(tensor)
    buffer = io.BytesIO()
    save = np.savez_compressed if arrays["adjacency"].nbytes > _COMPRESS_FROM else np.savez
    save(buffer, **arrays)
    return File("adjacency.npz", buffer.getvalue())


def _narrow(tensor: Any) -> Any:
    """Most tensors hold 0 and 1 in eight bytes each."""
    import numpy as np

    for dtype in (np.uint8, np.float16, np.float32):
        if np.dtype(dtype).itemsize < tensor.itemsize:
            with np.errstate(all="ignore"):
                if all(np.array_equal(m.astype(dtype), m, dtype != np.uint8) for m in tensor):
                    return tensor.astype(dtype)
    return tensor


def sparse(matrices: Sequence[Any], names: Names) -> File:
    """As a MATLAB cell array: the one format that the server reads and that stays sparse."""
    import numpy as np
    import scipy.io
    import scipy.sparse

    cells = np.empty(len(matrices), dtype=object)
    for t, matrix in enumerate(matrices):
        cells[t] = scipy.sparse.csc_matrix(matrix, dtype=float, copy=True)
        cells[t].sum_duplicates()
    texts = {name: np.array(values) for name, values in names.items()}
    buffer = io.BytesIO()
    scipy.io.savemat(buffer, {"adjacency": cells, **texts})
    return File("adjacency.mat", buffer.getvalue())


def check_shapes(matrices: Sequence[Any]) -> None:
    n = matrices[0].shape[0]
    for t, matrix in enumerate(matrices):
        if matrix.shape != (n, n):
            raise InvalidInputError(
                f"Matrix {t} has the shape {matrix.shape}, but each must be ({n}, {n}): square, "
                "with the same nodes in the same order."
            )
