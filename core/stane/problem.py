"""What a fit minimises: the negative log-likelihood, plus penalties that keep it finite.

    (ridge / 2) (‖Z‖² + N Σ_k,r rms_t V[t,r]) + 0.05 ‖alpha‖² + switch_penalty × switches of group

Without the ridge, the positions of nodes with few edges run to infinity. The term in V is what the
same ridge would cost on positions U √|V|, so an axis costs the same in Z as in U.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from core.stane.effort import Effort, effort_for, scarcer_per_node, sufficient_share
from core.stane.likelihood import Probes, Sums, Term, sweep
from core.stane.meter import Meter
from core.stane.model import Floats, Model
from core.stane.pairs import Pairs

ALPHA_RIDGE = 0.1
BETA_RIDGE = 1e-3  # matters only where a snapshot is complete
_SMOOTHING = 1e-2  # rounds off the corner that the rms has at zero, in units of 1 / N


@dataclass(frozen=True)
class Problem:
    pairs: Pairs
    node_effects: bool = True
    ridge: float = 1.0
    switch_penalty: float = 0.0
    contiguous: bool = False
    seed: int = 0
    meter: Meter = field(default_factory=Meter)  # reports progress, and raises to cancel
    share: float = 1.0  # of the pairs, that each pass visits

    @property
    def effort(self) -> Effort:
        return effort_for(self.pairs, self.share)

    def coarse(self, n_groups: int) -> "Problem":
        """This problem on as few of its pairs as rough answers need."""
        if self.share < 1:
            return self
        return replace(self, share=sufficient_share(self.pairs.n_nodes, self._scarcer / n_groups))

    @cached_property
    def _scarcer(self) -> float:
        return scarcer_per_node(self.pairs)

    def sweep(self, model: Model, term: Term = Term.RESIDUAL, probes: Probes | None = None) -> Sums:
        self.meter.on_pass()
        return sweep(self.pairs, model, term, probes, self.share)

    def value_and_gradient(self, model: Model) -> tuple[float, Model]:
        """The objective, and its gradient in the shape of a model. U is taken as unconstrained."""
        sums = self.sweep(model)
        penalty, pull = self._penalty(model)
        gradient = Model(
            Z=sums.by_node[:, 1:] + pull.Z,
            U=sums.by_group,
            V=sums.by_snapshot[:, 1:] + pull.V,
            groups=model.groups,
            alpha=sums.by_node[:, 0] + pull.alpha,
            beta=sums.by_snapshot[:, 0] + pull.beta,
        )
        return sums.loss + penalty, gradient

    def _penalty(self, model: Model) -> tuple[float, Model]:
        """With node effects, shifting Z or alpha changes no probability.

        The penalty is then that of the centred model. Otherwise it alone would steer those shifts,
        and the optimiser would spend most of its steps following it.
        """
        plain = model.centred() if self.node_effects else model
        Z, alpha, beta = plain.Z, plain.alpha, plain.beta
        sizes, slopes = axis_sizes(model)
        dZ, dalpha, dbeta = self.ridge * Z, ALPHA_RIDGE * alpha, BETA_RIDGE * beta
        value = np.vdot(Z, dZ) + alpha @ dalpha + beta @ dbeta + self.ridge * sizes.sum()
        if self.node_effects:
            n, centre = model.n_nodes, model.Z[0] - Z[0]
            dalpha += 2 * dbeta.sum() / n
            dZ += dalpha[:, None] * centre + dalpha @ Z / n
        switches = np.count_nonzero(model.groups[1:] != model.groups[:-1])
        gradient = Model(dZ, model.U, self.ridge * slopes * model.V, model.groups, dalpha, dbeta)
        return float(value / 2 + self.switch_penalty * switches), gradient


def axis_sizes(model: Model) -> tuple[Floats, Floats]:
    """N rms_t V[t,r] for each group's axes (K, R_D); and half its gradient, over V (T, R_D)."""
    membership = model.membership
    counts = np.maximum(membership.sum(axis=1, keepdims=True), 1)
    n = model.n_nodes
    sizes = np.sqrt(membership @ (n * model.V) ** 2 / counts + _SMOOTHING**2)
    return sizes, (n * n / 2 / (counts * sizes))[model.groups]


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    objective: float
    converged: bool
    pace: float = 0.0  # what each of the last steps gained
