"""Frozen dataclasses of arrays and numbers, to and from the flat form that safetensors keeps."""

from collections.abc import Mapping
from dataclasses import field, fields, is_dataclass
from typing import Any, TypeVar

import numpy as np

from tgg.core.base.vectors import Array

Record = TypeVar("Record")


def nothing() -> Any:
    """The default of an array field that may be absent."""
    return field(default_factory=lambda: np.empty((0, 0), np.float32))


def flatten(record: Any, prefix: str = "") -> dict[str, Array]:
    arrays = {}
    for part in fields(record):
        value = getattr(record, part.name)
        if is_dataclass(value):
            arrays.update(flatten(value, f"{prefix}{part.name}."))
        else:
            arrays[prefix + part.name] = np.asarray(value, order="C")
    return arrays


def unflatten(kind: type[Record], arrays: Mapping[str, Array], prefix: str = "") -> Record:
    """Rebuild a record. A field that an earlier release did not write takes its default."""
    values: dict[str, Any] = {}
    for part in fields(kind):  # type: ignore[arg-type]
        if isinstance(part.type, type) and is_dataclass(part.type):
            values[part.name] = unflatten(part.type, arrays, f"{prefix}{part.name}.")
        elif prefix + part.name in arrays:
            array = arrays[prefix + part.name]
            values[part.name] = array if array.ndim else array.item()
    return kind(**values)
