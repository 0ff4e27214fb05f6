"""How far a model can be trusted: intervals, calibration and thresholds. Shares are in percent."""

from typing import Any

import numpy as np

from tgg.core.base.vectors import Array
from tgg.core.data.scores import class_accuracy

Figures = dict[str, Any]
Z_95 = 1.959964
CALIBRATION_BINS = 10
KNOWN_SHARES_LOST = (0.01, 0.05, 0.1, 0.2)
# Thresholds are measured as they are printed, so that one pasted into a command does what we said.
THRESHOLD_DECIMALS = 4


def percent(share: float) -> float:
    return round(100 * float(share), 4)


def interval(share: float, rows: float) -> list[float]:
    """Wilson's score interval."""
    spread = Z_95 * np.sqrt(rows * share * (1 - share) + Z_95**2 / 4)
    centre, total = rows * share + Z_95**2 / 2, rows + Z_95**2
    return [abs(percent(end / total)) for end in (centre - spread, centre + spread)]


def mean_accuracy(labels: Array, right: Array) -> Figures:
    """The mean accuracy over classes, and Wilson's interval at the effective number of rows."""
    if not len(labels):
        return {"accuracy": None, "interval": None}
    rows, shares = class_accuracy(labels, right)
    share, rows = float(shares[rows > 0].mean()), rows[rows > 0]
    effective_rows = len(rows) ** 2 / (1 / rows).sum()
    return {"accuracy": percent(share), "interval": interval(share, effective_rows)}


def calibration(confidence: Array, right: Array) -> Figures:
    """Rows in bins of their top probability, and the mean gap to accuracy (ECE), in points."""
    place = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    rows, said, hits = (np.bincount(place, weights) for weights in (None, confidence, right))
    bins = [
        {
            "from": percent(at / CALIBRATION_BINS),
            "to": percent((at + 1) / CALIBRATION_BINS),
            "rows": int(rows[at]),
            "probability": percent(said[at] / rows[at]),
            "accuracy": percent(hits[at] / rows[at]),
        }
        for at in np.flatnonzero(rows)
    ]
    error = percent(np.abs(said - hits).sum() / len(right)) if bins else None
    return {"error": error, "bins": bins}


def unknown_thresholds(known: Array, unknown: Array, default: float) -> list[Figures]:
    """For a few thresholds, the shares of `known` and of `unknown` rows' cosines below each."""
    if len(known):
        tried = np.quantile(known, KNOWN_SHARES_LOST)
    else:
        tried = np.quantile(unknown, [0.5, 0.8, 0.95]) if len(unknown) else np.empty(0)
    default = float(round_down(np.array(default)))

    def below(cosines: Array, threshold: float) -> float | None:
        return percent((cosines < threshold).mean()) if len(cosines) else None

    return [
        {
            "threshold": round(threshold, THRESHOLD_DECIMALS),
            "default": threshold == default,
            "caught": below(unknown, threshold),
            "lost": below(known, threshold),
        }
        for threshold in sorted({*round_down(tried).tolist(), default})
        if np.isfinite(threshold)
    ]


def round_down(values: Array) -> Array:
    return np.floor(values.astype(np.float64) * 10**THRESHOLD_DECIMALS) / 10**THRESHOLD_DECIMALS
