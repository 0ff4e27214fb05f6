"""The pile's rows, under their guessed classes, as a second classifier with a share of the score.

It is the cosine to each class's mean, over guessed and labelled rows alike, in their own whitening.
"""

from dataclasses import dataclass, replace

import numpy as np

from tgg.core.base.vectors import Array, unit
from tgg.core.data.rows import Rows
from tgg.core.evidence.evidence import Evidence
from tgg.core.space.whitening import Projection, Whitening, fit_projection, no_whitening
from tgg.heads.classifier.terms.basis import Queries

# All were tuned on rows held out of the piles of BANKING77 and Grocery.
PILE_SHRINKAGE, PILE_SHARPNESS = 3.0, 16.0
# A labelled row counts as so many guessed ones.
LABEL_WEIGHT = 3
# The pile's largest share. It is halved by so many labels a class, or so few guessed rows.
MOST_PILE_SHARE, LABELS_THAT_HALVE, GUESSES_THAT_HALVE = 0.8, 6, 1.0
# Other classes' rows make the mean of a class that the pile lacks. So the share grows with the
# evenness of the guesses.
EVENNESS = (0.84, 0.94)
LEAST_PILE_SHARE = 0.02


@dataclass(frozen=True)
class Pile:
    projection: Projection
    means: Array  # (classes, components)
    biases: Array
    share: float

    @classmethod
    def fit(
        cls,
        evidence: Evidence,
        guessed: Rows,
        shares: Array,
        trust: float,
        how: Whitening,
        temperature: float,
        offsets: Array,
    ) -> "Pile | None":
        """`shares` are the guessed rows' probabilities, and `trust` scales the term's share.
        `offsets` are the other terms', and give way as those do.
        """
        classes, by_direction = len(evidence.names), evidence.dataset.named is not None
        if (share := trust * _share(shares, evidence.counts)) < LEAST_PILE_SHARE:
            return None
        labelled = evidence.moments.take(np.arange(classes))
        both = labelled.plus(evidence.moments_of(guessed).take(np.arange(classes)))
        plain = no_whitening(both.centre, by_direction)
        projection = fit_projection(both, replace(how, shrinkage=PILE_SHRINKAGE), plain)
        rows, weights = projection(guessed.features), shares**2
        weights /= weights.sum(axis=1, keepdims=True)
        sums = weights.T @ rows + LABEL_WEIGHT * projection.sums(labelled, both)
        others = sums[guessed.labels] - weights.max(axis=1, keepdims=True) * rows
        usual = float(np.clip((rows * unit(others)).sum(axis=1).mean(), 0, 0.7))
        # Tighter classes are told apart more sharply, as under von Mises and Fisher's law.
        scale = share * temperature * PILE_SHARPNESS * usual / (1 - usual**2)
        means, biases = scale * unit(sums), -scale * usual - share * offsets
        return cls(projection, means.astype(np.float32), biases.astype(np.float32), share)

    def __call__(self, queries: Queries) -> Array:
        scores = self.projection(queries.features) @ self.means.T + self.biases
        return scores - np.float32(self.share) * queries.total


def _share(shares: Array, counts: Array) -> float:
    """The means' share of the score. `counts` are each class's labelled rows."""
    each = len(shares) / len(counts)
    even = np.interp(evenness(shares.sum(axis=0) + counts.clip(max=each)), EVENNESS, (0, 1))
    need = np.sqrt(np.mean((LABELS_THAT_HALVE / (LABELS_THAT_HALVE + counts)) ** 2))
    return float(MOST_PILE_SHARE * even * need * each / (each + GUESSES_THAT_HALVE))


def evenness(sizes: Array) -> float:
    """From 0, where one class has every row, to 1, by the effective number of classes."""
    shares = sizes[sizes > 0] / sizes.sum()
    return float((np.exp(-shares @ np.log(shares)) - 1) / max(1, len(sizes) - 1))
