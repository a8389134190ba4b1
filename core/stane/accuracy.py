"""The paper's measures of how far a fit is from the model that made the data (section 4)."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import entr, expit

from core.stane.model import Floats, Labels, Model


@dataclass(frozen=True)
class Accuracy:
    z_error: float
    u_error: float
    v_error: float
    p_error: float
    nmi: float
    tpr: float  # the share of truly non-zero rows of U that are found
    fpr: float  # the share of truly zero rows that are not zero in the fit


def accuracy(fit: Model, truth: Model) -> Accuracy:
    """Compare two models of equal ranks. Each fitted group meets the true one it overlaps most."""
    overlap = _overlap(fit.groups, truth.groups)
    match = overlap.argmax(axis=1)
    if fit.n_groups == truth.n_groups:
        match = linear_sum_assignment(overlap, maximize=True)[1]
    real, found = truth.support[match], fit.support
    # The best orthogonal O of the paper's V.error pairs the weights off in order of size.
    v_fit, v_true = np.sort(np.abs(fit.V)), np.sort(np.abs(truth.V))
    return Accuracy(
        z_error=_gram_error(fit.Z, truth.Z),
        u_error=_gram_error(fit.U, truth.U[match]),
        v_error=float(np.sum((v_fit - v_true) ** 2) / np.sum(v_true**2)),
        p_error=p_error(fit, truth),
        nmi=nmi(fit.groups, truth.groups),
        tpr=float(np.sum(found & real) / max(real.sum(), 1)),
        fpr=float(np.sum(found & ~real) / max((~real).sum(), 1)),
    )


def p_error(fit: Model, truth: Model) -> float:
    """The relative squared error of the probabilities, off the diagonal."""
    upper = np.triu(np.ones((truth.n_nodes, truth.n_nodes), dtype=bool), 1)
    error = size = 0.0
    for t in range(truth.n_snapshots):
        P = expit(truth.logits(t)[upper])
        error += np.sum((expit(fit.logits(t)[upper]) - P) ** 2)
        size += np.sum(P**2)
    return float(error / size)


def nmi(first: Labels, second: Labels) -> float:
    """Mutual information over the mean of the two entropies: 1 if the groups are the same."""
    joint = _overlap(first, second) / len(first)
    entropies = entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum()
    return float(2 - 2 * entr(joint).sum() / entropies) if entropies > 1e-12 else 1.0


def _overlap(first: Labels, second: Labels) -> Floats:
    counts = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(counts, (first, second), 1)
    return counts


def _gram_error(fit: Floats, truth: Floats) -> float:
    """‖XXᵀ - YYᵀ‖² / ‖YYᵀ‖², from the small Gram matrices."""
    size = np.sum((truth.mT @ truth) ** 2)
    return float((np.sum((fit.mT @ fit) ** 2) - 2 * np.sum((fit.mT @ truth) ** 2)) / size + 1)
