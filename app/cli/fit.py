"""`stane fit`. Its options come from the models, which other commands must not wait for."""

import atexit
import gc
import io
import sys
from typing import Any

from typer import Context

# Typer hands over the arguments as they are.
UNPARSED: dict[str, Any] = {
    "add_help_option": False,
    "context_settings": {"allow_extra_args": True, "ignore_unknown_options": True},
}


def fit(context: Context) -> None:
    """Analyse files here, with no server."""
    from app.cli.fit_options import parse

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack the letters of a name
    atexit.register(gc.freeze)  # collecting numba's objects at exit takes a quarter of a small fit
    request = parse(context.args)

    from app.cli.fit_run import run

    run(request)
