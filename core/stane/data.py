"""What a fit may see of a network."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.network import Network
from core.stane import sizing
from core.stane.holdout import Holdout
from core.stane.model import Labels, Model
from core.stane.pairs import Pairs, all_pairs
from core.stane.sampling import sampled_pairs
from core.stane.spec import ModelSpec

_VALIDATION_SHARE = 0.1
# One seed serves several random choices; these keep them independent.
_FITTING, _VALIDATING, _SCORING, _FINISHING = range(4)


@dataclass(frozen=True)
class Data:
    network: Network  # undirected, and without the edges that `hidden` hides
    sampled: bool
    seed: int
    hidden: Holdout | None = None
    guide: Model | None = None  # says where to sample pairs

    @classmethod
    def of(cls, network: Network, spec: ModelSpec, hidden: Holdout | None = None) -> "Data":
        seen = network.undirected()
        if hidden:
            kept = ~hidden.hides(seen.edges)
            seen = replace(seen, edges=seen.edges[kept], weights=seen.weights[kept])
        sampled = sizing.likelihood(network.outline, spec.likelihood) == "sampled"
        return cls(seen, sampled, spec.seed, hidden)

    @cached_property
    def snapshots(self) -> Labels:
        """The snapshots that have an edge. An empty one is a gap in the record, not evidence."""
        return np.flatnonzero(np.diff(self.network.offsets))

    @cached_property
    def stand_ins(self) -> Labels:
        """For every snapshot of the network, the latest fitted one: its place in `snapshots`."""
        everything = np.arange(self.network.n_snapshots)
        return np.maximum(np.searchsorted(self.snapshots, everything, side="right") - 1, 0)

    @cached_property
    def pairs(self) -> Pairs:
        return self._lay_out(_FITTING)

    def guided_by(self, model: Model) -> "Data":
        """The same data with a new sample of pairs, drawn where this model expects edges."""
        return replace(self, guide=model)

    def split(self) -> tuple[Pairs, Pairs, Pairs]:
        """The entries to train on; those to validate on; and the others of the latter's pairs.

        A model learns its own sample of absent pairs, so it is validated on a fresh one.
        """
        holdout = Holdout.seeded((self.seed, _VALIDATING), _VALIDATION_SHARE)
        fresh = self._lay_out(_VALIDATING) if self.sampled else self.pairs
        return self.pairs.without(holdout), fresh.only(holdout), fresh.without(holdout)

    def finishing_pairs(self) -> Pairs:
        """A new and larger sample, since a model fits its own too well."""
        return self._lay_out(_FINISHING)

    def scoring_pairs(self) -> Pairs:
        """Pairs for judging a fit that was not shown them."""
        return self._lay_out(_SCORING)

    def _lay_out(self, purpose: int) -> Pairs:
        if self.sampled:
            seed, last = (self.seed, purpose, self.guide is not None), purpose == _FINISHING
            pairs = sampled_pairs(self.network, self.snapshots, seed, self.guide, last)
        else:
            pairs = all_pairs(self.network, self.snapshots)
        return pairs.without(self.hidden) if self.hidden else pairs
