import pickle

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from core.errors import InputError
from tests.readers.helpers import edges, named, npz, read, refusal, saved

TENSOR = np.zeros((2, 3, 3))
TENSOR[0, 0, 1] = TENSOR[0, 1, 0] = 2
TENSOR[1, 1, 2] = TENSOR[1, 2, 1] = 1
RIGHT = {("0", "1", "0"): 2, ("1", "2", "1"): 1}


def cells(*items):
    array = np.empty(len(items), object)
    array[:] = items
    return array


@pytest.mark.parametrize(
    "content",
    [
        saved(np.save, TENSOR),
        saved(np.save, np.asfortranarray(np.moveaxis(TENSOR, 0, 2)).astype(">i2")),
        saved(np.save, np.triu(TENSOR).astype(np.float16)),
        saved(np.save, np.where(np.tri(3, dtype=bool), np.nan, TENSOR)),
        npz(adjacency=TENSOR, other=np.ones((2, 2, 2))),
        saved(scipy.io.savemat, {"A": np.moveaxis(TENSOR, 0, 2), "n": 3}, do_compression=True),
        saved(scipy.io.savemat, {"A": cells(*map(scipy.sparse.csc_array, TENSOR))}),
    ],
    ids=["npy", "time last", "one triangle", "NaN triangle", "npz", "mat", "sparse cells"],
)
def test_tensors(content):
    reading = read(content)
    assert edges(reading) == RIGHT
    assert len(reading.network.unobserved) == 0


def test_a_tensor_gives_names_and_their_order():
    network = read(npz(adjacency=TENSOR, nodes=["z", "a", "m"], times=["wet", "dry"])).network
    assert (network.nodes, network.times) == (["z", "a", "m"], ["wet", "dry"])
    days = np.array(["2020-01-01", "2020-01-20"], "M8[D]")
    assert read(npz(adjacency=TENSOR, times=days)).network.times == ["2020-01-01", "2020-01-20"]
    assert read(npz(adjacency=TENSOR, times=days), bin="1mo").network.times == ["2020-01-01"]
    mat = saved(scipy.io.savemat, {"A": TENSOR, "nodes": cells("x", "yy", "z")})
    assert read(mat).network.nodes == ["x", "yy", "z"]


def test_one_matrix_for_each_snapshot():
    files = {"t10.npy": saved(np.save, TENSOR[1]), "t9.npy": saved(np.save, TENSOR[0])}
    assert edges(read(files)) == {("0", "1", "t9"): 2, ("1", "2", "t10"): 1}


def test_nan_is_unobserved_unless_the_other_direction_is_an_edge():
    tensor = TENSOR.copy()
    tensor[0, 0, 1] = tensor[1, 0, 2] = np.nan
    reading = read(npz(adjacency=tensor))
    assert named(reading.network, reading.network.unobserved) == [("0", "2", "1")]
    assert ("0", "1", "0") in edges(reading)
    assert len(read(npz(adjacency=tensor), directed=True).network.unobserved) == 2


def test_a_cube_is_read_by_its_symmetry_or_refused():
    cube = np.concatenate([TENSOR, TENSOR[:1]])
    assert edges(read(saved(np.save, np.moveaxis(cube, 0, 2)))) == RIGHT | {("0", "1", "2"): 2}
    assert "time_axis=last" in refusal(saved(np.save, np.ones((3, 3, 3))))
    assert read(saved(np.save, np.ones((3, 3, 3))), time_axis="last").network.n_edges == 9


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (npz(adjacency=TENSOR, nodes=["a", "b"]), "'nodes' has 2"),
        (npz(adjacency=TENSOR, nodes=["a", "b", "a"]), "repeated"),
        (npz(a=TENSOR, b=TENSOR), "set sheet"),
        (saved(np.save, np.ones((2, 3, 4))), "(2, 3, 4)"),
        (saved(np.save, TENSOR[0]), "(3, 3)"),
        (saved(np.save, TENSOR + 1j), "real numbers"),
        (saved(np.save, TENSOR)[:-8], "NumPy array"),
    ],
    ids=range(7),
)
def test_bad_tensors(content, words):
    assert words in refusal(content)


