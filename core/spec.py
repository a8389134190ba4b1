"""What the specs of all methods have in common. No spec imports numba."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from core.network import Outline

Auto = Literal["auto"]


class BaseSpec(BaseModel):
    """A request for one analysis. A subclass adds `method`, and that method's options."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    seed: int = Field(0, ge=0, lt=2**32, description="The same seed gives the same result.")

    def check(self, network: Outline, memory_limit: int) -> None:
        """Raise `InputError` if this cannot run on the network within `memory_limit` bytes."""
        raise NotImplementedError

    def n_parts(self, network: Outline) -> int:
        """Into how many parts, each for any worker, the work is worth splitting."""
        return 1
