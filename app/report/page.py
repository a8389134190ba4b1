"""Puts a report together: one HTML file that holds its own scripts, styles and data."""

import base64
import hashlib
import json
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from app.report import evaluation, figures, stability, stane, words
from app.report.sentences import HAPPENED, findings
from core.network import Network
from core.result import Result
from core.stability.result import StabilityResult
from core.stane.evaluation_result import EvaluationResult
from core.stane.result import StaneResult

_KINDS: dict[type[Result], tuple[str, Callable[[Any, Network], figures.Json]]] = {
    StaneResult: ("stane.html", stane.describe),
    StabilityResult: ("stability.html", stability.describe),
    EvaluationResult: ("evaluation.html", evaluation.describe),
}

_templates = Environment(
    loader=PackageLoader("app.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.policies["json.dumps_kwargs"] = {
    "allow_nan": False,
    "separators": (",", ":"),
    "default": lambda array: array.tolist(),
}
_templates.filters |= {
    "counted": words.counted,
    "listed": words.listed,
    "number": words.number,
    "short": words.short,
    "percent": "{:.0%}".format,
}
_templates.globals |= {"COLOURS": figures.COLOURS, "HAPPENED": HAPPENED}


def render(result: Result, network: Network, title: str) -> str:
    template, describe = _KINDS[type(result)]
    spec = result.summary.model_dump(mode="json", include={"spec"})["spec"]
    fields = [f"  {json.dumps(k)}: {json.dumps(v, ensure_ascii=False)}" for k, v in spec.items()]
    return _templates.get_template(template).render(
        describe(result, network),
        title=title,
        network=network,
        summary=result.summary,
        findings=findings(result),
        times=[figures.label(time, 30) for time in result.summary.times],
        spec="{\n" + ",\n".join(fields) + "\n}",
        scripts=_scripts(),
        policy=f"default-src 'none'; script-src {script_hashes()}; style-src 'unsafe-inline'; "
        "img-src data: blob:; base-uri 'none'; form-action 'none'",
    )


@cache
def script_hashes() -> str:
    """For a Content-Security-Policy under which a report's own scripts run, and no others."""
    digests = (hashlib.sha256(script.encode()).digest() for script in _scripts())
    return " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)


@cache
def _scripts() -> list[str]:
    paths = [files("plotly") / "package_data/plotly.min.js", files("app.report") / "report.js"]
    return [path.read_text(encoding="utf-8") for path in paths]
