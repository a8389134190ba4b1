"""`stane worker`"""

from typing import Annotated

from typer import Option

from app.cli.migrate import open_database


def worker(until_stdin_closes: Annotated[bool, Option(hidden=True)] = False) -> None:
    """Run one Celery worker."""
    from worker import logs, main

    logs.configure()
    main.run(open_database(), until_stdin_closes=until_stdin_closes)
