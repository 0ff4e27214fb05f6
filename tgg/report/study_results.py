"""What a study leaves behind: every run's scores, and what they were measured on."""

import hashlib
from pathlib import Path

from pydantic import BaseModel

from tgg.base import layout
from tgg.base.files import read_json
from tgg.base.settings import Settings

STUDIES = ["trials", "main_table", "baselines", "ablations", "few_shot", "sensitivity"]


class Comparison(BaseModel):
    """`runs` gives, for each row, one mapping of scores for each seed.

    With `against_first`, later rows are compared with the first.
    """

    name: str
    title: str
    note: str
    against_first: bool = True
    runs: dict[str, list[dict[str, float | None]]] = {}


class StudyResult(BaseModel):
    data_stamp: str
    params_stamp: str
    comparisons: list[Comparison]


def result_path(study: str) -> Path:
    return layout.STUDIES / f"{study}.json"


def read_results() -> dict[str, StudyResult]:
    paths = {study: result_path(study) for study in STUDIES}
    return {study: StudyResult(**read_json(path)) for study, path in paths.items() if path.exists()}


def data_stamp() -> str:
    stamp = hashlib.sha256()
    for path in sorted(layout.DATASET.iterdir()):
        with path.open("rb") as file:
            stamp.update(hashlib.file_digest(file, "sha256").digest())
    return stamp.hexdigest()


def params_stamp(settings: Settings) -> str:
    return hashlib.sha256(settings.model_dump_json(exclude={"source"}).encode()).hexdigest()
