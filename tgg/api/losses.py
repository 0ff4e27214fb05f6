"""Which classes a change to a model costs rows, judged on the rows that it keeps."""

from collections import Counter
from typing import NamedTuple

from tgg.api.ranking import cores_for
from tgg.classifier.model_file import Saved


class Loss(NamedTuple):
    """Of the `kept` rows of class `name`, `lost` were right, and now go to class `to`."""

    name: str
    to: str
    lost: int
    kept: int


def losses_between(before: Saved, after: Saved, taught: set[str]) -> list[Loss] | None:
    """Rows lost to the `taught` classes, most first. None where no row was kept to judge by."""
    if not len(before.classifier.kept):
        return None
    was, now = _verdicts(before), _verdicts(after)
    kept = Counter(name for name, _ in was.keys() & now.keys())
    lost = Counter(
        (row[0], guess)
        for row, guess in now.items()
        if was.get(row) == row[0] != guess and guess in taught
    )
    return [Loss(name, to, count, kept[name]) for (name, to), count in lost.most_common()]


def _verdicts(saved: Saved) -> dict[tuple[str, int], str]:
    """For each kept row, known by its class and content, its likeliest class when left out."""
    kept, names = saved.classifier.kept, saved.names
    with cores_for(saved):
        return {
            (names[label], hash(row.tobytes())): names[guess]
            for block, probabilities in saved.classifier.left_out()
            for row, label, guess in zip(
                kept.features[block], kept.labels[block], probabilities.argmax(axis=1), strict=True
            )
        }
