"""Examples or a pile for a trained model, from one source or several, with an id for each row."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tgg.core.base.errors import TggError, many, some, warn
from tgg.core.data.dataset import Encoding
from tgg.encoders.encoders import Runtime
from tgg.heads.classifier.classifier import Classifier
from tgg.read.samples.blanks import Blanks, as_unanswered
from tgg.read.samples.folders import is_photo
from tgg.read.samples.inputs import as_path, read_samples
from tgg.read.samples.labelled import labels_in, read_labelled
from tgg.read.samples.pile import read_pile
from tgg.read.samples.samples import Samples, spelling
from tgg.read.samples.targets import targets_for


def examples_of(name: str, given: Any, encoding: Encoding, runtime: Runtime) -> Iterator[Samples]:
    """Every row goes to `name`, whatever its label."""
    targets = targets_for(encoding)
    for source in _sources(given, encoding):
        path = as_path(source, encoding)
        given_labels = labels_in(source, encoding.reading) if targets.exclusive else set()
        if others := sorted(x for x in given_labels if spelling(x) != spelling(name)):
            warn(
                f'{path or "the examples"}: all its rows go to "{name}", but their labels differ: '
                f"{some(others)}. Give no name to add each row to the class of its label."
            )
        for batch in read_samples(source, encoding, runtime):
            batch = batch.take(batch.filled)
            yield _from(
                path,
                replace(batch, labels=[targets.cell([name])] * len(batch)),
            )


def labelled_examples(
    given: Any, labels: Any, known: list[str], classifier: Classifier, runtime: Runtime
) -> Iterator[Samples]:
    encoding = classifier.encoding
    for source in _sources(given, encoding):
        path = as_path(source, encoding)
        batches = list(read_labelled(source, encoding, runtime, known, labels))
        place, blanks = path or "the examples", Blanks(encoding, classifier.evidence.kept)
        batches = _without_test_rows(place, batches)
        for batch in batches:
            blanks.see(batch)
        if blanks.are_unanswered(place):
            warn(f"{place}: {blanks.note}")
            batches = list(map(as_unanswered, batches))
        yield from (_from(path, batch) for batch in batches)


def _without_test_rows(place: object, batches: list[Samples]) -> list[Samples]:
    """As in fitting, so that a score on them stays fair."""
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


def pile_for(classifier: Classifier, source: Any, runtime: Runtime) -> tuple[Encoding, Samples]:
    """The sample of a large pile grows by the rows that the model may have labels for already."""
    return read_pile(source, encoding_to_teach(classifier), runtime, classifier.evidence.size)


def encoding_to_teach(classifier: Classifier) -> Encoding:
    """An earlier release's model that has learned from no photo is free to take a scale."""
    encoding, evidence = classifier.encoding, classifier.evidence
    if encoding.image_encoder and not (evidence.size or len(evidence.pile)):
        return encoding.with_scales(encoding.scales or ())
    return encoding


def _sources(given: Any, encoding: Encoding) -> list[Any]:
    """A list of paths is one source if they are all photos, and else a source each."""
    if isinstance(given, list | tuple):
        if not given:
            raise TggError("there are no examples. Give at least one.")
        paths = [as_path(item, encoding) for item in given]
        if all(paths) and not all(path and is_photo(path) for path in paths):
            return paths
    return [given]


def _from(path: Path | None, samples: Samples) -> Samples:
    """Its `place` then names the source, for ids that do not stand alone."""
    if samples.kind == "photos" and isinstance(samples.ids, range):
        pairs = zip(samples.ids, samples.items, strict=True)
        ids = [item.name if isinstance(item, Path) else key for key, item in pairs]
        samples = replace(samples, ids=ids)
    return replace(samples, place=path.resolve().name if path else "examples")
