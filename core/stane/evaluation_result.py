"""What a hold-out study returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from core.result import Record, Result, Summary, Table
from core.stane.spec import EvaluationSpec, FitSpec


class Metric(Record):
    mean: float
    sd: float = Field(description="Over the repeats; 0 if there is one.")
    values: list[float] = Field(description="One per repeat.")


class Metrics(Record):
    auroc: Metric
    aupr: Metric
    mse: Metric
    log_loss: Metric


class CalibrationBin(Record):
    """The held-out entries whose predicted probability fell in one tenth of the range."""

    predicted: float = Field(description="Their mean predicted probability.")
    observed: float = Field(description="The share of them that are edges.")
    entries: float = Field(description="How many there are, per repeat.")


class EvaluationSummary(Summary):
    method: Literal["link_evaluation"] = "link_evaluation"
    spec: EvaluationSpec = Field(description="Its model chooses anew in each repeat: see `models`.")
    models: list[FitSpec] = Field(description="The model of each repeat, resolved on its own data.")
    metrics: Metrics
    baseline: Metrics = Field(description="Predicting each pair by how often it is an edge.")
    calibration: list[CalibrationBin]


@dataclass(frozen=True)
class EvaluationResult(Result):
    summary_type = EvaluationSummary

    summary: EvaluationSummary

    @cached_property
    def tables(self) -> dict[str, Table]:
        summary = self.summary
        rows = [
            {"predictor": predictor, "repeat": repeat}
            | {name: metric.values[repeat] for name, metric in metrics}
            for predictor, metrics in (("model", summary.metrics), ("baseline", summary.baseline))
            for repeat in range(summary.spec.repeats)
        ]
        bins = [row.model_dump() for row in summary.calibration]
        return {
            "metrics": Table.of(pl.DataFrame(rows)),
            "calibration": Table.of(pl.DataFrame(bins)),
        }

    def export(self) -> dict[str, NDArray[Any]]:
        sides = (("", self.summary.metrics), ("baseline_", self.summary.baseline))
        values = {side + name: np.array(m.values) for side, metrics in sides for name, m in metrics}
        return super().export() | values
