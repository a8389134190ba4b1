import gzip
import io
import struct
import tracemalloc
import zlib

import numpy as np
import polars as pl
import pytest
import scipy.io

from core.errors import TooLargeError
from tests.readers.helpers import read, refusal, saved, workbook, zipped

CHAIN = "source,target,time\na,b,1\nb,c,2\nc,d,3\n"
MB = 2**20


def peak_while_refusing(content, **options):
    tracemalloc.start()
    try:
        return refusal(content, TooLargeError, **options), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("limit", "enough"),
    [
        ("max_upload_bytes", len(CHAIN)),
        ("max_nodes", 4),
        ("max_snapshots", 3),
        ("max_edges", 4),
        ("max_cells", 12),
    ],
)
def test_each_limit_is_exact_and_named(limit, enough):
    assert read(CHAIN, limits={limit: enough}).network.n_edges == 3
    assert limit in refusal(CHAIN, TooLargeError, limits={limit: enough - 1})


def test_a_compression_bomb_is_refused_without_being_held():
    bomb = gzip.compress(bytes(10 * MB)) * 300
    message, peak = peak_while_refusing(bomb, limits={"max_unpacked_bytes": 200 * MB})
    assert "max_unpacked_bytes" in message
    assert peak < 150 * MB


def test_unpacked_size_is_counted_over_all_layers_and_files():
    part = gzip.compress(CHAIN.encode() + b"#" * 600)
    limits = {"max_unpacked_bytes": 1000}
    assert read(zipped({"1.gz": part}), limits=limits).network.n_edges == 3
    refusal(zipped({"1.gz": part, "2.gz": part}), TooLargeError, limits=limits)
    assert "layers" in refusal(gzip.compress(gzip.compress(gzip.compress(part))))


def claiming_terabytes():
    stream = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (1000, 10**5, 10**5)}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue()


def mat_claiming(value, shape):
    content = saved(scipy.io.savemat, {"A": value})
    before, _, after = content.rpartition(struct.pack("<ii", 3, 5))
    return before + struct.pack("<ii", *shape) + after


def nested_cells():
    outer = np.empty(1, object)
    outer[0] = np.zeros((3, 5), object)
    return outer


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (claiming_terabytes(), {}),
        (zipped({"adjacency.npy": claiming_terabytes()}), {}),
        (mat_claiming(np.zeros((3, 5), object), (10**5, 10**4)), {}),
        (mat_claiming(nested_cells(), (10**5, 10**4)), {}),
        ("a,b,0\nb,c,4000000000\n", {"bin": 1}),
        ("a,b,0\nb,c,1e300\n", {"bin": 1e-300}),
        ("i,j,t,until\na,b,0,4000000000\n", {"bin": 1, "empty": "drop"}),
        ("i,j,t,until\n" + "a,b,0,9000\n" * 5000, {"bin": 1}),
        (workbook(Data={0: ["from", "to"], 10**6: [None] * 4000 + ["far"]}), {}),
        ("a," * 4000 + "\n" * 100_000, {}),
    ],
    ids=["npy", "npz", "mat", "nested", "bins", "overflow", "spell", "spells", "xlsx", "wide"],
)
def test_small_files_that_claim_much_are_refused_in_little_memory(content, options):
    assert peak_while_refusing(content, **options)[1] < 20 * MB


def test_formats_that_unpack_themselves_keep_to_the_limit():
    limits = {"max_unpacked_bytes": MB}
    packed = zlib.compress(bytes(2 * MB))
    mat = saved(scipy.io.savemat, {}) + struct.pack("<II", 15, len(packed)) + packed
    one_long = pl.DataFrame({"source": ["a" * 2 * MB]})
    many_alike = pl.DataFrame({"source": ["a" * 1000] * 2000})
    for content in (mat, saved(one_long.write_parquet), saved(many_alike.write_parquet)):
        assert len(content) < MB / 10
        refusal(content, TooLargeError, limits=limits)


def test_text_that_looks_compressed_is_not_unpacked_by_the_parser():
    assert read("x^,b,1\n").network.nodes == ["b", "x^"]


@pytest.mark.parametrize("entity", ['"ha"', 'SYSTEM "entity.txt"'])
def test_xml_entities_are_refused(entity):
    assert "entities" in refusal(f"<!DOCTYPE gexf [<!ENTITY a {entity}>]><gexf>&a;</gexf>")
