"""A model's classifier: from raw rows to scores and probabilities."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from tgg.core.base.reading import Reading
from tgg.core.base.threads import numpy_on_one_thread
from tgg.core.base.vectors import Array, by_blocks, softmax
from tgg.core.data.dataset import Encoding
from tgg.core.data.scores import Metrics
from tgg.core.evidence.evidence import Evidence
from tgg.core.space.space import Space, fit_space
from tgg.core.space.whitening import Projection
from tgg.heads.classifier.familiarity import Familiarity
from tgg.heads.classifier.followed import Followed
from tgg.heads.classifier.recipe import Calibration, Recipe
from tgg.heads.classifier.terms.basis import COSINE, DISCRIMINANT, GRAPH, PILE, Queries, Term
from tgg.heads.classifier.terms.cosine import Cosine
from tgg.heads.classifier.terms.graph import Graph
from tgg.heads.classifier.terms.offset import Offset
from tgg.heads.classifier.trained import Trained


@dataclass(frozen=True)
class Classifier:
    """A built model. A score is the weighted sum of the `terms`, plus an `offset`.

    `evidence`, `recipe` and `trained` are what `build` was given. A term that is not in `weights`
    counts fully. `edited` marks a model that a user has changed.
    """

    evidence: Evidence
    recipe: Recipe
    trained: Trained | None
    projection: Projection
    terms: dict[str, Term]
    weights: dict[str, float]
    offset: Offset
    edited: bool = False
    followed: Followed = field(default_factory=Followed)

    @property
    def names(self) -> list[str]:
        return self.evidence.names

    @property
    def encoding(self) -> Encoding:
        return self.evidence.dataset.info.encoding

    @property
    def counts(self) -> Array:
        return self.evidence.counts

    @property
    def everyone(self) -> Array:
        return np.arange(len(self.names))

    @property
    def prototypes(self) -> Array:
        return cast(Cosine, self.terms[COSINE]).prototypes

    @property
    def calibration(self) -> Calibration:
        plain = self.recipe.calibration
        return self.trained.calibrated(plain) if self.trained else plain

    @property
    def unknown_below(self) -> float:
        by_pile = self.recipe.pile_threshold
        return self.calibration.unknown_below if by_pile is None else by_pile

    @property
    def tells_unknown(self) -> bool:
        """Whether that threshold was measured on some rows."""
        recipe = self.recipe
        return any((recipe.chosen_on, recipe.frozen, recipe.has_threshold, recipe.pile_threshold))

    @property
    def uses_inner(self) -> bool:
        graph = self.terms.get(GRAPH)
        return DISCRIMINANT in self.terms or (isinstance(graph, Graph) and graph.nodes.inner > 0)

    @property
    def uses_pile(self) -> bool:
        return PILE in self.terms or GRAPH in self.terms

    @property
    def needs_inner(self) -> bool:
        """Whether it cannot answer a row that comes without the encoder's inner layers."""
        return False

    @property
    def thresholds(self) -> list[float] | None:
        """The probability from which each class is given. None where the likeliest one is."""
        return None

    def sharing_cores(self) -> AbstractContextManager[None]:
        """A model with no network is all NumPy, which then keeps its threads."""
        return numpy_on_one_thread() if self.trained else nullcontext()

    def read_with(self, reading: Reading) -> "Classifier":
        dataset = self.evidence.dataset.encoded_as(self.encoding.read_with(reading))
        return replace(self, evidence=replace(self.evidence, dataset=dataset))

    def edited_from(self, old: "Classifier") -> "Classifier":
        """Mark a model as one that a user made of `old`, whose files of labels it follows."""
        followed = old.followed.renamed({name: name for name in self.names})
        return replace(self, edited=True, followed=followed)

    def weighted(self, weights: Mapping[str, float]) -> "Classifier":
        """Give terms other weights, and drop those at zero. That is what `build` would give, unless
        there is a pile or corrections, which are fitted to the other terms' scores.
        """
        terms = {name: term for name, term in self.terms.items() if weights.get(name, 1)}
        weights = {name: w for name, w in {**self.weights, **weights}.items() if name in terms}
        return replace(self, terms=terms, weights=weights)

    def without_pile(self) -> "Classifier":
        return self.weighted({PILE: 0, GRAPH: 0})

    def with_term(self, name: str, term: Term | None) -> "Classifier":
        return replace(self, terms=self.terms | {name: term}) if term else self

    def parts(self, features: Array) -> Queries:
        """The rows with each term's part of their scores."""
        return self.completed(Queries(features, self.projection(features)))

    def completed(self, queries: Queries) -> Queries:
        """Add to the queries the parts that they still lack."""
        for name, term in list(self.terms.items())[len(queries.parts) :]:
            queries.parts[name] = self.weights.get(name, 1) * term(queries)
        return queries

    def scores(self, features: Array) -> Array:
        """(rows, classes), before any offset."""
        return by_blocks(lambda rows: self.parts(rows).total, features, len(self.names))

    def temperature(self, allowed: Array) -> float:
        chosen, all_unseen = self.calibration, self.offset.unseen[allowed].all()
        return chosen.unseen_temperature if all_unseen else chosen.temperature

    def offsets(self, allowed: Array, new_share: float | None = None) -> Array:
        return self.offset(allowed, new_share, self.calibration.temperature)

    def logits(self, features: Array, allowed: Array, new_share: float | None = None) -> Array:
        scores = self.scores(features).take(allowed, axis=1) + self.offsets(allowed, new_share)
        return scores / self.temperature(allowed)

    def probabilities(
        self, features: Array, allowed: Array, new_share: float | None = None
    ) -> Array:
        return softmax(self.logits(features, allowed, new_share))

    def closeness(self, features: Array, allowed: Array) -> Array:
        """Each row's best cosine to the prototype of an allowed class."""
        return (self.projection(features) @ self.prototypes[allowed].T).max(axis=1)

    @cached_property
    def space(self) -> Space:
        """The evidence in its whitened space, which predicting does not need."""
        return fit_space(self.evidence, self.projection, self.recipe.choice, self.recipe.space)

    @cached_property
    def _familiarity(self) -> Familiarity:
        return Familiarity.fit(self.evidence)

    @property
    def reach(self) -> float:
        """The largest distance that `familiarity` allows."""
        return np.abs(self._familiarity.reaches).max(initial=0)

    def familiarity(self, features: Array) -> Array:
        """Below zero for a row that is unlike all that the model knows.

        Outside a shared space, a class with no kept row has only its prototype to be like.
        """
        dataset = self.evidence.dataset
        if dataset.named is not None or dataset.seen.all():
            return self._familiarity(features)
        margins = self.closeness(features, np.flatnonzero(~dataset.seen)) - self.unknown_below
        return np.maximum(margins, self._familiarity(features)) if dataset.seen.any() else margins

    def trusted(self, features: Array, confidence: Array) -> Array:
        """What a threshold for review is compared with: the answers' probabilities, and NaN, which
        passes none, for unfamiliar rows.
        """
        return np.where(self.familiarity(features) >= 0, confidence, np.nan)


