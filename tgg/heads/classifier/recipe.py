"""The settings with which a model is built: the user's, and those chosen on held-out rows."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict

from tgg.core.base.settings import SpaceSettings
from tgg.core.base.vectors import Array, lengths, spaced, unit
from tgg.core.space.geometry import SpaceChoice


@dataclass(frozen=True)
class Calibration:
    """What turns scores into probabilities and answers.

    Unseen classes gain an offset: `offset` suits the benchmark, in which half of all rows are of
    unseen classes, and `even_offset` makes every class equally likely. `transductive` says
    whether rows that are given together inform one another.
    """

    offset: float
    even_offset: float
    baseline_offset: float
    temperature: float
    unseen_temperature: float
    unknown_below: float
    transductive: bool


# From names alone, the temperature follows the usual distance between two names.
NAMES_TEMPERATURE, NAMES_POWER, NEAREST_NAMES = 0.028, 1.5, 0.5
# Fixed on the training rows of Grocery, BANKING77 and CIFAR-100.
DEFAULT_CALIBRATION = Calibration(
    offset=0.0,
    even_offset=0.022,
    baseline_offset=0.0,
    temperature=0.055,
    unseen_temperature=0.055,
    unknown_below=0.1,
    transductive=True,
)


def names_temperature(named: Array) -> float:
    names = unit(spaced(named[~np.isnan(named[:, 0])], 512))
    spread = float(lengths(names - names.mean(axis=0)).mean())
    apart = spread * (2 * len(names) / max(1, len(names) - 1)) ** 0.5
    return float(NAMES_TEMPERATURE * max(apart, NEAREST_NAMES) ** NAMES_POWER)


class Recipe(BaseModel):
    """All that `build` needs besides the evidence. `choose` makes one."""

    model_config = ConfigDict(frozen=True)

    seed: int
    space: SpaceSettings
    offered: tuple[str, ...] = ()  # The optional terms that the user allows.
    with_offset: bool = False
    choice: SpaceChoice
    weights: dict[str, float] = {}  # Of the optional terms that won.
    calibration: Calibration = DEFAULT_CALIBRATION
    chosen_on: int = 0  # Rows. With none, the choices were fixed on other data.
    drift: tuple[float, float, float] = (0, 0, 0)  # How far the evidence has moved since.
    frozen: bool = False  # Whether the model lacks the rows to choose again.
    with_pile: bool = True  # False where the pile did harm on validation.
    discriminant: tuple[float, float] | None = None  # That term's two factors.
    words: tuple[float, float] | None = None  # And that one's.
    accuracy: float | None = None  # On held-out rows, as a mean over classes, in percent.
    row_accuracy: float | None = None  # The share of them that are right, if they were random.
    has_threshold: bool = False  # Whether labelled rows set the calibration's `unknown_below`.
    pile_threshold: float | None = None  # Set by each build, and used in place of that.

    def share_of(self, opinion: str) -> float:
        factors = getattr(self, opinion)
        return factors[1] / sum(factors) if factors else 0.0

    def but(self, **changes: object) -> "Recipe":
        return self.model_copy(update=changes)
