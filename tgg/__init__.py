"""Zero-shot, generalised zero-shot and few-shot learning with TGG and SRG."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tgg.api.estimator import TGGClassifier as TGGClassifier
    from tgg.api.fitting import fit as fit
    from tgg.api.labelling import Labelling as Labelling
    from tgg.api.model import Model as Model
    from tgg.api.model import edit as edit
    from tgg.api.model import load as load
    from tgg.base.errors import TggError as TggError
    from tgg.experiments.comparison import compare as compare
    from tgg.experiments.presets import apply_preset as apply_preset
    from tgg.project.creation import init_project as init_project
    from tgg.project.running import run_project as run_project
    from tgg.report.page import write_report as write_report
    from tgg.web.serving import label as label
    from tgg.web.serving import serve as serve

__version__ = "0.4.0"

# Imported on first use, because torch takes seconds to load.
_HOMES = {
    "Labelling": "api.labelling",
    "Model": "api.model",
    "TGGClassifier": "api.estimator",
    "TggError": "base.errors",
    "apply_preset": "experiments.presets",
    "compare": "experiments.comparison",
    "edit": "api.model",
    "fit": "api.fitting",
    "init_project": "project.creation",
    "label": "web.serving",
    "load": "api.model",
    "run_project": "project.running",
    "serve": "web.serving",
    "write_report": "report.page",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tgg' has no attribute {name!r}")
    return getattr(import_module(f"tgg.{_HOMES[name]}"), name)
