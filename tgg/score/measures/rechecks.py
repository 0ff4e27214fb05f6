"""Whether a threshold holds on new rows, and whether one model is better than another."""

from scipy.special import bdtr, bdtrc

from tgg.core.base.vectors import Array
from tgg.score.measures.promise import PROMISE_RISK, PROMISED_PRECISIONS
from tgg.score.measures.trust import Figures, interval, percent

HOLDS, FAILS, UNSURE = "holds", "fails", "unsure"
BETTER, WORSE, NOISE = "better", "worse", "noise"


def threshold_check(trusted: Array, right: Array, threshold: float) -> Figures:
    """For each precision, an exact binomial test either way, on the rows that pass."""
    passing = right[trusted >= threshold]
    rows, wrong = len(passing), int((~passing).sum())

    def verdict(precision: int) -> str:
        if rows and bdtr(wrong, rows, 1 - precision / 100) <= PROMISE_RISK:
            return HOLDS
        is_refuted = wrong and bdtrc(wrong - 1, rows, 1 - precision / 100) <= PROMISE_RISK
        return FAILS if is_refuted else UNSURE

    return {
        "threshold": threshold,
        "rows": len(right),
        "passed": rows,
        "measured": percent(passing.mean()) if rows else None,
        "interval": interval(float(passing.mean()), rows) if rows else None,
        "verdicts": {str(precision): verdict(precision) for precision in PROMISED_PRECISIONS},
    }


def paired_check(right: Array, right_before: Array) -> Figures:
    """McNemar's exact test: were the models alike, a row that one gets right is either's."""
    fixed, broken = int((right & ~right_before).sum()), int((~right & right_before).sum())
    chance = min(1.0, 2 * float(bdtr(min(fixed, broken), fixed + broken, 0.5)))
    return {
        "rows": len(right),
        "row_accuracy": percent(right.mean()),
        "row_accuracy_before": percent(right_before.mean()),
        "fixed": fixed,
        "broken": broken,
        "p": round(chance, 6),
        "verdict": NOISE if chance > PROMISE_RISK else BETTER if fixed > broken else WORSE,
    }
