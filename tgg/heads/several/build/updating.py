"""Changing a few rows of a large model, without inverting its whole kernel again.

At the solution of a ridge regression, each row's error is the ridge times its coefficient. One
solve among the changed rows and their nearest neighbours restores that for all of those. This is a
step of block Gauss-Seidel, so it always moves towards the full solution. The kernel, the
calibration and the thresholds stay, until enough has changed to call for a full build.
"""

from dataclasses import replace

import numpy as np
import scipy  # Its parts are slow to import, and load on first use.

from tgg.core.base.vectors import positions
from tgg.core.data.rows import UNASKED
from tgg.core.evidence.evidence import Evidence
from tgg.heads.classifier.terms.basis import EXAMPLES_TERM
from tgg.heads.classifier.terms.discriminant import has_inner
from tgg.heads.several.build.classifier import SeveralLabels
from tgg.heads.several.build.ridge import are_broad

# So many rows are solved for. A model with no more than these is built in full.
NEIGHBOURHOOD_ROWS = 1_000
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
    recipe, terms = old.recipe.but(drift=(drift, 0, 0)), old.terms | {EXAMPLES_TERM: carried}
    model = replace(old, evidence=evidence, recipe=recipe, terms=terms, decision=decision)
    if not len(changed) + len(gone):
        return model
    decision.held[is_new] = model.probabilities(kept.features[is_new], model.everyone)

    moved = term.kernel.points(np.concatenate([kept.features[changed], before.features[gone]]))
    near = np.argsort(-(carried.points @ moved.T).max(axis=1))[:NEIGHBOURHOOD_ROWS]
    points, marks = carried.points[near], kept.marked[near]
    targets = np.where(marks > 0, term.targets[1], term.targets[0])
    errors = targets - model.scores(kept.features[near]) - term.ridge * coefficients[near]
    errors *= (marks != UNASKED) & (evidence.counts > 0)
    gram = term.kernel.from_cosines(points @ points.T)
    gram.flat[:: len(gram) + 1] += term.ridge
    coefficients[near] += scipy.linalg.solve(gram, errors, assume_a="pos")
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
