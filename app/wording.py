"""Words pydantic's complaints as sentences that name each field once."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from core.methods import METHODS

_MOST_FIELDS = 8
# Pydantic tries each branch of a union, and adds the branch's name, or its method, to the location.
_BRANCH = re.compile(r"constrained-\w+|[\w-]+\[.*\]|int|float|str|bool")
_OPENING = re.compile(r"^(Value error, |Input )")


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Take the `errors()` of a `ValidationError`."""
    complaints: dict[str, dict[str, None]] = {}
    for error in errors:
        steps = [str(step)[:60] for step in error["loc"]]
        unknown = [steps.pop()] if error["type"] == "extra_forbidden" else []
        path = [s for s in steps if s not in METHODS and not _BRANCH.fullmatch(s)] + unknown
        complaints.setdefault(".".join(path), {})[_complaint(error)] = None
    sentences = [
        f"{field}{': ' if field else ''}{', or '.join(found).replace(', or should be', ', or')}."
        for field, found in list(complaints.items())[:_MOST_FIELDS]
    ]
    if len(complaints) > _MOST_FIELDS:
        sentences.append(f"There are {len(complaints) - _MOST_FIELDS:,} more.")
    return " ".join(sentences)


def _complaint(error: Mapping[str, Any]) -> str:
    context = error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            return "there is no such field; check its spelling"
        case "missing":
            return "this field is required"
        case "union_tag_not_found":
            return f"the field {context['discriminator']} is required"
        case "union_tag_invalid":
            return f"{context['discriminator']} should be one of {context['expected_tags']}"
    return _OPENING.sub("", error["msg"]).rstrip(".")
