"""Probabilities for the entries that a user asks about, and the entries that stand out."""

from collections.abc import Sequence
from itertools import repeat
from operator import itemgetter

import numpy as np

from core.errors import InputError, NotInResultError
from core.network import Entries, Network
from core.progress import Progress
from core.stane.heaps import Heaps, offer
from core.stane.lanes import WIDTH, above, kernel, load
from core.stane.memory import Memory, predicted_logits
from core.stane.model import Floats, Model, probability
from core.stane.pairs import Pairs, list_ends, listed_pairs
from core.stane.spec import ModelSpec
from core.stane.tiles import Singles

ENTRIES_PER_SNAPSHOT = 100


def predict_by_name(
    network: Network, model: Model, spec: ModelSpec, asked: Sequence[Sequence[str]]
) -> Floats:
    nodes = {name: i for i, name in enumerate(network.nodes)}
    times = {label: t for t, label in enumerate(network.times)}
    entries = np.empty((len(asked), 3), dtype=np.int32)
    for column, place, index, noun in (
        (0, 2, times, "snapshot"),
        (1, 0, nodes, "node"),
        (2, 1, nodes, "node"),
    ):
        entries[:, column] = list(map(index.get, map(itemgetter(place), asked), repeat(-1)))
        if len(unknown := np.flatnonzero(entries[:, column] < 0)):
            name = asked[unknown[0]][place]
            raise NotInResultError(f"Pair {unknown[0]}: the network has no {noun} {name!r}.")
    if len(loops := np.flatnonzero(entries[:, 1] == entries[:, 2])):
        raise InputError(f"Pair {loops[0]} names one node twice, and the model has no self-loops.")
    return predict(network.undirected(), model, Memory.of(spec), entries) if asked else np.empty(0)


def predict(network: Network, model: Model, memory: Memory, entries: Entries) -> Floats:
    """The probability of each entry. Its own presence or absence is not part of its memory."""
    t, ends = entries[:, 0], np.sort(entries[:, 1:]).astype(np.int64)
    keys, slots = np.unique(ends[:, 0] * network.n_nodes + ends[:, 1], return_inverse=True)
    pairs = listed_pairs(network, np.arange(network.n_snapshots), keys)
    pairs.observed[:, np.diff(network.offsets) == 0] = 0
    order = np.argsort(slots % len(pairs.edges))
    lanes, tiles = np.divmod(slots[order], len(pairs.edges))
    result = np.empty(len(entries))
    for run, logits in predicted_logits(pairs, model, memory):
        these = slice(*np.searchsorted(tiles, [run.start, run.stop]))
        result[order[these]] = logits[tiles[these] - run.start, t[order[these]], lanes[these]]
    return probability(result)


def outstanding_entries(
    pairs: Pairs, model: Model, memory: Memory, progress: Progress
) -> dict[str, Floats]:
    """Each snapshot's likeliest "missing" edges, and its most "surprising" present ones.

    Rows of (snapshot, source, target, probability), by snapshot and then best first.
    """
    n_snapshots = len(pairs.snapshots)
    heaps = Heaps.above(-np.inf, 2 * n_snapshots, ENTRIES_PER_SNAPSHOT)
    for run, logits in predicted_logits(pairs, model, memory):
        progress(run.start / len(pairs.edges), "ranking edges")
        _offer_entries(pairs, run.start, logits, heaps)

    def rows(column: int, present: int) -> Floats:
        scores, ends = heaps.best_first(2 * column + present)
        logits = scores.astype(np.float64) * (-1) ** present
        return np.c_[np.full(len(ends), pairs.snapshots[column]), ends, probability(logits)]

    return {
        name: np.concatenate([rows(column, present) for column in range(n_snapshots)])
        for present, name in enumerate(("missing", "surprising"))
    }


@kernel
def _offer_entries(pairs: Pairs, first_tile: int, logits: Singles, heaps: Heaps) -> None:
    n_snapshots = logits.shape[1]
    for place in range(len(logits)):
        tile = first_tile + place
        ends = list_ends(pairs, tile)
        for t in range(n_snapshots):
            logit, edges = load(logits, (place * n_snapshots + t) * WIDTH), pairs.edges[tile, t]
            missing = above(logit, heaps.scores[2 * t, 0]) & ~edges
            surprising = above(-logit, heaps.scores[2 * t + 1, 0]) & edges
            hopeful = (missing | surprising) & pairs.observed[tile, t]
            for lane in range(WIDTH if hopeful else 0):
                if hopeful >> lane & 1:
                    present = np.intp(edges >> lane & 1)
                    score = -logits[place, t, lane] if present else logits[place, t, lane]
                    offer(heaps, 2 * t + present, score, ends[0, lane], ends[1, lane])
