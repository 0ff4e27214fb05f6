"""Pickles of the second release, which held its records and not a model's files."""

from collections.abc import Iterator
from typing import Any

from tgg.heads.classifier.classifier import Classifier
from tgg.heads.storage.released.models import adapted


def from_pickle(saved: Any) -> Classifier:
    """Today's classifier, from stand-ins for that release's classes, whose fields were its keys."""
    old, network = saved.classifier, saved.classifier.network
    arrays = _flattened(old.known) | _flattened(old.kept, "kept.")
    arrays |= dict(_weights(network, "network.")) if network else {}
    manifest = {
        "classes": saved.names,
        "encoding": _plain(saved.encoding),
        "recipe": _plain(old.recipe),
        "network": network and _plain(network.settings),
        "kept": old.kept.ids,
        "edited": saved.edited,
    }
    return adapted(manifest, arrays, "cpu")


def _flattened(record: Any, prefix: str = "") -> dict[str, Any]:
    if not hasattr(record, "__dict__"):
        return {prefix[:-1]: record}
    parts = (_flattened(value, f"{prefix}{name}.") for name, value in vars(record).items())
    return {key: value for part in parts for key, value in part.items()}


def _plain(value: Any) -> Any:
    """As JSON would give it. pydantic pickles a model's fields under `__dict__`."""
    if isinstance(value, list):
        return list(map(_plain, value))
    if not hasattr(value, "__dict__"):
        return value
    return {name: _plain(field) for name, field in vars(value).get("__dict__", vars(value)).items()}


def _weights(module: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """What torch's `state_dict` would give, had the module its class."""
    state = vars(module)
    for name, tensor in (state["_parameters"] | state["_buffers"]).items():
        if tensor is not None:
            yield prefix + name, tensor.detach().cpu().numpy()
    for name, child in state["_modules"].items():
        if child is not None:
            yield from _weights(child, f"{prefix}{name}.")
