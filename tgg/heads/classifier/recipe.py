"""The settings with which a model is built: the user's, and those chosen on held-out rows."""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from tgg.core.base.settings import SpaceSettings
from tgg.core.space.geometry import SpaceChoice


@dataclass(frozen=True)
class Calibration:
    """What turns scores into probabilities and answers.

    Unseen classes gain an offset: `offset` suits the benchmark, in which half of all rows are of
    unseen classes, and `even_offset` makes every class equally likely. The last four fields serve
    rows that are classified together.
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
DEFAULT_BALANCE = 0.65
# Fixed on the training rows of Grocery, BANKING77 and CIFAR-100.
DEFAULT_CALIBRATION = Calibration(
    offset=0.0,
    even_offset=0.022,
    baseline_offset=0.0,
    temperature=0.055,
    unseen_temperature=0.055,
    unknown_below=0.1,
    anchor_weight=2.0,
    balance=DEFAULT_BALANCE,
    transductive_offset=0.0,
    transductive=True,
)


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
    accuracy: float | None = None  # What held-out rows expect of new ones, in percent.
    has_threshold: bool = False  # Whether labelled rows set the calibration's `unknown_below`.
    pile_threshold: float | None = None  # Set by each build, and used in place of that.

    @property
    def discriminant_share(self) -> float:
        return self.discriminant[1] / sum(self.discriminant) if self.discriminant else 0.0

    def but(self, **changes: object) -> "Recipe":
        return self.model_copy(update=changes)
