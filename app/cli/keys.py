"""`stane keys`"""

from datetime import UTC, datetime
from typing import Annotated

import typer

from app.cli.migrate import open_database

cli = typer.Typer(help="Create, list, rotate and revoke API keys.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The key's name, such as its holder's.")]


@cli.command()
def create(name: Name) -> None:
    """Make a key and print it. It cannot be shown again."""
    from store import keys

    db = open_database()
    print(keys.create(db, name))
    if keys.hides_keyless_work(db):
        typer.echo(
            "This server now needs keys. The networks and jobs that were stored without one are "
            f"kept: `stane keys create {keys.DEFAULT}` makes the key that sees them.",
            err=True,
        )


@cli.command("list")
def list_keys() -> None:
    """Show each key's name, id, first characters and state."""
    from store import keys

    issued = keys.issued(open_database())
    width = max((len(key.name) for key in issued), default=0)
    for key in issued:
        state = "revoked" if key.revoked_at else "created"
        day = datetime.fromtimestamp(key.revoked_at or key.created_at, UTC).date()
        print(f"{key.name:{width}}  {key.id:24}  {key.prefix}...  {state} {day}")


@cli.command()
def rotate(name: Name) -> None:
    """Give a key a new secret and print it. The key keeps its networks and jobs."""
    from store import keys

    print(keys.rotate(open_database(), name))


@cli.command()
def revoke(name: Name) -> None:
    """Stop a key from working. Its networks and jobs are kept."""
    from store import keys

    keys.revoke(open_database(), name)
