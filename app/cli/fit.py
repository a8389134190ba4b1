"""`stane fit`. Its options come from the models, which other commands must not wait for."""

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

    request = parse(context.args)

    from app.cli.fit_run import run

    run(request)
