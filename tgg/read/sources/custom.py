"""The user's own data set, from a folder, from names alone, or from rows in memory."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import TggError, some
from tgg.core.base.reading import PLAIN, Reading, reading_of
from tgg.core.base.settings import Settings
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Dataset, Encoding, Fetched
from tgg.core.data.folds import FEWEST_SEEN_CLASSES, check_dataset
from tgg.core.data.rows import Rows, numbered_features
from tgg.encoders.adapting import adapted_to
from tgg.encoders.encoders import Runtime, choose_encoders, feature_width
from tgg.encoders.languages import ENGLISH_ENCODER, ENGLISH_ONLY, with_text_encoder
from tgg.read.classes.attributes import check_distinct, read_class_table
from tgg.read.classes.descriptions import bare_codes, describe_classes
from tgg.read.samples.blanks import Blanks, as_unanswered
from tgg.read.samples.clear_labels import with_clear_labels
from tgg.read.samples.copies import copy_notes, with_copies_grouped, without_test_copies
from tgg.read.samples.inputs import as_path, sample_batches
from tgg.read.samples.labels import BLANK
from tgg.read.samples.memory import as_column, label_texts
from tgg.read.samples.pile import encoded_pile, sample_of, warn_if_sampled
from tgg.read.samples.samples import Samples, encoded_and_kept, pile_label
from tgg.read.samples.targets import SeveralTargets, targets_for
from tgg.read.sources.contents import contents
from tgg.read.sources.readapting import readapted
from tgg.read.sources.source_info import description_notes, info_of
from tgg.read.sources.split import draw_test_rows, split_notes
from tgg.read.sources.survey import Survey, names_table, survey
from tgg.read.tables.chunk import Chunk
from tgg.read.tables.usable import check_features

SHARED_SPACE_REMEDIES = {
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
    """Load a folder or table. Where no row is marked test, `draw_split` holds some out."""
    found = survey_folder(folder, reading_of(settings.fetch), text, several)
    marked = bool(found.is_test.any())
    drawing = draw_split and not marked
    fetched, pile = _assemble(found, settings, drawing)
    if drawing:
        drawn = draw_test_rows(fetched.dataset, settings.fetch, settings.seed)
        fetched = replace(drawn, items=fetched.items)
        if (encoding := drawn.dataset.info.encoding).text_rows:  # Drawn rows have no say in it.
            texts = [*map(fetched.items.__getitem__, drawn.dataset.train.digests), *pile.items]
            options = with_text_encoder(settings.fetch, found.names, texts)
            if options != settings.fetch and options.text_encoder != encoding.text_encoder:
                settings = settings.model_copy(update={"fetch": options})
                return load_custom(folder, settings, draw_split, text, several)
    fetched = without_test_copies(fetched, scoring=draw_split)
    info = fetched.dataset.info
    splits = "the source's own" if marked else "held out by seed" if len(fetched.test) else "none"
    notes = [*info.notes, *(split_notes(fetched, settings.seed, marked) if draw_split else [])]
    info = info.model_copy(update={"splits": splits, "notes": notes})
    fetched = replace(fetched, dataset=replace(fetched.dataset, info=info))
    return readapted(_with_unlabelled_rows(fetched, pile, settings), runtime_of(settings))


def with_pile(fetched: Fetched, pile: Samples) -> Fetched:
    """Add an encoded pile, less any row that is marked test, copies one or is in its group."""
    warn_if_sampled(pile)
    dataset, rows = fetched.dataset, pile.as_rows(np.array(list(map(pile_label, pile.labels))))
    scored = fetched.test.joined(fetched.held_out)
    barred = np.isin(rows.digests, scored.digests) | np.isin(rows.groups, scored.groups)
    barred |= np.array([side == "test" for side in pile.splits] or False)
    info, rows = dataset.info, rows.take(~barred)
    if barred.any():
        note = f"{barred.sum():,} unlabelled rows belong with the test rows, and are left out."
        info = info.model_copy(update={"notes": [*info.notes, note]})
    rows = dataset.pile.joined(rows) if dataset.pile else rows
    items = {**fetched.items, **pile.items_by_digest}
    return replace(fetched, dataset=replace(dataset, info=info, pile=rows or None), items=items)


def _with_unlabelled_rows(fetched: Fetched, pile: Samples, settings: Settings) -> Fetched:
    """Encode the source's rows that have no class, and add them as its pile."""
    if not len(pile):
        return fetched
    encoding, runtime = fetched.dataset.info.encoding, runtime_of(settings)
    return with_pile(fetched, encoded_pile(sample_of([pile]), encoding, runtime))


