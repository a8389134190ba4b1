"""Puts a report together: one HTML file that holds its own scripts, styles and data."""

import json
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from app.report import evaluation, figures, stability, stane, words
from app.report.assets import script_hashes, scripts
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
        times=[figures.time_label(time, "<br>") for time in result.summary.times],
        spec="{\n" + ",\n".join(fields) + "\n}",
        scripts=scripts(),
        policy=f"default-src 'none'; script-src {script_hashes()}; style-src 'unsafe-inline'; "
        "img-src data: blob:; base-uri 'none'; form-action 'none'",
    )
