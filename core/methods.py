"""The list of methods. The API, the worker, the command line and the page all read it from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Annotated

from pydantic import Field

from core.network import Network
from core.progress import Progress, between, silent
from core.result import Part, Result
from core.stability.result import StabilityResult, StabilitySummary
from core.stability.spec import StabilitySpec
from core.stane.evaluation_result import EvaluationResult, EvaluationSummary
from core.stane.result import StaneResult, StaneSummary
from core.stane.spec import EvaluationSpec, SparseStaneSpec, StaneSpec

Spec = Annotated[
    StaneSpec | SparseStaneSpec | EvaluationSpec | StabilitySpec, Field(discriminator="method")
]
AnySummary = Annotated[
    StaneSummary | EvaluationSummary | StabilitySummary, Field(discriminator="method")
]


@dataclass(frozen=True)
class Method:
    """A method's result type, and the module that computes it.

    The module imports numba, so it is loaded only where work runs. It has `warm_up()`, and either
    `run(network, spec, progress)` or, if its work can be split, the pair
    `run_part(network, spec, part, progress)` and `merge(network, spec, parts, progress)`.
    """

    result: type[Result]
    module: str

    @property
    def engine(self) -> ModuleType:
        return import_module(self.module)


METHODS = {
    "stane": Method(StaneResult, "core.stane.analysis"),
    "sparse_stane": Method(StaneResult, "core.stane.analysis"),
    "link_evaluation": Method(EvaluationResult, "core.stane.evaluation"),
    "stability": Method(StabilityResult, "core.stability.analysis"),
}

_MERGE_FROM = 0.95  # the share of progress that the parts take


def run(network: Network, spec: Spec, progress: Progress = silent) -> Result:
    """Do the whole analysis here."""
    engine = METHODS[spec.method].engine
    if hasattr(engine, "run"):
        return engine.run(network, spec, progress)
    n_parts = spec.n_parts(network.outline)
    share = _MERGE_FROM / n_parts
    parts = [
        run_part(network, spec, part, between(progress, part * share, (part + 1) * share))
        for part in range(n_parts)
    ]
    return merge(network, spec, parts, between(progress, _MERGE_FROM, 1))


def run_part(network: Network, spec: Spec, part: int, progress: Progress) -> Part:
    """Do one of the `spec.n_parts` parts of an analysis that has more than one."""
    return METHODS[spec.method].engine.run_part(network, spec, part, progress)


def merge(network: Network, spec: Spec, parts: Sequence[Part], progress: Progress) -> Result:
    """Turn all the parts, in order, into the result that `run` gives."""
    return METHODS[spec.method].engine.merge(network, spec, parts, progress)


def warm_up() -> None:
    """Compile every kernel, or load it from numba's cache."""
    for module in dict.fromkeys(method.module for method in METHODS.values()):
        import_module(module).warm_up()
