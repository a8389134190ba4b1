"""From rows with their snapshots to a network: weights, direction and what is unobserved."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from core.errors import InputError
from core.network import Network, entry_keys
from core.readers.context import Context, listing
from core.readers.events import Events
from core.readers.snapshots import Snapshots
from core.readers.values import natural_order, positions, trim

Rows = NDArray[np.int32]  # of (snapshot, source, target)


def named_nodes(events: Events, snapshots: Snapshots | None = None) -> pl.Series:
    """The distinct nodes that the events name, within the range of time if one is given."""
    names = [trim(pl.Series(events.nodes, dtype=pl.String))]
    inside = (
        None if snapshots is None or snapshots.first.min(initial=0) >= 0 else snapshots.first >= 0
    )
    for column in (events.source, events.target):
        column.check_names()
        names.append(
            column.values if inside is None else column.values[np.unique(column.codes[inside])]
        )
    distinct = pl.concat(names).unique(maintain_order=True)
    return distinct.filter(distinct != "")


def assemble(
    events: Events, snapshots: Snapshots, unobserved: Events | None, context: Context
) -> Network:
    options = context.options
    directed = bool(
        context.choices.get("directed") if options.directed is None else options.directed
    )
    absent = options.absent or context.choices.get("absent", "zero")
    context.choices |= {"directed": directed, "absent": absent}
    names = named_nodes(events, snapshots)
    context.limits.check("max_nodes", len(names), "The number of nodes")
    names = names if events.nodes_ordered else natural_order(names)
    nodes = names.to_list()
    rows, weights, hidden = _rows(events, snapshots, names, context)
    if len(hidden):  # an edge seen in one direction outweighs the other's gap
        hidden = hidden[~_among(hidden, rows, len(nodes), directed)]
    if unobserved is not None:
        listed = _listed(unobserved, snapshots, names, context)
        at_listed = _among(rows, listed, len(nodes), directed)
        rows, weights = _drop(at_listed, rows, weights, "Rows at unobserved pairs", context)
        hidden = np.concatenate([hidden, listed])
    if options.reciprocal:
        one_way = ~_among(rows, rows[:, [0, 2, 1]], len(nodes), directed=True)
        rows, weights = _drop(one_way, rows, weights, "Rows with none the other way", context)
    network = Network.build(
        nodes,
        snapshots.labels,
        rows,
        weights,
        directed=directed,
        unobserved=hidden,
        attributes=_attributes(events, nodes),
    )
    merged = "Rows merged with another of the same pair and snapshot"
    context.count(
        merged + ("" if directed else ", in either direction"), len(rows) - network.n_edges
    )
    if not np.isfinite(network.weights.sum()):
        raise InputError("The weights are too large to add up. Scale them, or set weight=none.")
    network = _heavy_enough(network, context)
    if not network.n_edges:
        raise InputError(" ".join(["No edges are left.", *context.notes]))
    network = _without_empty(network, context)
    _note_oddities(network, names, context)
    return replace(network, presence=network.activity()) if absent == "unobserved" else network


def _rows(
    events: Events, snapshots: Snapshots, names: pl.Series, context: Context
) -> tuple[Rows, NDArray[np.float64] | None, Rows]:
    """The rows that make edges, their weights, and the rows that mark unobserved pairs."""
    i, j = (c.by_row(positions(c.values, names)) for c in (events.source, events.target))
    rows, weights = np.stack([snapshots.first, i, j]).T, events.weights
    outside, loops = snapshots.first < 0, i == j
    context.count("Rows dropped as outside the range from first to last", outside.sum())
    skip, is_hidden = outside | loops, np.zeros(len(i), bool)
    if weights is not None and not (positive := weights > 0).all():
        is_hidden = np.isnan(weights) & ~skip
        context.count("Rows dropped for a negative weight", ((weights < 0) & ~skip).sum())
        context.count("Rows dropped for a weight of 0", ((weights == 0) & ~skip).sum())
        loops &= positive  # one of weight 0 only says that its node and snapshot exist
        skip |= ~positive
    context.count("Self-loops dropped", (loops & ~outside).sum())
    hidden, _ = _spread(rows, None, is_hidden, snapshots, context)
    return *_spread(rows, weights, ~skip, snapshots, context), hidden


def _spread(
    rows: Rows,
    weights: NDArray[np.float64] | None,
    keep: NDArray[np.bool_],
    snapshots: Snapshots,
    context: Context,
) -> tuple[Rows, NDArray[np.float64] | None]:
    """The rows to keep, a spell once for each of its snapshots."""
    if snapshots.last is None:
        if keep.all():
            return rows, weights
        return rows.T.compress(keep, axis=1).T, None if weights is None else weights[keep]
    lengths = np.where(keep, snapshots.last - snapshots.first + 1, 0)
    what = "With each spell in all its snapshots, the number of edges"
    context.limits.check("max_edges", lengths.sum(), what, "Set a wider bin.")
    rows = np.repeat(rows, lengths, axis=0)
    rows[:, 0] += np.arange(len(rows)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return rows, None if weights is None else np.repeat(weights, lengths)


def _drop(
    bad: NDArray[np.bool_],
    rows: Rows,
    weights: NDArray[np.float64] | None,
    why: str,
    context: Context,
) -> tuple[Rows, NDArray[np.float64] | None]:
    context.count(f"{why}, dropped", bad.sum())
    return rows[~bad], None if weights is None else weights[~bad]


def _listed(unobserved: Events, snapshots: Snapshots, names: pl.Series, context: Context) -> Rows:
    t = snapshots.locate(unobserved.time)[unobserved.time.codes]
    ends = []
    for column in (unobserved.source, unobserved.target):
        index = positions(column.values, names)
        wanted = np.bincount(column.codes[t >= 0], minlength=len(index)) > 0
        column.refuse((index < 0) & wanted, "is no node. Mend it, or list it in a table of nodes.")
        ends.append(index[column.codes])
    context.count("Unobserved pairs dropped as outside the snapshots", (t < 0).sum())
    return np.stack([t, *ends], axis=1)[t >= 0]


def _among(rows: Rows, others: Rows, n_nodes: int, directed: bool) -> NDArray[np.bool_]:
    keys, other_keys = (pl.Series(entry_keys(r, n_nodes, directed)) for r in (rows, others))
    return keys.is_in(other_keys.implode()).to_numpy()


def _heavy_enough(network: Network, context: Context) -> Network:
    light = network.weights < context.options.min_weight
    if context.options.reciprocal and network.directed:
        pairs = entry_keys(network.edges, network.n_nodes)
        light = np.isin(pairs, pairs[light])
    context.count("Edges dropped as lighter than min_weight", light.sum())
    if not light.any():
        return network
    return replace(network, edges=network.edges[~light], weights=network.weights[~light])


def _without_empty(network: Network, context: Context) -> Network:
    filled = np.diff(network.offsets) > 0
    if context.options.empty == "keep" or filled.all():
        context.count("Snapshots with no edge, kept (empty=drop leaves them out)", (~filled).sum())
        return network
    context.count("Snapshots dropped for having no edge", (~filled).sum())
    edges, hidden = network.edges.copy(), network.unobserved[filled[network.unobserved[:, 0]]]
    for entries in (edges, hidden):
        entries[:, 0] = (np.cumsum(filled) - 1)[entries[:, 0]]
    times = [label for label, keep in zip(network.times, filled, strict=True) if keep]
    presence = np.minimum(network.presence, len(times) - 1)
    return replace(network, times=times, edges=edges, unobserved=hidden, presence=presence)


def _attributes(events: Events, nodes: list[str]) -> dict[str, list[str | None]]:
    """An attribute cannot be called `node`, which heads the names in a table of nodes."""
    return {
        "node_attribute" if name == "node" else name: [values.get(node) for node in nodes]
        for name, values in events.attributes.items()
    }


def _note_oddities(network: Network, names: pl.Series, context: Context) -> None:
    context.count("Nodes with no edge", len(network.isolated()))
    context.count("Pairs unobserved in a snapshot", len(network.unobserved))
    folded = names.str.normalize("NFKC").str.to_lowercase()
    folded = folded.str.replace_all(r"[\s'‘’\"“”]|\.$", "").str.replace_all("[–—‐−]", "-")
    if len(alike := names.filter(folded.is_duplicated())):
        shown = listing(natural_order(alike).to_list(), 6)
        context.note(f"Names that look alike were kept as different nodes: {shown}.")
