"""Works out what kind of object the user gave, and turns it into files that the server reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stane_client import files, graphs, matrices
from stane_client.errors import InvalidInputError
from stane_client.files import File, is_frame, is_path
from stane_client.values import as_list, is_a, label, labels

_EDGE_COLUMNS = ("source", "target", "time", "weight")


@dataclass(frozen=True)
class Package:
    files: list[File]
    options: dict[str, Any]
    nodes: File | None = None


def pack(
    data: Any,
    options: dict[str, Any],
    node_names: Iterable[Any] | None,
    times: Iterable[Any] | None,
) -> Package:
    if isinstance(data, Mapping) and any(_is_graph(v) or _is_matrix(v) for v in data.values()):
        data, times = list(data.values()), list(data) if times is None else times
    data = _settled(data)
    given = {"nodes": node_names, "times": times}
    names = {key: labels(as_list(values)) for key, values in given.items() if values is not None}
    first = data[0] if isinstance(data, list) else None

    if _is_graph(first):
        return _pack_graphs(data, options, names)
    if _is_matrix(first):
        if not all(map(_is_matrix, data)):
            raise _mixed("matrices")
        matrices.check_shapes(data)
        if any(map(_is_sparse, data)):
            return Package([matrices.sparse(data, names)], options)
        import numpy as np

        stack = np.ma.stack if any(map(np.ma.isMaskedArray, data)) else np.stack
        tensor = stack([np.asarray(m) if isinstance(m, np.matrix) else m for m in data])
        return Package([matrices.dense(tensor, names)], {"time_axis": "first"} | options)
    if is_a(data, "numpy", "ndarray") and data.ndim == 3:
        return Package([matrices.dense(data, names)], options)
    if names:
        raise InvalidInputError(
            "`node_names` and `times` are for matrices and graphs. For a table, name the column of "
            "times with `time`."
        )
    if _is_graph(data):
        directed = {"directed": data.is_directed()}
        edges = graphs.timed_edges(data)
        return Package([edges], {**edges.options, **directed, **options}, graphs.node_table([data]))
    if _is_matrix(data) and data.shape[0] == data.shape[1]:
        raise InvalidInputError(
            "A square matrix is only one snapshot. Give a list, with one for each snapshot."
        )
    packed = _files(data, "edges", options.get("time", "time"))
    return Package(packed, {**packed[0].options, **options})


def pack_table(table: Any, stem: str) -> File:
    """The table of `nodes`, or of `unobserved` pairs."""
    if stem == "nodes" and isinstance(table, list) and all(isinstance(n, str) for n in table):
        return files.from_columns({"node": table}, stem)
    packed = _files(_settled(table), stem)
    if len(packed) > 1:
        raise InvalidInputError(f"`{stem}` must be one table.")
    return packed[0]


def _settled(data: Any) -> Any:
    """Any kind of array as NumPy's, and any other collection as a list that is not empty."""
    whole = is_path(data) or is_frame(data) or _is_graph(data) or _is_sparse(data)
    if whole or isinstance(data, bytes | Mapping) or hasattr(data, "read"):
        return data
    if hasattr(data, "__array__"):
        import numpy as np

        data = np.asanyarray(data)
        if data.ndim != 1 or data.dtype != object:
            return data
    if not isinstance(data, Iterable):
        raise _unknown(data)
    if not (items := list(data)):
        raise InvalidInputError("There is nothing to upload: the list is empty.")
    return items


def _files(data: Any, stem: str, time: Any = None) -> list[File]:
    if is_path(data):
        return files.from_paths([data])
    if isinstance(data, list) and all(map(is_path, data)):
        return files.from_paths(data)
    if isinstance(data, bytes):
        return [File(stem, data)]
    if is_frame(data):
        return [files.from_frame(data, stem, time)]
    if hasattr(data, "read"):
        return [files.from_stream(data, stem)]
    return [files.from_columns(_columns(data), stem)]


def _columns(data: Any) -> Mapping[Any, Sequence[Any]]:
    if isinstance(data, Mapping) and all(_depth(column) == 1 for column in data.values()):
        return {name: as_list(column) for name, column in data.items()}
    if is_a(data, "numpy", "ndarray") and data.dtype.names:
        return {name: as_list(data[name]) for name in data.dtype.names}
    if is_a(data, "numpy", "ndarray") and data.ndim == 2:
        return dict(zip(_edge_header({data.shape[1]}), map(as_list, data.T), strict=True))
    if isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
        return files.columns_of(data)
    if isinstance(data, list) and _depth(data) == 2 and all(hasattr(r, "__len__") for r in data):
        header = getattr(data[0], "_fields", None) or _edge_header(set(map(len, data)))
        return {name: [row[k] for row in data] for k, name in enumerate(header)}
    raise _unknown(data)


def _depth(value: Any) -> int:
    """How many axes a list or an array has, going by its first items."""
    if isinstance(value, list) and value:
        return 1 + _depth(value[0])
    return 1 if isinstance(value, tuple | range) else len(getattr(value, "shape", ()))


def _edge_header(widths: set[int]) -> Sequence[str]:
    if widths not in ({3}, {4}):
        raise InvalidInputError(
            "Rows must all be (source, target, time), or all (source, target, time, weight). For "
            "adjacency matrices, give a list of arrays, with one for each snapshot."
        )
    return _EDGE_COLUMNS[: widths.pop()]


def _pack_graphs(data: list[Any], options: dict[str, Any], names: matrices.Names) -> Package:
    if not all(map(_is_graph, data)):
        raise _mixed("graphs")
    if "nodes" in names:
        raise InvalidInputError("Graphs name their own nodes: leave `node_names` out.")
    times = names.get("times", [label(t) for t in range(len(data))])
    if len(set(times)) != len(times) or len(times) != len(data):
        raise InvalidInputError(f"`times` must be {len(data)} distinct labels: one for each graph.")
    edges = graphs.snapshot_edges(data, times, options.get("weight"))
    ours = {**edges.options, "directed": graphs.is_directed(data)}
    return Package([edges], ours | options | {"weight": "weight"}, graphs.node_table(data))


def _is_graph(value: object) -> bool:
    return is_a(value, "networkx", "Graph")


def _is_sparse(value: object) -> bool:
    return is_a(value, "scipy.sparse", "sparray", "spmatrix")


def _is_matrix(value: Any) -> bool:
    return _is_sparse(value) or (is_a(value, "numpy", "ndarray") and value.ndim == 2)


def _mixed(kind: str) -> InvalidInputError:
    return InvalidInputError(f"The list mixes {kind} with other things. Give one kind only.")


def _unknown(data: Any) -> InvalidInputError:
    kind = f"list of {type(data[0]).__name__}" if isinstance(data, list) else type(data).__name__
    return InvalidInputError(
        f"A {kind} like this cannot be uploaded. Give paths, one table with a row for each edge "
        "and a column of times, an array of shape (time, node, node), or a list with a NetworkX "
        "graph or a matrix for each snapshot."
    )
