"""What goes into the report on a hold-out study."""

import numpy as np

from app.report import figures
from app.report.figures import Json
from core.network import Network
from core.stane.evaluation_result import CalibrationBin, EvaluationResult, Metric

_METRICS = {  # each one's title, and whether higher is better
    "log_loss": ("Log-loss", False),
    "mse": ("Mean squared error", False),
    "auroc": ("AUROC", True),
    "aupr": ("AUPR", True),
}


def describe(result: EvaluationResult, network: Network) -> Json:
    summary, metrics = result.summary, []
    for name, (title, rising) in _METRICS.items():
        model, baseline = getattr(summary.metrics, name), getattr(summary.baseline, name)
        wins = (np.greater if rising else np.less)(model.values, baseline.values)
        metrics.append(
            {
                "title": title,
                "better": "higher" if rising else "lower",
                "model": model,
                "baseline": baseline,
                "wins": int(wins.sum()),
                "plot": _splits(model, baseline),
            }
        )
    return {"metrics": metrics, "calibration": _calibration(summary.calibration)}


def _splits(model: Metric, baseline: Metric) -> Json:
    """A line for each split, from the baseline's score to the model's."""
    count = len(model.values)
    trace = {
        "mode": "lines+markers",
        "x": [0, 1, None] * count,
        "y": [y for pair in zip(baseline.values, model.values, strict=True) for y in (*pair, None)],
        "line": {"color": figures.GREY, "width": 1},
        "marker": {"color": ["#7d8896", figures.colour(0), figures.GREY] * count, "size": 8},
        "hovertemplate": "%{x}: %{y:.4r}<extra></extra>",
    }
    xaxis = figures.named_axis(["Baseline", "Model"], 2, fixedrange=True)
    return figures.figure([trace], 230, xaxis=xaxis, margin={"l": 48, "r": 4, "t": 10, "b": 30})


def _calibration(bins: list[CalibrationBin]) -> Json:
    diagonal = {"color": "#7d8896", "width": 1, "dash": "dot"}
    data: list[Json] = [
        {"name": "Perfect", "mode": "lines", "x": [0, 1], "y": [0, 1], "line": diagonal},
        {
            "name": "Model",
            "mode": "lines+markers",
            "x": [row.predicted for row in bins],
            "y": [row.observed for row in bins],
            "customdata": [row.entries for row in bins],
            "line": {"color": figures.colour(0)},
            "marker": {"size": [5 + 2.5 * np.log10(1 + row.entries) for row in bins], "opacity": 1},
            "hovertemplate": "predicted %{x:.1%}, observed %{y:.1%}<br>"
            "%{customdata:,.0f} entries per split<extra></extra>",
        },
    ]
    share = {"range": [-0.03, 1.03], "tickformat": ".0%"}
    xaxis = figures.axis("Predicted probability", **share)
    return figures.figure(
        data, 440, xaxis=xaxis, yaxis=figures.axis("Share that are ties", **share)
    )
