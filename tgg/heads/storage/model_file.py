"""A classifier as a manifest and arrays, in format 4. docs/reference.md describes it.

The terms are stored as they were fitted, so a model gives the same answers in every release.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Dataset, Encoding, info_for
from tgg.core.data.rows import Rows
from tgg.core.evidence.evidence import Evidence, PooledRows
from tgg.core.evidence.moments import Moments
from tgg.core.evidence.origins import Origins
from tgg.core.space.prototypes import Prototypes
from tgg.core.space.whitening import Projection
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.followed import Followed
from tgg.heads.classifier.recipe import Calibration, Recipe
from tgg.heads.classifier.terms.basis import COSINE, EXAMPLES_TERM, KERNEL, NAME, NETWORK
from tgg.heads.classifier.terms.catalogue import TERMS
from tgg.heads.classifier.terms.graph import Nodes, Ridge
from tgg.heads.classifier.terms.offset import Offset
from tgg.heads.classifier.trained import Trained
from tgg.heads.several.build.classifier import Decision, SeveralLabels
from tgg.heads.several.build.terms import GaussianKernel, NameOdds, Regression
from tgg.heads.storage.model_folder import FORMAT, Manifest, ModelOutput, read_folder, write_folder
from tgg.paper.graph.class_graph import Neighbours
from tgg.paper.network.supports import Singles

# Each record's keys in the file, in the order of its fields. A field may be renamed, but no key.
# After a colon comes the record that a key holds, and a dash is a field that is not stored.
RECORDS: dict[str, tuple[Callable[..., Any], str]] = {
    "evidence": (
        lambda *parts: Evidence(*(part for part in parts if part is not None)),
        "classes:classes new corrections:rows rest:rest removed:classes origins:origins",
    ),
    "origins": (Origins, "digests ways"),
    "nodes": (Nodes, "whitened inner centre scales axes points sizes neighbours"),
    "ridge": (Ridge, "names points coefficients say"),
    "classes": (Dataset, "- names descriptions kept:rows named pile:rows"),
    "rows": (Rows, "ids labels features groups digests marks"),
    "rest": (PooledRows, "moments:moments digests labels grouped"),
    "moments": (Moments, "counts means scatter freedom"),
    "projection": (Projection, "centre matrix by_direction"),
    "trained": (
        Trained,
        "- projection:projection names graph:neighbours dummies:rows drifts weight "
        "calibration:calibration reference:calibration",
    ),
    "calibration": (
        Calibration,
        "offset even_offset baseline_offset temperature unseen_temperature unknown_below "
        "transductive",
    ),
    "neighbours": (Neighbours, "index weight"),
    "prototypes": (Prototypes, "vectors doubt traits"),
    "singles": (Singles, "features labels rows"),
    "offset": (Offset, "lifts unseen halves"),
    **{name: (entry.record, entry.keys) for name, entry in TERMS.items()},
    NAME: (NameOdds, "names bias alone start"),
    EXAMPLES_TERM: (Regression, "likeness:likeness coefficients biases - ridge targets"),
    "likeness": (GaussianKernel, "centre scales by_direction inner share sharpness"),
    "decision": (Decision, "thresholds held"),
}
PARTS = ("evidence", "projection", "offset", "decision")


def write_model(output: ModelOutput, classifier: Classifier) -> str:
    """Write a model's two files, and return their checksum."""
    return write_folder(output, *as_files(classifier))


def read_model(folder: Path, device: str = "cpu") -> Classifier:
    return from_files(*read_folder(folder), device)


def as_files(classifier: Classifier) -> tuple[Manifest, bytes]:
    trained = classifier.trained
    found: dict[str, Any] = {}
    records = {name: getattr(classifier, name) for name in PARTS if hasattr(classifier, name)}
    for kind, record in (records | classifier.terms).items():
        found |= _flattened(kind, record, kind)
    if trained:
        found |= _flattened("trained", trained, "trained")
        found |= {f"weights.{k}": v.cpu().numpy() for k, v in trained.network.state_dict().items()}
    found = {
        k: np.asarray(v, object if type(v) in (list, tuple) else None, "C")
        for k, v in found.items()
    }
    arrays = {key: array for key, array in found.items() if array.dtype != object}
    manifest = {
        "format": FORMAT,
        "classes": classifier.names,
        "encoding": classifier.encoding.model_dump(),
        "validation_classes": classifier.evidence.dataset.info.validation_classes,
        "recipe": classifier.recipe.model_dump(),
        "network": trained and trained.network.settings.model_dump(),
        "terms": [[name, classifier.weights.get(name, 1)] for name in classifier.terms],
        "edited": classifier.edited,
        "followed": classifier.followed.model_dump(),
        "texts": {key: array.tolist() for key, array in found.items() if key not in arrays},
    }
    return manifest, save(arrays)


def from_files(manifest: Manifest, content: bytes, device: str = "cpu") -> Classifier:
    arrays = load(content)
    found = {key: array if array.ndim else array.item() for key, array in arrays.items()}
    if manifest["format"] < 3:
        from tgg.heads.storage.released.models import adapted

        return adapted(manifest, found, device)
    for key, texts in manifest["texts"].items():
        found[key] = np.array(texts, object) if key.endswith(".ids") else texts
    info = info_for(Encoding(**manifest["encoding"]), manifest["validation_classes"])
    evidence = _restored("evidence", found, "evidence", info)
    projection, trained = _restored("projection", found, "projection"), None
    weights: dict[str, float] = dict(manifest["terms"])
    unstored: dict[str, Any] = {EXAMPLES_TERM: evidence}
    if manifest["network"]:
        from tgg.paper.network.network import stored_network  # Only a network needs torch.

        width = found[f"{COSINE}.prototypes"].shape[1]
        unstored[NETWORK] = stored_network(width, manifest["network"], arrays, "weights.", device)
        trained = _restored("trained", found, "trained", unstored[NETWORK])
    if KERNEL in weights:
        unstored[KERNEL] = projection(evidence.kept.features)
    terms = {name: _restored(name, found, name, unstored.get(name)) for name in weights}
    offset, recipe = _restored("offset", found, "offset"), Recipe(**manifest["recipe"])
    history = (manifest["edited"], Followed(**manifest.get("followed", {})))
    parts = (evidence, recipe, trained, projection, terms, weights, offset, *history)
    if "decision.thresholds" in found:
        return SeveralLabels(*parts, decision=_restored("decision", found, "decision"))
    return Classifier(*parts)


def _flattened(kind: str, record: Any, prefix: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for entry, field in zip(RECORDS[kind][1].split(), fields(record), strict=True):
        (key, _, inner), value = entry.partition(":"), getattr(record, field.name)
        if key != "-":
            place = f"{prefix}.{key}"
            found |= (
                _flattened(inner, value, place) if inner and value is not None else {place: value}
            )
    return found


def _restored(kind: str, found: Mapping[str, Array], prefix: str, unstored: Any = None) -> Any:
    """Put a record together from its keys. `unstored` is the value of any field that has none."""

    def value(key: str, _colon: str, inner: str) -> Any:
        place = f"{prefix}.{key}"
        if key == "-":
            return unstored
        if place in found or not any(stored.startswith(f"{place}.") for stored in found):
            return found.get(place)  # A key that came after the file was written is None.
        return _restored(inner, found, place, unstored)

    make, keys = RECORDS[kind]
    return make(*(value(*entry.partition(":")) for entry in keys.split()))
