"""Making a model of several labels, teaching it and dropping labels."""

from dataclasses import replace

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.settings import Settings
from tgg.core.base.vectors import Array, firsts
from tgg.core.data.dataset import Dataset
from tgg.core.data.rows import UNASKED, UNLABELLED, Rows
from tgg.core.evidence.evidence import Evidence, evidence_of, with_text_ids
from tgg.core.evidence.names import refilled
from tgg.core.space.geometry import SpaceChoice
from tgg.heads.classifier.classifier import Classifier, Fitted, holding_notes
from tgg.heads.classifier.recipe import Recipe
from tgg.heads.several.build.building import build_several
from tgg.heads.several.build.classifier import SeveralLabels
from tgg.heads.several.build.updating import updated

# The kernel among so many rows takes 0.6 GB.
MOST_KERNEL_ROWS = 12_000


def fit(dataset: Dataset, settings: Settings) -> Fitted:
    unused = SpaceChoice(False, 1, "unit", 1, 1)
    recipe = Recipe(seed=settings.seed, space=settings.space, choice=unused)
    evidence = _as_evidence(replace(dataset, pile=None), dataset.train, ~dataset.seen)
    if dataset.named is None and (bare := np.array(dataset.names)[~dataset.seen].tolist()):
        warn(f"no row has {some(bare)}, and names mean nothing here, so those are never given.")
    classifier = build_several(evidence.with_pile(dataset.pile or evidence.pile), recipe)
    notes = holding_notes(classifier, idle_pile(classifier))
    return Fitted(classifier, {"micro_f1": classifier.recipe.accuracy}, notes, [])


def idle_pile(classifier: Classifier) -> str:
    if not (classifier.evidence.pile.labels == UNLABELLED).any():
        return ""
    return "With several labels a row, the pile only shows what an ordinary row is like."


def taught(
    classifier: SeveralLabels, classes: Dataset | None, rows: Rows, withdrawn: Rows | None = None
) -> SeveralLabels:
    """Add labels and rows to a model. Earlier rows count as not asked about a new label. What is
    said of a row again replaces what was said before, label by label.
    """
    old = classifier.evidence.without_rows(withdrawn) if withdrawn else classifier.evidence
    pile, rows = replace(rows.take(rows.labels < 0), marks=None), rows.take(rows.labels >= 0)
    said = rows.marked[firsts(rows.digests)]
    if len(at_odds := np.flatnonzero((said + rows.marked == 1).any(axis=1))):
        warn(f"{some(rows.ids[at_odds], 3)} repeat earlier rows with other labels. The last count.")
    classes, more = classes or old.dataset, rows.marked.shape[1] - len(old.names)
    limits.check_labels("the model", 0, len(classes.names))
    marks = np.pad(old.kept.marked, [(0, 0), (0, more)], constant_values=UNASKED)
    kept, places = replace(old.kept, marks=marks), old.find(rows)
    rows = replace(
        rows, digests=np.where(places < 0, rows.digests, np.append(kept.digests, 0)[places])
    )
    dataset = replace(classes, pile=old.without_rows(rows).dataset.pile)
    evidence = _as_evidence(
        dataset, kept.joined(rows), np.append(old.new, np.ones(more, bool)), old
    )
    evidence = evidence.with_pile(pile)
    return updated(classifier, evidence) or build_several(evidence, classifier.recipe)


def without(classifier: Classifier, labels: Array) -> SeveralLabels:
    """Drop labels, and all trace of them. Their rows stay, as they speak of other labels too."""
    old, left = classifier.evidence, np.setdiff1d(classifier.everyone, labels)
    dataset = refilled(replace(old.dataset.among(left), pile=old.dataset.pile))
    if not (dataset.seen.any() or (dataset.named is not None and len(left) > 1)):
        raise TggError("that would leave no label with rows, nor two with names. Keep more.")
    rows = dataset.train.take((dataset.train.marked != UNASKED).any(axis=1))
    return build_several(_as_evidence(dataset, rows, old.new[left], old), classifier.recipe)


def _as_evidence(dataset: Dataset, rows: Rows, new: Array, old: Evidence | None = None) -> Evidence:
    """Evidence with each row once, and the last word on each of its labels. Past the most, rare
    labels' rows are kept first, and of the rows left out only digests stay.
    """
    first, marks, groups = firsts(rows.digests), rows.marked.copy(), rows.groups.copy()
    for row in np.flatnonzero(first != np.arange(len(rows))):
        np.copyto(marks[first[row]], marks[row], where=marks[row] != UNASKED)
        if groups[row] != rows.digests[row]:
            groups[first[row]] = groups[row]
    once = np.unique(first)
    order = once[np.argsort(rows.digests[once])]
    if len(order) > MOST_KERNEL_ROWS:
        warn(
            f"with several labels a row, a model learns from {MOST_KERNEL_ROWS:,} rows. Of these "
            f"{len(order):,} it keeps some of every label, and the rest at random."
        )
        has, few = marks[order] > 0, MOST_KERNEL_ROWS // (4 * marks.shape[1])
        needed = np.zeros(len(order), bool)
        for column in has.T:
            needed[np.flatnonzero(column)[:few]] = True
        order = order[np.sort(np.argsort(~needed, kind="stable")[:MOST_KERNEL_ROWS])]
    kept = with_text_ids(replace(rows, marks=marks, groups=groups).take(order))
    evidence = evidence_of(replace(dataset, train=kept))
    spilt = np.setdiff1d(np.append(rows.digests, (old or evidence).rest.digests), kept.digests)
    rest = replace(evidence.rest, digests=spilt, labels=np.full(len(spilt), UNLABELLED))
    return replace(evidence, new=new, rest=rest)
