"""What a study leaves behind: every run's scores, and what they were measured on."""

import hashlib
import json
from pathlib import Path

from pydantic import BaseModel

from tgg.core.base import layout
from tgg.core.base.settings import Settings, flat
from tgg.core.data.summary import OURS
from tgg.core.writing.files import file_digest, read_json
from tgg.project.studies.gaps import Gap

STUDY_NAMES = ["trials", "main_table", "baselines", "ablations", "few_shot", "learning_curve"]
STUDY_NAMES += ["sensitivity"]
# These say where the data is and where the work runs, and leave the method as it is.
NOT_THE_METHOD = {"dataset", "source", "seed", "device", "words.url", "words.source"}
NOT_THE_METHOD |= {"fetch.url", "fetch.scheduler"}
MOST_CHANGES_NAMED = 2


class Comparison(BaseModel):
    """One table of a study. `runs` gives, for each row, a mapping of scores for each seed.

    Only rows with the same number in `groups` compete. `lines` is for a picture: each method's
    points, as rows a class and accuracy.
    """

    name: str
    title: str
    note: str
    runs: dict[str, list[dict[str, float | None]]] = {}
    gaps: dict[str, dict[str, Gap]] = {}
    groups: list[int] = []
    lines: dict[str, list[tuple[float, float]]] = {}


class StudyResult(BaseModel):
    data_stamp: str
    params_stamp: str
    comparisons: list[Comparison]


def tgg_label(settings: Settings) -> str:
    """TGG's name in a table: "our default", or else with the params that are changed."""
    defaults = flat(Settings().model_dump())
    changed = [
        f"{name} = {value if isinstance(value, str) else json.dumps(value)}"
        for name, value in flat(settings.model_dump()).items()
        if value != defaults[name] and name not in NOT_THE_METHOD
    ]
    if len(changed) > MOST_CHANGES_NAMED or any("/" in text or "\\" in text for text in changed):
        return f"TGG, with {len(changed)} param{'s' * (len(changed) > 1)} changed"
    return f"TGG, {', '.join(changed)}" if changed else OURS


def result_path(study: str) -> Path:
    return layout.STUDIES / f"{study}.json"


def read_results() -> dict[str, StudyResult]:
    paths = {study: result_path(study) for study in STUDY_NAMES}
    return {study: StudyResult(**read_json(path)) for study, path in paths.items() if path.exists()}


def data_stamp() -> str:
    """A digest of the fetched data set, to tell whether a study was run on it."""
    stamp = hashlib.sha256()
    for path in sorted(layout.DATASET.iterdir()):
        stamp.update(bytes.fromhex(file_digest(path)))
    return stamp.hexdigest()


def params_stamp(settings: Settings) -> str:
    return hashlib.sha256(settings.model_dump_json(exclude={"source"}).encode()).hexdigest()
