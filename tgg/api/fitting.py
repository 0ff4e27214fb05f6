"""A model from a folder or from names alone, in one call and with no project."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tgg.api import pipeline
from tgg.api.model import Model, Place
from tgg.base.errors import TggError
from tgg.base.settings import NO_SOURCE, Settings
from tgg.classifier.fitting import Fitted
from tgg.classifier.model_folder import check_destination
from tgg.protocol.dataset import Dataset
from tgg.readers.benchmarks.numberbatch import words_for
from tgg.readers.sources.custom import from_names, load_custom
from tgg.readers.sources.sources import dataset_in, load_dataset

SCORES = {"seen_only": "among classes with rows", "zsl": "among classes without (zsl)", "hm": "hm"}


def fit(
    source: Place | None = None,
    output: Place | None = None,
    *,
    classes: Sequence[str] | None = None,
    text: bool = False,
    params: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Model:
    """Fit on a folder, or on the names of `classes`. With no rows, `text` says they are of texts.

    Rows marked `test` are not fitted. What was measured, and what could not be, is printed.
    `params` sets any param of params.yaml by its dotted name. With `output`, the model is saved.
    """
    settings = settings_with(params or {})
    if output is not None:
        check_destination(Path(output), force)
    if classes is None:
        dataset = _read(source, settings, "dataset" in (params or {}), text)
    elif source is not None:
        raise TggError(f"give either {source} or --classes: a folder names its own classes.")
    else:
        names = [classes] if isinstance(classes, str) else list(map(str, classes))
        dataset = from_names(names, settings, text)
    model, fitted = model_of(dataset, settings)
    if output is not None:
        model.save(output, force)
    print(_summary(dataset, fitted))
    return model


def settings_with(changes: Mapping[str, Any]) -> Settings:
    return Settings().changed({name: _plain(value) for name, value in changes.items()})


def model_of(dataset: Dataset, settings: Settings) -> tuple[Model, Fitted]:
    fitted = pipeline.fit(dataset, words_for(dataset.names, settings), settings)
    return Model(fitted.classifier, settings.device, scheduler=settings.fetch.scheduler), fitted


def _plain(value: Any) -> Any:
    """As YAML would have given it."""
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return str(value) if isinstance(value, Path) else value


def _read(source: Place | None, settings: Settings, is_named: bool, text: bool) -> Dataset:
    if source is None and settings.source == NO_SOURCE:
        if not is_named:
            raise TggError("there is nothing to fit. Give a folder, or names with --classes.")
        return load_dataset(settings).dataset
    folder = Path(source or settings.source)
    if not folder.exists():
        raise TggError(f"{folder}: it does not exist. Give a folder, or names with --classes.")
    name = settings.dataset if is_named else dataset_in(folder)
    settings = settings.changed({"dataset": name, "source": str(folder)})
    if name.lower() == "custom":
        return load_custom(folder, settings, draw_split=False, text=text).dataset
    return load_dataset(settings).dataset


def _summary(dataset: Dataset, fitted: Fitted) -> str:
    lines = [
        f"Fitted {len(dataset.names):,} classes, {dataset.seen.sum():,} of them with rows, "
        f"on {len(dataset.train):,} rows ({dataset.info.features})."
    ]
    scores = [
        f"{score:.1f} {meaning}"
        for key, meaning in SCORES.items()
        if (score := fitted.validation.get(key)) is not None and not np.isnan(score)
    ]
    if scores:
        lines.append(f"On validation, mean accuracy over classes, %: {', '.join(scores)}.")
    return "\n".join([*lines, *dataset.info.notes, *fitted.notes])
