"""A trained model as a folder of JSON and safetensors. docs/reference.md gives the format."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load, save

from tgg.base.records import flatten, unflatten
from tgg.base.settings import TrainSettings
from tgg.classifier.classifier import Classifier
from tgg.classifier.knowledge import Knowledge, Recipe
from tgg.classifier.model_folder import read_folder, write_folder
from tgg.network.network import Network
from tgg.protocol.dataset import Encoding, Rows

KEPT = ("labels", "features", "groups")


@dataclass(frozen=True)
class Saved:
    """`edited` marks a model that was changed after the pipeline wrote it."""

    names: list[str]
    encoding: Encoding
    classifier: Classifier
    edited: bool = False


def write_model(folder: Path, saved: Saved, force: bool = False) -> str:
    """Returns the checksum."""
    classifier = saved.classifier
    network, kept = classifier.network, classifier.kept
    arrays = flatten(classifier.known)
    arrays |= {f"kept.{name}": np.ascontiguousarray(getattr(kept, name)) for name in KEPT}
    if network:
        arrays |= {f"network.{key}": v.cpu().numpy() for key, v in network.state_dict().items()}
    manifest = {
        "classes": saved.names,
        "encoding": saved.encoding.model_dump(),
        "network": network and network.settings.model_dump(),
        "recipe": classifier.recipe and classifier.recipe.model_dump(),
        "edited": saved.edited,
        "kept": kept.ids.tolist(),
    }
    return write_folder(folder, manifest, save(arrays), force)


def read_model(folder: Path, device: torch.device) -> Saved:
    manifest, content = read_folder(folder)
    arrays = load(content)
    known = unflatten(Knowledge, arrays)
    if manifest["format"] == 1:
        manifest["network"]["shots"] = 0
        none, width = np.empty(0, np.int64), len(known.geometry.projection.centre)
        kept = Rows(np.empty(0, object), none, np.empty((0, width), np.float32), none)
    else:
        kept = Rows(np.array(manifest["kept"], object), *(arrays[f"kept.{name}"] for name in KEPT))
    network = None
    if manifest["network"]:
        with torch.random.fork_rng(devices=[]):
            network = Network(
                known.prototypes.vectors.shape[1], TrainSettings(**manifest["network"])
            )
        weights = {key: torch.tensor(arrays[f"network.{key}"]) for key in network.state_dict()}
        network.load_state_dict(weights)
        network.to(device).eval()
    recipe = Recipe(**manifest["recipe"]) if manifest.get("recipe") else None
    classifier, edited = Classifier(known, network, kept, recipe), manifest.get("edited", False)
    return Saved(manifest["classes"], Encoding(**manifest["encoding"]), classifier, edited)
