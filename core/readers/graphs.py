"""Reads dynamic GEXF, and GEXF or GraphML with one file for each snapshot."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import polars as pl
from defusedxml import DefusedXmlException, ElementTree

from core.errors import InputError
from core.readers import Upload, headers
from core.readers.context import Context, parsing
from core.readers.edgelists import snapshot_names
from core.readers.events import Events
from core.readers.tables import spend_tree
from core.readers.values import Column, numbers, trim


class Spell(NamedTuple):
    start: str = ""  # "" is no bound
    end: str = ""
    open_ended: bool = False
    weight: str = "1"


class Edge(NamedTuple):
    source: str
    target: str
    spells: list[Spell]


@dataclass
class Graph:
    format: str
    directed: bool
    nodes: dict[str, dict[str, str]] = field(default_factory=dict)  # the attributes, by id
    edges: list[Edge] = field(default_factory=list)


def read_graphs(files: Sequence[Upload], context: Context) -> Events:
    rows, attributes = [], dict[str, dict[str, str]]()
    nodes: list[str] = []
    for number, file in enumerate(files):
        graph = _parse(file, context)
        names = _node_names(graph)
        nodes += names.values()
        for node, values in graph.nodes.items():
            for attribute, value in values.items():
                attributes.setdefault(attribute, {})[names[node]] = value
        for k, edge in enumerate(graph.edges, 1):
            ends = [names.get(node, node) for node in (edge.source, edge.target)]
            rows += [(number, k, *ends, *spell) for spell in edge.spells]
        context.choices["format"] = graph.format
        context.choices["directed"] = context.choices.get("directed") or graph.directed
    if not rows:
        raise InputError(f"{files[0].name} has no edges.")
    context.choices |= {"n_files": len(files), "n_rows": len(rows)}
    frame = pl.DataFrame(rows, ["file", "edge", "source", "target", *Spell._fields], orient="row")

    def place(row: int) -> str:
        return f"Edge {frame['edge'][row]:,} of {files[frame['file'][row]].name}"

    source, target, start, end, weight = (
        Column.encode(name, frame[name], place, from_table=False)
        for name in ("source", "target", "start", "end", "weight")
    )
    for column in (source, target):
        column.refuse(column.values == "", "must name a node.")
    weights = None
    if context.options.weight != "none":
        weights = numbers(weight, "point", None)
        weight.refuse(~np.isfinite(weights), "is not a number. Mend it, or set weight=none.")
        weights = weights[weight.codes]
    events = Events(source, target, start, weights, nodes=nodes, attributes=attributes)
    if ((start.values != "").any() or (end.values != "").any()) and context.options.time != "none":
        if (frame["start"] == frame["end"]).all() and (start.values != "").all():
            return events
        return replace(events, until=end, open_ended=frame["open_ended"].to_numpy())
    if len(files) == 1:
        raise InputError(
            f"{files[0].name} has no times. Upload one file per snapshot, or give each edge a time."
        )
    labels = Column.of("the file names", snapshot_names([f.name for f in files]), "The upload")
    return replace(events, time=replace(labels, codes=frame["file"].to_numpy()), times_are="names")


def _parse(file: Upload, context: Context) -> Graph:
    spend_tree(file.content, context, "Export the edges as CSV.")
    with parsing(file.name, "XML"):
        try:
            root = ElementTree.fromstring(file.content.lstrip())
        except DefusedXmlException as error:
            raise InputError(
                f"{file.name} declares XML entities, which are not read. Export it without them."
            ) from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    graphs = root.findall("graph")
    if root.tag not in ("gexf", "graphml") or len(graphs) != 1:
        raise InputError(f"{file.name} is XML, but not GEXF or GraphML with one graph in it.")
    return _gexf(graphs[0], context) if root.tag == "gexf" else _graphml(root, graphs[0], context)


def _node_names(graph: Graph) -> dict[str, str]:
    """Names or labels if they tell all nodes apart, since programs renumber ids at each export."""
    for attribute in ("name", "label"):
        texts = [values.get(attribute, "") for values in graph.nodes.values()]
        names = trim(pl.Series(texts, dtype=pl.String))
        if names.n_unique() == len(texts) and (names != "").all():
            for values in graph.nodes.values():
                del values[attribute]
            return dict(zip(graph.nodes, names, strict=True))
    return dict(zip(graph.nodes, trim(pl.Series(list(graph.nodes), dtype=pl.String)), strict=True))


def _edge(edge: Element, spells: list[Spell], context: Context) -> Edge:
    context.spend("max_edges", len(spells), "The number of spells")
    return Edge(edge.get("source", ""), edge.get("target", ""), spells)


def _pick(role: str, titles: dict[str, str], context: Context) -> str | None:
    """The id of the edge attribute that holds the time or the weight."""
    given, names = getattr(context.options, role), list(titles.values())
    find = headers.time_columns if role == "time" else headers.weight_columns
    found = find(names) if given is None else [k for k, name in enumerate(names) if name == given]
    if len({names[k] for k in found}) > 1 or (not found and given not in (None, "none", "weight")):
        raise InputError(f"Set {role} to one of the edges' attributes, {names!r:.300}, or to none.")
    if found:
        context.choices[role] = names[found[0]]
    return names[found[0]] if found else None


def _graphml(root: Element, element: Element, context: Context) -> Graph:
    keys = {key.get("id", ""): key for key in root.findall("key")}
    titles = {id: key.get("attr.name", id) for id, key in keys.items()}
    of_edges = {id: titles[id] for id, key in keys.items() if key.get("for") in ("edge", "all")}
    defaults = {titles[id]: text for id in of_edges if (text := keys[id].findtext("default"))}
    time, weight = (_pick(role, of_edges, context) or "" for role in ("time", "weight"))

    def data(item: Element) -> dict[str, str]:
        cells = ((d.get("key", ""), (d.text or "").strip()) for d in item.findall("data"))
        return {titles.get(key, key): text for key, text in cells if text}

    graph = Graph("graphml", element.get("edgedefault") == "directed")
    graph.nodes = {node.get("id", ""): data(node) for node in element.iter("node")}
    for edge in element.iter("edge"):
        values = data(edge)
        when, size = (values.get(name, defaults.get(name, "")) for name in (time, weight))
        graph.edges.append(_edge(edge, [Spell(when, when, False, size or "1")], context))
    return graph


def _gexf(element: Element, context: Context) -> Graph:
    titles = {
        kind: {
            attribute.get("id", ""): attribute.get("title", "")
            for attribute in element.findall(f"attributes[@class='{kind}']/attribute")
        }
        for kind in ("node", "edge")
    }
    time, weight = (_pick(role, titles["edge"], context) for role in ("time", "weight"))
    graph, lives = Graph("gexf", element.get("defaultedgetype") == "directed"), {}
    for node in element.iter("node"):
        id, values = node.get("id", ""), node.findall("attvalues/attvalue")
        static = ((v.get("for", ""), v.get("value", "")) for v in values if not _bounds(v))
        graph.nodes[id] = {titles["node"].get(key, key): value for key, value in static}
        graph.nodes[id] |= {"label": node.get("label", "")} if node.get("label") else {}
        lives[id] = _spells(node)
    for edge in element.iter("edge"):
        spells = _edge_spells(edge, titles["edge"], time, weight, context)
        if not all(spell.start and spell.end for spell in spells):  # it lasts while its nodes do
            for life in filter(
                None, (lives.get(edge.get(end, "")) for end in ("source", "target"))
            ):
                spells = _overlaps(spells, life, context)
        graph.directed |= edge.get("type") == "directed"
        graph.edges.append(_edge(edge, spells, context))
    return graph


def _edge_spells(
    edge: Element, titles: dict[str, str], time: str | None, weight: str | None, context: Context
) -> list[Spell]:
    named = [(titles.get(v.get("for", ""), v.get("for")), v) for v in edge.iter("attvalue")]
    sizes = [v for title, v in named if title == (weight or "weight")]
    fixed = [v.get("value", "") for v in sizes if not _bounds(v)] or [edge.get("weight", "1")]
    pieces = [s._replace(weight=v.get("value", "")) for v in sizes for s in _bounds(v)]
    changes = {piece.start for piece in pieces if piece.start}  # a new weight ends the old one
    pieces = [p._replace(open_ended=p.open_ended or p.end in changes) for p in pieces]
    stamps = [v.get("value", "") for title, v in named if time and title == time]
    spells = _spells(edge) or [Spell(stamp, stamp) for stamp in stamps]
    spells = [spell._replace(weight=fixed[0]) for spell in spells]
    if spells and pieces:
        return [part for spell in spells for part in _weighted(spell, pieces, context)]
    return spells or pieces or [Spell(weight=fixed[0])]


def _spells(element: Element) -> list[Spell]:
    inner = element.findall("spells/spell") + element.findall("slices/slice")
    return [spell for part in inner or [element] for spell in _bounds(part)]


def _bounds(element: Element) -> list[Spell]:
    """The times that an element's own attributes give, in any version of GEXF."""
    get = element.get
    stamps = re.findall(r"[^\s<>\[\],]+", get("timestamp") or get("timestamps") or "")
    intervals = re.findall(r"[\[(]([^,;]{0,99}),([^,;\])]{0,99})([\])])", get("intervals", ""))
    spells = [Spell(stamp, stamp) for stamp in stamps]
    spells += [Spell(start.strip(), end.strip(), mark == ")") for start, end, mark in intervals]
    start, end = get("start") or get("startopen"), get("end") or get("endopen")
    if start or end:
        spells.append(Spell(start or "", end or "", get("endopen") not in (None, "false")))
    return [s._replace(start=_bounded(s.start), end=_bounded(s.end)) for s in spells]


