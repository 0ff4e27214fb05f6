"""A model from a folder or from names alone, in one call and with no project."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tgg.core.base.errors import TggError, many, print_safely
from tgg.core.base.reading import Roles, reading_of, reading_params
from tgg.core.base.settings import NO_SOURCE, Settings
from tgg.core.data.dataset import Dataset, Fetched
from tgg.core.data.folds import check_dataset
from tgg.core.writing.privacy import barriers_of
from tgg.encoders.encoders import takes_images
from tgg.encoders.languages import ENGLISH_ENCODER, with_text_encoder
from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Fitted, holding_notes
from tgg.heads.wording import thing_of
from tgg.model.model import Model, Place, check_destination
from tgg.read.samples.listing import entries
from tgg.read.samples.pile import read_pile, texts_in
from tgg.read.samples.source_folder import CLASS_FILES, find_one
from tgg.read.sources.custom import from_names, load_custom, runtime_of, with_pile
from tgg.read.sources.readapting import readapted
from tgg.read.sources.sources import dataset_in, load_dataset

SCORES = {
    "seen_only": "among classes with rows",
    "zsl": "among classes whose rows were hidden, as if they had none (zsl)",
    "hm": "with both kinds together, as the harmonic mean of their accuracies (hm)",
}


def fit(
    source: Place | None = None,
    output: Place | None = None,
    *,
    classes: Sequence[str] | None = None,
    text: bool = False,
    params: Mapping[str, Any] | None = None,
    force: bool = False,
    unlabelled: Any = None,
    encoder: Place | None = None,
    columns: Roles = None,
    encoding: str | None = None,
    verbose: bool = False,
    several: bool = False,
) -> Model:
    """Fit on a folder, or on the names of `classes`. With no rows, `text` says they are of texts.

    Rows marked `test` are not fitted. What was measured, and what could not be, is printed.
    `params` sets any param of params.yaml by its dotted name. With `output`, the model is saved.
    `unlabelled` is a pile to learn from as well, in any form that `predict` takes.
    `encoder` is a local folder to use as the encoder. `columns` names the columns of tables by
    role, as {"text": "Message"}, and `encoding` theirs. `verbose` prints the method's details too.
    `several` asks for several labels a row, as a `labels` column does.
    """
    given = encoder_params(encoder) | reading_params(columns, encoding)
    settings = settings_with(given | dict(params or {}))
    reading = reading_of(settings.fetch)
    if output is not None:
        check_destination(Path(output), force)
    unlabelled = list(unlabelled) if isinstance(unlabelled, Iterator) else unlabelled
    if unlabelled is not None:
        has_rows = not _has_no_rows(source, classes)
        with suppress(*[TggError] * (has_rows or text)):  # Then the model says how to read it.
            if texts := texts_in(unlabelled, reading):
                text, names = text or not has_rows, list(map(str, classes or ()))
                options = with_text_encoder(settings.fetch, names, texts)
                if not (has_rows and options.text_encoder == ENGLISH_ENCODER):  # They may differ.
                    settings = settings.model_copy(update={"fetch": options})
    if classes is None:
        fetched = _read(source, settings, "dataset" in (params or {}), text, several)
    elif source is not None:
        raise TggError(f"give either {source} or --classes: a folder names its own classes.")
    else:
        names = [classes] if isinstance(classes, str) else list(map(str, classes))
        fetched = from_names(names, settings, text, several)
    if unlabelled is not None:
        # Where the source has the named columns, the pile need not.
        reading = reading.but(named=()) if len(fetched.dataset.train) else reading
        expected = fetched.dataset.info.encoding.read_with(reading)
        runtime = runtime_of(settings)
        of_pile, pile = read_pile(unlabelled, expected.unadapted, runtime)
        fetched = readapted(with_pile(fetched, pile), runtime, of_pile)
    dataset = fetched.dataset
    model, fitted = model_of(dataset, settings)
    model._barriers = barriers_of(source or settings.source, unlabelled)
    if output is not None:
        model.save(output, force)
    print_safely(*_summary(fetched, fitted), *(_details(dataset, fitted) if verbose else []))
    return model


def settings_with(changes: Mapping[str, Any]) -> Settings:
    return Settings().changed({name: _plain(value) for name, value in changes.items()})


def encoder_params(folder: Place | None) -> dict[str, str]:
    """The param that names a local encoder, by whether it has an image processor."""
    if folder is None:
        return {}
    if not Path(folder).is_dir():
        raise TggError(
            f"{folder}: there is no such folder. For a model of the hub, use "
            "-S fetch.image_encoder=NAME or -S fetch.text_encoder=NAME."
        )
    name = "fetch.image_encoder" if takes_images(Path(folder)) else "fetch.text_encoder"
    return {name: str(folder)}


def model_of(dataset: Dataset, settings: Settings) -> tuple[Model, Fitted]:
    check_dataset(dataset, dataset.info.name)
    fitted = head_for(dataset.info.encoding).fit(dataset, settings)
    return Model(fitted.classifier, settings.device, scheduler=settings.fetch.scheduler), fitted


def _plain(value: Any) -> Any:
    """As YAML would have given it."""
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return str(value) if isinstance(value, Path) else value


def _has_no_rows(source: Place | None, classes: Sequence[str] | None) -> bool:
    if source is None or not Path(source).is_dir():
        return classes is not None
    return [Path(entry) for entry in entries(Path(source))] == [find_one(Path(source), CLASS_FILES)]


def _read(
    source: Place | None, settings: Settings, is_named: bool, text: bool, several: bool
) -> Fetched:
    if source is None and settings.source == NO_SOURCE:
        if not is_named:
            raise TggError("there is nothing to fit. Give a folder, or names with --classes.")
        return _benchmark(settings, several)
    folder = Path(source or settings.source)
    if not folder.exists():
        raise TggError(f"{folder}: it does not exist. Give a folder, or names with --classes.")
    name = settings.dataset if is_named else dataset_in(folder)
    settings = settings.changed({"dataset": name, "source": str(folder)})
    if name.lower() == "custom":
        return load_custom(folder, settings, draw_split=False, text=text, several=several)
    return _benchmark(settings, several)


def _benchmark(settings: Settings, several: bool) -> Fetched:
    if several:
        raise TggError(f"{settings.dataset} has one class a row. Leave --several off.")
    return load_dataset(settings)


def _summary(fetched: Fetched, fitted: Fitted) -> list[str]:
    dataset, classifier = fetched.dataset, fitted.classifier
    head = head_for(classifier.encoding)
    thing, kind = thing_of(classifier), head.targets.noun
    read = (
        f"Read {many(len(dataset.train), f'labelled {thing}')} and {many(len(dataset.names), kind)}"
    )
    if len(dataset.train) and (bare := int((~dataset.seen).sum())):
        read += f", {bare:,} of them without examples"
    if len(fetched.test):
        read += f". {many(len(fetched.test), thing)} marked test stayed out, for tgg score"
    return [f"{read}.", *dataset.info.notes, head.quality(classifier), *_holding_notes(fitted)]


def _details(dataset: Dataset, fitted: Fitted) -> list[str]:
    lines = [
        f"Features: {dataset.info.features}.",
        *head_for(dataset.info.encoding).details(fitted.classifier),
    ]
    scores = [
        f"{score:.1f} {meaning}"
        for key, meaning in SCORES.items()
        if (score := fitted.validation.get(key)) is not None and not np.isnan(score)
    ]
    if scores:
        lines.append(f"On validation, mean accuracy over classes, %: {'; '.join(scores)}.")
    summarised = _holding_notes(fitted)
    return lines + [note for note in fitted.notes if note not in summarised]


def _holding_notes(fitted: Fitted) -> list[str]:
    classifier = fitted.classifier
    return holding_notes(classifier, head_for(classifier.encoding).idle_pile(classifier))
