"""What a user's source needs that DVC cannot see: its encoders, and photos that lie elsewhere."""

import os
from pathlib import Path
from typing import Any

from tgg.core.base.errors import TggError
from tgg.core.base.reading import Reading, reading_of
from tgg.core.base.settings import Settings
from tgg.encoders.cache import joint_digest, remembered_digests
from tgg.encoders.encoders import needed_encoders
from tgg.encoders.pins import silenced
from tgg.read.classes.attributes import infer_columns, read_class_table
from tgg.read.samples.sample_table import table_samples
from tgg.read.samples.source_folder import CLASS_FILES, SAMPLE_FILES, find_one
from tgg.read.sources.custom import encoder_needs, survey_folder
from tgg.read.sources.survey import Survey


def external_inputs(settings: Settings, before: Any) -> dict[str, Any]:
    """The encoders' pins, and a digest of the external photos. `before` is the last result."""
    source, watched = Path(settings.source), dict[str, Any]()
    with silenced("tgg"):  # `fetch` gives the same warnings.
        reading = reading_of(settings.fetch)
        found = None if _is_plain_table(source, reading) else survey_folder(source, reading)
    if found and (pins := _pins(found, settings, before)):
        watched["encoders"] = pins
    if found and (photos := _external_photos(source, found)):
        watched["photos"] = photos
    return watched


def _is_plain_table(source: Path, reading: Reading) -> bool:
    """Whether the source is feature columns and attributes. Only the table's start is read."""
    if not source.is_dir():
        return False
    classes, samples = find_one(source, CLASS_FILES), find_one(source, SAMPLE_FILES)
    if (
        not (classes and samples)
        or next(table_samples(samples, reading=reading)).kind != "features"
    ):
        return False
    table = read_class_table(classes, reading)[0]
    return "description" not in table and bool(infer_columns(table))


def _pins(found: Survey, settings: Settings, before: Any) -> Any:
    try:
        needed = needed_encoders(settings.fetch, **encoder_needs(found, not found.is_test.any()))
    except TggError:
        # A project that is up to date needs no encoder. If `fetch` runs, it says what is wrong.
        return before.get("encoders") if isinstance(before, dict) else None
    return {kind: encoder.pin.model_dump(exclude={"probe"}) for kind, encoder in needed.items()}


def _external_photos(source: Path, found: Survey) -> str | None:
    """A digest of the photos outside the source or behind a link, with their labels and sides."""
    root, external = source.resolve(), {}
    if found.samples.kind != "photos":
        return None
    names = [found.names[label] for label in found.labels]
    for samples, labels in ((found.samples, names), (found.pile, found.pile.labels)):
        for row, photo in enumerate(samples.items):
            if not isinstance(photo, Path):
                continue
            real = Path(os.path.realpath(photo))
            if not real.is_relative_to(root) or source / real.relative_to(root) != photo:
                is_test = bool(samples.splits) and samples.splits[row] == "test"
                external[f"{samples.ids[row]} {labels[row]} {samples.groups[row]} {is_test}"] = real
    # One that is missing counts by its absence.
    present = {key: f for key, f in external.items() if os.access(f, os.R_OK) and f.is_file()}
    return joint_digest([*present], remembered_digests([*present.values()])) if external else None