def _bounded(time: str) -> str:
    return "" if time.lower().lstrip("+-") in ("inf", "infinity") else time


def _order(time: str, unbounded: float) -> tuple[float, str]:
    """GEXF has numbers, and ISO dates, which sort as text."""
    try:
        return float(time or unbounded), ""
    except ValueError:
        return 0, time


def _overlaps(spells: list[Spell], others: list[Spell], context: Context) -> list[Spell]:
    # Comparing two spells takes as long as reading some twenty cells.
    context.spend("max_cells", 20 * len(spells) * len(others), "The work of matching spells")
    found = []
    for spell, other in product(spells, others):
        start = max(spell.start, other.start, key=lambda time: _order(time, -math.inf))
        shorter = min(spell, other, key=lambda s: _order(s.end, math.inf))
        if _order(start, -math.inf) <= _order(shorter.end, math.inf):
            found.append(Spell(start, shorter.end, shorter.open_ended, spell.weight))
    return found


def _weighted(spell: Spell, pieces: list[Spell], context: Context) -> list[Spell]:
    """A spell, split as its changing weight is, if that is given from its start to its end."""
    parts = _overlaps(pieces, [spell], context)
    if spell.start == spell.end:
        parts = parts[-1:]
    else:  # a piece that only touches the spell belongs to its neighbour
        points = {piece.start for piece in pieces if piece.start == piece.end}
        parts = [part for part in parts if part.start != part.end or part.start in points]
    if spell.start in {part.start for part in parts} and spell.end in {part.end for part in parts}:
        return parts
    context.count("Spells whose changing weight did not cover them, and was not used", 1)
    return [spell]