def test_no_damage_to_a_mat_file_crashes_the_parser():
    sparse = cells(*map(scipy.sparse.csc_array, TENSOR))
    whole = saved(scipy.io.savemat, {"A": sparse, "nodes": cells("x", "y", "z"), "s": {"a": 1}})
    assert read(whole).network.nodes == ["x", "y", "z"]
    n_refused = 0
    for at in range(128, len(whole), 4):  # types, sizes and indexes all begin at such places
        try:
            read(whole[:at] + b"\x63" + whole[at + 1 :])
        except InputError:
            n_refused += 1
    assert n_refused > 50


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    for content in (pickle.dumps(Trap()), npz(adjacency=TENSOR, nodes=cells(Trap()))):
        assert "pickle" in refusal(content)
    assert not (tmp_path / "ran").exists()


def gexf(edges, nodes='<node id="a"/><node id="b"/>'):
    return f"""<?xml version="1.0"?><gexf xmlns="http://gexf.net/1.3"><graph mode="dynamic">
    <attributes class="node"><attribute id="0" title="team"/></attributes>
    <nodes>{nodes}</nodes><edges>{edges}</edges></graph></gexf>"""


def weights(*pieces):
    values = (f'<attvalue for="weight" start="{a}" end="{b}" value="{w}"/>' for a, b, w in pieces)
    return f"<attvalues>{''.join(values)}</attvalues>"


@pytest.mark.parametrize(
    ("attributes", "inside", "right"),
    [
        ('start="1" end="3" weight="2"', "", {1: 2, 2: 2, 3: 2}),
        ('start="1" endopen="3"', "", {1: 1, 2: 1}),
        ('start="3"', "", {3: 1, 4: 1}),
        ("", "", dict.fromkeys(range(5), 1)),
        ("", '<spells><spell end="0"/><spell timestamp="2"/></spells>', {0: 1, 2: 1}),
        ('timestamps="&lt;[1.0, 3.0]&gt;"', "", {1: 1, 3: 1}),
        ('intervals="&lt;[0, 1]; [3, 4)&gt;"', "", {0: 1, 1: 1, 3: 1}),
        ('start="1" end="3"', weights((1, 2, 5), (2, 3, 7)), {1: 5, 2: 7, 3: 7}),
        ('start="1" end="3"', weights((1, 1, 5)), {1: 1, 2: 1, 3: 1}),
    ],
)
def test_gexf_spells(attributes, inside, right):
    text = gexf(
        f'<edge source="a" target="b" {attributes}>{inside}</edge>'
        '<edge source="x" target="y" start="0" end="4"/>'
    )
    assert {int(t): w for (i, _, t), w in edges(read(text)).items() if i == "a"} == right


def test_gexf_nodes_give_names_attributes_and_lifetimes():
    nodes = """<node id="0" label="Ann" start="2001" end="2002">
    <attvalues><attvalue for="0" value="red"/></attvalues></node>
    <node id="1" label="Bob" start="2002" end="2005"/><node id="2" label="Cy"/>"""
    reading = read(gexf('<edge source="0" target="1"/>', nodes))
    assert edges(reading) == {("Ann", "Bob", "2002"): 1}
    assert reading.network.attributes == {"team": ["red", None, None]}


def graphml(*names):
    nodes = (f'<node id="n{k}"><data key="v">{name}</data></node>' for k, name in enumerate(names))
    return f"""<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
    <key id="v" for="node" attr.name="name"/><key id="w" for="edge" attr.name="weight"/>
    <graph edgedefault="directed">{"".join(nodes)}
    <edge source="n0" target="n1"><data key="w">2</data></edge></graph></graphml>"""


def test_graphml_nodes_are_matched_by_name_across_files():
    reading = read({"1.graphml": graphml("b", "a"), "2.graphml": graphml("a", "c", "d")})
    assert edges(reading) == {("b", "a", "1"): 2, ("a", "c", "2"): 2}
    assert reading.network.nodes == ["a", "b", "c", "d"]
    assert "one file per snapshot" in refusal(graphml("a", "b"))
