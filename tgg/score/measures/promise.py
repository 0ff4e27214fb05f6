"""Thresholds at which a precision holds with 95% confidence, on rows drawn at random.

This is "learn then test" (Angelopoulos and others, 2021). Going down from the surest rows, each
step is an exact binomial test that the precision is reached, and the first failure ends the walk.
"""

import numpy as np
from scipy.special import bdtr, bdtrin

from tgg.core.base.vectors import Array
from tgg.score.measures.trust import Figures, interval, percent, round_down

PROMISED_PRECISIONS = (90, 95, 99)
PROMISE_RISK = 0.05
# The walk starts at this share of the rows, or at this many times their square root. Sooner, one
# early mistake would end it. Later, it would miss a precision that only the surest rows reach.
START_SHARE, START_SQUARE_ROOTS = 0.25, 6
FEWEST_ROWS_TO_GIVE_UP = 100


def review_thresholds(trusted: Array, right: Array) -> list[Figures]:
    """A record for each precision. A row whose `trusted` probability is NaN passes at none."""
    found, can_pass = [], ~np.isnan(trusted)
    rows, fewest = (trusted[can_pass], right[can_pass]), None
    # Strictest first: rows that would show one precision would show any lower one too.
    for precision in reversed(PROMISED_PRECISIONS):
        promise, more = _promise(*rows, precision, len(right)), None
        if not promise["rows"] and can_pass.any():
            if passing := _more_rows(*rows, precision):
                drawn = int(np.ceil(passing / can_pass.mean()))
                fewest = min(drawn, fewest or drawn)
            more = fewest
        found.append({"precision": precision} | promise | {"more_rows": more, "with_unknown": None})
    return found[::-1]


def rows_needed(mistakes: int | Array, precision: float) -> Array:
    """The fewest rows among which so many mistakes still show that precision."""
    return np.ceil(bdtrin(mistakes, PROMISE_RISK, 1 - precision / 100) - 1e-9).astype(np.int64)


def _steps(rows: int, precision: float) -> Array:
    """The numbers of rows to test: each that allows one more mistake, and then all."""
    most = 1 + int(rows * (1 - precision / 100))
    steps = rows_needed(np.unique(np.geomspace(1, most, 400).round()) - 1, precision)
    first = min(START_SHARE * rows, START_SQUARE_ROOTS * rows**0.5)
    return np.append(steps[(steps >= first) & (steps < rows)], rows)


def _promise(confidence: Array, right: Array, precision: float, all_rows: int) -> Figures:
    found: Figures = {
        "threshold": None,
        "share": 0.0,
        "rows": 0,
        "measured": None,
        "interval": None,
    }
    order = np.argsort(-confidence, kind="stable")
    lowered, mistakes = -round_down(confidence[order]), (~right[order]).cumsum()
    for step in _steps(len(right), precision) if len(right) else ():
        rows = int(np.searchsorted(lowered, lowered[step - 1], "right"))  # Ties pass together.
        if bdtr(wrong := mistakes[rows - 1], rows, 1 - precision / 100) > PROMISE_RISK:
            break
        found = {
            "threshold": abs(float(lowered[step - 1])),
            "share": percent(rows / all_rows),
            "rows": rows,
            "measured": percent(1 - wrong / rows),
            "interval": interval(1 - wrong / rows, rows),
        }
    return found


def _more_rows(confidence: Array, right: Array, precision: float) -> int | None:
    """About how many more such rows would give a threshold. None where no number is likely to."""
    rows, fewest = len(right), int(rows_needed(0, precision))
    if rows < fewest and right.all():
        return fewest - rows
    order = np.argsort(-confidence, kind="stable")
    first = _steps(rows, precision)[0] if rows >= fewest else -(-rows // 2)
    allowed = np.arange(2_000)
    needed = rows_needed(allowed, precision)
    # If the surest rows go on being right as often, so many of them are needed. Among more rows,
    # the walk would start at a smaller share of them.
    for count in (first, min(first, int(np.ceil(START_SHARE * rows)))):
        if (enough := needed * (1 - right[order[:count]].mean()) <= allowed).any():
            return max(1, int(np.ceil(needed[enough.argmax()] * rows / count)) - rows)
    # A few dozen rows cannot show that the surest are wrong too often.
    return fewest - rows if rows < min(fewest, FEWEST_ROWS_TO_GIVE_UP) else None
