"""A trained TGG: from raw rows to scores and probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tgg.base.vectors import Array, blocks, largest, softmax
from tgg.classifier import single_rows
from tgg.classifier.knowledge import Knowledge, Recipe
from tgg.classifier.transductive import together
from tgg.network.inference import Inference
from tgg.network.network import Network
from tgg.network.supports import Singles, as_supports, choose_singles, shots_for
from tgg.protocol.dataset import Rows, numbered_rows
from tgg.space.names import Described
from tgg.space.space import centres_of
from tgg.space.vote import voted

COSINE, VOTE, NETWORK, ROWS = "cosine", "encoder's vote", "network", "single rows"
CORRECTIONS, OFFSET = "corrections", "offset"
ALLOWANCE = 0.8
EXPLAINING_ROWS, EXPLAINING_SHARPNESS = 5, 20.0


@dataclass(frozen=True)
class Account:
    """`parts` sum to the logits. `rests_on` is (kept row's id, its class, its share)."""

    parts: dict[str, Array]
    cosines: Array
    rests_on: list[tuple[str, int, float]]


@dataclass(frozen=True)
class Classifier:
    """`kept` is raw training rows. A model of format 1 has none, and no `recipe`."""

    known: Knowledge
    network: Network | None
    kept: Rows
    recipe: Recipe | None

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def counts(self) -> Array:
        return self.known.counts

    @property
    def ample_rows(self) -> float:
        """A class with fewer rows than this has far fewer than most."""
        return float(np.quantile(self.counts[self.counts > 0], 0.75) / 2)

    @property
    def unseen(self) -> Array:
        """The classes that had no rows when the model was fitted."""
        doubted = self.known.prototypes.doubt > 0
        return doubted | self.known.added if self.recipe else doubted

    @property
    def descriptions(self) -> Array:
        return self.known.descriptions

    @property
    def named(self) -> Array | None:
        return self.known.named if self.known.named.size else None

    @property
    def described(self) -> Described:
        named = self.descriptions[:, :0] if self.named is None else self.named
        return Described(self.descriptions, named, bool(self.recipe and self.recipe.blended))

    @property
    def unknown_below(self) -> float:
        return self.known.calibration.unknown_below

    def project(self, features: Array) -> Array:
        return self.known.geometry.projection(features)

    @cached_property
    def rows(self) -> Rows:
        """The kept rows, projected."""
        return replace(self.kept, features=self.project(self.kept.features))

    @cached_property
    def centres(self) -> Array:
        known = self.known
        return centres_of(known.sums, known.counts, known.prototypes.vectors, known.geometry.radius)

    @property
    def dummies(self) -> Rows:
        labels = self.known.dummy_labels
        if not labels.size:
            return self.rows.take(slice(0))
        return numbered_rows(labels, self.centres[labels] + self.known.dummies)

    def singles(self, shots: int) -> Singles:
        return choose_singles(self.rows, self.dummies, shots_for(shots, len(self.counts)))

    def inference_with(self, network: Network) -> Inference:
        known, singles = self.known, self.singles(network.settings.shots)
        device = network.temperature_gate.device
        radius = known.geometry.radius
        return Inference(
            network, as_supports(known.prototypes, singles, known.graph, radius, device)
        )

    @cached_property
    def _inference(self) -> Inference:
        assert self.network
        return self.inference_with(self.network)

    def terms(self, features: Array) -> dict[str, Array]:
        """The parts of the scores, each (rows, classes) and in units of cosine."""
        known, rows = self.known, self.project(features)
        single = known.single_rows
        terms = {COSINE: rows @ known.prototypes.vectors.T}
        if known.votes.size:
            terms[VOTE] = voted(known.votes, features)
        if single.coefficients.size:
            parts = (rows[block] for block in blocks(len(rows), 4 * len(self.rows)))
            found = [
                single_rows.edges(part, self.rows.features) @ single.coefficients for part in parts
            ]
            terms[ROWS] = np.concatenate(found)
        if self.network and not self.recipe:
            terms[NETWORK] = self._inference(rows) - terms[COSINE]
        elif self.network:
            plain = np.sum(list(terms.values()), axis=0)
            scores = self._inference(rows, plain - terms[COSINE]) / self.network.sharpness
            # The network's logits have no level of their own.
            terms[NETWORK] = scores - plain + (plain.max(axis=1) - scores.max(axis=1))[:, None]
        if single.shift.size:
            terms[ROWS] = terms.get(ROWS, 0) + rows @ single.shift.T
        if single.boosts.any():
            on = single.boosts > 0
            terms[CORRECTIONS] = single_rows.corrections(
                rows, self.rows.take(on), single.boosts[on], single.reaches[on], len(self.counts)
            )
        return terms

    def scores(self, features: Array) -> Array:
        """(rows, classes), before any offset."""
        first, *others = self.terms(features).values()
        return sum(others, first)

    __call__ = scores

    def temperature(self, allowed: Array) -> float:
        calibration = self.known.calibration
        among_unseen = self.known.prototypes.doubt[allowed].all()
        return calibration.unseen_temperature if among_unseen else calibration.temperature

    def offsets(self, allowed: Array, new_share: float | None = None) -> Array:
        """What each allowed class gains for having few rows, or none: the `new_share` of input."""
        calibration, doubt = self.known.calibration, self.known.prototypes.doubt[allowed]
        offset = calibration.even_offset if self.recipe else calibration.offset
        new = np.count_nonzero(doubt)
        if new_share is not None and 0 < new < len(doubt):
            share = np.clip(new_share, 1e-9, 1 - 1e-9)
            usual = new / (len(doubt) - new) if self.recipe else 1
            offset += calibration.temperature * float(np.log(share / (1 - share) / usual))
        return offset * doubt + self._allowance[allowed]

    @cached_property
    def _allowance(self) -> Array:
        """A mean of far fewer rows than most classes have lies further from its class's rows."""
        counts, weight = self.counts, self.known.geometry.anchor_weight
        if not self.recipe or not counts.any():
            return np.zeros(len(counts), np.float32)
        lacking = (weight / (weight + counts) - weight / (weight + self.ample_rows)).clip(min=0)
        most = ALLOWANCE * max(0, self.known.calibration.baseline_offset)
        return (most * lacking * (counts > 0)).astype(np.float32)

    def logits(self, features: Array, allowed: Array, new_share: float | None = None) -> Array:
        scores = self.scores(features).take(allowed, axis=1) + self.offsets(allowed, new_share)
        return scores / self.temperature(allowed)

    def probabilities(
        self, features: Array, allowed: Array, new_share: float | None = None
    ) -> Array:
        return softmax(self.logits(features, allowed, new_share))

    def together(self, features: Array, allowed: Array, new_share: float | None = None) -> Array:
        """Probabilities for rows that inform one another, unless that lost on validation."""
        parts = (features[block] for block in blocks(len(features), len(self.counts)))
        logits = np.concatenate([self.logits(part, allowed, new_share) for part in parts])
        if not self.known.calibration.transductive:
            return softmax(logits)
        return together(self.project(features), logits, self.known, allowed)

    def closeness(self, features: Array, allowed: Array) -> Array:
        return (self.project(features) @ self.known.prototypes.vectors[allowed].T).max(axis=1)

    def left_out(self) -> Iterator[tuple[slice, Array]]:
        """Each kept row's probabilities, from a model that was fitted without it."""
        from tgg.classifier.leaving_out import left_out  # It builds on this module.

        return left_out(self)

    def account(self, row: Array, allowed: Array, new_share: float | None = None) -> Account:
        features, temperature = row.reshape(1, -1), self.temperature(allowed)
        terms = {name: values[0, allowed] for name, values in self.terms(features).items()}
        if (offsets := self.offsets(allowed, new_share)).any():
            terms[OFFSET] = offsets
        parts = {name: values / temperature for name, values in terms.items()}
        winner = int(allowed[np.sum(list(parts.values()), axis=0).argmax()])
        return Account(parts, terms[COSINE], self._rests_on(self.project(features)[0], winner))

    def _rests_on(self, row: Array, winner: int) -> list[tuple[str, int, float]]:
        """Of the winner's rows that act on their own, those with the strongest edges to the row."""
        single = self.known.single_rows
        acting = np.full(len(self.kept), bool(single.shift.size or single.coefficients.size))
        cosines = self.rows.features @ row
        if single.boosts.size:
            acting |= (single.boosts > 0) & (1 - cosines < 3 * single.reaches)
        if self.network:
            nodes = self.singles(self.network.settings.shots).rows
            acting[nodes[nodes >= 0]] = True
        own = np.flatnonzero(acting & (self.kept.labels == winner))
        if not len(own):
            return []
        found, shares = largest(softmax(EXPLAINING_SHARPNESS * cosines[None, own]), EXPLAINING_ROWS)
        ids = self.kept.ids[own[found[0]]]
        return [
            (str(key), winner, share) for key, share in zip(ids, shares[0].tolist(), strict=True)
        ]
