"""What a method predicted for the test rows, and how sure a difference between two methods is."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel

from tgg.core.base.vectors import Array, blocks
from tgg.core.data.scores import Metrics, Ranking, class_accuracy, harmonic_mean, rounded

BOOTSTRAP_RESAMPLES = 2_000
COMPARED_SCORES = ("zsl", "hm", "accuracy")


class Gap(BaseModel):
    """A row's score less its reference's, with its 95% interval."""

    points: float
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class TrueLabels:
    """The test rows without their features, and which classes had training rows."""

    names: list[str]
    seen: Array
    ids: Array
    labels: Array


@dataclass(frozen=True)
class Outcome:
    """Each row's predicted class: `zsl` among the unseen (-1 with none), and `gzsl` among all."""

    truth: TrueLabels
    zsl: Array
    gzsl: Array
    validation: Mapping[str, float | None] = field(default_factory=dict)
    more: Mapping[str, float] = field(default_factory=dict)

    def by_class(self) -> tuple[Array, Array]:
        """Accuracies: (unseen classes, 2) among the unseen and among all, and (seen classes,)."""
        labels, seen = self.truth.labels, self.truth.seen
        rows, zsl = class_accuracy(labels, self.zsl == labels, len(seen))
        _, gzsl = class_accuracy(labels, self.gzsl == labels, len(seen))
        accuracy = 100 * np.column_stack([zsl, gzsl])
        return accuracy[~seen & (rows > 0)], accuracy[seen & (rows > 0), 1]

    def scores(self) -> Metrics:
        """The scores on the test rows and on validation, less those that could not be measured."""
        tested = _scores(*self.by_class())
        keys = {"accuracy": "seen_only"} if "accuracy" in tested else {"zsl": "zsl", "hm": "hm"}
        on_validation = {f"val {name}": self.validation.get(key) for name, key in keys.items()}
        scores = rounded(tested | dict(self.more) | on_validation)
        return {name: score for name, score in scores.items() if score is not None}


def predicted(
    truth: TrueLabels, ranking: Ranking, offset: float, validation: Mapping[str, float | None]
) -> Outcome:
    return Outcome(truth, ranking.unseen_index[:, 0], ranking.among_all(offset)[:, 0], validation)


def _scores(unseen: Array, seen: Array) -> Metrics:
    """The means of what `by_class` gives. Resamples may be stacked along leading axes."""
    if not unseen.size:
        return {"accuracy": seen.mean(axis=-1)}
    zsl, among_all = np.moveaxis(unseen.mean(axis=-2), -1, 0)
    if not seen.size:
        return {"zsl": zsl, "unseen": among_all}
    seen = seen.mean(axis=-1)
    return {"zsl": zsl, "unseen": among_all, "seen": seen, "hm": harmonic_mean(among_all, seen)}


def paired_gaps(runs: Sequence[Outcome], reference: Sequence[Outcome]) -> dict[str, Gap]:
    """The scores of `runs` less those of `reference`, paired by seed and averaged over seeds.

    Seen and unseen test classes are resampled apart, alike for both methods and for every seed.
    A few seeds are too few to resample, so Student's t gives the error of their mean.
    """
    pairs = [(a.by_class(), b.by_class()) for a, b in zip(runs, reference, strict=True)]
    sizes = np.array([[len(half) for half in ours] for ours, _ in pairs])
    random, exact, drawn = np.random.default_rng(0), defaultdict(list), defaultdict(list)
    for ours, theirs in pairs:
        for name, gap in _gaps(ours, theirs).items():
            exact[name].append(gap)
    for block in blocks(BOOTSTRAP_RESAMPLES, 2 * int(sizes.sum())):
        draws = [random.random((block.stop - block.start, most)) for most in sizes.max(axis=0)]
        found = []
        for pair, counts in zip(pairs, sizes, strict=True):
            picks = [(at[:, :n] * n).astype(int) for at, n in zip(draws, counts, strict=True)]
            found.append(_gaps(*((unseen[picks[0]], seen[picks[1]]) for unseen, seen in pair)))
        for name in exact:
            drawn[name].append(np.mean([gap[name] for gap in found if name in gap], axis=0))
    gaps = {}
    for name, by_seed in exact.items():
        means, count = np.concatenate(drawn[name]), len(by_seed)
        if count > 1:
            means += np.std(by_seed, ddof=1) / count**0.5 * random.standard_t(count - 1, len(means))
        low, high = np.percentile(means, [2.5, 97.5]).round(4).tolist()
        # One class has no spread to resample.
        interval = None if (sizes == 1).any() else (low, high)
        gaps[name] = Gap(points=round(float(np.mean(by_seed)), 4), interval=interval)
    return gaps


def _gaps(ours: tuple[Array, Array], theirs: tuple[Array, Array]) -> Metrics:
    first, second = _scores(*ours), _scores(*theirs)
    return {name: first[name] - second[name] for name in COMPARED_SCORES if name in first}
