"""A model in words: plain ones for its owner, and the method's for those who ask."""

import numpy as np

from tgg.base.errors import many, some
from tgg.classifier.classifier import Classifier
from tgg.classifier.several.head import Several
from tgg.protocol.folds import FEWEST_HELD_ROWS
from tgg.readers.samples.samples import THINGS, kind_of

FEW_ROWS = 100


def thing_of(classifier: Classifier) -> str:
    return THINGS[kind_of(classifier.encoding)]


def quality(classifier: Classifier) -> str:
    thing, rows, accuracy = (
        thing_of(classifier),
        classifier.evidence.size,
        classifier.recipe.accuracy,
    )
    if classifier.encoding.several:
        return _of_several(classifier)
    if not rows:
        return (
            f"The model has no labelled {thing}s, so it goes by its classes' names. Its accuracy "
            "is not measured, and its probabilities are rough."
        )
    if accuracy is None:
        reason = "it has too few labels to hold any out"
        reason = "an earlier release fitted it" if classifier.recipe.chosen_on else reason
        return f"The model's accuracy is not measured, as {reason}. Its probabilities may be rough."
    text = (
        f"{_about(accuracy)} new {thing}s should get the right class, to judge by labelled ones "
        "that were held out in turn, with each class counting the same."
    )
    return text + f" With only {rows:,} labels, that is rough." * (rows < FEW_ROWS)


def _about(percent: float) -> str:
    return f"About {percent:.0f}% of" if percent < 99 else "Nearly all"


def _of_several(classifier: Classifier) -> str:
    thing, names = thing_of(classifier), np.array(classifier.names, object)
    marks, f1, has_rows = (
        classifier.evidence.kept.marked,
        classifier.recipe.accuracy,
        classifier.counts > 0,
    )
    lines = [f"A {thing} may get none or several labels."]
    if f1 is not None:
        lines.append(
            f"{_about(f1)} the labels that it gives or should give will be right (micro F1), to "
            f"judge by labelled {thing}s that were held out in turn."
        )
    else:
        lines.append(
            f"Its accuracy is not measured, and its thresholds are rough, until {FEWEST_HELD_ROWS} "
            f"or more {thing}s have all their labels."
        )
    if has_rows.any() and not has_rows.all() and classifier.evidence.dataset.named is not None:
        lines.append(f"It knows {some(names[~has_rows], 4)} by name alone, which is rough.")
    if len(one_sided := names[has_rows & ~(marks == 0).any(axis=0)]):
        lines.append(f"The examples of {some(one_sided, 4)} say little until it sees some without.")
    return " ".join(lines)


def details(classifier: Classifier) -> list[str]:
    if isinstance(classifier, Several):
        thresholds = dict.fromkeys(f"{own:.2f}" for own in classifier.decision.thresholds)
        lines = [f"A label is given from a probability of {' or '.join(thresholds)} up."]
        if term := classifier.regression:
            lines.append(
                f"Kernel ridge regression on {many(len(term.coefficients), 'row')}, with sharpness "
                f"{term.likeness.sharpness:g}. The inner layers weigh {term.likeness.share:.0%}."
            )
        return lines
    recipe, own = classifier.recipe, classifier.calibration
    terms = ", ".join(f"{name} {classifier.weights.get(name, 1):g}" for name in classifier.terms)
    return [
        f"Terms of the score, with their weights: {terms}.",
        f"Settings were chosen on {many(recipe.chosen_on, 'row')}. The temperature is "
        f"{own.temperature:.3g}, and --unknown sets in below a cosine of "
        f"{classifier.unknown_below:.3g}.",
    ]
