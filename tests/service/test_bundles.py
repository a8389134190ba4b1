import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from sqlalchemy import event

import migrations
from core.network import Network
from store import bundles, keys, models, networks, owned
from store.errors import NotFoundError, ServiceError
from tests.service.test_queue import READING

TABLE = models.network_chunks


@pytest.fixture
def store(stack):
    """Returns a function that replaces one bundle, and reads it back."""
    migrations.upgrade(stack.db)
    owner = networks.add(stack.db, owned.Origin(keys.DEFAULT), "owner", READING)

    def round_trip(document, contents):
        with stack.db.transaction() as connection:
            connection.execute(TABLE.delete())
            bundles.save(connection, TABLE, owner, document, contents)
        return bundles.load(stack.db, TABLE, owner)

    round_trip.owner = owner
    return round_trip


def test_a_stored_array_indexes_as_numpy_does(store, monkeypatch):
    monkeypatch.setattr(bundles, "_CHUNK_BYTES", 13)  # so that numbers straddle chunks
    kinds = st.sampled_from(["?", "i1", "<i4", ">i8", "f4", "f8"])

    @given(arrays.arrays(kinds, arrays.array_shapes(min_dims=0, min_side=0)), st.text(), st.data())
    def check(array, text, data):
        document, stored = store({"text": text + "\0"}, {"a": array.T})
        assert document == {"text": text + "\0"}
        for _ in range(5):
            key = data.draw(arrays.basic_indices(array.T.shape))
            np.testing.assert_array_equal(stored["a"][key], array.T[key], strict=True)

    check()


def test_a_page_fetches_only_its_own_chunks(store, stack):
    large = np.arange(4_000_000, dtype=np.float32).reshape(2, -1, 4)
    stored = store(None, {"U": large})[1]["U"]
    fetched = []

    @event.listens_for(stack.db.engine, "before_execute")
    def note(connection, query, many, parameters, options):
        fetched.append(parameters["high"] - parameters["low"])

    page = stored[1, 400_000:401_000]
    assert 1 <= sum(fetched) <= 2
    np.testing.assert_array_equal(page, large[1, 400_000:401_000])
    np.testing.assert_array_equal(stored, large)
    assert page.flags.writeable  # numba would compile again for a read-only array
    with pytest.raises(IndexError):
        stored[2]


def test_a_deleted_array_is_never_read_as_numbers(store, stack):
    stored = store(None, {"a": np.ones(3)})[1]["a"]
    networks.delete(stack.db, keys.DEFAULT, store.owner)
    with pytest.raises(NotFoundError):
        stored[:]


def test_format_1_stays_readable_and_later_formats_are_refused(store, stack):
    def write_by_hand(version):
        layout = {"a": {"dtype": "<i2", "shape": [2]}}
        manifest = {"format": version, "chunk_bytes": 3, "arrays": layout, "document": [7]}
        rows = [("", 0, json.dumps(manifest).encode()), ("a", 0, b"\1\0\2"), ("a", 1, b"\1")]
        with stack.db.transaction() as connection:
            connection.execute(TABLE.delete())
            connection.execute(TABLE.insert().values([(store.owner, *row) for row in rows]))
        return bundles.load(stack.db, TABLE, store.owner)

    document, stored = write_by_hand(1)
    assert (document, stored["a"][:].tolist()) == ([7], [1, 258])
    with pytest.raises(ServiceError, match="later release"):
        write_by_hand(bundles.FORMAT + 1)


def test_a_network_comes_back_exactly(store, stack):
    nodes = [str(node) for node in range(257)]
    presence = [[0, 1]] * 255 + [[1, -1], [0, 1]]
    extras = {"unobserved": [[1, 2, 3]], "presence": presence, "attributes": {"a": [None] * 257}}
    edges = [[0, 256, 0], [1, 0, 1]]
    for weight in [1, 255, 256, 255.5, 2**32 - 1, 2**32, 1e300, 1e-300]:
        network = Network.build(nodes, ["a\0", "b"], edges, [weight, 2], directed=True, **extras)
        made = networks.add(
            stack.db, owned.Origin(keys.DEFAULT), "x", replace(READING, network=network)
        )
        loaded = networks.load(stack.db, made)
        assert loaded.sha256 == replace(loaded).sha256 == network.sha256  # stored, and computed


def test_a_network_stored_without_its_fingerprint_has_the_same_one(store, stack):
    made = networks.add(stack.db, owned.Origin(keys.DEFAULT), "x", READING)
    document, stored = bundles.load(stack.db, TABLE, made)
    older = {name: array[()] for name, array in stored.items() if name != "sha256"}
    with stack.db.transaction() as connection:
        connection.execute(TABLE.delete().filter_by(owner_id=made))
        bundles.save(connection, TABLE, made, document, older)
    assert networks.load(stack.db, made).sha256 == READING.network.sha256
