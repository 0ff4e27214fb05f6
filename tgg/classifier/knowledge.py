"""What a model knows: everything but the network's weights, as records of arrays."""

from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel, ConfigDict

from tgg.base.records import nothing
from tgg.base.settings import SpaceSettings, TrainSettings
from tgg.base.vectors import Array
from tgg.graph.class_graph import Neighbours
from tgg.space.geometry import Geometry, SpaceChoice
from tgg.space.prototypes import Prototypes


@dataclass(frozen=True)
class Calibration:
    """`offset` suits the benchmark, in which half of all rows are of unseen classes.

    `even_offset` makes every class equally likely; a model of format 1 has only the first.
    """

    offset: float
    temperature: float
    unseen_temperature: float
    unknown_below: float
    anchor_weight: float
    baseline_offset: float
    balance: float
    transductive_offset: float
    even_offset: float = np.nan
    transductive: bool = True
    corrected_supports: bool = False


@dataclass(frozen=True)
class SingleRows:
    """What single rows add to the prototypes' cosines. Each part is empty where it is off.

    `shift` is (classes, components) and `coefficients` (kept rows, classes). `boosts` and `reaches`
    are each kept row's correction.
    """

    shift: Array = nothing()
    coefficients: Array = nothing()
    boosts: Array = nothing()
    reaches: Array = nothing()


@dataclass(frozen=True)
class Knowledge:
    """`counts` and `sums` are of each class's projected rows, kept or not.

    `dummies` are offsets from their classes' centres. `mass` serves models of format 1 alone.
    """

    geometry: Geometry
    prototypes: Prototypes
    graph: Neighbours
    calibration: Calibration
    descriptions: Array
    counts: Array
    mass: Array = nothing()
    named: Array = nothing()
    sums: Array = nothing()
    votes: Array = nothing()
    added: Array = nothing()
    dummies: Array = nothing()
    dummy_labels: Array = nothing()
    taught: Array = nothing()
    single_rows: SingleRows = field(default_factory=SingleRows)


@dataclass(frozen=True)
class Parts:
    """The steps that validation may switch off."""

    network: bool = False
    softmax: bool = False
    kernel: bool = False


class Recipe(BaseModel):
    """How a model was fitted, so that it can be fitted again with more.

    `tuned_rows` is the number of rows that validation had, and zero where there was none.
    """

    model_config = ConfigDict(frozen=True)

    choice: SpaceChoice
    parts: Parts
    space: SpaceSettings
    train: TrainSettings
    seed: int
    blended: bool
    tuned_rows: int
