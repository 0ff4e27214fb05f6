"""What several commands do alike."""

import shlex
from argparse import Namespace
from typing import Any

from ruamel.yaml import YAML, YAMLError

from tgg.core.base.errors import TggError
from tgg.core.base.settings import Settings

OPENING = ("device", "encoder", "scheduler", "columns", "encoding")


def opening(options: Namespace) -> dict[str, Any]:
    """The options of `tgg.load` that the command has."""
    return {name: getattr(options, name) for name in OPENING if name in options}


def command(*words: object) -> str:
    return "    " + shlex.join(["tgg", *map(str, words)])


def pairs(flag: str, given: list[str]) -> dict[str, str]:
    for pair in given:
        if "=" not in pair:
            raise TggError(f'{flag} "{pair}" has no value. Write it as NAME=VALUE.')
    return {name.strip(): text for name, _, text in (pair.partition("=") for pair in given)}


def param_value(name: str, text: str) -> Any:
    """As in params.yaml, except that a param of text needs no quotes."""
    default: Any = Settings()
    for part in name.split("."):
        default = getattr(default, part, None)
    if isinstance(default, str) and not text.startswith(("'", '"')):
        return text
    return from_yaml(name, text)


def from_yaml(name: str, text: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError:
        raise TggError(f'-S {name}: "{text}" cannot be read. Write it as in params.yaml.') from None
