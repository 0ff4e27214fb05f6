"""Writing YAML files, and editing them without losing their owner's comments."""

import io
from pathlib import Path
from textwrap import indent
from typing import Any

from ruamel.yaml import YAML, CommentedMap

from tgg.core.base.params_file import read_yaml
from tgg.core.base.settings import Group


def editable_yaml(source: Path | str) -> Any:
    """Parse a file or a text, keeping its comments and quotes for `dump_yaml`."""
    if isinstance(source, Path) and read_yaml(source) is None:  # This also names any error's place.
        return CommentedMap()
    yaml = YAML()
    yaml.preserve_quotes = True
    return yaml.load(source)


def dump_yaml(content: Any, flow: bool = False) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width, yaml.default_flow_style = 4_096, flow
    yaml.dump(content, text)
    return text.getvalue()


def one_line(value: Any) -> str:
    """A value as YAML, such as `[1, 3]`."""
    return dump_yaml([value], flow=True).strip()[1:-1]


def set_param(params: Any, name: str, value: Any) -> None:
    """Set a dotted name in an editable params file."""
    *groups, key = name.split(".")
    for group in groups:
        params = params.setdefault(group, CommentedMap())
    if isinstance(value, list) and isinstance(params.get(key), list):
        params[key].clear()  # In place, so that it keeps its style: one line, or many.
        params[key].extend(value)
    else:
        params[key] = editable_yaml(one_line(value))


def params_text(settings: Group) -> str:
    """A params file that holds these settings, each with its meaning as a comment."""
    text = ""
    for name, field in type(settings).model_fields.items():
        if isinstance(value := getattr(settings, name), Group):
            text += f"\n{name}:\n{indent(params_text(value), '  ')}"
        else:
            text += f"{name}: {one_line(value)}  # {field.description}\n"
    return text.lstrip()


def add_missing_params(params: Any, settings: Group) -> None:
    """Give an editable params file each of the settings that it lacks, so that `-S` can set it."""
    for name, field in type(settings).model_fields.items():
        if isinstance(value := getattr(settings, name), Group):
            params[name] = params.get(name) or CommentedMap()
            add_missing_params(params[name], value)
        elif name not in params:
            params[name] = editable_yaml(one_line(settings.model_dump()[name]))
            params.yaml_add_eol_comment(field.description, name, column=0)
