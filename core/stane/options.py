"""What a spec leaves open, and the moves from one setting to the next that it allows."""

from collections.abc import Callable
from dataclasses import replace

from core.stane import sizing
from core.stane.model import Labels
from core.stane.problem import Problem
from core.stane.search import Setting
from core.stane.spec import ModelSpec, SparseStaneSpec

Move = Callable[[Setting], Setting | None]

DEFAULT_RIDGE = 1.0
_MOST_RIDGE = 64.0
_SHARED_RANKS = (*range(9), 10, 12, 16, 20, sizing.SHARED_RANK_CAP)
_DYNAMIC_RANKS = tuple(range(sizing.DYNAMIC_RANK_CAP + 1))
_GAMMA = SparseStaneSpec.model_fields["gamma"].default


class Options:
    def __init__(self, spec: ModelSpec, problem: Problem, groups: Labels | int | None) -> None:
        self.spec, self.groups = spec, groups
        self.n_nodes, self.n_snapshots = problem.pairs.n_nodes, len(problem.pairs.snapshots)
        self.sparse = isinstance(spec, SparseStaneSpec)
        self.mu = spec.mu if isinstance(spec, SparseStaneSpec) else None
        self.gamma = spec.gamma if isinstance(spec, SparseStaneSpec) else _GAMMA
        several = groups is not None and spec.fixed_groups != 1
        self.shared_ranks = _SHARED_RANKS if spec.shared_rank == "auto" else (spec.shared_rank,)
        self.dynamic_ranks = (
            _DYNAMIC_RANKS[several:] if spec.dynamic_rank == "auto" else (spec.dynamic_rank,)
        )
        self.mu_open = self.mu == "auto" and problem.effort.tries_mus
        self.ranks_open = "auto" in (spec.shared_rank, spec.dynamic_rank)
        self.ridge = DEFAULT_RIDGE if spec.ridge == "auto" else spec.ridge
        self.most_groups = min(spec.max_groups, self.n_snapshots)

    @property
    def any_open(self) -> bool:
        return self.ranks_open or self.groups is None or self.mu_open

    def can_free(self, static: Setting) -> bool:
        """Whether this is a model of Z alone, whose axes may all become those of two groups."""
        ranks = 0 in self.shared_ranks and static.shared_rank in self.dynamic_ranks[1:]
        return ranks and not static.dynamic_rank and self.groups is None and self.most_groups > 1

    def near(self, shared_rank: int, dynamic_rank: int) -> Setting:
        """The allowed ranks nearest to these."""
        allowed = [
            (s, d) for s in self.shared_ranks for d in self.dynamic_ranks if s + d < self.n_nodes
        ]
        ranks = min(allowed, key=lambda r: abs(r[0] - shared_rank) + 2 * abs(r[1] - dynamic_rank))
        return Setting(*ranks, 1, self.ridge)

    def step(self, shared: int, dynamic: int, keep_groups: bool = False) -> Move:
        """The move by this many places among the allowed ranks. Groups go with the last axis."""

        def move(setting: Setting) -> Setting | None:
            s = self.shared_ranks.index(setting.shared_rank) + shared
            d = self.dynamic_ranks.index(setting.dynamic_rank) + dynamic
            if not (0 <= s < len(self.shared_ranks) and 0 <= d < len(self.dynamic_ranks)):
                return None
            s, d = self.shared_ranks[s], self.dynamic_ranks[d]
            moved = Setting(s, d, setting.n_groups if d or keep_groups else 1, setting.ridge)
            return moved if s + d < self.n_nodes else None

        return move

    def rank_moves(self, keep_groups: bool = False) -> list[Move]:
        ways = ((0, 1), (1, 0), (-1, 0), (0, -1), (-1, 1), (1, -1))
        return [self.step(*way, keep_groups) for way in ways]

    def ridge_moves(self) -> list[Move]:
        if self.spec.ridge != "auto" or not self.ranks_open:
            return []
        return [
            lambda s: replace(s, ridge=2 * s.ridge) if s.ridge < _MOST_RIDGE else None,
            lambda s: replace(s, ridge=s.ridge / 2) if s.ridge > DEFAULT_RIDGE else None,
        ]
