"""Which classes a change to a model costs rows, judged on the rows that it keeps."""

from collections import Counter

from tgg.heads.classifier.classifier import Classifier
from tgg.heads.head import Loss
from tgg.heads.one.build.held_out import held_out


def losses_between(before: Classifier, after: Classifier, taught: set[str]) -> list[Loss] | None:
    """Rows lost to the `taught` classes, most first. None where there is no row to judge by."""
    was = _verdicts(before)
    now = _verdicts(after) if was else {}
    if not (kept := Counter(name for name, _ in was.keys() & now.keys())):
        return None
    lost = Counter(
        (row[0], guess)
        for row, guess in now.items()
        if was.get(row) == row[0] != guess and guess in taught
    )
    return [Loss(name, to, count, kept[name]) for (name, to), count in lost.most_common()]


def _verdicts(classifier: Classifier) -> dict[tuple[str, int], str]:
    """For each kept row, known by its class and digest, its likeliest class when held out."""
    names = classifier.names
    return {
        (names[label], digest): names[guess]
        for trial in held_out(classifier.evidence, classifier.recipe)
        for rows, shares in trial.probabilities()
        for label, digest, guess in zip(rows.labels, rows.digests, shares.argmax(1), strict=True)
    }
