"""The settings with which a model is built: the user's, and those chosen on held-out rows."""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from tgg.core.base.settings import SpaceSettings
from tgg.core.space.geometry import SpaceChoice


@dataclass(frozen=True)
class Calibration:
    """`offset` suits the benchmark, in which half of all rows are of unseen classes, and
    `even_offset` makes every class equally likely. The last four serve rows taken together.
    """

    offset: float
    even_offset: float
    baseline_offset: float
    temperature: float
    unseen_temperature: float
    unknown_below: float
    anchor_weight: float
    balance: float
    transductive_offset: float
    transductive: bool


# How far rows taken together are pushed towards equal classes.
BALANCE = 0.65
# Fixed on the training rows of Grocery, BANKING77 and CIFAR-100.
USUAL = Calibration(
    offset=0.0,
    even_offset=0.022,
    baseline_offset=0.0,
    temperature=0.055,
    unseen_temperature=0.055,
    unknown_below=0.1,
    anchor_weight=2.0,
    balance=BALANCE,
    transductive_offset=0.0,
    transductive=True,
)


class Recipe(BaseModel):
    """`offered` is the optional terms that the user allows, and `weights` has those that won.

    The choices were made on `chosen_on` rows, or with none were fixed on other data. `drift` is
    how far the evidence has moved since. A `frozen` recipe lacks the rows to choose again.
    `with_pile` is false where the pile did harm on validation. `discriminant` has that term's two
    factors. `accuracy` is what held-out rows expect of new ones, in percent.
    `has_threshold` says that labelled rows set the calibration's threshold for unknown rows, which
    the `pile_threshold` replaces. That one is set by each build.
    """

    model_config = ConfigDict(frozen=True)

    seed: int
    space: SpaceSettings
    offered: tuple[str, ...]
    with_offset: bool
    choice: SpaceChoice
    weights: dict[str, float] = {}
    calibration: Calibration
    chosen_on: int = 0
    drift: tuple[float, float, float] = (0, 0, 0)
    frozen: bool = False
    with_pile: bool = True
    discriminant: tuple[float, float] | None = None
    accuracy: float | None = None
    has_threshold: bool = False
    pile_threshold: float | None = None

    def but(self, **changes: object) -> "Recipe":
        return self.model_copy(update=changes)
