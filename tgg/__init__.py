"""Zero-shot, generalised zero-shot and few-shot learning with TGG and SRG."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tgg.api.estimator import TGGClassifier
    from tgg.api.model import Model, load
    from tgg.base.errors import TggError

__version__ = "0.1.0"
__all__ = ["Model", "TGGClassifier", "TggError", "load"]

# Imported on first use, because torch takes seconds to load.
_HOMES = {
    "Model": "api.model",
    "load": "api.model",
    "TGGClassifier": "api.estimator",
    "TggError": "base.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tgg' has no attribute {name!r}")
    return getattr(import_module(f"tgg.{_HOMES[name]}"), name)
