"""Words that both heads use of a model."""

from tgg.heads.classifier.classifier import Classifier
from tgg.read.samples.samples import THINGS, kind_of


def thing_of(classifier: Classifier) -> str:
    """What one of its rows is called: a photo, a text or a row."""
    return THINGS[kind_of(classifier.encoding)]


def about(percent: float) -> str:
    return f"About {percent:.0f}% of" if percent < 99 else "Nearly all"
