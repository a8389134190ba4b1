"""API keys. A key is 256 random bits, so one SHA-256 is all the hashing that it needs.

The migration makes the key named `default`, without a secret. It owns what is stored on a keyless
server, so that issuing it later keeps that work within reach.
"""

import hashlib
import re
import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, exists, select

from store.database import AnyRow, Database, Now
from store.errors import InvalidInputError, NotFoundError
from store.models import api_keys, networks
from store.owned import new_id

DEFAULT = "default"  # the default key's id as well as its name
_NAME = re.compile(r"\w[\w.@ -]{0,63}")
_PREFIX_LENGTH = 12  # enough to tell keys apart in a list

_issued = api_keys.c.sha256.is_not(None)
_ANY_ISSUED = select(exists().where(_issued))
_BY_HASH = select(api_keys.c.id).filter_by(sha256=bindparam("sha256"), revoked_at=None)


def create(db: Database, name: str) -> str:
    """Issue a key, and return its secret, which is not stored."""
    if not _NAME.fullmatch(name):
        raise InvalidInputError("A key's name is up to 64 letters, digits, spaces and . _ @ -")
    secret, columns = _new_secret()
    with db.transaction() as connection:
        taken = connection.execute(select(api_keys).filter_by(name=name).with_for_update()).first()
        if taken is None:
            connection.execute(
                api_keys.insert().values(id=new_id(), name=name, served_at=0, **columns)
            )
        elif taken.sha256 is None:
            connection.execute(api_keys.update().filter_by(name=name).values(columns))
        else:
            raise InvalidInputError(
                f"A key named {name!r} exists. Choose another name, or give that key and its data "
                "a new secret with `stane keys rotate`."
            )
    return secret


def create_first(db: Database) -> str | None:
    """Issue the default key, unless any key has been issued. Of several callers, one succeeds."""
    if any_issued(db):
        return None
    secret, columns = _new_secret()
    issue = api_keys.update().filter_by(id=DEFAULT, sha256=None).values(columns)
    with db.connect() as connection:
        return secret if connection.execute(issue).rowcount else None


def rotate(db: Database, name: str) -> str:
    """Replace a key's secret, revoked or not. The key keeps its networks and jobs."""
    secret, columns = _new_secret()
    _update(db, name, columns)
    return secret


def revoke(db: Database, name: str) -> None:
    _update(db, name, {"revoked_at": Now()})


def issued(db: Database) -> Sequence[AnyRow]:
    with db.connect() as connection:
        return connection.execute(select(api_keys).where(_issued).order_by("name")).all()


def any_issued(db: Database) -> bool:
    """Revoked keys count: revoking the last key must not open the server to everyone."""
    with db.connect() as connection:
        return bool(connection.scalar(_ANY_ISSUED))


def hides_keyless_work(db: Database) -> bool:
    """Whether networks belong to a key that nobody has been given."""
    owned = exists().where(networks.c.key_id == api_keys.c.id, ~_issued)
    with db.connect() as connection:
        return bool(connection.scalar(select(owned)))


def find(db: Database, secret: str) -> str | None:
    """The id of the key that has this secret, if it is still good."""
    with db.connect() as connection:
        return connection.scalar(_BY_HASH, {"sha256": _hash(secret)})


def _update(db: Database, name: str, columns: dict[str, Any]) -> None:
    change = api_keys.update().filter_by(name=name).where(_issued).values(columns)
    with db.connect() as connection:
        if not connection.execute(change).rowcount:
            raise NotFoundError(f"No key is named {name!r}. `stane keys list` shows the names.")


def _new_secret() -> tuple[str, dict[str, Any]]:
    secret = f"stane_{secrets.token_hex(32)}"
    return secret, {
        "sha256": _hash(secret),
        "prefix": secret[:_PREFIX_LENGTH],
        "created_at": Now(),
        "revoked_at": None,
    }


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
