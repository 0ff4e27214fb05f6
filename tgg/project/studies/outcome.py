"""What a method predicted for the test rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from tgg.core.base.vectors import Array
from tgg.core.data.scores import Metrics, Ranking, class_accuracy, harmonic_mean, rounded


@dataclass(frozen=True)
class TrueLabels:
    """The test rows without their features, and which classes had training rows."""

    names: list[str]
    seen: Array
    ids: Array
    labels: Array

    def has_same_rows(self, other: "TrueLabels") -> bool:
        return all(map(np.array_equal, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Outcome:
    """Each row's predicted class: `zsl` among the unseen (-1 with none), and `gzsl` among all."""

    truth: TrueLabels
    zsl: Array
    gzsl: Array
    validation: Mapping[str, float | None] = field(default_factory=dict)
    more: Mapping[str, float] = field(default_factory=dict)

    def test_scores(self) -> Metrics:
        labels, seen = self.truth.labels, self.truth.seen
        rows, zsl = class_accuracy(labels, self.zsl == labels, len(seen))
        _, gzsl = class_accuracy(labels, self.gzsl == labels, len(seen))
        unseen, seen = ~seen & (rows > 0), seen & (rows > 0)
        if not unseen.any():
            return {"accuracy": 100 * gzsl[seen].mean()}
        found = {"zsl": 100 * zsl[unseen].mean(), "unseen": 100 * gzsl[unseen].mean()}
        if seen.any():
            found["seen"] = 100 * gzsl[seen].mean()
            found["hm"] = harmonic_mean(found["unseen"], found["seen"])
        return found

    def scores(self) -> Metrics:
        """The scores on the test rows and on validation, less those that could not be measured."""
        tested = self.test_scores()
        keys = {"accuracy": "seen_only"} if "accuracy" in tested else {"zsl": "zsl", "hm": "hm"}
        on_validation = {f"val {name}": self.validation.get(key) for name, key in keys.items()}
        scores = rounded(tested | dict(self.more) | on_validation)
        return {name: score for name, score in scores.items() if score is not None}


def predicted(
    truth: TrueLabels, ranking: Ranking, offset: float, validation: Mapping[str, float | None]
) -> Outcome:
    return Outcome(truth, ranking.unseen_index[:, 0], ranking.among_all(offset)[:, 0], validation)
