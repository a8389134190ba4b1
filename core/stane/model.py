"""The parameters of a STANE model.

For snapshot t in group k = groups[t], and nodes i < j:

    logit P[t,i,j] = Z[i]·Z[j] + Σ_r V[t,r] U[k,i,r] U[k,j,r] + alpha[i] + alpha[j] + beta[t]
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]

_SUREST = 30.0  # from a logit of 37 a probability rounds to 1, and one miss has an infinite loss


def probability(logits: Floats) -> Floats:
    """As users are given it: never exactly 0 or 1."""
    return 1 / (1 + np.exp(-np.clip(logits, -_SUREST, _SUREST)))


@dataclass(frozen=True, eq=False)
class Model:
    Z: Floats  # (N, R_S)
    U: Floats  # (K, N, R_D), with U[k]ᵀU[k] = N·I, or U[k] = 0 if no node changes in group k
    V: Floats  # (T, R_D), of either sign
    groups: Labels  # (T,)
    alpha: Floats  # (N,)
    beta: Floats  # (T,)

    @classmethod
    def blank(cls, n_nodes: int, n_snapshots: int) -> "Model":
        """The model with no axes, in which every edge has probability one half."""
        return cls(
            np.zeros((n_nodes, 0)),
            np.zeros((1, n_nodes, 0)),
            np.zeros((n_snapshots, 0)),
            np.zeros(n_snapshots, dtype=np.int64),
            np.zeros(n_nodes),
            np.zeros(n_snapshots),
        )

    @property
    def n_nodes(self) -> int:
        return len(self.Z)

    @property
    def n_snapshots(self) -> int:
        return len(self.V)

    @property
    def n_groups(self) -> int:
        return len(self.U)

    @property
    def shared_rank(self) -> int:
        return self.Z.shape[1]

    @property
    def dynamic_rank(self) -> int:
        return self.V.shape[1]

    @property
    def support(self) -> NDArray[np.bool_]:
        """(K, N): the non-zero rows of U."""
        return np.asarray(self.U.any(axis=2))

    @property
    def n_parameters(self) -> int:
        return self.Z.size + self.V.size + int(self.support.sum()) * self.dynamic_rank

    @property
    def membership(self) -> Floats:
        """(K, T): multiplying by it sums over each group's snapshots."""
        return (self.groups == np.arange(self.n_groups)[:, None]).astype(np.float64)

    def logits(self, t: int) -> Floats:
        """The (N, N) matrix of one snapshot, for networks small enough to hold one."""
        U = self.U[self.groups[t]]
        effects = self.alpha[:, None] + self.alpha + self.beta[t]
        return self.Z @ self.Z.T + (U * self.V[t]) @ U.T + effects

    def at(self, snapshots: Labels) -> "Model":
        """The model of these snapshots, in this order."""
        return replace(
            self, V=self.V[snapshots], groups=self.groups[snapshots], beta=self.beta[snapshots]
        )

    def without_dynamics(self, groups: Labels) -> "Model":
        """The shared part alone, ready to be given a dynamic part for these groups."""
        U = np.zeros((groups.max() + 1, self.n_nodes, 0))
        return replace(self, U=U, V=self.V[:, :0], groups=groups)

    def all_dynamic(self, groups: Labels) -> "Model":
        """The shared part alone, with each of these groups given its own copy of Z as its U."""
        left, lengths, _ = np.linalg.svd(self.Z, full_matrices=False)
        U = np.tile(left * np.sqrt(self.n_nodes), (groups.max() + 1, 1, 1))
        V = np.tile(lengths**2 / self.n_nodes, (self.n_snapshots, 1))
        return replace(self, Z=self.Z[:, :0], U=U, V=V, groups=groups)

    def centred(self) -> "Model":
        """The same probabilities from a Z and an alpha of mean zero."""
        centre, level = self.Z.sum(axis=0) / self.n_nodes, self.alpha.sum() / self.n_nodes
        Z = self.Z - centre
        alpha, beta = self.alpha - level + Z @ centre, self.beta + (2 * level + centre @ centre)
        return Model(Z, self.U, self.V, self.groups, alpha, beta)

    def canonical(self) -> "Model":
        """The same probabilities, with the choices that the model leaves free made one way.

        Groups go in order of appearance. Axes go by strength, with their heavier tail positive.
        """
        order = self.groups[np.sort(np.unique(self.groups, return_index=True)[1])]
        groups = in_order_of_appearance(self.groups)
        Z = self.Z @ np.linalg.eigh(self.Z.T @ self.Z)[1][:, ::-1]
        axes = np.argsort(-(self.membership @ self.V**2)[order], axis=1, kind="stable")
        U = np.take_along_axis(self.U[order], axes[:, None, :], axis=2)
        V = np.take_along_axis(self.V, axes[groups], axis=1)
        return replace(self, Z=_heavy_tail_up(Z), U=_heavy_tail_up(U), V=V, groups=groups)


def in_order_of_appearance(labels: ArrayLike) -> Labels:
    """Rename labels 0, 1, … as they first occur."""
    _, first, position = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[position]


def orthonormal(W: Floats) -> Floats:
    """W (WᵀW / N)^(-1/2): the nearest U with UᵀU = N·I. Zero rows stay zero."""
    roots, axes = gram_roots(W)
    return W @ (axes / roots[..., None, :] @ axes.mT)


def gram_roots(W: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and eigenvectors of (WᵀW / N)^(1/2), kept off zero for an empty group."""
    values, axes = np.linalg.eigh(W.mT @ W / W.shape[-2])
    return np.sqrt(np.maximum(values, 1e-14)), axes


def _heavy_tail_up(positions: Floats) -> Floats:
    flip = (positions**3).sum(axis=-2, keepdims=True) < 0
    return np.where(flip, -positions, positions) + 0.0  # adding zero clears negative zeros
