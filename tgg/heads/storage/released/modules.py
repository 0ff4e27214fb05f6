"""Stand-ins for the modules that earlier releases' pickles name, and that have since moved."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

import tgg

PACKAGES = ("api", "base", "classifier", "graph", "network", "protocol", "space")


class MovedModules:
    """An import hook. Pickle imports a module by name, and gives no other way to step in."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, rest = name.partition(".")
        is_moved = package == "tgg" and rest.partition(".")[0] in PACKAGES
        return ModuleSpec(name, self, is_package=True) if is_moved else None  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _stand_in


def _stand_in(name: str) -> Any:
    """A public class is itself. Any other only has to hold its fields for `from_pickle`."""
    if name in tgg.__all__:
        return getattr(tgg, name)
    if name[0].isupper():
        return SimpleNamespace
    raise AttributeError(name)


def install() -> None:
    sys.meta_path.append(MovedModules())
