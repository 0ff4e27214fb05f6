"""The user's own data set, from a folder, from names alone, or from rows in memory."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import TggError, some
from tgg.core.base.reading import PLAIN, Reading, reading_of
from tgg.core.base.settings import Settings
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Dataset, Encoding, Fetched, Rows, numbered_features
from tgg.core.data.folds import FEWEST_SEEN_CLASSES, check_dataset
from tgg.encoders.encoders import Runtime, choose_encoders, feature_width
from tgg.encoders.frames import with_scales
from tgg.encoders.pixels import Scales
from tgg.read.classes.attributes import check_distinct, read_class_table
from tgg.read.classes.descriptions import bare_codes, describe_classes
from tgg.read.samples.blanks import Blanks, as_unanswered
from tgg.read.samples.copies import copy_notes, with_copies_grouped, without_test_copies
from tgg.read.samples.labels import BLANK, with_clear_labels
from tgg.read.samples.memory import training_samples
from tgg.read.samples.pile import encoded_pile, found_pile, sample_of
from tgg.read.samples.samples import Samples, encoded, pile_label
from tgg.read.samples.source_folder import contents
from tgg.read.sources.rescaling import rescaled
from tgg.read.sources.source_info import description_notes, info_of
from tgg.read.sources.split import draw, split_notes
from tgg.read.sources.survey import Survey, names_table, survey
from tgg.read.tables.tables import Chunk
from tgg.read.tables.usable import check_features

SHARING = {
    "photos": "Or set fetch.image_encoder to a model with a text tower, such as SigLIP 2.",
    "features": "Or give each class a vector, in columns named like the features.",
}


def load_custom(
    folder: Path,
    settings: Settings,
    draw_split: bool = True,
    text: bool = False,
    several: bool = False,
) -> Fetched:
    """Rows marked test are never fitted. Where none is, `draw_split` holds some out."""
    found = survey_folder(folder, reading_of(settings.fetch), text, several)
    marked = bool(found.is_test.any())
    drawing = draw_split and not marked
    fetched, pile = _assemble(found, settings, drawing)
    if drawing:
        drawn = draw(fetched.dataset, settings.fetch, settings.seed)
        fetched = replace(drawn, photos=fetched.photos)
    fetched = without_test_copies(fetched, scoring=draw_split)
    info = fetched.dataset.info
    splits = "the source's own" if marked else "held out by seed" if len(fetched.test) else "none"
    notes = [*info.notes, *(split_notes(fetched, settings.seed, marked) if draw_split else [])]
    info = info.model_copy(update={"splits": splits, "notes": notes})
    fetched = replace(fetched, dataset=replace(fetched.dataset, info=info))
    return rescaled(_with_own_pile(fetched, pile, settings), runtime_of(settings))


def with_pile(fetched: Fetched, pile: Samples) -> Fetched:
    """A pile is training data, so it loses any row that is marked, or is, or is grouped with, a
    test row.
    """
    dataset, rows = fetched.dataset, pile.as_rows(np.array(list(map(pile_label, pile.labels))))
    scored = fetched.test.joined(fetched.held_out)
    barred = np.isin(rows.digests, scored.digests) | np.isin(rows.groups, scored.groups)
    barred |= np.array([side == "test" for side in pile.splits] or False)
    info, rows = dataset.info, rows.take(~barred)
    if barred.any():
        note = f"{barred.sum():,} unlabelled rows belong with the test rows, and are left out."
        info = info.model_copy(update={"notes": [*info.notes, note]})
    rows = dataset.pile.joined(rows) if dataset.pile else rows
    photos = {**fetched.photos, **pile.photos}
    return replace(fetched, dataset=replace(dataset, info=info, pile=rows or None), photos=photos)


def _with_own_pile(fetched: Fetched, pile: Samples, settings: Settings) -> Fetched:
    if not len(pile):
        return fetched
    encoding, runtime = fetched.dataset.info.encoding, runtime_of(settings)
    return with_pile(fetched, encoded_pile(sample_of([pile]), encoding, runtime))


def runtime_of(settings: Settings) -> Runtime:
    return Runtime(settings.device, settings.fetch.scheduler)


def from_pile(source: Any, settings: Settings) -> tuple[Encoding, Samples]:
    """A pile that has no classes yet, encoded as a model that is fitted on its rows will do it."""
    samples = found_pile(source, reading := reading_of(settings.fetch))
    kinds = {"images": samples.kind == "photos", "text_rows": samples.kind == "texts"}
    encoding = Encoding(features=samples.columns, reading=reading)
    encoding = choose_encoders(encoding, settings.fetch, **kinds, text_descriptions=False)
    encoding = with_scales(encoding, samples.items)
    pile = encoded_pile(samples, encoding, runtime_of(settings))
    columns = samples.columns or numbered_features(pile.features.shape[1] - encoding.inner)
    return encoding.model_copy(update={"features": columns}), pile


def from_samples(samples: Samples, settings: Settings, scales: Scales = ()) -> Fetched:
    """Every row is for training, and the labels name the classes."""
    return _with_own_pile(*_assemble(survey(None, [samples]), settings, scales=scales), settings)


def from_names(
    names: Sequence[str], settings: Settings, text: bool = False, several: bool = False
) -> Fetched:
    """Classes of photos, or of texts, with no rows."""
    found = survey(names_table("the classes", names), None, text, several=several)
    return _assemble(found, settings)[0]


def from_memory(
    class_table: Chunk | None,
    rows: Any,
    labels: Any,
    groups: Any,
    settings: Settings,
    several: bool = False,
) -> Dataset:
    """Every row is for training. With no `class_table`, the labels name the classes."""
    samples = training_samples(rows, labels, groups, reading_of(settings.fetch))
    found = survey(class_table, None if samples is None else [samples], pile=False, several=several)
    return _assemble(found, settings)[0].dataset


def survey_folder(
    folder: Path,
    reading: Reading = PLAIN,
    text: bool = False,
    several: bool = False,
    most_chunks: int | None = None,
) -> Survey:
    held = contents(folder, reading=reading.for_several() if several else reading)
    table, known = read_class_table(held.classes, reading) if held.classes else (None, [])
    batches = held.samples and (
        with_clear_labels(own, known, several or own.several)
        for own in islice(held.samples, most_chunks)
    )
    found = survey(table, batches, text, held.empty, several=several)
    if most_chunks:
        return found
    photos = found.samples.items if found.samples.kind == "photos" else []
    if photos and not any(photo.is_file() for photo in photos):
        raise TggError(
            f"{found.samples.place}: none of its photos exists, such as {photos[0]}. "
            "A path starts at the table's folder."
        )
    # Photos and texts may still get a shared space, by the encoder that is chosen.
    _check_classes(found, found.samples.kind != "features" or found.encoding.shared != "none")
    return found


def _assemble(
    found: Survey, settings: Settings, drawing: bool = False, scales: Scales = ()
) -> tuple[Fetched, Samples]:
    """Also the pile, not encoded. Whatever is quick to refuse comes before any encoding."""
    runtime = runtime_of(settings)
    table, names, samples = found.table, found.names, found.samples
    encoding = choose_encoders(found.encoding, settings.fetch, **encoder_needs(found, drawing))
    reading = Reading(columns=reading_of(settings.fetch).columns)
    encoding = encoding.read_with(reading.for_several() if encoding.several else reading)
    _check_classes(found, encoding.shared != "none")
    notes = found.notes + description_notes(found, encoding)
    if encoding.describes:
        descriptions, named = describe_classes(table, encoding, runtime)
        both = descriptions if named is None else np.hstack([descriptions, named])
        check_distinct(table.path, names, both)
    else:
        descriptions, named = np.eye(len(names), dtype=np.float32), None

    if samples.kind == "photos":
        learned = [*compress(samples.items, ~found.is_test), *found.pile.items[: limits.PILE_ROWS]]
        encoding = with_scales(encoding.with_scales(scales or ()), learned)
    kept: Array | slice = slice(None)
    if samples.kind != "features":
        if len(samples):
            samples = encoded(replace(samples, ids=range(len(samples))), encoding, runtime)
            if not len(samples):
                raise TggError(f"{samples.place}: no photo can be read. Give JPEG or PNG files.")
            kept = np.array(samples.ids)
        else:
            width = feature_width(encoding, runtime) if named is None else named.shape[1]
            samples = replace(samples, features=np.empty((0, width + encoding.inner), np.float32))
        columns = numbered_features(samples.features.shape[1] - encoding.inner)
        encoding = encoding.model_copy(update={"features": columns})
    ids, is_test = np.array(found.samples.ids, object)[kept], found.is_test[kept]
    rows = samples.as_rows(found.labels[kept], None if found.marks is None else found.marks[kept])
    rows, pile = replace(rows, ids=ids), found.pile
    unanswered, said = _unanswered(samples, rows, is_test, encoding)
    if unanswered.any():
        places = np.arange(len(found.samples))[kept][unanswered]
        pile = as_unanswered(found.samples.take(places)).joined(pile)
        rows, is_test = rows.take(~unanswered), is_test[~unanswered]
    rows = with_copies_grouped(rows, is_test)
    if samples.kind == "photos":
        trained = encoding.last_vectors(rows.features)[~is_test]
        check_features(samples.place, trained, rows.labels[~is_test], columns)
    notes += said + copy_notes(rows, is_test, names)
    train = rows.take(~is_test) if is_test.any() else rows
    dataset = Dataset(info_of(found, encoding, notes), names, descriptions, train, named)
    check_dataset(dataset, samples.place)
    return Fetched(dataset, rows.take(is_test), rows.take(np.arange(0)), samples.photos), pile


def _unanswered(
    samples: Samples, rows: Rows, is_test: Array, encoding: Encoding
) -> tuple[Array, list[str]]:
    """The blanks that are no answers, and notes. Test rows have no say in how others are read."""
    unanswered, notes = np.zeros(len(rows), bool), list[str]()
    if not samples.several or BLANK not in samples.labels:
        return unanswered, notes
    is_blank = np.array(samples.labels, object) == BLANK
    for side, blanks in (
        (~is_test, Blanks(encoding)),
        (is_test, Blanks(encoding, rows.take(~is_test) if is_test.any() else None, "test row")),
    ):
        if side.any():
            blanks.see(samples.take(np.flatnonzero(side)))
        if blanks.are_unanswered(samples.place):
            unanswered |= side & is_blank
            notes.append(blanks.note)
    return unanswered, notes


def encoder_needs(found: Survey, drawing: bool) -> dict[str, bool]:
    """What `choose_encoders` is asked for. `drawing` may hold whole classes out."""
    encoding, kind = found.encoding, found.samples.kind
    trained = found.labels[~found.is_test]
    by_text = not encoding.columns
    if encoding.shared == "columns":
        by_text &= "description" in found.table and len(trained) > 0
    elif kind == "features" and len(np.unique(trained)) == len(found.table):
        # Every class has rows, so an encoder is loaded only for a table that says something.
        by_text &= found.listed and (drawing or len(bare_codes(found.table)) < len(found.table))
    by_text &= not encoding.several  # Nothing there learns what a description means.
    return {"images": kind == "photos", "text_rows": kind == "texts", "text_descriptions": by_text}


def _check_classes(found: Survey, shared: bool) -> None:
    """The data set's own check, on a stand-in with no vectors."""
    if found.encoding.several:
        return
    labels, nothing = found.labels[~found.is_test], np.empty((len(found.table), 0))
    rows = Rows(labels, labels, np.empty((len(labels), 0)), labels, labels)
    info = info_of(found, found.encoding, [])
    bare = Dataset(info, found.names, nothing, rows, nothing if shared else None)
    if len(found.table) == 1 and not found.listed:
        raise TggError(
            f"{found.samples.place}: there is only one class, {some(found.names)}. Give two or "
            "more, or point at the folder that holds the class folders."
        )
    try:
        check_dataset(bare, found.samples.place)
    except TggError as error:
        if shared or bare.seen.all() or bare.seen.sum() >= FEWEST_SEEN_CLASSES:
            raise
        raise TggError(f"{error} {SHARING[found.samples.kind]}") from None
