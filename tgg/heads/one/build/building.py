"""The only way to a classifier: in closed form, from its evidence."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tgg.core.base.vectors import blocks
from tgg.core.evidence.evidence import Evidence
from tgg.core.space.space import fit_space, projection_of
from tgg.core.space.whitening import Projection
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.recipe import Recipe
from tgg.heads.classifier.terms import basis as names
from tgg.heads.classifier.terms.basis import MOST_CLASSES, Basis, Term
from tgg.heads.classifier.terms.corrections import Corrections
from tgg.heads.classifier.terms.cosine import Cosine
from tgg.heads.classifier.terms.discriminant import Discriminant
from tgg.heads.classifier.terms.kernel import Kernel
from tgg.heads.classifier.terms.network import Propagation
from tgg.heads.classifier.terms.offset import Offset
from tgg.heads.classifier.terms.shift import Shift
from tgg.heads.classifier.terms.vote import Vote
from tgg.heads.classifier.trained import Trained
from tgg.heads.one.build.guessing import with_pile
from tgg.heads.one.build.unknown import pile_threshold

# In the order in which they are added. Each gives nothing where it has nothing to go on.
TERMS: dict[str, Callable[[Basis], Term | None]] = {
    names.COSINE: Cosine.fit,
    names.VOTE: Vote.fit,
    names.KERNEL: Kernel.fit,
    names.NETWORK: Propagation.fit,
    names.SHIFT: Shift.fit,
}
OPTIONAL = (names.SHIFT, names.KERNEL)


def build(
    evidence: Evidence,
    recipe: Recipe,
    trained: Trained | None = None,
    projection: Projection | None = None,
) -> Classifier:
    """`projection` saves fitting the whitening, where one of nearly these rows is at hand."""
    recipe = recipe.but(pile_threshold=None)
    projection = projection or projection_of(evidence, recipe.choice, recipe.space)
    basis = Basis(evidence, fit_space(evidence, projection, recipe.choice, recipe.space), trained)
    weights = dict(recipe.weights) if len(evidence.names) <= MOST_CLASSES else {}
    weights |= {names.NETWORK: trained.weight} if trained else {}
    wanted = (name for name in TERMS if name in weights or name not in OPTIONAL)
    terms = {name: term for name in wanted if (term := TERMS[name](basis))}
    calibration = trained.calibrated(recipe.calibration) if trained else recipe.calibration
    offset = Offset.fit(basis, calibration.even_offset)
    classifier = Classifier(evidence, recipe, trained, projection, terms, weights, offset)
    if recipe.discriminant:
        classifier = with_discriminant(classifier, Discriminant.fit(evidence), recipe.discriminant)
    if recipe.with_pile:
        bare, classifier = classifier, with_pile(classifier, evidence.pile)
        # A pile that is left out may be of other things, so labelled rows say more.
        is_trusted = names.PILE in classifier.terms or not recipe.has_threshold
        threshold = pile_threshold(bare) if is_trusted else None
        classifier = replace(classifier, recipe=recipe.but(pile_threshold=threshold))

    rows, everyone = evidence.corrections, classifier.everyone
    behind = np.empty(len(rows), np.float32)
    for block in blocks(len(rows), len(everyone)):
        logits = classifier.logits(rows.features[block], everyone)
        behind[block] = logits.max(axis=1) - logits[np.arange(len(logits)), rows.labels[block]]
    corrections = Corrections.fit(basis, behind, classifier.temperature(everyone))
    return (
        replace(classifier, terms=classifier.terms | {names.CORRECTIONS: corrections})
        if corrections
        else classifier
    )


def with_discriminant(
    classifier: Classifier, term: Discriminant | None, say: tuple[float, float] | None
) -> Classifier:
    if not (term and say):
        return classifier
    term = replace(term, kept=say[0], gain=say[1])
    return replace(classifier, terms=classifier.terms | {names.DISCRIMINANT: term})
