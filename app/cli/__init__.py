"""The `stane` command. Each module imports what it needs inside its command, so help is quick."""

import os
import sys

import typer

from app.cli import compile, fit, health, keys, migrate, serve, simulate, worker

cli = typer.Typer(
    help="Find out when a network changed, who changed, and which communities hold.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
cli.command(**fit.UNPARSED)(fit.fit)
cli.command()(serve.serve)
cli.command()(simulate.simulate)
cli.command()(worker.worker)
cli.add_typer(keys.cli, name="keys")
cli.command()(migrate.migrate)
cli.command()(compile.compile)
cli.command()(health.health)


def main() -> None:
    # Our packages have common names, so no child process may import from the working directory.
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        sys.exit(cli(prog_name="stane", standalone_mode=False))
    except typer.TyperException as error:  # a wrong command line, or none
        message = error.format_message()
        is_help = message.startswith("Usage:")
        print(message if is_help else f"Error: {message.rstrip('.')}. See --help.", file=sys.stderr)
        sys.exit(error.exit_code)
    except Exception as error:
        print("Error:", *_one_line(error).splitlines(), file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))


def _one_line(error: Exception) -> str:
    """Word what the user can mend. Anything else is our fault, and keeps its traceback."""
    from pydantic import ValidationError

    from app.wording import explain
    from core.errors import InputError
    from store.errors import ServiceError, UnavailableError

    if isinstance(error, ValidationError) and error.title == "Settings":
        return explain(e | {"loc": [f"STANE_{e['loc'][0]}".upper()]} for e in error.errors())
    if isinstance(error, ValidationError):
        return explain(error.errors())
    if isinstance(error, UnavailableError) and error.__cause__:
        return f"{error} {str(error.__cause__).splitlines()[0]}"
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Use a part of the data, or wider bins."
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, InputError | ServiceError | OSError):
        return str(error)
    raise error
