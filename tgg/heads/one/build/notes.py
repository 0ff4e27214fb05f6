"""What a fit says of itself: the parts that it left out, and what it could not measure."""

from math import isnan

from tgg.core.data.rows import UNLABELLED
from tgg.core.data.scores import Metrics
from tgg.heads.classifier.classifier import Classifier, holding_notes
from tgg.heads.classifier.terms.basis import DISCRIMINANT, MOST_CLASSES_FOR_ROW_TERMS
from tgg.heads.classifier.terms.words import MOST_CLASSES_FOR_WORDS


def notes_on(classifier: Classifier, validation: Metrics, parts: list[Metrics]) -> list[str]:
    on_pile = holding_notes(classifier, idle_pile(classifier))
    return _on_choices(classifier, validation, parts) + on_pile


def idle_pile(classifier: Classifier) -> str:
    """Why the model's pile changes no answer, if it does not."""
    if classifier.uses_pile or not (classifier.evidence.pile.labels == UNLABELLED).any():
        return ""
    reason = (
        "it is very small, or rows that are alike get different guesses, as when all are of one "
        "class. It is weighed again whenever labels are added"
    )
    if len(classifier.names) > MOST_CLASSES_FOR_ROW_TERMS:
        reason = f"it serves up to {MOST_CLASSES_FOR_ROW_TERMS:,} classes"
    elif not classifier.recipe.with_pile:
        reason = "it did harm on held-out rows"
    return f"The pile changes no answer: {reason}."


def _on_choices(classifier: Classifier, validation: Metrics, parts: list[Metrics]) -> list[str]:
    if not classifier.counts.any():
        basis = "the encoder and the pile" if classifier.uses_pile else "the encoder alone"
        return [
            f"No class has rows, so this model is {basis}. Nothing was tuned or measured, "
            "and its probabilities are rough."
        ]
    if not classifier.recipe.chosen_on:
        return [
            "With no validation fold, nothing was tuned or measured in fitting. The settings were "
            "fixed on other data, the network is off, and probabilities are rough."
        ]
    notes = [_on_rows_alone(classifier)] if classifier.encoding.inner else []
    if classifier.encoding.words and len(classifier.names) > MOST_CLASSES_FOR_WORDS:
        notes.append(f"The texts' words are not used: they serve {MOST_CLASSES_FOR_WORDS} classes.")
    if isnan(validation["zsl"]):
        notes.append(
            "No class could be spared to play unseen, so the network is off, and accuracy on "
            "classes with no rows was neither tuned nor measured."
        )
    elif isnan(validation["network"]["zsl"]):
        notes.append("The network is off: it was not trained on these rows.")
    elif not classifier.trained:
        notes.append("The network is switched off: it did not help on validation.")
    else:
        first, before, last = (parts[at]["hm"] for at in (0, -2, -1))
        notes.append(
            f"The network is on. On validation it adds {last - before:+.1f} points of hm, of the "
            f"model's {last - first:+.1f} over the baseline."
        )
    if parts and classifier.recipe.offered and not classifier.recipe.weights:
        notes.append(
            "The kernel ridge and softmax regressions are switched off: they did not help on "
            "validation."
        )
    if not classifier.calibration.transductive:
        notes.append(
            "The transductive step is switched off: it did not help on validation, so rows given "
            "together are classified one at a time."
        )
    return notes


def _on_rows_alone(classifier: Classifier) -> str:
    if share := classifier.recipe.share_of(DISCRIMINANT):
        return (
            f"The encoder's inner layers are used: the rows alone, without the names, have "
            f"{share:.0%} of the say."
        )
    reason = "they did not help on held-out rows"
    if not classifier.recipe.offered:
        reason = f"they need train.rows, and at most {MOST_CLASSES_FOR_ROW_TERMS:,} classes"
    return f"The encoder's inner layers change no answer: {reason}."
