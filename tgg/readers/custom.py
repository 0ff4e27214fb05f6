"""The user's own data set, from a folder, from names alone, or from rows in memory."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tgg.base.errors import TggError, some, warn
from tgg.base.settings import FetchSettings, Settings
from tgg.base.vectors import Array
from tgg.encoders.encoders import Runtime, choose_encoders, feature_width
from tgg.protocol.dataset import Dataset, Encoding, Fetched, Info, Rows, numbered_features
from tgg.protocol.folds import check_dataset
from tgg.readers.attributes import check_distinct, infer_columns, read_class_table
from tgg.readers.copies import (
    ENCODER_JITTER,
    copy_notes,
    row_originals,
    text_originals,
    with_copies_grouped,
)
from tgg.readers.descriptions import bare_codes, describe_classes
from tgg.readers.memory import training_samples
from tgg.readers.samples import encoded
from tgg.readers.source_folder import contents
from tgg.readers.split import draw, split_notes
from tgg.readers.survey import Survey, names_table, survey
from tgg.readers.tables import Chunk
from tgg.readers.usable import check_features


def load_custom(
    folder: Path, settings: Settings, draw_split: bool = True, text: bool = False
) -> Fetched:
    """Rows marked test are never fitted. Where none is, `draw_split` holds some out."""
    found = survey_folder(folder, text)
    marked = bool(found.is_test.any())
    drawing = draw_split and not marked
    fetched = _assemble(found, settings, drawing)
    if drawing:
        described = _is_described(fetched.dataset.info.encoding)
        fetched = draw(fetched.dataset, settings.fetch, settings.seed, described)
    info = fetched.dataset.info
    splits = "the source's own" if marked else "held out by seed" if len(fetched.test) else "none"
    notes = [*info.notes, *(split_notes(fetched, settings.seed) if draw_split else [])]
    info = info.model_copy(update={"splits": splits, "notes": notes})
    return replace(fetched, dataset=replace(fetched.dataset, info=info))


def from_names(names: Sequence[str], settings: Settings, text: bool = False) -> Dataset:
    """Classes of photos, or of texts, with no rows."""
    return _assemble(survey(names_table("the classes", names), None, text), settings).dataset


def from_memory(
    class_table: Chunk | None, rows: Any, labels: Any, groups: Any, settings: Settings
) -> Dataset:
    """Every row is for training. With no `class_table`, the labels name the classes."""
    samples = training_samples(rows, labels, groups)
    return _assemble(survey(class_table, None if samples is None else [samples]), settings).dataset


def class_encoding(table: Chunk, options: FetchSettings) -> Encoding:
    columns = infer_columns(table)
    encoding = Encoding(features=[], columns=columns)
    return choose_encoders(
        encoding, options, images=False, text_rows=False, text_descriptions=not columns
    )


def survey_folder(folder: Path, text: bool = False) -> Survey:
    held = contents(folder)
    table = read_class_table(held.classes)[0] if held.classes else None
    found = survey(table, held.samples, text, held.empty)
    photos = found.samples.items if found.samples.kind == "photos" else []
    if photos and not any(photo.is_file() for photo in photos):
        raise TggError(
            f"{found.samples.place}: none of its photos exists, such as {photos[0]}. "
            "A path starts at the table's folder."
        )
    # Photos and texts may still get a shared space, by the encoder that is chosen.
    _check_classes(found, found.samples.kind != "features" or found.encoding.shared != "none")
    return found


def _assemble(found: Survey, settings: Settings, drawing: bool = False) -> Fetched:
    """Whatever is quick to refuse comes before the rows are encoded."""
    runtime = Runtime(settings.device, settings.fetch.scheduler)
    table, names, samples = found.table, found.names, found.samples
    encoding = _with_encoders(found, settings, drawing)
    _check_classes(found, encoding.shared != "none")
    notes = found.notes + _description_notes(found, encoding)
    if _is_described(encoding):
        descriptions, named = describe_classes(table, encoding, runtime)
        check_distinct(table.path, names, _side_by_side(descriptions, named))
    else:
        descriptions, named = np.eye(len(names), dtype=np.float32), None

    kept: Array | slice = slice(None)
    if samples.kind != "features":
        if len(samples):
            samples = encoded(replace(samples, ids=range(len(samples))), encoding, runtime)
            if not len(samples):
                raise TggError(f"{samples.place}: no photo can be read. Give JPEG or PNG files.")
            kept = np.array(samples.ids)
        else:
            width = feature_width(encoding, runtime) if named is None else named.shape[1]
            samples = replace(samples, features=np.empty((0, width), np.float32))
        columns = numbered_features(samples.features.shape[1])
        encoding = encoding.model_copy(update={"features": columns})
    ids, is_test = np.array(found.samples.ids, object)[kept], found.is_test[kept]
    rows = Rows(ids, found.labels[kept], samples.features, found.groups[kept])
    if samples.kind == "photos":
        check_features(samples.place, rows.features[~is_test], rows.labels[~is_test], columns)
    if samples.kind == "texts":
        originals = text_originals(samples.items)
    else:
        originals = row_originals(rows.features, ENCODER_JITTER * (samples.kind == "photos"))
    rows = with_copies_grouped(rows, originals, is_test)
    notes += copy_notes(samples.place, rows, originals, is_test, names)
    train = rows.take(~is_test) if is_test.any() else rows
    dataset = Dataset(_info(found, encoding, notes), names, descriptions, train, named)
    check_dataset(dataset, samples.place)
    return Fetched(dataset, rows.take(is_test), rows.take(np.arange(0)))


def _with_encoders(found: Survey, settings: Settings, drawing: bool) -> Encoding:
    encoding, kind = found.encoding, found.samples.kind
    trained = found.labels[~found.is_test]
    by_text = not encoding.columns
    if encoding.shared == "columns":
        by_text &= "description" in found.table and len(trained) > 0
    elif kind == "features" and len(np.unique(trained)) == len(found.table):
        # Every class has rows, so an encoder is loaded only for a table that says something.
        by_text &= found.listed and (drawing or len(bare_codes(found.table)) < len(found.table))
    return choose_encoders(
        encoding,
        settings.fetch,
        images=kind == "photos",
        text_rows=kind == "texts",
        text_descriptions=by_text,
    )


def _is_described(encoding: Encoding) -> bool:
    return bool(encoding.columns or encoding.text_encoder or encoding.shared != "none")


def _check_classes(found: Survey, shared: bool) -> None:
    """The data set's own check, on a stand-in with no vectors."""
    labels, nothing = found.labels[~found.is_test], np.empty((len(found.table), 0))
    rows = Rows(labels, labels, np.empty((len(labels), 0)), labels)
    info = _info(found, found.encoding, [])
    bare = Dataset(info, found.names, nothing, rows, nothing if shared else None)
    if len(found.table) == 1 and not found.listed:
        raise TggError(
            f"{found.samples.place}: there is only one class, {some(found.names)}. Give two or "
            "more, or point at the folder that holds the class folders."
        )
    check_dataset(bare, found.samples.place)


