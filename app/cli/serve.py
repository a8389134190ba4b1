"""`stane serve`"""

from typing import Annotated

from typer import Option

from app.cli.migrate import open_database


def serve(
    host: Annotated[str, Option(help="Any address but loopback needs API keys.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    worker: Annotated[bool, Option(help="Whether to run a worker too.")] = True,
) -> None:
    """Run the API and a worker."""
    from app import server
    from worker import logs

    logs.configure()
    server.serve(open_database(), host, port, with_worker=worker)