def runtime_of(settings: Settings) -> Runtime:
    return Runtime(settings.device, settings.fetch.scheduler)


def encoding_for_pile(rows: Samples, settings: Settings) -> Encoding:
    """How a model of these rows, which have no classes yet, would encode them."""
    kinds = {"images": rows.kind == "photos", "text_rows": rows.kind == "texts"}
    encoding = Encoding(features=rows.columns, reading=reading_of(settings.fetch))
    encoding = choose_encoders(
        encoding, settings.fetch, **kinds, text_descriptions=False, texts=rows.items
    )
    columns = rows.columns or numbered_features(feature_width(encoding, runtime_of(settings)))
    return encoding.model_copy(update={"features": columns})


def from_samples(samples: Samples, settings: Settings, like: Encoding | None = None) -> Fetched:
    """Make a data set in which every row is for training, and the labels name the classes.

    It takes any scale or notice of the encoding that it should be `like`.
    """
    return _with_unlabelled_rows(*_assemble(survey(None, [samples]), settings, like=like), settings)


def from_names(
    names: Sequence[str], settings: Settings, text: bool = False, several: bool = False
) -> Fetched:
    """Make a data set of classes of photos, or of texts, with no rows."""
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
    """Make a data set of training rows. With no `class_table`, the labels name the classes."""
    rows = [rows] if as_path(rows, None) else rows  # One text or photo, not a file to read.
    batches = list(sample_batches(rows, reading=reading_of(settings.fetch)))
    count, cells = sum(map(len, batches)), label_texts(labels)
    group_names = [] if groups is None else as_column("groups", "group", groups).text("group")
    if len(cells) != count or (groups is not None and len(group_names) != count):
        raise TggError(f"X has {count} rows. Give y, and any groups, one entry for each.")
    batches = [replace(batch, labels=cells, groups=group_names) for batch in batches]
    found = survey(class_table, batches or None, pile=False, several=several)
    return _assemble(found, settings)[0].dataset


def survey_folder(
    folder: Path,
    reading: Reading = PLAIN,
    text: bool = False,
    several: bool = False,
    most_chunks: int | None = None,
) -> Survey:
    """Read and check a folder or table. With `most_chunks`, only its start is looked at."""
    held = contents(folder, reading.for_several() if several else reading)
    table, known = read_class_table(held.classes, reading) if held.classes else (None, [])
    batches = held.batches and (
        with_clear_labels(batch, known, SeveralTargets() if several else targets_for(batch))
        for batch in islice(held.batches, most_chunks)
    )
    found = survey(table, batches, text, held.empty_folders, several=several)
    if most_chunks:
        return found
    photos = found.samples.items if found.samples.kind == "photos" else []
    if photos and not any(isinstance(photo, bytes) or photo.is_file() for photo in photos):
        raise TggError(
            f"{found.samples.place}: none of its photos exists, such as {photos[0]}. "
            "A path starts at the table's folder."
        )
    # Photos and texts may still get a shared space, by the encoder that is chosen.
    _check_classes(found, found.samples.kind != "features" or found.encoding.shared != "none")
    return found


