"""The user's own data set: a folder with a table of classes, and samples."""

from pathlib import Path

import numpy as np

from tgg.base.errors import TggError, some, warn
from tgg.base.settings import FetchSettings, Settings
from tgg.base.vectors import Array
from tgg.encoders.encoders import Runtime, choose_encoders, encode_images, located
from tgg.protocol.dataset import Dataset, Encoding, Fetched, Info, Rows, numbered_features
from tgg.protocol.folds import FEWEST_HELD_CLASSES, FEWEST_SEEN_CLASSES, check_learnable, hold_out
from tgg.readers.attributes import check_distinct, describe, infer_columns, read_class_table
from tgg.readers.samples import Samples, read_image_folders, read_sample_table
from tgg.readers.tables import Chunk

CLASS_FILES = ("classes.csv", "classes.xlsx")
SAMPLE_FILES = ("samples.csv", "samples.parquet")
FEW_CLASSES = 10


def find_one(folder: Path, names: tuple[str, ...]) -> Path | None:
    """The entry with one of those names, in any letter case."""
    found = sorted(path for path in folder.iterdir() if path.name.lower() in names)
    if len(found) > 1:
        raise TggError(f"{folder}: there are both {some(p.name for p in found)}. Keep only one.")
    return found[0] if found else None


def class_encoding(table: Chunk, options: FetchSettings) -> Encoding:
    """Classes are described by their attributes if they have any, and else by text."""
    columns = infer_columns(table)
    encoding = Encoding(features=[], columns=columns)
    return choose_encoders(
        encoding, options, images=False, text_rows=False, text_descriptions=not columns
    )


def load_custom(folder: Path, settings: Settings) -> Fetched:
    options = settings.fetch
    classes_file = find_one(folder, CLASS_FILES) if folder.is_dir() else None
    if classes_file is None:
        raise TggError(
            f"{folder}: there is no classes.csv or classes.xlsx here. Set source to a folder "
            "with that file, and samples.csv, samples.parquet or images/<class>/."
        )
    table, names = read_class_table(classes_file)
    encoding = class_encoding(table, options)
    samples = _read_samples(folder, names, classes_file.name)
    labels = np.array(samples.labels, np.int64)
    is_test = np.array(samples.is_test or [False] * len(labels), bool)
    _check_enough(samples.place, labels, is_test)
    image_encoder = located(options.image_encoder) if samples.paths else None
    encoding = encoding.model_copy(
        update={"features": samples.columns, "image_encoder": image_encoder}
    )
    descriptions = describe(table, encoding, settings.device)
    check_distinct(table.path, names, descriptions)

    ids, groups = np.array(samples.ids, object), np.array(samples.groups)
    if encoding.image_encoder:
        read, features = encode_images(
            samples.paths, encoding, Runtime(settings.device, options.scheduler)
        )
        ids, labels, groups, is_test = ids[read], labels[read], groups[read], is_test[read]
        _check_enough(samples.place, labels, is_test)
        encoding = encoding.model_copy(update={"features": numbered_features(features.shape[1])})
    else:
        features = np.concatenate(samples.features)
        samples.features.clear()
    rows = Rows(ids, labels, features, groups)
    if is_test.any():
        train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
        held_out = test[:0]
    else:
        train, test = _draw_split(rows, options, settings.seed)
        held_out = np.setdiff1d(np.arange(len(rows)), train)
    info = Info(
        name="custom",
        features=f"{features.shape[1]} columns from "
        + (Path(options.image_encoder).name if samples.paths else samples.place.name),
        descriptions=f"{len(encoding.columns)} attributes from {classes_file.name}"
        if encoding.columns
        else f"text, through {Path(options.text_encoder).name}",
        splits="the split column" if is_test.any() else "held out by seed",
        encoding=encoding,
        notes=_notes(names, labels[train], labels[test], len(held_out)),
    )
    dataset = Dataset(info, names, descriptions, rows.take(train))
    return Fetched(dataset, rows.take(test), rows.take(held_out))


def _read_samples(folder: Path, names: list[str], classes_file: str) -> Samples:
    if table := find_one(folder, SAMPLE_FILES):
        return read_sample_table(table, names, classes_file)
    if images := find_one(folder, ("images",)):
        return read_image_folders(images, names, classes_file)
    raise TggError(
        f"{folder}: there are no samples here. Add samples.csv, samples.parquet or images/<class>/."
    )


def _check_enough(place: Path, labels: Array, is_test: Array) -> None:
    fewest = FEWEST_SEEN_CLASSES + (0 if is_test.any() else FEWEST_HELD_CLASSES)
    check_learnable(len(np.unique(labels[~is_test])), place, fewest)


def _draw_split(rows: Rows, options: FetchSettings, seed: int) -> tuple[Array, Array]:
    random = np.random.default_rng([seed, 0])
    classes = np.unique(rows.labels)
    count = round(options.held_classes * len(classes))
    count = min(max(count, FEWEST_HELD_CLASSES), len(classes) - FEWEST_SEEN_CLASSES)
    held = random.permutation(classes)[:count]
    return hold_out(rows.labels, rows.groups, held, options.held_rows, random)


def _notes(names: list[str], train: Array, test: Array, held_out: int) -> list[str]:
    scored = np.setdiff1d(test, train)
    unseen = len(names) - len(np.unique(train))
    notes = []
    if held_out:
        notes.append(
            f"Held out for scoring: {len(scored)} whole classes "
            f"({some(names[label] for label in scored)}), and {np.isin(test, train).sum():,} rows "
            "of the others. The exported model learns from them too."
        )
    if unseen:
        notes.append(
            f"Chance would score {100 / unseen:.1f}% among the {unseen:,} unseen classes (zsl), "
            f"and {100 / len(names):.1f}% among all {len(names):,} (gzsl)."
        )
    if not len(scored):
        notes.append("No test row is of an unseen class, so only val estimates zero-shot accuracy.")
    elif len(scored) < FEW_CLASSES:
        rough = f"only {len(scored)} unseen classes are scored, so the estimate is rough"
        warn(f"{rough}. Try other seeds, or add classes.")
        notes.append(f"{rough.capitalize()}.")
    return notes
