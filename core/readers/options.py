"""What a user may say about a file, what we say back, and how large a file may be."""

import math
import re
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from core.errors import TooLargeError

CALENDAR_BIN = re.compile(r"([1-9][0-9]{0,5})(s|m|h|d|w|mo|y)")
SEPARATORS = {"comma": ",", "tab": "\t", "\\t": "\t", "semicolon": ";", "space": " "}


class ReadOptions(BaseModel):
    """How to read an upload. Whatever is left out is found from the file."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    source: str | None = Field(
        None, description="The column of each edge's first node, by name or position from 0."
    )
    target: str | None = Field(None, description="The column of each edge's second node.")
    time: str | None = Field(
        None,
        description="The column of times. `year+month` joins columns; `none` makes each file a "
        "snapshot.",
    )
    until: str | None = Field(
        None,
        description="The column with the end of a spell: the edge is in every snapshot that it "
        "touches, both ends included. `none` uses no such column.",
    )
    weight: str | None = Field(
        None, description="The column of weights. `none` gives every row the weight 1."
    )
    bin: str | None = Field(
        None,
        description="A snapshot's width: a number in the time column's units, or a calendar "
        "width such as 30s, 10m, 1h, 1d, 1w, 1mo or 1y.",
    )
    timezone: str = Field(
        "UTC", description="The zone whose clock and calendar bound the bins, as in Europe/Paris."
    )
    empty: Literal["keep", "drop"] = Field(
        "keep", description="What to do with snapshots that have no edge."
    )
    first: str | None = Field(None, description="Keep nothing before this time.")
    last: str | None = Field(None, description="Keep nothing after this time.")
    directed: bool | None = Field(
        None,
        description="False merges i→j with j→i. That is the default, unless the file says that "
        "it is directed.",
    )
    two_mode: bool | None = Field(
        None,
        description="Whether a table's two columns hold different kinds of node, so that user 7 "
        "is not item 7.",
    )
    reciprocal: bool = Field(
        False, description="Keep a pair only if both directions occur in the snapshot."
    )
    min_weight: float = Field(
        0,
        ge=0,
        description="Keep an edge only if its rows add up to at least this. Rows with a weight "
        "of 0 or less never count.",
    )
    absent: Literal["zero", "unobserved"] | None = Field(
        None,
        description="Whether a node's pairs are `zero` (the default) or `unobserved` before its "
        "first edge and after its last.",
    )
    incomplete: Literal["refuse", "drop"] = Field(
        "refuse", description="What to do with rows that lack a node, a time or a weight."
    )
    date_format: str | None = Field(
        None,
        description="How dates are written, as in %d/%m/%Y. `excel` reads a spreadsheet's day "
        "numbers, and `label` takes the times as plain text.",
    )
    decimal: Literal["point", "comma"] | None = Field(None, description="The decimal mark.")
    separator: str | None = Field(
        None, description="One character, or `comma`, `tab`, `semicolon` or `space`."
    )
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    comments: bool | None = Field(
        None, description="Whether rows that begin with # or % are comments."
    )
    encoding: str | None = Field(None, description="The text encoding, as in cp1251.")
    sheet: str | None = Field(
        None,
        description="A workbook's sheet, by name or position from 0, or the name of an array in "
        "an .npz or .mat file.",
    )
    time_axis: Literal["first", "last"] | None = Field(
        None, description="Which axis of a tensor is time."
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_is_unset(cls, given: Any) -> Any:
        """A form sends its untouched fields as empty text."""
        if not isinstance(given, dict):
            return given
        return {k: v for k, v in given.items() if v not in ("", None) or k not in cls.model_fields}

    @field_validator("*")
    @classmethod
    def _plain_text(cls, value: Any) -> Any:
        if isinstance(value, str) and ("\0" in value or len(value.encode()) > 1000):
            raise ValueError("must be at most 1,000 bytes of text, with no NUL")
        return value

    @field_validator("bin")
    @classmethod
    def _width(cls, value: str) -> str:
        width = value.replace(" ", "")
        is_number = re.fullmatch(r"[0-9]*\.?[0-9]+(e[-+]?[0-9]+)?", width)
        if CALENDAR_BIN.fullmatch(width) or (is_number and 0 < float(width) < math.inf):
            return width
        raise ValueError("must be a number above 0, or a width such as 10m, 1h, 1d, 1w, 1mo or 1y")

    @field_validator("timezone")
    @classmethod
    def _zone(cls, value: str) -> str:
        try:
            return ZoneInfo(value).key
        except (KeyError, ValueError, OSError):
            raise ValueError("must name a time zone, such as UTC or Europe/Paris") from None

    @field_validator("separator")
    @classmethod
    def _character(cls, value: str) -> str:
        value = SEPARATORS.get(value, value)
        if len(value) != 1 or not value.isascii() or value in '"\r\n':
            raise ValueError("must be one character, or comma, tab, semicolon or space")
        return value

    @field_validator("encoding")
    @classmethod
    def _codec(cls, value: str) -> str:
        try:
            "a".encode(value)
        except (LookupError, ValueError):
            raise ValueError("must name a text encoding, such as utf-8 or cp1251") from None
        return value


class ReadAs(BaseModel):
    """Every choice made in reading. A field with an option's name holds that option's value."""

    format: str = Field(description="text, xlsx, parquet, json, gexf, graphml, npy, npz or mat.")
    n_files: int = Field(1, description="How many files or sheets held edges.")
    n_rows: int = Field(0, description="Rows, spells or non-zero entries, before any was dropped.")
    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    sheet: str | None = None
    time_axis: Literal["first", "last"] | None = None
    source: str | None = None
    target: str | None = None
    time: str | None = None
    until: str | None = None
    weight: str | None = None
    times_are: str = Field(
        "labels", description="What the times were taken for: numbers, dates, Unix seconds, …"
    )
    date_format: str | None = None
    bin: str | None = None
    timezone: str = "UTC"
    empty: Literal["keep", "drop"] = "keep"
    first: str | None = None
    last: str | None = None
    directed: bool = False
    two_mode: bool = False
    reciprocal: bool = False
    min_weight: float = 0
    absent: Literal["zero", "unobserved"] = "zero"
    attributes: list[str] = Field([], description="The names of the node attributes.")


class Limits(BaseModel):
    """The largest input that is read. The caps keep snapshots × nodes² within 64 bits."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    max_upload_bytes: int = Field(512 * 2**20, gt=0, description="All files, as they are sent.")
    max_unpacked_bytes: int = Field(2**30, gt=0, description="All files, once unpacked.")
    max_nodes: int = Field(1_000_000, gt=0, le=9_000_000, description="Nodes.")
    max_snapshots: int = Field(10_000, gt=0, le=100_000, description="Snapshots, empty or not.")
    max_edges: int = Field(
        40_000_000, gt=0, description="Rows, and edges once spells are spread over snapshots."
    )
    max_cells: int = Field(200_000_000, gt=0, description="Rows × columns, over all tables.")

    def check(self, limit: str, count: float, what: str, cure: str = "") -> None:
        """Refuse `count` of `what` if it is past the field named `limit`."""
        most = getattr(self, limit)
        if count > most:
            message = f"{what} is {count:,.0f}, past the limit of {most:,} ({limit}). {cure}"
            raise TooLargeError(message.strip())