def _side_by_side(descriptions: Array, named: Array | None) -> Array:
    return descriptions if named is None else np.hstack([descriptions, named])


def _description_notes(found: Survey, encoding: Encoding) -> list[str]:
    if not _is_described(encoding):
        return ["The classes have no descriptions, so they are known by their rows alone."]
    by_text = encoding.shared == "names" or (encoding.shared == "none" and not encoding.columns)
    problem = None
    if encoding.shared == "none" and len(encoding.columns) == 1:
        problem = (
            f'there is only one attribute, "{encoding.columns[0].name}", which says too little '
            "to tell most classes apart by description. Add more attributes"
        )
    # With attributes and rows to learn them from, names matter little.
    elif by_text and not (encoding.columns and len(found.labels)):
        codes = bare_codes(found.table)
        if 2 * len(codes) >= len(found.table):
            problem = (
                f"names such as {some(codes, 3)} look like codes, which mean nothing to a text "
                "encoder, so classes without rows will be found by chance. Add a description "
                "column to classes.csv that says in words what each class is"
            )
    if problem is None:
        return []
    warn(f"{found.table.path}: {problem}.")
    return [f"{problem[0].upper()}{problem[1:]}."]


def _info(found: Survey, encoding: Encoding, notes: list[str]) -> Info:
    encoder = encoding.text_encoder if encoding.text_rows else encoding.image_encoder
    listing = Path(found.table.path).name
    ways = [f"{len(encoding.columns)} attributes from {listing}"] if encoding.columns else []
    if encoding.text_encoder and not encoding.text_rows:
        ways.append(f"text, through {Path(encoding.text_encoder).name}")
    if encoding.shared == "names":
        both = "description" in found.table and not ways
        ways.append(f"names{' and text' * both}, through {Path(str(encoder)).name}")
    if encoding.shared == "columns":
        ways.append(f"vectors in the rows' own columns, from {listing}")
    origin = Path(encoder or found.samples.place).name
    return Info(
        name="custom",
        features=f"{len(encoding.features)} columns from {origin}",
        descriptions="; ".join(ways) or "none",
        splits="none",
        encoding=encoding,
        notes=notes,
    )
