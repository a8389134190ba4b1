"""NetworkX graphs as a table of edges and a table of nodes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

from stane_client import files
from stane_client.errors import InvalidInputError
from stane_client.files import File
from stane_client.values import label


def snapshot_edges(graphs: Sequence[Any], times: Sequence[str], weight: str | None) -> File:
    """One graph for each snapshot. `weight` is the edge attribute to use, or "none"."""
    names = node_names(graphs)
    if weight not in (None, "none") and not any(
        weight in attributes for graph in graphs for *_, attributes in graph.edges(data=True)
    ):
        raise InvalidInputError(f"No edge has the attribute {weight!r}, which `weight` names.")
    anyone = next(iter(names))
    columns: dict[str, list[Any]] = defaultdict(list)
    for index, (graph, time) in enumerate(zip(graphs, times, strict=True)):
        # A self-loop of weight 0 says that the snapshot exists, even if it is empty.
        edges = [(anyone, anyone, 0), *graph.edges(data=weight or "weight", default=1)]
        columns["source"] += [names[edge[0]] for edge in edges]
        columns["target"] += [names[edge[1]] for edge in edges]
        columns["time"] += [time] * len(edges)
        columns["weight"] += [edge[2] for edge in edges]
        columns["snapshot_index"] += [index] * len(edges)
    return files.from_columns(columns, "graphs")


def timed_edges(graph: Any) -> File:
    """One graph whose edges carry their times: each attribute becomes a column."""
    names = node_names([graph])
    records = [
        attributes | {"source": names[i], "target": names[j]}
        for i, j, attributes in graph.edges(data=True)
    ]
    return files.from_columns({"source": [], "target": []} | files.columns_of(records), "graph")


def node_table(graphs: Sequence[Any]) -> File:
    """Every node, with or without edges, and the latest value of each of its plain attributes."""
    found: dict[Any, dict[Any, Any]] = {}
    for graph in graphs:
        for node, attributes in graph.nodes(data=True):
            found.setdefault(node, {}).update(attributes)
    records = [{"node": label(node)} | _plain(attributes) for node, attributes in found.items()]
    return files.from_columns(files.columns_of(records), "nodes")


def is_directed(graphs: Sequence[Any]) -> bool:
    kinds = {graph.is_directed() for graph in graphs}
    if len(kinds) > 1:
        raise InvalidInputError("Some graphs are directed and some are not. Make them all alike.")
    return kinds.pop()


def node_names(graphs: Sequence[Any]) -> dict[Any, str]:
    names = {node: label(node) for node in dict.fromkeys(n for graph in graphs for n in graph)}
    if not names:
        raise InvalidInputError("The graphs have no nodes.")
    owners: dict[str, Any] = {}
    for node, name in names.items():
        if owners.setdefault(name.strip(), node) is not node:
            raise InvalidInputError(
                f"The nodes {owners[name.strip()]!r} and {node!r} would have the same name, since "
                "names are text. Relabel one of them."
            )
    return names


def _plain(attributes: Mapping[Any, Any]) -> dict[Any, Any]:
    return {
        "node_attribute" if key == "node" else key: value
        for key, value in attributes.items()
        if isinstance(value, str | Number)
    }
