"""The interface of a head: all that differs between one label a row and several."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from tgg.core.base.settings import Settings
from tgg.core.base.vectors import Array, blocks
from tgg.core.data.dataset import Dataset
from tgg.core.data.rows import Rows
from tgg.encoders.encoders import Runtime
from tgg.heads.classifier.classifier import Classifier, Fitted
from tgg.heads.explanation import Explanation
from tgg.read.samples.targets import Targets

if TYPE_CHECKING:
    from tgg.score.scores import Scores

Built = TypeVar("Built", bound=Classifier)


@dataclass(frozen=True)
class Question:
    """A caller's options, checked. A row whose best cosine is under `unknown_below` is unknown."""

    allowed: Array
    new_share: float | None
    together: bool
    unknown_below: float | None
    review_below: float | None


class Loss(NamedTuple):
    """Of the `kept` rows of class `name`, `lost` were right, and now go to class `to`."""

    name: str
    to: str
    lost: int
    kept: int


class Head(ABC, Generic[Built]):
    """Builds, asks and scores classifiers of one kind, and holds no state. `targets` says how its
    answers are written in tables, and `refused` names the options of `tgg predict` that make no
    sense for it.
    """

    targets: Targets
    refused: tuple[str, ...] = ()

    # Building

    @abstractmethod
    def fit(self, dataset: Dataset, settings: Settings) -> Fitted:
        """A classifier, with every choice made on held-out rows."""

    @abstractmethod
    def teach(
        self,
        classifier: Built,
        classes: Dataset,
        rows: Rows,
        withdrawn: Rows | None,
        origins: Array,
    ) -> Built:
        """Built again with more `classes` and `rows`, once the `withdrawn` rows are unlabelled.
        `origins` has each row's `Origin`.
        """

    @abstractmethod
    def remove(self, classifier: Built, classes: Array, forget: bool) -> Built:
        """Built again without those classes; with `forget`, without what was learned with them."""

    # Held-out scores

    @abstractmethod
    def suspects(self, classifier: Built) -> list[tuple[int, str]]:
        """The kept rows whose answers are in strong doubt, each with a better answer."""

    @abstractmethod
    def held_out(self, classifier: Built) -> Array:
        """(kept rows, classes): probabilities from a model without the row, or else NaN."""

    @abstractmethod
    def answers_without(
        self, classifier: Built, withheld: Rows, rows: Rows
    ) -> list[list[int]] | None:
        """The classes that `rows` get once the model has lost the `withheld` rows, among which they
        are. None where no model would be left.
        """

    @abstractmethod
    def losses(self, before: Built, after: Built, taught: set[str]) -> list[Loss] | None:
        """Rows lost to the `taught` classes, most first. None where there is no row to judge by."""

    # Deciding

    def batches(self, classifier: Built, rows: Array, question: Question) -> Iterable[Array]:
        """The rows' numbers, divided into those that `probabilities` should get at once."""
        return (rows[block] for block in blocks(len(rows), len(classifier.names)))

    def probabilities(self, classifier: Built, features: Array, question: Question) -> Array:
        """(rows, allowed classes)"""
        return classifier.probabilities(features, question.allowed, question.new_share)

    @abstractmethod
    def columns(self, top: int, classes: int) -> list[tuple[str, str]]:
        """The titles of each column of names, and of its probabilities. The answer is first."""

    @abstractmethod
    def decide(
        self, classifier: Built, probabilities: Array, allowed: Array, top: int
    ) -> tuple[Array, Array]:
        """Those names and probabilities, from each row's probabilities of the `allowed` classes."""

    @abstractmethod
    def doubt(self, classifier: Built, probabilities: Array) -> Array:
        """For each row, from 0 to 1, how much its label would tell the model."""

    @abstractmethod
    def explain(
        self, classifier: Built, row: Array, text: str, question: Question, top: int
    ) -> Explanation:
        """Why one row of features gets its answer. `text` is the row's own, or empty."""

    # Measuring

    @abstractmethod
    def for_counting(self, classifier: Built, features: Array) -> tuple[Array, Array, Array]:
        """The rows' probabilities, and which they are given, with a last column for no class; and
        which rows may be of a class that the model lacks.
        """

    @abstractmethod
    def score(
        self, classifier: Built, runtime: Runtime, source: Any, labels: Any, model: Path | None
    ) -> "Scores":
        """How it does on labelled rows. `model` is its folder, for the page to name."""

    @abstractmethod
    def quality(self, classifier: Built) -> str:
        """How good it expects to be, in plain words."""

    @abstractmethod
    def details(self, classifier: Built) -> list[str]:
        """What was chosen, in the method's words."""

    @abstractmethod
    def idle_pile(self, classifier: Built) -> str:
        """Why its pile changes no answer, or nothing where it does."""
