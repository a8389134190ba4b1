"""The options of STANE, Sparse STANE and the hold-out study, and their checks at submission."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from core.errors import InputError, TooLargeError
from core.network import Outline
from core.spec import Auto, BaseSpec
from core.stane import sizing

MAX_RANK = 64
MAX_GROUPS = 64
_PAPER = {"node_effects": False, "selection": "bic", "pair_memory": False, "switch_penalty": 0.0}

Rank = Annotated[int, Field(ge=0, le=MAX_RANK)]
GroupCount = Annotated[int, Field(ge=1, le=MAX_GROUPS)]
Positive = Annotated[float, Field(ge=1e-3, le=1e6)]
NonNegative = Annotated[float, Field(ge=0, le=1e9)]
GroupLabel = (
    Annotated[int, Field(ge=-(2**31), lt=2**31)]
    | Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
)


class ModelSpec(BaseSpec):
    """The options that dense and sparse fits share."""

    preset: Literal["paper"] | None = Field(
        None, description="No node effects, pair memory or switch penalty, and selection by BIC."
    )
    shared_rank: Rank | Auto = Field("auto", description="Axes of the embedding Z of all times.")
    dynamic_rank: Rank | Auto = Field("auto", description="Axes of each group's embedding U.")
    n_groups: GroupCount | Literal["auto", "each"] = Field(
        "auto", description='Groups of snapshots; "each" gives every snapshot its own.'
    )
    node_effects: bool = Field(
        True, description="Fit each node's activity and each snapshot's density."
    )
    selection: Literal["validation", "bic"] = Field(
        "validation", description='How options left at "auto" are chosen.'
    )
    contiguous: bool = Field(False, description="Make every group one unbroken period.")
    groups: list[GroupLabel] | None = Field(
        None, min_length=1, description="Your own groups: one label per snapshot."
    )
    pair_memory: bool = Field(
        True, description="Let predictions use the pair's own ties in nearby snapshots."
    )
    memory_span: Positive | Auto = Field(
        "auto", description="Snapshots over which the pair memory fades to 1/e."
    )
    memory_shrinkage: Positive | Auto = Field(
        "auto", description="The higher, the weaker the pair memory."
    )
    ridge: Positive | Auto = Field("auto", description="How strongly positions shrink to zero.")
    switch_penalty: NonNegative | Auto = Field(
        "auto", description="The log-likelihood that a switch of group must gain."
    )
    max_groups: GroupCount = Field(8, description="The most groups that selection tries.")
    bic_c0: Positive | None = Field(
        None, description="The constant of the paper's second BIC; by default the dynamic rank."
    )
    likelihood: Literal["auto", "exact", "sampled"] = Field(
        "auto", description="Sum over all pairs, or sample the pairs that never have an edge."
    )

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("preset") == "paper":
            return _PAPER | given
        return given

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if self.groups is not None:
            count = len(set(self.groups))
            if self.n_groups not in ("auto", count):
                raise ValueError(f"groups has {count} distinct labels: leave n_groups out")
            if count > MAX_GROUPS:
                raise ValueError(f"groups has {count} distinct labels; the most is {MAX_GROUPS}")
            if (
                self.contiguous
                and sum(map(lambda a, b: a != b, self.groups, self.groups[1:])) >= count
            ):
                raise ValueError("a label in groups recurs: leave contiguous out")
        if self.dynamic_rank == 0 and self.fixed_groups not in (None, 1):
            raise ValueError("groups differ only in their dynamic part: raise dynamic_rank above 0")
        return self

    @property
    def fixed_groups(self) -> int | Literal["each"] | None:
        """The number of groups, unless it is left to selection."""
        if self.groups is not None:
            return len(set(self.groups))
        return None if self.n_groups == "auto" else self.n_groups

    def check(self, network: Outline, memory_limit: int) -> None:
        self._check_fits(network)
        ranks = (self.shared_rank, self.dynamic_rank)
        groups = self.fixed_groups or self.max_groups
        if self.selection == "bic" and "auto" in ranks:
            groups = "each"  # as the first BIC has it
        needed = sizing.memory(network, self.likelihood, ranks, groups)
        if needed > memory_limit:
            raise TooLargeError(
                f"This fit needs about {needed / 1e9:.1f} GB, and the limit is "
                f"{memory_limit / 1e9:.1f} GB. Use wider bins, lower ranks or fewer groups"
                + (', or leave likelihood at "auto".' if self.likelihood != "auto" else ".")
            )

    def _check_fits(self, network: Outline) -> None:
        n = network.n_nodes
        filled = sum(count > 0 for count in network.edges_per_snapshot)
        if n < 3 or not filled:
            raise InputError("STANE needs at least three nodes and one edge.")
        shared = 0 if self.shared_rank == "auto" else self.shared_rank
        least_dynamic = int(self.fixed_groups not in (None, 1))
        dynamic = least_dynamic if self.dynamic_rank == "auto" else self.dynamic_rank
        if shared + dynamic >= n:
            raise InputError(
                f"{n} nodes cannot carry {shared + dynamic} axes. Lower shared_rank and "
                f'dynamic_rank to at most {n - 1} together, or leave them at "auto".'
            )
        if self.groups is not None:
            if len(self.groups) != network.n_snapshots:
                raise InputError(
                    f"groups has {len(self.groups)} labels, but the network has "
                    f"{network.n_snapshots} snapshots. Give one label per snapshot."
                )
            used = {g for g, m in zip(self.groups, network.edges_per_snapshot, strict=True) if m}
            if unused := [label for label in self.groups if label not in used]:
                raise InputError(
                    f"Group {unused[0]!r} has only empty snapshots. Merge it with another."
                )
        elif isinstance(self.n_groups, int) and self.n_groups > filled:
            raise InputError(
                f"{self.n_groups} groups need as many snapshots with edges, and the network has "
                f'{filled}. Lower n_groups, or leave it at "auto".'
            )


class StaneSpec(ModelSpec):
    """When the network changed and who changed: embeddings, groups and change points."""

    method: Literal["stane"]


class SparseStaneSpec(ModelSpec):
    """STANE in which only some nodes take part in each group's change."""

    method: Literal["sparse_stane"]
    mu: NonNegative | Auto = Field(
        "auto", description="A row of U within this many standard errors of zero becomes zero."
    )
    gamma: float = Field(3.0, gt=1, le=1e6, description="The concavity of the row penalty (MCP).")


