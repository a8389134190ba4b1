"""The one path from uploads to a network: unpack, read events, cut time, assemble."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.errors import InputError
from core.readers import Limits, ReadAs, Reading, ReadOptions, Upload, headers
from core.readers.assemble import assemble, named_nodes
from core.readers.context import Context, listing, printable
from core.readers.edgelists import read_edges
from core.readers.events import Events
from core.readers.grid import Sheet
from core.readers.nodes import matches, read_nodes
from core.readers.roles import named_columns
from core.readers.sides import KONECT_TWO_MODE, Sides, find_sides
from core.readers.snapshots import cut
from core.readers.tables import read_sheets
from core.readers.unpack import unpack

File = tuple[str, Upload]  # with its format

FAMILIES = {"npy": "tensor", "mat": "tensor", "xml": "graph"}
# What published archives hold beside their edges, and what they call a table of nodes.
PAPERS = r"(?i)(^|/)((read.?me|licen[cs]e|citation|copying|gprops)[^/]*|(meta|ent)\.[^/]*)$"
PAPERS += r"|\.(md|pdf|docx?|rtf|html?|png|jpe?g|py|r|m|bib)$"
NODE_WORDS = {"nodes", "nodelist", "vertices", "metadata", "attributes"}


def read(
    uploads: Sequence[Upload],
    options: ReadOptions,
    limits: Limits,
    nodes: Upload | None,
    unobserved: Upload | None,
) -> Reading:
    size = sum(len(upload.content) for upload in (*uploads, nodes, unobserved) if upload)
    limits.check("max_upload_bytes", size, "The upload's size in bytes")
    context = Context(options, limits)
    with np.errstate(all="ignore"):  # whatever overflows is refused further on
        files = _without_papers(
            [file for upload in uploads for file in _open(upload, context)], context
        )
        events, beside = _read_events(files, context)
        if sides := _sides(events, files, context):
            events = sides.mark(events)
        if nodes is not None or beside is not None:
            events = _with_nodes(events, nodes, beside, context)
        hidden = _read_unobserved(unobserved, context) if unobserved else None
        if sides and hidden:
            hidden = sides.mark_alike(hidden)
        network = assemble(events, cut(events, context), hidden, context)
    echoed = {"timezone", "empty", "first", "last", "reciprocal", "min_weight"}
    read_as = ReadAs(**options.model_dump(include=echoed), **context.choices)
    read_as.attributes = list(network.attributes)
    return Reading(network, read_as, context.notes)


def _open(upload: Upload, context: Context) -> list[File]:
    name = printable(upload.name[-300:]).strip() or "the file"
    files = list(unpack(Upload(name, upload.content), context))
    if not files:
        raise InputError(f"{name} is an archive with no files in it.")
    return files


def _without_papers(files: list[File], context: Context) -> list[File]:
    if not files:
        raise InputError("There is no file to read.")
    data = [(kind, file) for kind, file in files if not re.search(PAPERS, file.name)] or files
    if len(data) < len(files):
        skipped = [file.name for _, file in files if re.search(PAPERS, file.name)]
        context.note(f"Files not read: {listing(skipped)}.")
    return data


def _read_events(files: list[File], context: Context) -> tuple[Events, Sheet | None]:
    """The events, and the table of nodes that came with them, if one did."""
    families = {FAMILIES.get(kind, "table") for kind, _ in files}
    if len(families) > 1:
        raise InputError(
            f"The files are of different kinds: {listing([file.name for _, file in files])}. "
            "Upload only tables, only tensors or only graph files, and node attributes as nodes."
        )
    # SciPy and the XML parser are slow to import, and most uploads need neither.
    if families == {"tensor"}:
        from core.readers.tensors import read_tensor

        return read_tensor(files, context), None
    if families == {"graph"}:
        from core.readers.graphs import read_graphs

        return read_graphs([file for _, file in files], context), None
    asked = named_columns(context.options)
    sheets = [sheet for file in files for sheet in _filled(read_sheets(*file, context, asked))]
    of_nodes = [sheet for sheet in sheets if _lists_nodes(sheet)]
    of_edges = [sheet for sheet in sheets if not _lists_nodes(sheet)]
    if not of_edges:
        return read_edges(sheets, context), None
    if len(of_nodes) > 1:
        context.note(f"Tables of nodes not read: {listing([s.name for s in of_nodes])}.")
    if len(of_edges) > 1 and len(files) == 1:
        of_edges = _edge_sheets(of_edges, context)
    return read_edges(of_edges, context), of_nodes[0] if len(of_nodes) == 1 else None


def _sides(events: Events, files: list[File], context: Context) -> Sides | None:
    if files[0][0] in FAMILIES:  # tensors and graph files say themselves which nodes there are
        return None
    return find_sides(events, bool(re.match(KONECT_TWO_MODE, files[0][1].content)), context)


def _filled(sheets: list[Sheet]) -> list[Sheet]:
    """A workbook often has sheets that nobody used."""
    return [sheet for sheet in sheets if sheet.width] or sheets[:1]


def _has_ends(sheet: Sheet) -> bool:
    return bool(headers.end_pairs(sheet.names or [], headers.ENDS))


def _lists_nodes(sheet: Sheet) -> bool:
    words = {*headers.words(sheet.name.rpartition("/")[2])}
    return bool(words & NODE_WORDS) and "edges" not in words and not _has_ends(sheet)


def _edge_sheets(sheets: list[Sheet], context: Context) -> list[Sheet]:
    """A workbook's sheets, without those of notes."""
    tables = [s for s in sheets if _has_ends(s)] or [s for s in sheets if s.width > 1] or sheets
    if others := [s.name for s in sheets if s.name not in {table.name for table in tables}]:
        context.note(f"Sheets not read: {listing(others)}.")
    return tables


def _aside(context: Context) -> Context:
    """A context for a second table: it shares notes and limits, but not the edges' layout."""
    shared = context.options.model_dump(include={"encoding", "comments", "incomplete"})
    return replace(context, options=ReadOptions(**shared), choices={})


def _side_sheet(upload: Upload, context: Context, spaces: bool = True) -> Sheet:
    files = _without_papers(_open(upload, context), context)
    sheets = [s for file in files for s in _filled(read_sheets(*file, context, spaces=spaces))]
    if len(sheets) != 1:
        raise InputError(
            f"{files[0][1].name} must be one table: {listing([s.name for s in sheets])}."
        )
    return sheets[0]


def _with_nodes(
    events: Events, upload: Upload | None, sheet: Sheet | None, context: Context
) -> Events:
    known = named_nodes(events)
    if upload is not None:
        # A bare list of names has no separator, and its names may hold spaces.
        sheet = _side_sheet(upload, _aside(context), spaces=False)
        if not any(matches(sheet, known)):
            sheet = _side_sheet(upload, _aside(context))
    elif sheet is not None:
        usable = any(matches(sheet, known))
        context.note(f"{sheet.name} was {'read' if usable else 'not usable'} as a table of nodes.")
        sheet = sheet if usable else None
    if sheet is None:
        return events
    names, attributes = read_nodes(sheet, known, context)
    return replace(events, nodes=events.nodes + names, attributes=events.attributes | attributes)


def _read_unobserved(upload: Upload, context: Context) -> Events | None:
    aside = _aside(context)
    aside.options = aside.options.model_copy(update={"weight": "none", "until": "none"})
    sheet = _side_sheet(upload, aside)
    return read_edges([sheet], aside) if len(sheet.cells) else None
