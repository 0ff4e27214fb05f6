"""A trained model as a folder of JSON and safetensors. docs/reference.md gives the format."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.numpy import load, save

from tgg.base.records import flatten, unflatten
from tgg.base.settings import TrainSettings
from tgg.classifier.classifier import Classifier, Knowledge
from tgg.classifier.model_folder import read_folder, write_folder
from tgg.network.network import Network
from tgg.protocol.dataset import Encoding


@dataclass(frozen=True)
class Saved:
    names: list[str]
    encoding: Encoding
    classifier: Classifier


def write_model(folder: Path, saved: Saved) -> None:
    network = saved.classifier.network
    weights = {f"network.{key}": value.cpu().numpy() for key, value in network.state_dict().items()}
    arrays = save(flatten(saved.classifier.known) | weights)
    manifest = {
        "classes": saved.names,
        "encoding": saved.encoding.model_dump(),
        "network": network.settings.model_dump(),
    }
    write_folder(folder, manifest, arrays)


def read_model(folder: Path, device: torch.device) -> Saved:
    manifest, content = read_folder(folder)
    arrays = load(content)
    known = unflatten(Knowledge, arrays)
    with torch.random.fork_rng(devices=[]):
        network = Network(known.prototypes.vectors.shape[1], TrainSettings(**manifest["network"]))
    network.load_state_dict(
        {key: torch.tensor(arrays[f"network.{key}"]) for key in network.state_dict()}
    )
    classifier = Classifier(known, network.to(device).eval())
    return Saved(manifest["classes"], Encoding(**manifest["encoding"]), classifier)
