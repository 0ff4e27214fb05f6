"""Frozen dataclasses of arrays and numbers, to and from the flat form that safetensors keeps."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np

from tgg.base.vectors import Array

Record = TypeVar("Record")


def flatten(record: Any, prefix: str = "") -> dict[str, Array]:
    arrays = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if is_dataclass(value):
            arrays.update(flatten(value, f"{prefix}{field.name}."))
        else:
            arrays[prefix + field.name] = np.asarray(value, order="C")
    return arrays


def unflatten(kind: type[Record], arrays: Mapping[str, Array], prefix: str = "") -> Record:
    values: dict[str, Any] = {}
    for field in fields(kind):  # type: ignore[arg-type]
        if isinstance(field.type, type) and is_dataclass(field.type):
            values[field.name] = unflatten(field.type, arrays, f"{prefix}{field.name}.")
        else:
            array = arrays[prefix + field.name]
            values[field.name] = array if array.ndim else array.item()
    return kind(**values)
