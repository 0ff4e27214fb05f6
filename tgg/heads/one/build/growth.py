"""Changing a model: change its evidence, `choose` again if that has drifted far, and `build`."""

from dataclasses import replace

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.vectors import Array, blocks
from tgg.core.data.dataset import Dataset
from tgg.core.data.folds import FEWEST_SEEN_CLASSES, scarce
from tgg.core.data.groups import with_near_copies_grouped
from tgg.core.data.rows import UNLABELLED, Origin, Rows
from tgg.core.evidence.evidence import Evidence
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.terms.basis import CORRECTIONS
from tgg.heads.classifier.terms.corrections import Corrections
from tgg.heads.one.build.building import build
from tgg.heads.one.build.choosing import choose
from tgg.heads.storage.released.removed import names_removed_classes, without_removed_names

# Choices are made again once the rows have grown by this share. Those made on fewer rows than
# STEADY_ROWS are noisier, and last far less. Set by random histories on Grocery and BANKING77.
MOST_GROWTH, STEADY_ROWS = 0.5, 5_000
# Or once this share of the labels was changed, or surprised the model, which moves the temperature.
MOST_SURPRISE = 0.015
# Or once the share of classes with no rows or few has moved by this much.
MOST_SCARCITY = 0.05
WHITENINGS_A_CHOICE = 8
DRIFT_THAT_FORCES_A_CHOICE = np.array([1, 0, 0])
# So many of the newest examples are watched, in case a later change makes them wrong.
WATCHED_ROWS = 1_024


def taught(
    classifier: Classifier,
    classes: Dataset | None,
    rows: Rows,
    as_fitted: bool = False,
    withdrawn: Rows | None = None,
    origins: Array | None = None,
) -> Classifier:
    """Add classes and rows to a model. `classes` has those that it knows, perhaps described anew,
    and then any more.

    A row that it has is replaced, so a label can be put right. Each row is got right from then on,
    unless the rows are taken `as_fitted`. Rows of no class, and unlabelled ones, join the pile. The
    `withdrawn` rows first lose their labels. Without `origins`, rows came as most others did.
    """
    old, given = classifier.evidence, rows
    blank, rows = (rows.take((rows.labels == UNLABELLED) == side) for side in (True, False))
    if not as_fitted:  # Of copies, the last speaks.
        rows = rows.take(np.sort(len(rows) - 1 - np.unique(rows.digests[::-1], True)[1]))
    pile, rows = blank.joined(rows.take(rows.labels < 0)), rows.take(rows.labels >= 0)
    evidence = old.with_classes(classes) if classes else old
    evidence = evidence.without_rows(withdrawn) if withdrawn else evidence
    usual = max(Origin, key=old.share_from)
    evidence = evidence.noting(given, usual if origins is None else origins)
    evidence = evidence.with_rows(rows).with_pile(pile)
    if as_fitted:
        evidence = replace(evidence, new=evidence.new & (evidence.counts == 0))
    else:
        evidence = replace(evidence, corrections=rows.joined(evidence.corrections))
    if not (evidence.dataset.described | (evidence.counts > 0)).all():
        raise TggError(
            "these examples are all the rows of another class, which has no description and would "
            "be left with nothing. Remove that class first."
        )
    with_rows = int((evidence.counts > 0).sum())
    limits.check("the model", "classes with rows", with_rows, limits.SEEN_CLASSES)
    if names_removed_classes(evidence, classifier.trained):
        return _rebuilt_after_removal(classifier, evidence)
    return _rebuilt(classifier, evidence, _drift(classifier, evidence, rows))


def without(classifier: Classifier, labels: Array, forget: bool = False) -> Classifier:
    """Drop classes. The others keep their order. With `forget`, nothing stays of these or of any
    that were removed earlier: not the network either, if it was trained with one.
    """
    if forget and classifier.recipe.frozen:
        raise TggError(
            "this model is of format 1, and keeps no rows from which to build it without a trace "
            "of a class. Fit a new one without that class's rows."
        )
    evidence = classifier.evidence.without_classes(labels, may_teach=not forget)
    evidence, trained = evidence.forgetting() if forget else evidence, classifier.trained
    if forget and trained and set(trained.names) - set(evidence.names):
        classifier = replace(classifier, trained=None)
    return _rebuilt_after_removal(classifier, evidence)


