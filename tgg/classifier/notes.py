"""What a fit says of itself: the parts that it left out, and what it could not measure."""

from collections.abc import Mapping

from tgg.base.vectors import Array
from tgg.classifier.knowledge import Parts
from tgg.protocol.tuning import Validated


def untuned_notes(counts: Array) -> list[str]:
    if not counts.any():
        return [
            "No class has rows, so this model is the encoder alone. Nothing was tuned or measured, "
            "and its probabilities are rough."
        ]
    return [
        "With no validation fold, nothing was tuned or measured in fitting. The settings were "
        "fixed on other data, the network is off, and probabilities are rough."
    ]


def notes_on(
    tried: Mapping[Parts, Validated], chosen: Parts, zero_shot: bool, transductive: bool
) -> list[str]:
    notes, network = [], Parts(network=True)
    if not zero_shot:
        notes.append(
            "No class could be spared to play unseen, so the network is off, and accuracy on "
            "classes with no rows was neither tuned nor measured."
        )
    elif network not in tried:
        notes.append("The network is off: it was not trained on these rows.")
    if network in tried and not chosen.network:
        gain = tried[network].merit - tried[Parts()].merit
        notes.append(
            f"The network is switched off: on validation it gained {gain:+.1f} points, which is "
            "no clear win."
        )
    if len(tried) > 2 and not (chosen.softmax or chosen.kernel):
        notes.append(
            "The regressions on single rows are switched off: they won nothing on validation."
        )
    if not transductive:
        notes.append(
            "The transductive step is switched off: it won nothing on validation, so rows given "
            "together are classified one at a time."
        )
    return notes
