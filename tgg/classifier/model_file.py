"""A trained model as a folder of JSON and safetensors. docs/reference.md gives the format."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.numpy import load, save

from tgg.base.errors import TggError
from tgg.base.files import atomic, read_json, write_json
from tgg.base.records import flatten, unflatten
from tgg.base.settings import TrainSettings
from tgg.classifier.classifier import Classifier, Knowledge
from tgg.network.network import Network
from tgg.protocol.dataset import Encoding

FORMAT = 1
MANIFEST, ARRAYS = "model.json", "arrays.safetensors"


@dataclass(frozen=True)
class Saved:
    names: list[str]
    encoding: Encoding
    classifier: Classifier


def write_model(folder: Path, saved: Saved) -> None:
    if folder.exists() and not (
        folder.is_dir()
        and all(item.name in (MANIFEST, ARRAYS, ".DS_Store") for item in folder.iterdir())
    ):
        raise TggError(f"{folder}: it exists and holds more than a model. Choose another path.")
    network = saved.classifier.network
    weights = {f"network.{key}": value.cpu().numpy() for key, value in network.state_dict().items()}
    arrays = save(flatten(saved.classifier.known) | weights)
    manifest = {
        "format": FORMAT,
        "classes": saved.names,
        "encoding": saved.encoding.model_dump(),
        "network": network.settings.model_dump(),
    }
    with atomic(folder) as draft:
        write_json(draft / MANIFEST, manifest | {"sha256": _checksum(manifest, arrays)})
        (draft / ARRAYS).write_bytes(arrays)


def read_model(folder: Path, device: torch.device) -> Saved:
    if not (folder / MANIFEST).is_file():
        raise TggError(
            f"{folder}: there is no model here (no {MANIFEST}). "
            "Give the folder that the pipeline wrote, data/model."
        )
    try:
        manifest = read_json(folder / MANIFEST)
        version = manifest["format"]
    except (ValueError, KeyError, TypeError):
        raise _damaged(folder, f"{MANIFEST} cannot be read") from None
    if version != FORMAT:
        raise TggError(
            f"{folder / MANIFEST}: the model has format version {version}, and this tgg reads "
            f"version {FORMAT}. Upgrade tgg."
        )
    if not (folder / ARRAYS).is_file():
        raise _damaged(folder, f"{ARRAYS} is missing")
    content = (folder / ARRAYS).read_bytes()
    if manifest.pop("sha256", None) != _checksum(manifest, content):
        raise _damaged(folder, f"{MANIFEST} and {ARRAYS} do not match their checksum")
    arrays = load(content)
    known = unflatten(Knowledge, arrays)
    with torch.random.fork_rng(devices=[]):
        network = Network(known.prototypes.vectors.shape[1], TrainSettings(**manifest["network"]))
    network.load_state_dict(
        {key: torch.tensor(arrays[f"network.{key}"]) for key in network.state_dict()}
    )
    classifier = Classifier(known, network.to(device).eval())
    return Saved(manifest["classes"], Encoding(**manifest["encoding"]), classifier)


def _checksum(manifest: dict[str, object], arrays: bytes) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode() + arrays).hexdigest()


def _damaged(folder: Path, problem: str) -> TggError:
    return TggError(f"{folder}: the model is damaged: {problem}. Copy it again, or train again.")
