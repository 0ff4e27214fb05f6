"""Examples or a pile for a trained model, from one source or several."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tgg.core.base.errors import TggError, many, some, warn
from tgg.core.data.dataset import Encoding
from tgg.core.data.rows import Origin
from tgg.encoders.encoders import Runtime
from tgg.heads.classifier.classifier import Classifier
from tgg.read.samples.blanks import Blanks, as_unanswered
from tgg.read.samples.inputs import as_path, read_samples
from tgg.read.samples.labelled import read_labelled
from tgg.read.samples.labels import list_items
from tgg.read.samples.listing import is_photo
from tgg.read.samples.pile import read_pile
from tgg.read.samples.samples import Samples, spelling
from tgg.read.samples.targets import targets_for


def examples_of(name: str, given: Any, encoding: Encoding, runtime: Runtime) -> Iterator[Samples]:
    """Read rows as examples of the class `name`, whatever their labels, except any marked test."""
    targets = targets_for(encoding)
    for source, path in _sources(given, encoding):
        place, read = path or "the examples", read_samples(source, encoding, runtime, "optional")
        batches = _without_test_rows(place, [batch.take(batch.filled) for batch in read])
        cells = {cell for batch in batches if not batch.several for cell in batch.labels if cell}
        labels = {label for cell in cells for label in list_items(cell) or [cell]}
        others = sorted(label for label in labels if spelling(label) != spelling(name))
        if others and targets.exclusive:
            warn(
                f'{place}: all its rows go to "{name}", but their labels differ: {some(others)}. '
                "Give no name to add each row to the class of its label."
            )
        for batch in batches:
            answers = [targets.cell([name])] * len(batch)
            yield replace(
                batch,
                place=_source_name(path),
                labels=answers,
                several=False,
                origin=Origin.BY_CLASS,
            )


def labelled_examples(
    given: Any, labels: Any, known: list[str], classifier: Classifier, runtime: Runtime
) -> Iterator[Samples]:
    """Read rows as examples of their labels' classes, except any marked test."""
    encoding = classifier.encoding
    for source, path in _sources(given, encoding):
        place, blanks = path or "the examples", Blanks(encoding, classifier.evidence.kept)
        read = read_labelled(source, encoding, runtime, known, labels)
        batches = _without_test_rows(place, list(read))
        for batch in batches:
            blanks.see(batch)
        if blanks.are_unanswered(place):
            warn(f"{place}: {blanks.note}")
            batches = list(map(as_unanswered, batches))
        yield from (replace(batch, place=_source_name(path)) for batch in batches)


def pile_for(classifier: Classifier, source: Any, runtime: Runtime) -> tuple[Encoding, Samples]:
    """Read a pile. A large one's sample grows by the rows that the model may have labels for."""
    return read_pile(source, encoding_to_teach(classifier), runtime, classifier.evidence.size)


def encoding_to_teach(classifier: Classifier) -> Encoding:
    """The model's encoding. If it has learned from no row yet, it is free to adapt to the first."""
    encoding, evidence = classifier.encoding, classifier.evidence
    return encoding if evidence.size or len(evidence.pile) else encoding.unadapted


def _sources(given: Any, encoding: Encoding) -> list[tuple[Any, Path | None]]:
    """Each source with its path. A list of paths is a source each, unless all are photos."""
    if isinstance(given, list | tuple):
        if not given:
            raise TggError("there are no examples. Give at least one.")
        paths = [as_path(item, encoding) for item in given]
        if all(paths) and not all(path and is_photo(path) for path in paths):
            return [(path, path) for path in paths]
    return [(given, as_path(given, encoding))]


def _source_name(path: Path | None) -> str:
    """What is put before the ids that do not stand alone."""
    return path.resolve().name if path else "examples"


def _without_test_rows(place: object, batches: list[Samples]) -> list[Samples]:
    """Leave out the rows marked test, as fitting does, so that a score on them stays fair."""
    if not (marked := sum(batch.splits.count("test") for batch in batches)):
        return batches
    if marked == sum(map(len, batches)):
        raise TggError(
            f"{place}: every row is marked test, and such rows are never learned. To learn "
            "them, remove the split column, or give the folder of their classes."
        )
    warn(f"{place}: {many(marked, 'row')} marked test stayed out, for tgg score.")
    sides = ((batch, enumerate(batch.splits or [""] * len(batch))) for batch in batches)
    return [batch.take(row for row, side in rows if side != "test") for batch, rows in sides]
