"""Importing what a param names in a user's own file, and reporting its errors by line."""

import importlib
import re
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tgg.core.base.errors import TggError, did_you_mean
from tgg.core.base.layout import LIBRARY

SITE_FOLDERS = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]


@dataclass(frozen=True)
class UserCode:
    """A class or function, its `name` as module:thing, its file, and the param that names it."""

    name: str
    thing: Any
    file: Path
    param: str

    @contextmanager
    def running(self) -> Iterator[None]:
        """Turn an error into one that names the last line of the user's that ran."""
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
                if (path := Path(source)).is_file() and (path == self.file or _is_users(path))
            ]
            raise TggError(
                f"{places[-1] if places else short_path(self.file)}: {type(error).__name__}: "
                f'{problem.rstrip(".")}. Correct it, or take "{self.name}" out of {self.param}.'
            ) from error


def load_code(name: str, file: str, param: str, kind: str) -> UserCode:
    """Import the `kind` of thing, a class or a function, that a `param` of that `file` names."""
    # A point needs no quotes in YAML, which `dvc exp run -S` would drop.
    found = re.fullmatch(r"(\w+(?:\.\w+)*)[:.](\w+)", name)
    if not found or found[1].endswith(".py") or found[2] == "py":
        form, example = ("Class", "Ridge") if kind == "class" else (kind, "entropy")
        raise TggError(
            f'{file}: {param} has "{name}". Write module:{form}, such as mine:{example} for the '
            f"{kind} {example} in mine.py, beside params.yaml."
        )
    module_name, wanted = found.groups()
    # Bytecode is trusted by a file's size and second, so a quick edit would go unseen.
    sys.dont_write_bytecode = True
    if "" not in sys.path and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    expected = Path(*module_name.split(".")).with_suffix(".py")
    with UserCode(name, None, expected, param).running():
        try:
            module = importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            if not f"{module_name}.".startswith(f"{error.name}."):
                raise
            remedy = "Correct the name, or put the file there."
            if "exps" in Path.cwd().parts:
                remedy = "Queued and --temp experiments run in a copy, so git add the file first."
            raise TggError(
                f'{file}: {param} has "{name}", but there is no {expected} in {Path.cwd()}, and no '
                f"such module is installed. {remedy}"
            ) from None
    path = Path(module.__file__ or expected)
    if expected.is_file() and path.resolve() != expected.resolve():
        raise TggError(f'{expected}: the module "{module_name}" is {path}. Rename your file.')
    things = {key: value for key, value in vars(module).items() if callable(value)}
    if wanted not in things:
        hint = did_you_mean(wanted, things) or f" Correct {param}."
        raise TggError(f'{short_path(path)}: there is no {kind} "{wanted}" in it.{hint}')
    return UserCode(name, things[wanted], path, param)


def files_of(loading: Iterable[UserCode]) -> dict[str, Path]:
    """By module: the files of the code, and the uninstalled ones that are imported as it loads."""
    before = set(sys.modules)
    named, files = {code.file for code in loading}, {}
    for name, module in sorted(sys.modules.copy().items()):
        file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        if file.is_file() and (file in named or (name not in before and _is_users(file))):
            files[name] = file
    return files


def short_path(file: Path) -> Path:
    return file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file


def _is_users(file: Path) -> bool:
    folders = [LIBRARY, *(Path(folder).resolve() for folder in SITE_FOLDERS)]
    return not any(map(file.resolve().is_relative_to, folders))
