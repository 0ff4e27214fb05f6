"""What a method predicted for the test rows, and how sure a difference between two methods is."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tgg.base.vectors import Array, blocks
from tgg.protocol.scores import Metrics, Ranking, harmonic_mean, rounded

RESAMPLES = 2_000
COMPARED = ("zsl", "hm", "accuracy")


@dataclass(frozen=True)
class Exam:
    """The test rows without their features, and which classes had training rows."""

    names: list[str]
    seen: Array
    ids: Array
    labels: Array


@dataclass(frozen=True)
class Outcome:
    """Each row's predicted class: `zsl` among the unseen (-1 with none), and `gzsl` among all."""

    exam: Exam
    zsl: Array
    gzsl: Array
    validation: Mapping[str, float | None] = field(default_factory=dict)
    more: Mapping[str, float] = field(default_factory=dict)

    def by_class(self) -> tuple[Array, Array]:
        """Accuracies: (unseen classes, 2) among the unseen and among all, and (seen classes,)."""
        labels, seen = self.exam.labels, self.exam.seen
        counts = np.bincount(labels, minlength=len(seen))
        right = [np.bincount(labels, own == labels, len(seen)) for own in (self.zsl, self.gzsl)]
        accuracy = 100 * np.column_stack(right) / counts.clip(1)[:, None]
        return accuracy[~seen & (counts > 0)], accuracy[seen & (counts > 0), 1]

    def scores(self) -> Metrics:
        """Those that could be measured."""
        own = _scores(*self.by_class())
        keys = {"accuracy": "seen_only"} if "accuracy" in own else {"zsl": "zsl", "hm": "hm"}
        on_validation = {f"val {name}": self.validation.get(key) for name, key in keys.items()}
        scores = rounded(own | dict(self.more) | on_validation)
        return {name: score for name, score in scores.items() if score is not None}


def predicted(
    exam: Exam, ranking: Ranking, offset: float, validation: Mapping[str, float | None]
) -> Outcome:
    return Outcome(exam, ranking.unseen_index[:, 0], ranking.among_all(offset)[:, 0], validation)


def _scores(unseen: Array, seen: Array) -> Metrics:
    """From `by_class`, or from several of them stacked along leading axes."""
    if not unseen.size:
        return {"accuracy": seen.mean(axis=-1)}
    zsl, among_all = np.moveaxis(unseen.mean(axis=-2), -1, 0)
    if not seen.size:
        return {"zsl": zsl, "unseen": among_all}
    seen = seen.mean(axis=-1)
    return {"zsl": zsl, "unseen": among_all, "seen": seen, "hm": harmonic_mean(among_all, seen)}


def paired_intervals(
    own: Sequence[Outcome], other: Sequence[Outcome]
) -> dict[str, tuple[float, float]]:
    """95% percentile intervals of `own` less `other`, each a mean over its seeds.

    Seen and unseen test classes are resampled apart, and alike for both methods.
    """
    both = [
        [np.stack(half) for half in zip(*(run.by_class() for run in runs), strict=True)]
        for runs in (own, other)
    ]
    sizes = [half.shape[1] for half in both[0]]
    if 1 in sizes:  # One class has no spread to resample.
        return {}
    random = np.random.default_rng(0)
    gaps = defaultdict(list)
    for block in blocks(RESAMPLES, 2 * len(own) * sum(sizes)):
        count = block.stop - block.start
        u, s = (random.integers(size or 1, size=(count, size)) for size in sizes)
        ours, theirs = (_scores(unseen[:, u], seen[:, s]) for unseen, seen in both)
        for name in filter(ours.__contains__, COMPARED):
            gaps[name].append(ours[name].mean(axis=0) - theirs[name].mean(axis=0))
    return {
        name: tuple(np.percentile(np.concatenate(found), [2.5, 97.5]).round(4).tolist())
        for name, found in gaps.items()
    }
