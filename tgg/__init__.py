"""Zero-shot, generalised zero-shot and few-shot learning with TGG and SRG."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tgg.core.base.errors import TggError as TggError
    from tgg.labelling.checking import Checking as Checking
    from tgg.labelling.labelling import Labelling as Labelling
    from tgg.model.estimator import TGGClassifier as TGGClassifier
    from tgg.model.fitting import fit as fit
    from tgg.model.model import Model as Model
    from tgg.model.model import edit as edit
    from tgg.model.model import load as load
    from tgg.project.comparison import compare as compare
    from tgg.project.creation import init_project as init_project
    from tgg.project.presets import apply_preset as apply_preset
    from tgg.project.report.page import write_report as write_report
    from tgg.project.running import run_project as run_project
    from tgg.project.sweep import sweep as sweep
    from tgg.web.serving import label as label
    from tgg.web.serving import serve as serve

__version__ = "0.4.0"

# Imported on first use, because torch takes seconds to load.
_HOMES = {
    "Checking": "labelling.checking",
    "Labelling": "labelling.labelling",
    "Model": "model.model",
    "TGGClassifier": "model.estimator",
    "TggError": "core.base.errors",
    "apply_preset": "project.presets",
    "compare": "project.comparison",
    "edit": "model.model",
    "fit": "model.fitting",
    "init_project": "project.creation",
    "label": "web.serving",
    "load": "model.model",
    "run_project": "project.running",
    "serve": "web.serving",
    "sweep": "project.sweep",
    "write_report": "project.report.page",
}
__all__ = list(_HOMES)
import_module("tgg.heads.storage.released.modules").install()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tgg' has no attribute {name!r}")
    return getattr(import_module(f"tgg.{_HOMES[name]}"), name)