def _assemble(
    found: Survey, settings: Settings, drawing: bool = False, like: Encoding | None = None
) -> tuple[Fetched, Samples]:
    """Encode a surveyed source, after every check that is quick. Its pile comes back unencoded."""
    runtime = runtime_of(settings)
    table, names, samples = found.table, found.names, found.samples
    encoding = choose_encoders(found.encoding, settings.fetch, **encoder_needs(found, drawing))
    reading = Reading(columns=reading_of(settings.fetch).columns)
    encoding = encoding.read_with(reading.for_several() if encoding.several else reading)
    _check_classes(found, encoding.shared != "none")
    notes = found.notes + description_notes(found, encoding)
    notes += [ENGLISH_ONLY] * (encoding.text_rows and encoding.text_encoder == ENGLISH_ENCODER)
    if encoding.describes:
        descriptions, named = describe_classes(table, encoding, runtime)
        both = descriptions if named is None else np.hstack([descriptions, named])
        check_distinct(table.path, names, both)
    else:
        descriptions, named = np.eye(len(names), dtype=np.float32), None

    if samples.kind != "features":
        learned = [*compress(samples.items, ~found.is_test), *found.pile.items[: limits.PILE_ROWS]]
        encoding = adapted_to(encoding.adapted_as(like) if like else encoding, learned)
    kept = np.arange(len(samples))
    if samples.kind != "features":
        if len(samples):
            samples, kept = encoded_and_kept(samples, encoding, runtime)
            if not len(samples):
                raise TggError(f"{samples.place}: no photo can be read. Give JPEG or PNG files.")
        else:
            width = feature_width(encoding, runtime) if named is None else named.shape[1]
            samples = replace(samples, features=np.empty((0, width + encoding.extra), np.float32))
        columns = numbered_features(samples.features.shape[1] - encoding.extra)
        encoding = encoding.model_copy(update={"features": columns})
    rows = samples.as_rows(found.labels[kept], None if found.marks is None else found.marks[kept])
    is_test, pile = found.is_test[kept], found.pile
    unanswered, blank_notes = _unanswered(samples, rows, is_test, encoding)
    if unanswered.any():
        pile = as_unanswered(found.samples.take(kept[unanswered])).joined(pile)
        rows, is_test = rows.take(~unanswered), is_test[~unanswered]
    rows = with_copies_grouped(rows, is_test, encoding)
    if samples.kind == "photos":
        trained = encoding.last_vectors(rows.features)[~is_test]
        check_features(samples.place, trained, rows.labels[~is_test], columns)
    notes += blank_notes + copy_notes(rows, is_test, names)
    train = rows.take(~is_test) if is_test.any() else rows
    dataset = Dataset(info_of(found, encoding, notes), names, descriptions, train, named)
    check_dataset(dataset, samples.place)
    return Fetched(
        dataset, rows.take(is_test), rows.take(np.arange(0)), samples.items_by_digest
    ), pile


def _unanswered(
    samples: Samples, rows: Rows, is_test: Array, encoding: Encoding
) -> tuple[Array, list[str]]:
    """Find the blanks that are no answers, with notes. Test rows are judged apart."""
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


def encoder_needs(found: Survey, drawing: bool) -> dict[str, Any]:
    """The arguments for `choose_encoders`. With `drawing`, whole classes may be held out."""
    encoding, kind = found.encoding, found.samples.kind
    trained = found.labels[~found.is_test]
    by_text = not encoding.columns
    if encoding.shared == "columns":
        by_text &= "description" in found.table and len(trained) > 0
    elif kind == "features" and len(np.unique(trained)) == len(found.table):
        # Every class has rows, so an encoder is loaded only for a table that says something.
        by_text &= found.listed and (drawing or len(bare_codes(found.table)) < len(found.table))
    by_text &= not encoding.several  # Nothing there learns what a description means.
    needs = {"images": kind == "photos", "text_rows": kind == "texts", "text_descriptions": by_text}
    pile = compress(
        found.pile.items, [side != "test" for side in found.pile.splits] or repeat(True)
    )
    texts = [*compress(found.samples.items, ~found.is_test), *pile] if kind == "texts" else []
    return needs | {"names": found.names, "texts": texts}


def _check_classes(found: Survey, shared: bool) -> None:
    """Run `check_dataset` before any encoding, on a stand-in that has no vectors."""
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
        raise TggError(f"{error} {SHARED_SPACE_REMEDIES[found.samples.kind]}") from None
