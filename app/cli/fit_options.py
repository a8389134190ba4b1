"""The options of `stane fit`, made from the models of the reading options and of the specs."""

import json
import re
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, RawDescriptionHelpFormatter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from textwrap import fill
from typing import Any, Literal, NoReturn, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from app.wording import explain
from core.errors import InputError
from core.methods import Spec
from core.readers import ReadOptions

DEFAULT_METHOD = "stane"
_MODELS: tuple[type[BaseModel], ...] = get_args(get_args(Spec)[0])
SPECS = {get_args(spec.model_fields["method"].annotation)[0]: spec for spec in _MODELS}
_FIELDS = ReadOptions.model_fields | {
    name: field for spec in _MODELS for name, field in spec.model_fields.items()
}
_TRUTH = {"true": "--", "false": "--no-"}
_EPILOG = """\
values:
  A list is A,B,C. A mapping is NAME=VALUE,NAME=VALUE. Either may be JSON, or @FILE for a
  file of JSON.

examples:
  stane fit edges.csv --out result
  stane fit messages.csv.gz --bin 1mo --method sparse_stane --n-groups 3 --out result
  stane fit contacts.csv --method stability --taus 1,6,12 --out result
  stane fit edges.csv --method link_evaluation --model sparse_stane --out result"""


class UsageError(InputError):
    """The command line itself is wrong."""

    exit_code = 2  # as for the other commands


@dataclass(frozen=True)
class Request:
    files: list[Path]
    nodes: Path | None
    unobserved: Path | None
    options: ReadOptions
    spec: Spec
    out: Path
    overwrite: bool
    quiet: bool


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See `stane fit --help`.")


def parse(arguments: Sequence[str]) -> Request:
    found, unknown = _parser().parse_known_intermixed_args([*_respelled(arguments)])
    if unknown:
        name = next((word for word in unknown if word.startswith("-")), unknown[0]).split("=")[0]
        close = get_close_matches(name, map(flag, [*_FIELDS, *vars(found)]), n=1)
        cure = f"Did you mean {close[0]}?" if close else "See `stane fit --help`."
        raise UsageError(f"There is no option {name}. {cure}")
    given = {name: _value(name, text) for name, text in vars(found).items() if name in _FIELDS}
    reading = {name: given.pop(name) for name in ReadOptions.model_fields if name in given}
    try:
        options = ReadOptions.model_validate(reading)
        spec = _spec(_base_spec(found.spec), given)
        # Not strictly, since everything on a command line is text.
        checked: Spec = TypeAdapter(Spec).validate_python(spec, strict=False)
    except ValidationError as error:
        sentences = explain(error.errors())
        named = re.sub(
            rf"(?<!\S)(?:model\.)?({'|'.join(_FIELDS)})(?=[:.]\S* )", _flagged, sentences
        )
        raise UsageError(named) from None
    tables = found.nodes, found.unobserved
    return Request(found.files, *tables, options, checked, found.out, found.overwrite, found.quiet)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def with_flags(message: str) -> str:
    """The readers and the specs advise `set bin` or `empty=drop`: spell those as they are typed."""
    names = "|".join(_FIELDS)
    compounds = "|".join(name for name in _FIELDS if "_" in name)
    forms = rf"(?:{names})(?==\S)|(?<=\b[Ss]et )(?:{names})\b|(?:{compounds})\b"
    return re.sub(rf"""(?<![^\s(])({forms})(?![-'"/])""", _flagged, message)


def _flagged(match: re.Match[str]) -> str:
    return flag(match[1])


