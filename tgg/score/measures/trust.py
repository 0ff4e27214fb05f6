"""How far a model can be trusted: intervals, calibration and thresholds. Shares are in percent."""

from typing import Any

import numpy as np

from tgg.core.base.vectors import Array

Record = dict[str, Any]
Z = 1.959964  # For 95% intervals.
BINS = 10
KNOWN_SHARES_LOST = (0.01, 0.05, 0.1, 0.2)
# Thresholds are measured as they are printed, so that one pasted into a command does what we said.
DECIMALS = 4


def percent(share: float) -> float:
    return round(100 * float(share), 4)


def interval(share: float, rows: float) -> list[float]:
    """Wilson's score interval."""
    spread = Z * np.sqrt(rows * share * (1 - share) + Z**2 / 4)
    return [abs(percent((rows * share + Z**2 / 2 + s) / (rows + Z**2))) for s in (-spread, spread)]


def mean_accuracy(labels: Array, right: Array) -> Record:
    """The mean over classes. Its interval is that of as many rows as would be as noisy."""
    if not len(labels):
        return {"accuracy": None, "interval": None}
    rows = np.bincount(labels)
    hits, rows = np.bincount(labels, right)[rows > 0], rows[rows > 0]
    share = float((hits / rows).mean())
    worth = len(rows) ** 2 / (1 / rows).sum()
    return {"accuracy": percent(share), "interval": interval(share, worth)}


def calibration(confidence: Array, right: Array) -> Record:
    """Rows in bins of their top probability, and the mean gap to accuracy (ECE), in points."""
    place = np.minimum(confidence * BINS, BINS - 1).astype(int)
    rows, said, hits = (np.bincount(place, weights, BINS) for weights in (None, confidence, right))
    bins = [
        {
            "from": percent(at / BINS),
            "to": percent((at + 1) / BINS),
            "rows": int(rows[at]),
            "probability": percent(said[at] / rows[at]),
            "accuracy": percent(hits[at] / rows[at]),
        }
        for at in np.flatnonzero(rows)
    ]
    error = percent(np.abs(said - hits).sum() / len(right)) if bins else None
    return {"error": error, "bins": bins}


def unknown_thresholds(known: Array, unknown: Array, own: float) -> list[Record]:
    """The shares of two kinds of rows whose best cosine is below each of a few thresholds."""
    if len(known):
        tried = np.quantile(known, KNOWN_SHARES_LOST)
    else:
        tried = np.quantile(unknown, [0.5, 0.8, 0.95]) if len(unknown) else np.empty(0)

    own = float(round_down(np.array(own)))

    def below(cosines: Array, threshold: float) -> float | None:
        return percent((cosines < threshold).mean()) if len(cosines) else None

    return [
        {
            "threshold": round(threshold, DECIMALS),
            "default": threshold == own,
            "caught": below(unknown, threshold),
            "lost": below(known, threshold),
        }
        for threshold in sorted({*round_down(tried).tolist(), own})
        if np.isfinite(threshold)
    ]


def round_down(values: Array) -> Array:
    return np.floor(values.astype(np.float64) * 10**DECIMALS) / 10**DECIMALS
