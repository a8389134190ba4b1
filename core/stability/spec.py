"""The options of a temporal stability analysis."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from core.errors import InputError
from core.network import Outline
from core.spec import Auto, BaseSpec
from core.stability import sizing
from core.stability.partitions import OPTIMAL, SUMMED, Given, read_partition, window_name

Length = Annotated[int, Field(ge=1, le=1_000_000)]
Name = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]+$")]


class StabilitySpec(BaseSpec):
    """The best communities at every start time and time-scale, and how other partitions compare."""

    method: Literal["stability"] = "stability"
    preset: Literal["paper"] | None = Field(
        None, description='"paper" makes "activity" the default null model.'
    )
    taus: Auto | Annotated[list[Length], Field(min_length=1, max_length=200)] = Field(
        "auto", description="The time-scales: how many snapshots a walker crosses."
    )
    null_model: Literal["covariance", "activity"] = Field(
        "covariance",
        description="Compare with where the walkers really end up, or with the activity-driven "
        "distribution, as the paper does.",
    )
    links_per_activation: Auto | Annotated[float, Field(ge=1, le=1e9)] = Field(
        "auto", description="m of the activity-driven model. At 1 every node counts the same."
    )
    weighted: bool = Field(False, description="Walkers follow edges in proportion to their weight.")
    windows: list[Length] = Field(
        [],
        max_length=20,
        description="For each width, also score the communities of the network summed over "
        "consecutive windows of that many snapshots.",
    )
    partitions: dict[Name, Given] = Field(
        {},
        max_length=20,
        description="Your own partitions to score, by name: {node: label}, "
        "{time: {node: label}} for one that changes, or the name of a node attribute.",
    )
    walk: Literal["auto", "exact", "sparse"] = Field(
        "auto",
        description='"sparse" searches for communities on a sample of where walkers go, in memory '
        f'that grows with the nodes. "auto" chooses it above {sizing.EXACT_UP_TO:,} nodes.',
    )

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("preset") == "paper":
            return {"null_model": "activity"} | given
        return given

    @field_validator("taus", "windows")
    @classmethod
    def _in_order(cls, lengths: Auto | list[int]) -> Auto | list[int]:
        return lengths if lengths == "auto" else sorted(set(lengths))

    def size(self, network: Outline) -> sizing.Size:
        """The sweep that this spec asks of the network."""
        small = network.n_nodes <= sizing.EXACT_UP_TO
        exact = small if self.walk == "auto" else self.walk == "exact"
        n_rivals = 1 + len(self.windows) + len(self.partitions)
        size = sizing.Size(network.n_nodes, network.n_snapshots, network.n_edges, exact, n_rivals)
        return size.with_ladder() if self.taus == "auto" else size.with_taus(self.taus)

    def resolved(self, network: Outline, measured_links: float) -> Self:
        """This spec with a value in place of each "auto"."""
        m = self.links_per_activation
        size = self.size(network)
        chosen = {
            "taus": list(size.taus),
            "walk": "exact" if size.exact else "sparse",
            "links_per_activation": measured_links if m == "auto" else m,
        }
        return self.model_copy(update=chosen)

    def check(self, network: Outline, memory_limit: int) -> None:
        if not network.n_edges:
            raise InputError("The network has no edges, so it has no communities.")
        size = self.size(network)
        for option, lengths in (("taus", size.taus), ("windows", self.windows)):
            if lengths and lengths[-1] > network.n_snapshots:
                raise InputError(
                    f"`{option}` has {lengths[-1]}, but it counts snapshots and the network has "
                    f"{network.n_snapshots}. Use values up to {network.n_snapshots}."
                )
        size.check(memory_limit)
        built_in = {OPTIMAL, SUMMED, *map(window_name, self.windows)}
        for name, given in self.partitions.items():
            if name in built_in:
                raise InputError(f"{name!r} names a built-in curve. Rename your partition.")
            read_partition(name, given, network)

    def n_parts(self, network: Outline) -> int:
        return self.size(network).n_parts
