"""Who changed between two states of the model, and which pairs gained and lost."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from core.stane.heaps import Heaps, offer
from core.stane.lanes import (
    WIDTH,
    above,
    kernel,
    load,
    scratch,
    sigmoid,
    spread,
    store,
    total,
    where,
)
from core.stane.model import Floats, Labels, Model, probability
from core.stane.tiles import Singles

PAIRS_PER_CHANGE = 100
# Past this many nodes, each node's sums run over a weighted sample of this many partners.
_MOST_PARTNERS = 4096
_FALSE_ALARMS = 0.01  # the most chance that a node which did not change is marked as changed
_LONGEST_LAG = 100  # snapshots over which a tie's lasting is counted
_LEAST_MOVE = 1e-4  # of a probability, for a pair to be listed


@dataclass(frozen=True)
class State:
    """The mean of the model over some snapshots of one group."""

    U: Floats  # (N, R_D)
    V: Floats  # (R_D,)
    beta: float
    snapshots: Labels
    present: NDArray[np.bool_]  # (N,): the nodes observed at some time in it

    @classmethod
    def of(cls, model: Model, snapshots: Labels, presence: NDArray[np.int32]) -> "State":
        inside = np.searchsorted(snapshots, presence + np.array([0, 1]))
        U, V = model.U[model.groups[snapshots[0]]], model.V[snapshots].mean(axis=0)
        return cls(U, V, model.beta[snapshots].mean(), snapshots, inside[:, 0] < inside[:, 1])

    def probabilities(self, model: Model, i: Labels, j: Labels) -> Floats:
        shared = np.sum(model.Z[i] * model.Z[j], axis=1) + model.alpha[i] + model.alpha[j]
        return probability(shared + (self.U[i] * self.U[j]) @ self.V + self.beta)


@dataclass(frozen=True)
class Comparison:
    scores: Floats  # (N,): each node's symmetric Kullback-Leibler divergence, at equal beta
    changed: NDArray[np.bool_]  # (N,)
    chi_square: Floats  # (N,): of each node's ties, between the two states
    strength: float  # the divergence over all pairs, each state at its own beta
    gained: Floats  # rows of (source, target, before, after)
    lost: Floats

    def ranking(self) -> Floats:
        """Rows of (node, score, changed), highest score first."""
        order = np.argsort(-self.scores, kind="stable")
        return np.c_[order, self.scores[order], self.changed[order]]


def compare(
    model: Model, before: State, after: State, kept: Floats | float = 1.0, carried: float = 0.0
) -> Comparison:
    """A node has changed if its ties differ by more than fitting its rows to noise would make them.

    The test is Pearson's on the fitted counts, which at the optimum stand in for the observed ones.
    `kept` (N,) is the share of a row's chi-square that the ridge leaves it, and `carried` the
    chance that a pair keeps its state from one snapshot to the next.
    """
    present = before.present & after.present
    partners, weights = _partners(model, before, after, present)
    own = np.c_[model.alpha, model.Z, before.U * before.V, after.U * after.V].astype(np.float32)
    theirs = np.c_[np.ones(model.n_nodes), model.Z, before.U, after.U, model.alpha][partners]
    padding = -len(partners) % WIDTH
    columns = np.pad(np.c_[theirs, weights], ((0, padding), (0, 0))).T.astype(np.float32, order="C")
    places = np.full(model.n_nodes, -1)
    places[partners] = np.arange(len(partners))
    heaps = Heaps.above(_LEAST_MOVE, 2, PAIRS_PER_CHANGE)
    share = len(after.snapshots) / (len(before.snapshots) + len(after.snapshots))
    levels = (float(before.beta), float(after.beta), share)
    sums = np.zeros((model.n_nodes, 3))
    nodes = np.flatnonzero(present)
    _sum_rows(own, columns, model.dynamic_rank, levels, nodes, partners, places, heaps, sums)

    def moves(heap: int) -> Floats:
        i, j = heaps.best_first(heap)[1].astype(np.int64).T
        return np.c_[i, j, before.probabilities(model, i, j), after.probabilities(model, i, j)]

    chi_square = len(before.snapshots) * share * sums[:, 1]
    fitted_axes = model.dynamic_rank * (1 if np.array_equal(before.U, after.U) else 2)
    noise = kept * _inflation(before.snapshots, after.snapshots, carried)
    changed = chi_square > chdtri(max(fitted_axes, 1), _FALSE_ALARMS) * noise
    return Comparison(sums[:, 0], changed, chi_square, sums[:, 2].sum() / 2, moves(0), moves(1))


def rank_groups(
    model: Model,
    presence: NDArray[np.int32],
    informative: NDArray[np.bool_],
    kept: Floats,
    carried: float,
    first: int | None,
    second: int,
) -> Floats:
    """Rank the nodes between two groups or, with no `first`, against the shared part alone."""

    def state(group: int) -> State:
        return State.of(model, np.flatnonzero(informative & (model.groups == group)), presence)

    after = state(second)
    if first is not None:
        return compare(model, state(first), after, kept, carried).ranking()
    # The weights may change sign within a group, so their size is a root mean square.
    V = model.V[informative & (model.groups == second)]
    typical = np.copysign(np.sqrt(np.mean(V**2, axis=0)), after.V)
    found = compare(model, replace(after, V=0 * after.V), replace(after, V=typical))
    return replace(found, changed=model.support[second]).ranking()


def _inflation(before: Labels, after: Labels, carried: float) -> float:
    """How many times lasting ties raise the variance of the difference between the two means."""
    if not carried or np.array_equal(before, after):
        return 1.0
    first = min(before[0], after[0])
    weights = np.zeros(max(before[-1], after[-1]) + 1 - first)
    weights[before - first] += 1 / len(before)
    weights[after - first] -= 1 / len(after)
    echoes = np.convolve(weights, carried ** np.arange(_LONGEST_LAG))[: len(weights)]
    return max(float(2 * (weights @ echoes) / (weights @ weights) - 1), 1.0)


def _partners(
    model: Model, before: State, after: State, present: NDArray[np.bool_]
) -> tuple[Labels, Floats]:
    """The nodes to sum over, and how many each stands for. Those that matter most are certain."""
    if present.sum() <= _MOST_PARTNERS:
        return np.flatnonzero(present), np.ones(present.sum())
    activity = present * np.exp(np.minimum(model.alpha + np.sum(model.Z**2, axis=1) / 2, 10))
    movement = sum(state.U**2 @ np.abs(state.V) for state in (before, after)) + 1e-9
    worth = activity / activity.sum() + activity * movement / (activity @ movement)
    chances = worth
    for _ in range(20):  # rescale until the chances, each at most 1, add up to the sample's size
        chances = np.minimum(chances * _MOST_PARTNERS / chances.sum(), 1)
    drawn = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    return drawn, 1 / chances[drawn]


@kernel
def _sum_rows(
    own: Singles,
    columns: Singles,
    rank: int,
    levels: tuple[float, float, float],
    nodes: Labels,
    partners: Labels,
    places: Labels,
    heaps: Heaps,
    sums: Floats,
) -> None:
    """For each node: its divergence, its Pearson sum, and its divergence with beta's change."""
    n_shared, width = own.shape[1] - 2 * rank, columns.shape[1]
    beta_before, beta_after, share = levels
    beta = beta_before + share * (beta_after - beta_before)
    moves = scratch(1)
    for i in nodes:
        divergence = pearson = strength = spread(0.0)
        for j in range(0, width, WIDTH):
            first = second = load(columns, own.shape[1] * width + j)
            for r in range(n_shared):
                first = second = first + load(columns, r * width + j) * own[i, r]
            for r in range(n_shared, n_shared + rank):
                first += load(columns, r * width + j) * own[i, r]
                second += load(columns, (r + rank) * width + j) * own[i, r + rank]
            weight = load(columns, (own.shape[1] + 1) * width + j)
            if j <= places[i] < j + WIDTH:
                weight = where(np.uint32(1 << places[i] - j), 0.0, weight)

            P, Q = sigmoid(first + beta), sigmoid(second + beta)
            mean = P + (Q - P) * share
            divergence += weight * (Q - P) * (second - first)
            pearson += weight * (Q - P) * (Q - P) / (mean * (1.000001 - mean))
            move = sigmoid(second + beta_after) - sigmoid(first + beta_before)
            strength += weight * move * (second - first + (beta_after - beta_before))

            notable = above(move, heaps.scores[0, 0]) | above(-move, heaps.scores[1, 0])
            if notable:
                store(moves, 0, move)
                for lane in range(max(places[i] + 1 - j, 0), min(WIDTH, len(partners) - j)):
                    if notable >> lane & 1:
                        ends = np.int32(i), np.int32(partners[j + lane])
                        offer(heaps, np.intp(moves[lane] < 0), abs(moves[lane]), ends[0], ends[1])
        sums[i, 0], sums[i, 1], sums[i, 2] = total(divergence), total(pearson), total(strength)
