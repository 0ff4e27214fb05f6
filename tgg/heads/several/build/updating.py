"""Changing a few rows of a large model, without inverting its whole kernel again.

At the solution of a ridge regression, each row's error is the ridge times its coefficient. A change
breaks that for a few rows, and one solve among their nearest neighbours restores it there. The
kernel, the calibration and the thresholds stay, until enough has changed to call for a full build.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve

from tgg.core.base.vectors import Array, positions, sigmoid
from tgg.core.data.dataset import UNASKED
from tgg.core.evidence.evidence import Evidence
from tgg.heads.classifier.terms.basis import ROWS
from tgg.heads.classifier.terms.discriminant import has_inner
from tgg.heads.several.build.classifier import SeveralLabels
from tgg.heads.several.build.ridge import are_broad

# So many rows are solved for. A model with no more than these is built in full.
NEIGHBOURHOOD_ROWS = 2_000
# A full build follows once this share of the rows has been added, relabelled or dropped.
MOST_CHANGED_SHARE = 0.01


def updated(old: SeveralLabels, evidence: Evidence) -> SeveralLabels | None:
    """Bring a model up to date with the evidence. Returns None where that takes a full build."""
    term, before, kept = old.regression, old.evidence.kept, evidence.kept
    if not (term and term.targets is not None and _is_same_problem(old, evidence)):
        return None
    places = positions(kept.digests, before.digests)
    is_new, gone = places < 0, np.setdiff1d(np.arange(len(before)), places)
    changed = np.flatnonzero(is_new | (kept.marked != before.marked[places]).any(axis=1))
    drift = old.recipe.drift[0] + (len(changed) + len(gone)) / (MOST_CHANGED_SHARE * len(kept))
    # The old model's answer is a held-out score only for a row of a group that it has not seen.
    joins_group = np.isin(kept.groups, before.groups) & is_new
    is_regrouped = (kept.groups != before.groups[places]) & ~is_new
    lacks_inner = old.uses_inner and not has_inner(kept.features[changed], evidence.inner).all()
    if drift >= 1 or (joins_group | is_regrouped).any() or lacks_inner:
        return None

    coefficients = term.coefficients[places] * ~is_new[:, None]
    carried = replace(term, coefficients=coefficients, evidence=evidence)
    decision = replace(old.decision, held=old.decision.held[places])
    recipe, terms = old.recipe.but(drift=(drift, 0, 0)), old.terms | {ROWS: carried}
    model = replace(old, evidence=evidence, recipe=recipe, terms=terms, decision=decision)
    logits, marks = model.scores(kept.features[changed]), kept.marked[changed]
    decision.held[is_new] = sigmoid(logits[is_new[changed]])
    if not drift > old.recipe.drift[0]:
        return model

    dropped = term.kernel.points(before.features[gone])
    near = _nearest(carried.points, np.concatenate([carried.points[changed], dropped]))
    points, errors = carried.points[near], np.zeros_like(coefficients)
    errors[near] = term.kernel.from_cosines(points @ dropped.T) @ term.coefficients[gone]
    targets = np.where(marks > 0, term.targets[1], term.targets[0])
    asked = (marks != UNASKED) & (evidence.counts > 0)
    errors[changed] = (targets - logits - term.ridge * coefficients[changed]) * asked
    gram = term.kernel.from_cosines(points @ points.T)
    gram.flat[:: len(gram) + 1] += term.ridge
    coefficients[near] += solve(gram.T, errors[near], assume_a="pos", overwrite_a=True)
    return model


def _is_same_problem(old: SeveralLabels, evidence: Evidence) -> bool:
    """Whether the model is large and keeps its labels, of which those with rows are all broad."""
    before, after, marks = old.evidence.dataset, evidence.dataset, evidence.kept.marked
    vectors = zip(
        (before.descriptions, before.named), (after.descriptions, after.named), strict=True
    )
    return (
        min(old.recipe.chosen_on, len(marks)) > NEIGHBOURHOOD_ROWS
        and np.array_equal(before.seen, after.seen)
        and all(was is None or np.array_equal(was, now, equal_nan=True) for was, now in vectors)  # type: ignore[arg-type]
        and bool(are_broad(marks != UNASKED, marks)[after.seen].all())
    )


def _nearest(points: Array, centres: Array) -> Array:
    """The places of the points that lie nearest to any of the centres."""
    return np.argsort(-(points @ centres.T).max(axis=1))[:NEIGHBOURHOOD_ROWS]