def _parser() -> ArgumentParser:
    methods = [
        fill(spec.__doc__ or "", 88, initial_indent=f"  {name:18}", subsequent_indent=" " * 20)
        for name, spec in SPECS.items()
    ]
    parser = _Parser(
        prog="stane fit",
        usage="stane fit FILE... --out DIR [options]",
        description="Analyse a network here, with no server, and write its tables and its report."
        "\n\nmethods:\n" + "\n".join(methods),
        epilog=_EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    edges = (
        "The edges: a file, a file for each snapshot, a folder of them, or - for standard input."
    )
    add("files", nargs="+", type=Path, metavar="FILE", help=edges)
    add("-o", "--out", required=True, type=Path, metavar="DIR", help="A new or empty folder.")
    add("--overwrite", action="store_true", help="Replace an earlier result in that folder.")
    add("-q", "--quiet", action="store_true", help="Show no progress and no summary.")
    method = f"One of the methods above. Default: {DEFAULT_METHOD}."
    add("--method", choices=SPECS, default=SUPPRESS, metavar="METHOD", help=method)
    spec = "A spec as JSON, or a file with one, such as a result.json. Options override it."
    add("--spec", metavar="FILE", help=spec)
    add("--nodes", type=Path, metavar="FILE", help="A table of node attributes.")
    unobserved = "A table of (source, target, time) that were not observed."
    add("--unobserved", type=Path, metavar="FILE", help=unobserved)
    for title, names in _sections().items():
        group = parser.add_argument_group(title)
        for name in names:
            group.add_argument(flag(name), default=SUPPRESS, **_argument(name))
    return parser


def _sections() -> dict[str, list[str]]:
    sections = {"reading (what is left out is found from the file)": [*ReadOptions.model_fields]}
    for name in _FIELDS:
        users = [method for method, spec in SPECS.items() if name in spec.model_fields]
        if users and name != "method":
            title = "every method" if len(users) == len(SPECS) else " and ".join(users)
            sections.setdefault(title, []).append(name)
    return sections


def _argument(name: str) -> dict[str, Any]:
    field = _FIELDS[name]
    kinds, text = [*_kinds(field.annotation)], field.description or ""
    meanings = {
        spec.model_fields[name].description: method
        for method, spec in reversed(SPECS.items())
        if name in spec.model_fields
    }
    if len(meanings) > 1:
        text = " ".join(f"{method}: {meaning}" for meaning, method in reversed(meanings.items()))
    default = getattr(field.default, "method", field.default)
    if inner := _inner_methods(field):
        kinds, text = [*inner], f"{text} It takes its own options, as listed above."
    if default not in (None, [], {}):
        shown = ("off", "on")[default] if isinstance(default, bool) else default
        text += f" Default: {shown}."
    text = text.replace("%", "%%")
    if bool in kinds:
        return {"action": BooleanOptionalAction, "help": text}
    shapes = {int: "N", float: "X", str: "TEXT", list: "LIST", dict: "MAPPING"}
    return {"metavar": "|".join(shapes.get(kind, kind) for kind in kinds), "help": text}


def _kinds(annotation: Any) -> Iterator[Any]:
    """The types and the literal words that an annotation allows."""
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        yield from inner
    elif origin in (list, dict):
        yield origin
    elif hasattr(annotation, "__metadata__"):
        yield from _kinds(inner[0])
    elif inner:
        yield from (kind for branch in inner for kind in _kinds(branch))
    elif annotation is not type(None):
        yield annotation


def _inner_methods(field: FieldInfo) -> list[str]:
    """The methods that a field can hold a whole spec of, as an evaluation's `model` does."""
    return [method for method, spec in SPECS.items() if spec in _kinds(field.annotation)]


def _respelled(arguments: Sequence[str]) -> Iterator[str]:
    """Take the API's spellings too: --n_groups, --directed=true and --directed true."""
    words = list(reversed(arguments))
    while words:
        word = words.pop()
        name, equals, value = word.removeprefix("--").partition("=")
        field = _FIELDS.get(name.replace("-", "_"))
        if not word.startswith("--") or field is None:
            yield word
            continue
        is_switch = bool in _kinds(field.annotation)
        if is_switch and not equals and words and words[-1].lower() in _TRUTH:
            value = words.pop()
        if is_switch and value.lower() in _TRUTH:
            yield _TRUTH[value.lower()] + name.replace("_", "-")
        else:
            yield flag(name) + equals + value


def _value(name: str, text: Any) -> Any:
    field = _FIELDS[name]
    kinds, inner = [*_kinds(field.annotation)], _inner_methods(field)
    if text in kinds or not (list in kinds or dict in kinds or inner):
        return text
    if text.startswith(("[", "{", "@")):
        return _json(flag(name), text)
    if inner:
        return {"method": text}
    items = [item.strip() for item in text.split(",")]
    if list in kinds:
        return items
    return {key: value or key for key, _, value in (item.partition("=") for item in items)}


def _json(option: str, text: str) -> Any:
    is_inline = text.lstrip().startswith(("[", "{"))
    try:
        return json.loads(text if is_inline else Path(text.removeprefix("@")).read_bytes())
    except ValueError as error:
        raise UsageError(f"{option}: this is not JSON. {error}.") from None


def _base_spec(text: str | None) -> dict[str, Any]:
    found = {} if text is None else _json("--spec", text)
    spec = found.get("spec", found) if isinstance(found, dict) else None
    if not isinstance(spec, dict):
        raise UsageError('--spec: give a JSON object, such as {"method": "stane"}.')
    return spec


def _spec(base: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Put each option in the spec that has it, or else in the spec inside that one."""
    spec = {"method": DEFAULT_METHOD, **base}
    spec["method"] = method = given.get("method", spec["method"])
    if not isinstance(method, str) or method not in SPECS:
        return spec  # for its validation to refuse
    fields = SPECS[method].model_fields
    rest = {name: value for name, value in given.items() if name not in fields}
    for name, field in fields.items():
        if _inner_methods(field):
            start, own = spec.get(name, {}), given.get(name, {})
            if not (isinstance(start, dict) and isinstance(own, dict)):
                raise UsageError(f"{flag(name)}: give a method's name, or a JSON object.")
            spec[name], rest = _spec({"method": field.default.method} | start | own, rest), {}
        elif name in given:
            spec[name] = given[name]
    _refuse_strays(rest, method)
    return spec


def _refuse_strays(names: Iterable[str], method: str) -> None:
    for name in names:
        users = " or ".join(other for other, spec in SPECS.items() if name in spec.model_fields)
        raise UsageError(f"{flag(name)} is an option of {users}, and the method is {method}.")