FitSpec = Annotated[StaneSpec | SparseStaneSpec, Field(discriminator="method")]


class EvaluationSpec(BaseSpec):
    """How well a model predicts ties that it was not shown."""

    method: Literal["link_evaluation"]
    preset: Literal["paper"] | None = Field(None, description="Gives the model this preset.")
    model: FitSpec = Field(StaneSpec(method="stane"), description="The model to evaluate.")
    holdout: Literal["entries", "pairs"] = Field(
        "entries", description="Hide single (pair, snapshot) entries, or a pair at every time."
    )
    fraction: float = Field(0.2, ge=0.01, le=0.9, description="The share that is hidden.")
    repeats: int = Field(10, ge=1, le=100, description="How many random splits are scored.")

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("preset") == "paper":
            model = given.get("model", {"method": "stane"})
            if isinstance(model, dict):
                return given | {"model": {"preset": "paper"} | model}
        return given

    def check(self, network: Outline, memory_limit: int) -> None:
        self.model.check(network, memory_limit)
        entries = network.n_nodes * (network.n_nodes - 1) // 2 * network.n_snapshots
        scarcer = min(network.n_edges, entries - network.n_edges)
        if scarcer * min(self.fraction, 1 - self.fraction) < 10:
            raise InputError(
                "Each side of a split needs about ten edges and ten absent edges to be scored. "
                "This network has too few of one kind for this fraction."
            )

    def n_parts(self, network: Outline) -> int:
        return self.repeats
