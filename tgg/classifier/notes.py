"""What a fit says of itself: the parts that it left out, and what it could not measure."""

from tgg.classifier.classifier import Classifier
from tgg.protocol.scores import Metrics


def notes_on(classifier: Classifier, validation: Metrics, parts: list[Metrics]) -> list[str]:
    def measured(score: float) -> bool:
        return score >= 0

    if not classifier.counts.any():
        return [
            "No class has rows, so this model is the encoder alone. Nothing was tuned or measured, "
            "and its probabilities are rough."
        ]
    if not classifier.recipe.chosen_on:
        return [
            "With no validation fold, nothing was tuned or measured in fitting. The settings were "
            "fixed on other data, the network is off, and probabilities are rough."
        ]
    notes = []
    if not measured(validation["zsl"]):
        notes.append(
            "No class could be spared to play unseen, so the network is off, and accuracy on "
            "classes with no rows was neither tuned nor measured."
        )
    elif not measured(validation["network"]["zsl"]):
        notes.append("The network is off: it was not trained on these rows.")
    elif not classifier.trained:
        notes.append("The network is switched off: it won nothing on validation.")
    else:
        first, before, last = (parts[at]["hm"] for at in (0, -2, -1))
        notes.append(
            f"The network is on. On validation it adds {last - before:+.1f} points of hm, of the "
            f"model's {last - first:+.1f} over the baseline."
        )
    if classifier.recipe.offered and not classifier.recipe.weights:
        notes.append(
            "The regressions on single rows are switched off: they won nothing on validation."
        )
    if not classifier.calibration.transductive:
        notes.append(
            "The transductive step is switched off: it won nothing on validation, so rows given "
            "together are classified one at a time."
        )
    return notes
