"""A model in words: plain ones for its owner, and the method's for those who ask."""

from tgg.base.errors import many
from tgg.classifier.classifier import Classifier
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
        f"About {accuracy:.0f}% of new {thing}s should get the right class, if all classes are "
        f"equally common. That was measured on labelled {thing}s that were held out in turn"
    )
    return text + (f", and with only {rows:,} it is rough." if rows < FEW_ROWS else ".")


def details(classifier: Classifier) -> list[str]:
    recipe, own = classifier.recipe, classifier.calibration
    terms = ", ".join(f"{name} {classifier.weights.get(name, 1):g}" for name in classifier.terms)
    return [
        f"Terms of the score, with their weights: {terms}.",
        f"Settings were chosen on {many(recipe.chosen_on, 'row')}. The temperature is "
        f"{own.temperature:.3g}, and --unknown sets in below a cosine of "
        f"{classifier.unknown_below:.3g}.",
    ]
