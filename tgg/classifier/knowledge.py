"""Pickles of the second release, which name this module and hold that release's records."""

from types import SimpleNamespace
from typing import Any

import torch

from tgg.classifier.classifier import Classifier
from tgg.classifier.released import adapted

Knowledge = Calibration = SingleRows = Parts = Recipe = SimpleNamespace


def from_pickle(saved: Any) -> Classifier:
    """The records' fields were the keys of its files."""
    old = SimpleNamespace(**vars(saved.classifier))
    arrays = _flattened(old.known) | _flattened(old.kept, "kept.")
    for key, weight in old.network.state_dict().items() if old.network else ():
        arrays[f"network.{key}"] = weight.cpu().numpy()
    recipe = old.recipe and vars(old.recipe)["__dict__"]  # As pydantic pickles.
    manifest = {
        "classes": saved.names,
        "encoding": saved.encoding.model_dump(),
        "recipe": recipe and {key: getattr(own, "__dict__", own) for key, own in recipe.items()},
        "network": old.network and vars(old.network.settings),
        "kept": old.kept.ids,
        "edited": saved.edited,
    }
    return adapted(manifest, arrays, torch.device("cpu"))


def _flattened(record: Any, prefix: str = "") -> dict[str, Any]:
    if not hasattr(record, "__dict__"):
        return {prefix[:-1]: record}
    parts = (_flattened(value, f"{prefix}{name}.") for name, value in vars(record).items())
    return {key: value for part in parts for key, value in part.items()}
