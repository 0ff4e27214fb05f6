"""The only way to a classifier: in closed form, from its evidence and a recipe."""

from dataclasses import replace

import numpy as np

from tgg.core.base.vectors import blocks
from tgg.core.evidence.evidence import Evidence
from tgg.core.space.space import fit_space, projection_of
from tgg.core.space.whitening import Projection
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.recipe import Recipe
from tgg.heads.classifier.terms.basis import (
    CORRECTIONS,
    MOST_CLASSES_FOR_ROW_TERMS,
    NETWORK,
    Basis,
)
from tgg.heads.classifier.terms.catalogue import OPINIONS, TERMS
from tgg.heads.classifier.terms.corrections import Corrections
from tgg.heads.classifier.terms.offset import Offset
from tgg.heads.classifier.trained import Trained
from tgg.heads.one.build.guessing import with_pile
from tgg.heads.one.build.unknown import pile_threshold


def build(
    evidence: Evidence,
    recipe: Recipe,
    trained: Trained | None = None,
    projection: Projection | None = None,
) -> Classifier:
    """Fit every term that the recipe asks for. It chooses nothing, and trains nothing.

    `projection` saves fitting the whitening, where one of nearly these rows is at hand.
    """
    recipe = recipe.but(pile_threshold=None)
    projection = projection or projection_of(evidence, recipe.choice, recipe.space)
    basis = Basis(evidence, fit_space(evidence, projection, recipe.choice, recipe.space), trained)
    weights = dict(recipe.weights) if len(evidence.names) <= MOST_CLASSES_FOR_ROW_TERMS else {}
    weights |= {NETWORK: trained.weight} if trained else {}
    calibration = trained.calibrated(recipe.calibration) if trained else recipe.calibration
    offset = Offset.fit(basis, calibration.even_offset, calibration.temperature)
    classifier = Classifier(evidence, recipe, trained, projection, {}, weights, offset)
    for name, entry in TERMS.items():
        if entry.fit and (name in weights or not entry.optional):
            classifier = classifier.with_term(name, entry.fit(basis))
    for name, fit in OPINIONS.items():
        if (factors := getattr(recipe, name)) and (term := fit(evidence)):
            classifier = classifier.with_term(name, term.scaled(factors))
    if recipe.with_pile:
        bare, classifier = classifier, with_pile(classifier, evidence.pile)
        # A pile that is left out may be of other things, so labelled rows say more.
        is_trusted = classifier.uses_pile or not recipe.has_threshold
        threshold = pile_threshold(bare) if is_trusted else None
        classifier = replace(classifier, recipe=recipe.but(pile_threshold=threshold))
    return classifier.with_term(CORRECTIONS, _corrections(classifier, basis))


def _corrections(classifier: Classifier, basis: Basis) -> Corrections | None:
    rows, everyone = classifier.evidence.corrections, classifier.everyone
    behind = np.empty(len(rows), np.float32)
    for block in blocks(len(rows), len(everyone)):
        logits = classifier.logits(rows.features[block], everyone)
        behind[block] = logits.max(axis=1) - logits[np.arange(len(logits)), rows.labels[block]]
    return Corrections.fit(basis, behind, classifier.temperature(everyone))