def _rebuilt_after_removal(classifier: Classifier, evidence: Evidence) -> Classifier:
    """Build again, with no trace of the removed classes in the network or in a whitening."""
    evidence, trained = without_removed_names(evidence), classifier.trained
    has_rows = evidence.size or evidence.teachers  # Or there is no space for a network to work in.
    trained = trained.among(evidence.names) if trained and has_rows else None
    # A model that cannot whiten again still needs a centre that lacks the removed rows.
    projection = replace(classifier.projection, centre=evidence.moments.centre.astype(np.float32))
    classifier = replace(classifier, trained=trained, projection=projection)
    built = _rebuilt(classifier, evidence, DRIFT_THAT_FORCES_A_CHOICE)
    return replace(built, trained=built.trained and built.trained.moved_to(built.projection))


def _rebuilt(classifier: Classifier, evidence: Evidence, drift: Array) -> Classifier:
    """Build again. The more drift has added up, the less of the old model is used again."""
    _check_anchors(evidence)
    evidence = evidence.without_lone_words()
    recipe, trained, projection = classifier.recipe, classifier.trained, None
    moved = recipe.drift + drift
    # Classes known by their means alone cannot be held out, so they must be the lesser part.
    can_choose = len(evidence.kept) >= evidence.rest.moments.counts[~evidence.everything.seen].sum()
    if np.abs(moved).sum() >= 1 and can_choose and not recipe.frozen:
        kept = with_near_copies_grouped(evidence.kept, classifier.encoding)
        evidence = replace(evidence, dataset=replace(evidence.dataset, train=kept))
        recipe = choose(evidence, recipe).recipe
        trained = trained and replace(trained, reference=trained.reference or recipe.calibration)
    else:
        before, after = (int(total[0] * WHITENINGS_A_CHOICE) for total in (recipe.drift, moved))
        projection = classifier.projection if recipe.frozen or before == after else None
        recipe = recipe.but(drift=tuple(moved.tolist()))
    built = build(evidence, recipe, trained, projection)
    rows, term = evidence.corrections, built.terms.get(CORRECTIONS)
    wrong = np.isin(rows.digests, term.rows.digests if isinstance(term, Corrections) else [])
    rows = rows.take(wrong | (np.arange(len(rows)) < WATCHED_ROWS))
    return replace(built, evidence=replace(evidence, corrections=rows))


def _drift(classifier: Classifier, evidence: Evidence, rows: Rows) -> Array:
    """The change in rows, surprise and scarcity, each as a share of what the choices can bear."""
    old, count = classifier.evidence, classifier.recipe.chosen_on
    if not count:
        return DRIFT_THAT_FORCES_A_CHOICE
    labels, ample = old.labels_of(rows), np.flatnonzero(~scarce(old.counts))
    described = evidence.dataset.descriptions[: len(old.names)] - old.dataset.descriptions
    changed = (labels != rows.labels).sum() + old.counts[np.nan_to_num(described).any(axis=1)].sum()
    # To the model as it was, new rows are held-out rows.
    fresh = rows.take((labels < 0) & np.isin(rows.labels, ample))
    surprise, relabelled = 0.0, ((labels >= 0) & (labels != rows.labels)).sum()
    for block in blocks(len(fresh), len(old.names)):
        shares = classifier.probabilities(fresh.features[block], ample)
        is_right = ample[shares.argmax(axis=1)] == fresh.labels[block]
        surprise += (shares.max(axis=1) - is_right).sum()
    relabelled += max(0, old.counts.sum() + (labels < 0).sum() - evidence.counts.sum())
    piled = max(0, len(evidence.pile) - len(old.pile)) / max(1, len(evidence.pile))
    bearable = MOST_GROWTH * min(1, count / STEADY_ROWS) ** 1.5
    growth = (changed / bearable + relabelled / MOST_SURPRISE) / count + piled / MOST_GROWTH
    scarcity = scarce(evidence.counts).mean() - scarce(old.counts).mean()
    return np.array([growth, surprise / MOST_SURPRISE / count, scarcity / MOST_SCARCITY])


def _check_anchors(evidence: Evidence) -> None:
    """Refuse or warn of a class with no rows, if too few classes show what descriptions mean."""
    bare = [name for name, rows in zip(evidence.names, evidence.counts, strict=True) if not rows]
    if not bare or evidence.dataset.named is not None or evidence.teachers >= FEWEST_SEEN_CLASSES:
        return
    problem = (
        f"{some(bare, 3)} would be known by a description alone, and {evidence.teachers} described "
        f"classes have rows to show what that means. Give rows to {FEWEST_SEEN_CLASSES} or more."
    )
    if not evidence.teachers:
        raise TggError(problem)
    warn(problem)
