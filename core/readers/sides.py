"""Two-mode tables: user 7 and item 7 are different nodes."""

import re
from dataclasses import dataclass, replace

import polars as pl

from core.readers import headers
from core.readers.context import Context
from core.readers.events import Events
from core.readers.values import Column

ACTORS = {
    *("user", "customer", "client", "person", "member", "student", "patient", "employee"),
    *("author", "actor", "editor", "reviewer", "reader", "visitor", "voter", "player"),
    *("director", "developer", "investor", "legislator", "participant", "pollinator"),
}
THINGS = {
    *("item", "product", "movie", "film", "book", "song", "track", "album", "video", "game"),
    *("page", "article", "paper", "post", "thread", "forum", "tag", "repo", "project", "ad"),
    *("event", "course", "venue", "location", "place", "business", "store", "bill", "plant"),
    *("group", "team", "club", "board", "committee", "company", "firm", "recipe", "question"),
}
ID_WORDS = {"id", "ids", "idx", "index", "no", "nr", "number", "key", "code"}
KONECT_TWO_MODE = rb"%\s*bip\b"  # the first line of that collection's two-mode files


@dataclass(frozen=True)
class Sides:
    """What goes before the names in each of the two columns."""

    source: str
    target: str

    def mark(self, events: Events) -> Events:
        source, target = _marked(events.source, self.source), _marked(events.target, self.target)
        return replace(events, source=source, target=target)

    def mark_alike(self, events: Events) -> Events:
        """For a second table, which may name the nodes as the edges did or as the network does."""
        if any(events.source.values.str.starts_with(p).any() for p in (self.source, self.target)):
            return events
        is_reversed = f"{_kind(events.source.name)}:" == self.target
        return (Sides(self.target, self.source) if is_reversed else self).mark(events)


def find_sides(events: Events, declared: bool, context: Context) -> Sides | None:
    """None if a name means the same node in both columns. `declared`: the file says two-mode."""
    titles = [events.source.name, events.target.name]
    kinds = [_kind(title) for title in titles]
    two_mode = context.options.two_mode
    if two_mode is None:
        unlike = declared or bool(ACTORS.intersection(kinds) and THINGS.intersection(kinds))
        two_mode = unlike and len(_in_both(events)) > 0
        if not unlike and _may_differ(titles, kinds) and _are_numbers(_in_both(events)):
            context.note(
                f"A number in both {titles[0]!r} and {titles[1]!r} was taken for one node. If "
                "they count different kinds of thing, set two_mode=true."
            )
    context.choices["two_mode"] = two_mode
    if not two_mode:
        return None
    source, target = kinds if all(kinds) and len({*kinds}) == 2 else ("source", "target")
    context.note(
        f"The two columns were taken for different kinds of node, named {source}:… and {target}:…. "
        "For one kind, set two_mode=false."
    )
    return Sides(f"{source}:", f"{target}:")


def _kind(title: str) -> str:
    """user_id, userId and USERID are all "user". A column without a name has no kind."""
    kind = "_".join(word for word in headers.words(title) if word not in ID_WORDS)
    bare = re.sub("(id|s)$", "", kind)
    return bare if bare in ACTORS | THINGS else "" if kind.isdigit() else kind


def _may_differ(titles: list[str], kinds: list[str]) -> bool:
    return all(kinds) and not headers.end_pairs(titles, headers.ENDS + headers.SHORT_ENDS)


def _in_both(events: Events) -> pl.Series:
    names = events.source.values
    return names.filter(names.is_in(events.target.values.implode()) & (names != ""))


def _are_numbers(names: pl.Series) -> bool:
    return len(names) > 0 and bool(names.str.contains("^[0-9]+$").all())


def _marked(column: Column, prefix: str) -> Column:
    values = column.values
    return replace(column, values=(prefix + values).zip_with(values != "", values))
