"""Turns sheets into events, whatever format they came from."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby

import numpy as np
import polars as pl
from numpy.typing import NDArray

from core.errors import InputError
from core.readers import headers
from core.readers.context import Context, listing
from core.readers.events import Events
from core.readers.grid import Sheet
from core.readers.roles import Roles, find_roles
from core.readers.values import Column, clean, is_missing, numbers, positions

# Columns that say something of the whole table: ours, and Gephi's Type.
SETTINGS = {
    ("directed", "true"): ("directed", True),
    ("type", "directed"): ("directed", True),
    ("absent", "unobserved"): ("absent", "unobserved"),
}


def read_edges(sheets: Sequence[Sheet], context: Context) -> Events:
    sheets = [_melted(sheet, len(sheets) > 1, context) for sheet in sheets]
    frame, titles = _gather(sheets, context)
    names = [sheet.name for sheet in sheets]
    context.choices |= {"n_files": len(sheets), "n_rows": len(frame)}
    columns = _columns(frame, titles, names)
    keep = _complete_rows(columns, context)
    if not keep.all():
        frame = frame.filter(keep)
        columns = _columns(frame, titles, names)
    source, target = _same_kind(columns["source"], columns["target"])
    events = Events(source, target, columns.get("time", source), until=columns.get("until"))
    events = replace(events, weights=_weights(columns, context))
    if "time" not in columns:
        labels = Column.of("the file names", snapshot_names(names), "The upload")
        time = replace(labels, codes=frame["file"].to_numpy())
        return replace(events, time=time, times_are="names")
    if "snapshot_index" in columns and not events.until:
        return _in_given_order(events, columns["snapshot_index"])
    if len(sheets) == 1 and titles["time"] in sheets[0].orders and not events.until:
        ranks = positions(events.time.values, sheets[0].orders[titles["time"]])
        return _in_given_order(events, replace(events.time, values=pl.Series(ranks)))
    return events


def snapshot_names(paths: list[str]) -> list[str]:
    """File names without their endings, and with folders only where they are needed."""
    paths = [re.sub(r"\.[A-Za-z][A-Za-z0-9]{0,7}$", "", path) for path in paths]
    for part in (r"[^/\\]*$", r"[^/\\]*(?=[/\\][^/\\]*$)", r".*"):
        labels = clean(pl.Series([(re.findall(part, p[-300:]) or [""])[0] for p in paths]))
        if labels.n_unique() == len(paths) and (labels != "").all():
            return labels.to_list()
    raise InputError(f"Each file needs a name of its own, to label its snapshot: {listing(paths)}.")


def _gather(sheets: Sequence[Sheet], context: Context) -> tuple[pl.DataFrame, dict[str, str]]:
    """One frame with a column for each role, and what the first file calls each."""

    def layout(k: int) -> tuple[list[str], int]:
        return sheets[k].names or [], sheets[k].width

    parts: list[tuple[Sheet, Roles]] = []
    filled = [k for k, sheet in enumerate(sheets) if len(sheet.cells)]
    for _, same in groupby(sorted(filled, key=layout), layout):
        files = list(same)
        cells = [sheets[k].cells.with_columns(file=pl.lit(k, pl.UInt32)) for k in files]
        joined = pl.concat(cells)
        sheet = replace(sheets[files[0]], cells=joined.drop("file"))
        roles = find_roles(sheet, context.options, len(sheets) > 1)
        if sheet.names is None and context.options.header is None and len(files) > 1:
            _refuse_unknown_header([sheets[k] for k in files], sheet.cells, roles)
        parts.append((replace(sheet, cells=joined), roles))
    if not parts:
        raise InputError(f"There are no rows of edges in {listing([s.name for s in sheets])}.")
    frames = [_by_role(sheet, roles, context) for sheet, roles in parts]
    for role in ("time", "weight", "until"):
        has = [role in frame for frame in frames]
        if any(has) and not all(has):
            raise InputError(
                f"{parts[has.index(True)][0].name} has a {role} column, and "
                f"{parts[has.index(False)][0].name} has none. Give all files the same columns, or "
                f"set {role}=none."
            )
    sheet, roles = parts[0]
    if "time" in frames[0] and len(sheets) > 1 and sheet.choices.get("sheet"):
        names = listing([other.name for other in sheets])
        if len({other.choices.get("sheet") for other in sheets}) > 1:
            raise InputError(f"Several sheets hold edges with times: {names}. Set sheet.")
    titles = {role: "+".join(map(sheet.title, columns)) for role, columns in _listed(roles).items()}
    context.choices |= sheet.choices | titles | {"header": sheet.names is not None}
    return pl.concat(frames, how="diagonal"), titles


def _refuse_unknown_header(sheets: list[Sheet], cells: pl.DataFrame, roles: Roles) -> None:
    """Two words that open every file, and stand nowhere else, are hardly an edge."""
    ends = [str(roles.source), str(roles.target)]
    (first, *others) = {sheet.cells.select(ends).row(0) for sheet in sheets}
    if others or any(headers.is_value(cell or "0") for cell in first):
        return
    n_mentions = sum(int(cells[end].is_in(first).sum()) for end in ends)
    if n_mentions == 2 * len(sheets) and len(cells) > len(sheets):
        raise InputError(
            f"Every file begins with {listing([*first])}, which may be a header or an edge. Set "
            "header=true or header=false."
        )


def _listed(roles: Roles) -> dict[str, list[int]]:
    single = {r: getattr(roles, r) for r in ("source", "target", "until", "weight")}
    listed = {role: [k] for role, k in single.items() if k is not None}
    return listed | ({"time": roles.time} if roles.time else {})


def _by_role(sheet: Sheet, roles: Roles, context: Context) -> pl.DataFrame:
    listed = _listed(roles)
    used = {k for columns in listed.values() for k in columns}
    ignored = []
    for k in range(sheet.width - 1):  # the last is "file"
        name, cells = sheet.title(k), sheet.cells[str(k)]
        if k in used or cells.null_count() == len(cells) or (sheet.names and not sheet.names[k]):
            continue
        setting = SETTINGS.get((name.lower(), (cells[0] or "").strip().lower()))
        is_flag = name == "observed" and {*cells.unique().str.to_lowercase()} <= {"true", "false"}
        if setting and cells.n_unique() == 1:
            context.choices[setting[0]] = setting[1]
        elif is_flag or name == "snapshot_index":
            listed[name] = [k]
        elif (cells != "").any():
            ignored.append(name)
    if ignored:
        cure = " To take one as the weight, set weight." if roles.weight is None else ""
        context.note(f"Columns not used: {listing(ignored)}.{cure}")
    joined = {
        role: pl.concat_str([pl.col(str(k)).str.strip_chars() for k in columns], separator=" ")
        if len(columns) > 1
        else pl.col(str(columns[0]))
        for role, columns in listed.items()
    }
    return sheet.cells.select("file", "row", **joined)


def _columns(frame: pl.DataFrame, titles: dict[str, str], files: list[str]) -> dict[str, Column]:
    file, row = frame["file"], frame["row"]

    def place(r: int) -> str:
        return f"Row {row[r]:,} of {files[file[r]]}"

    cells = frame.drop("file", "row")
    with ThreadPoolExecutor() as pool:  # the dearest step, and polars gives a column one core
        encoded = pool.map(lambda c: Column.encode(titles.get(c.name, c.name), c, place), cells)
    return dict(zip(cells.columns, encoded, strict=True))


def _complete_rows(columns: dict[str, Column], context: Context) -> NDArray[np.bool_]:
    """Rows with a blank where a value is needed are refused, or dropped if the user says so."""
    blank = {role: (columns[role].values == "").to_numpy() for role in ("source", "target")}
    needed = ("weight",) if "snapshot_index" in columns else ("time", "weight")
    blank |= {role: is_missing(columns[role].values) for role in needed if role in columns}
    if not any(values.any() for values in blank.values()):
        return np.ones(1, bool)
    lacks = np.array([values[columns[role].codes] for role, values in blank.items()])
    broken = lacks.any(axis=0) & ~lacks.all(axis=0)
    if broken.any() and context.options.incomplete == "refuse":
        row = int(broken.argmax())
        role = list(blank)[lacks[:, row].argmax()]
        cure = ", or weight=none to ignore all weights" if role == "weight" else ""
        raise InputError(
            f"{columns[role].place(row)} has no {role} in column {columns[role].name!r}. Rows that "
            f"lack a value: {broken.sum():,}. Set incomplete=drop to leave them out{cure}."
        )
    context.count("Rows dropped for lack of a node, time or weight", lacks.any(axis=0).sum())
    if lacks.any(axis=0).all():
        raise InputError("Every row lacks a node, a time or a weight.")
    return np.asarray(~lacks.any(axis=0))


def _same_kind(source: Column, target: Column) -> tuple[Column, Column]:
    """pandas writes 7.0 for 7 throughout a column of integers that once had a gap."""
    for one, other in ((source, target), (target, source)):
        is_float = one.values.str.contains(r"^[0-9]+\.0$").all()
        if is_float and other.values.str.contains(r"^[0-9]+$").all():
            one = replace(one, values=one.values.str.strip_suffix(".0"))
            return (one, target) if other is target else (source, one)
    return source, target


def _weights(columns: dict[str, Column], context: Context) -> NDArray[np.float64] | None:
    weights = None
    if column := columns.get("weight"):
        flags = column.values.replace(["TRUE", "True", "true"], ["1"] * 3)
        column = replace(column, values=flags.replace(["FALSE", "False", "false"], ["0"] * 3))
        values = numbers(column, context.options.decimal, context.choices.get("separator"))
        column.refuse(~np.isfinite(values), "is not a number. Mend it, or set weight=none.")
        weights = column.by_row(values)
    if observed := columns.get("observed"):
        hidden = (observed.values.str.to_lowercase() == "false").to_numpy()[observed.codes]
        weights = np.where(hidden, np.nan, 1.0 if weights is None else weights)
    return weights


def _in_given_order(events: Events, index: Column) -> Events:
    time = events.time
    places = index.values.cast(pl.Float64, strict=False)
    index.refuse(places.is_null(), "is not a number.")
    time.refuse(time.values == "", "is no label.")
    of_label = np.zeros(len(time.values))
    of_label[time.codes] = places.to_numpy()[index.codes]
    order = np.argsort(of_label, kind="stable")
    time = replace(time, values=time.values[order], codes=np.argsort(order)[time.codes])
    return replace(events, time=time, times_are="ordered")


def _melted(sheet: Sheet, several: bool, context: Context) -> Sheet:
    """An adjacency matrix as a list of its entries. Any other sheet stays as it is."""
    cells, n = sheet.cells, len(sheet.cells)
    if n < 2 or n not in (sheet.width, sheet.width - 1) or context.options.source:
        return sheet
    labelled = sheet.width > n
    names = sheet.names[labelled:] if sheet.names else [str(k) for k in range(n)]
    entries = pl.concat([cells[str(k + labelled)].alias("weight") for k in range(n)])
    entries = clean(entries).fill_null("")
    blank = is_missing(entries)
    weights = entries.cast(pl.Float64, strict=False).to_numpy()
    if labelled:
        is_matrix = bool(sheet.names) and clean(cells["0"]).to_list() == names
    else:
        is_matrix = n > 5 or (several and not np.nan_to_num(weights[:: n + 1]).any())
        is_matrix &= not (headers.end_pairs(names, headers.ENDS) or headers.time_columns(names))
    if not is_matrix or (np.isnan(weights) & ~blank).any():
        return sheet
    context.note("Square tables were read as adjacency matrices.")
    target, source = np.divmod(np.arange(n * n), n)
    nodes, matrix = pl.Series(names), weights.reshape(n, n)
    mirrored = context.merges_directions and np.array_equal(matrix, matrix.T, equal_nan=True)
    melted = pl.DataFrame(
        {
            "row": cells["row"][source],
            "0": nodes[source],
            "1": nodes[target],
            "2": entries.set(pl.Series(blank), "0"),
            "3": pl.Series(~blank | (entries == "").to_numpy()).cast(pl.String),
        }
    )
    wanted = ((weights != 0) & ((source < target) | (not mirrored))) | (source == target)
    melted = melted.filter(wanted)
    return replace(sheet, cells=melted, names=["source", "target", "weight", "observed"])
