"""The settings in studies/params.yaml."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from tgg.core.base.params_file import read_yaml
from tgg.core.base.settings import Count, Few, Group, Weight, parse

PARAMS = Path("studies/params.yaml")


class StudySettings(Group):
    seeds: Few = 3
    trials: Few = 10
    methods: list[str] = []
    lean: bool = False
    datasets: list[str] = []
    thresholds: list[Annotated[float, Field(ge=0, le=1)]] = [0.25, 0.5, 0.75, 1.0]
    lambdas: list[Weight] = [0.1, 2.0]
    dummies: list[Count] = [1, 10, 400]


class StudyParams(Group):
    studies: StudySettings = StudySettings()


def read_options() -> StudySettings:
    options: StudySettings = parse(StudyParams, read_yaml(PARAMS), PARAMS).studies
    return options
