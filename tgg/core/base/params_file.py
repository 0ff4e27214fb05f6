"""Settings from a YAML file, read as DVC reads it (YAML 1.2)."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from tgg.core.base.errors import TggError, some
from tgg.core.base.settings import Settings, StudyParams, StudySettings, parse

PARAMS, STUDY_PARAMS = Path("params.yaml"), Path("studies/params.yaml")


def read_yaml(path: Path) -> Any:
    # The C parser is far quicker, but refuses some valid YAML and misplaces some errors.
    with suppress(YAMLError):
        return YAML(typ="safe").load(path)
    try:
        return YAML(typ="safe", pure=True).load(path)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        problem = getattr(error, "problem", None) or "it is not UTF-8 text"
        raise TggError(f"{place}: {problem}. Correct the YAML there.") from None


def read_settings() -> Settings:
    if not PARAMS.is_file():
        raise TggError(
            f"there is no {PARAMS} in {Path.cwd()}. Change to a project's folder, "
            "or make one with: tgg init DIR"
        )
    return parse(Settings, read_yaml(PARAMS), PARAMS)


def read_study_settings() -> StudySettings:
    return parse(StudyParams, read_yaml(STUDY_PARAMS), STUDY_PARAMS).studies


def check_sources(settings: Settings) -> None:
    check_source("source", settings.source)
    check_source("words.source", settings.words.source)


def check_source(name: str, source: str) -> None:
    if not (source and Path(source).exists()):
        remedy = "Set it to a file or folder on this machine"
        if ".dvc" in Path.cwd().parts and not Path(source).is_absolute():
            remedy = "Queued and --temp experiments run in a copy, so give an absolute path"
        raise TggError(f'{PARAMS}: {name} is "{source}", which does not exist. {remedy}.')


def check_links(source: Path) -> None:
    """Refuse broken links, hidden ones too. Like DVC, this does not follow links to folders."""
    paths = (Path(folder, name) for folder, _, names in os.walk(source) for name in names)
    if broken := sorted(path for path in paths if path.is_symlink() and not path.exists()):
        raise TggError(
            f"{source}: these links lead nowhere, and DVC stops at them: "
            f"{some(path.relative_to(source).as_posix() for path in broken)}. Mend or remove them."
        )
