"""Importing the classes that `studies.methods` names, and reporting their errors by line."""

import importlib
import re
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tgg.core.base.errors import TggError, did_you_mean
from tgg.core.base.layout import LIBRARY
from tgg.core.writing.files import file_digest

METHODS_PARAM = "studies/params.yaml: studies.methods"
SITE_FOLDERS = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]


@dataclass(frozen=True)
class Method:
    """A user's method: its `name` as module:Class, the class itself, and its file."""

    name: str
    kind: type
    file: Path


def load_method(name: str) -> Method:
    found = re.fullmatch(r"(\w+(?:\.\w+)*):(\w+)", name)
    if not found or found[1].endswith(".py"):
        raise TggError(
            f'{METHODS_PARAM} has "{name}". Write module:Class, such as ridge:Ridge for the class '
            "Ridge in ridge.py, beside params.yaml."
        )
    module_name, class_name = found.groups()
    # Bytecode is trusted by a file's size and second, so a quick edit would go unseen.
    sys.dont_write_bytecode = True
    if "" not in sys.path and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    expected = Path(*module_name.split(".")).with_suffix(".py")
    with as_user_error(name, expected):
        try:
            module = importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            if not f"{module_name}.".startswith(f"{error.name}."):
                raise
            raise TggError(
                f'{METHODS_PARAM} has "{name}", but there is no {expected} in {Path.cwd()}, and no '
                "such module is installed. Correct the name, or put the file there."
            ) from None
    file = Path(module.__file__ or expected)
    if expected.is_file() and file.resolve() != expected.resolve():
        raise TggError(f'{expected}: the module "{module_name}" is {file}. Rename your file.')
    classes = {key: value for key, value in vars(module).items() if isinstance(value, type)}
    if class_name not in classes:
        hint = did_you_mean(class_name, classes) or " Correct studies.methods."
        raise TggError(f'{short_path(file)}: there is no class "{class_name}" in it.{hint}')
    for needed in ("fit", "decision_function"):
        if not callable(getattr(classes[class_name], needed, None)):
            raise TggError(
                f"{short_path(file)}: {class_name} has no {needed}. A method needs "
                "fit(rows, labels, descriptions) and decision_function(rows)."
            )
    return Method(name, classes[class_name], file)


def method_digests(names: Sequence[str]) -> dict[str, str]:
    """A digest of each method's module, and of the uninstalled modules that importing it loads."""
    before = set(sys.modules)
    method_files = {load_method(name).file for name in names}
    digests = {}
    for name, module in sorted(sys.modules.copy().items()):
        file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        if file.is_file() and (file in method_files or (name not in before and _is_users(file))):
            digests[name] = file_digest(file)
    return digests


@contextmanager
def as_user_error(name: str, file: Path) -> Iterator[None]:
    """Turn an error in a user's code into one that names the last line of theirs that ran."""
    try:
        yield
    except (TggError, MemoryError):
        raise
    except Exception as error:
        lines = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
        problem = str(error)
        if isinstance(error, SyntaxError):
            lines, problem = [*lines, (error.filename or "", error.lineno)], error.msg
        places = [
            f"{short_path(path)}, line {line}"
            for source, line in lines
            if (path := Path(source)).is_file() and (path == file or _is_users(path))
        ]
        raise TggError(
            f"{places[-1] if places else short_path(file)}: {type(error).__name__}: "
            f'{problem.rstrip(".")}. Correct it, or take "{name}" out of studies.methods.'
        ) from error


def short_path(file: Path) -> Path:
    return file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file


def _is_users(file: Path) -> bool:
    folders = [LIBRARY, *(Path(folder).resolve() for folder in SITE_FOLDERS)]
    return not any(map(file.resolve().is_relative_to, folders))
