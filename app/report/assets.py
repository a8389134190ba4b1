"""The scripts that every report carries: Plotly's, from its Python package, and our own."""

import base64
import hashlib
from functools import cache
from importlib.resources import files


@cache
def scripts() -> list[str]:
    paths = [files("plotly") / "package_data/plotly.min.js", files("app.report") / "report.js"]
    return [path.read_text(encoding="utf-8") for path in paths]


@cache
def script_hashes() -> str:
    """For a Content-Security-Policy under which these scripts run, and no others."""
    digests = (hashlib.sha256(script.encode()).digest() for script in scripts())
    return " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