@dataclass(frozen=True)
class NetworkRun:
    """How the network's training went on validation, with the best `offset` for it alone.

    `loser` is the model with a network that validation left out, if that was asked for.
    """

    steps: int = 0
    curve: list[Any] = field(default_factory=list)
    losses: Metrics = field(default_factory=dict)
    offset: float = 0.0
    loser: Classifier | None = None


@dataclass(frozen=True)
class Fitted:
    """A new classifier, and its scores on validation.

    `notes` say what was switched off, and what could not be tuned or measured. `parts` has the
    validation scores as each kept part is added to the baseline.
    """

    classifier: Classifier
    validation: Metrics
    notes: list[str]
    parts: list[Metrics]
    network: NetworkRun = field(default_factory=NetworkRun)


def holding_notes(classifier: Classifier, why_idle: str) -> list[str]:
    """What a fit says of the rows that the model holds: of their words, and of any pile."""
    evidence, width = classifier.evidence, classifier.encoding.words
    has_words = width and any(x.features[:, -width].any() for x in (evidence.kept, evidence.pile))
    words = "The model holds words of its texts, but none that only one text has." * bool(has_words)
    rows = len(classifier.evidence.pile)
    held = f"The model holds the features of {rows:,} rows of the pile." if rows else ""
    return list(filter(None, [held, words, why_idle]))
