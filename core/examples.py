"""Generated networks whose answer is known, to try the service on."""

from collections.abc import Callable
from dataclasses import dataclass

from core.errors import InputError
from core.network import Network
from core.stability.simulate import two_blocks
from core.stane.simulate import paper_design, planted_design


@dataclass(frozen=True)
class Design:
    description: str
    draw: Callable[[int], Network]  # takes a seed


DESIGNS = {
    "planted": Design(
        "400 nodes and 20 snapshots; 30 nodes form two new blocs at snapshot 12",
        lambda seed: planted_design(seed=seed)[0],
    ),
    "dense": Design(
        "200 nodes and 20 snapshots in three recurring regimes: the STANE paper's simulation",
        lambda seed: paper_design(seed=seed)[0],
    ),
    "sparse": Design(
        "like dense, but in each regime 30% of the nodes keep their usual ties",
        lambda seed: paper_design(zero_rows=0.3, seed=seed)[0],
    ),
    "two-blocks": Design(
        "100 nodes and 240 snapshots; two blocks that the summed network hides, for stability",
        lambda seed: two_blocks(seed=seed),
    ),
}


def example(name: str, seed: int = 0) -> Network:
    if name not in DESIGNS:
        raise InputError(f"There is no design {name!r}. Choose from: {', '.join(DESIGNS)}.")
    return DESIGNS[name].draw(seed)
