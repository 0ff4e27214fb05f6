"""A trained model, as users hold it."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tgg.core.base.errors import TggError, many, some, warn
from tgg.core.base.pipeline_file import is_project_output
from tgg.core.base.reading import Roles
from tgg.core.base.vectors import Array
from tgg.core.writing.drafts import locked
from tgg.core.writing.outputs import Output
from tgg.core.writing.privacy import PUBLIC, barriers_of
from tgg.encoders.encoders import Runtime
from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier, holding_notes
from tgg.heads.explanation import Explanation
from tgg.heads.head import Head, Loss
from tgg.heads.storage.model_file import as_files, from_files, read_model, write_model
from tgg.heads.storage.model_folder import ModelOutput, checksum_in
from tgg.heads.storage.released.removed import names_removed_classes
from tgg.heads.wording import thing_of
from tgg.model.deciding import (
    Restriction,
    ask,
    explanations,
    likeliest,
    probabilities_of,
)
from tgg.model.examples import pile_for
from tgg.model.prediction_files import check_output, write_predictions
from tgg.model.predictions import as_frame, counted, tabulated
from tgg.model.removal import without_classes
from tgg.model.renaming import renamed
from tgg.model.sorting import check_sorting, sorted_into
from tgg.model.teaching import Teaching
from tgg.read.samples.inputs import as_features, read_batches, read_samples
from tgg.read.samples.pile import warn_if_sampled
from tgg.read.samples.samples import kind_of

if TYPE_CHECKING:
    from pandas import DataFrame

    from tgg.score.counts import Counts
    from tgg.score.scores import Scores

Place = str | PathLike[str]
MOST_NEW_CLASSES_NAMED = 40


def load(
    path: Place,
    device: str = "auto",
    *,
    encoder: Place | None = None,
    scheduler: str | None = None,
    cache: bool = True,
    columns: Roles = None,
    encoding: str | None = None,
) -> "Model":
    """Open a model's folder, such as `data/model`.

    `encoder` is a local copy of its encoder, and `scheduler` the address of a Dask scheduler.
    Without `cache`, the vectors of the rows that it is given are not kept on disk.
    `columns` names the columns of tables by role, as {"text": "Message"}, and `encoding` theirs.
    """
    folder = Path(path)
    if device not in ("auto", "cpu"):
        from tgg.core.base.devices import choose_device  # It needs torch, which is slow to import.

        choose_device(device)
    # Read first: should a writer come between the two, saving is refused and nothing is lost.
    checksum = checksum_in(folder)
    classifier = read_model(folder, device)
    classifier = classifier.read_with(classifier.encoding.reading.told(columns, encoding))
    model = Model(classifier, device, encoder=encoder, scheduler=scheduler)
    model._checksums[folder.resolve()], model._folder = checksum, folder
    model._parent = folder.resolve(), checksum
    model._runtime, model._barriers = replace(model._runtime, cache=cache), barriers_of(folder)
    return model


@contextmanager
def edit(
    path: Place, output: Place | None = None, *, force: bool = False, **options: Any
) -> Iterator["Model"]:
    """Open a model as `load` does, and save it at the end. Other writers of `output` wait."""
    destination = Path(path if output is None else output)
    with locked(destination):
        model = load(path, **options)
        check_destination(destination, force, may_be_taught=True)
        yield model
        model.save(destination, force)


def check_destination(folder: Path, force: bool, may_be_taught: bool = False) -> None:
    """Refuse, before any work, a folder that the model could not be saved to.

    A model there that was taught since its fit is refused too, unless it `may_be_taught`.
    """
    is_project_output(folder)
    ModelOutput(folder, force, origins=None if may_be_taught else ()).check()


class Model:
    """A classifier that predicts, explains, is scored, learns more, and is saved or exported.

    `rows` may be an array, a data frame, a series, a path, or images or texts.
    `classes` restricts the answers to `"unseen"` classes, or to a list of names. `new_share` is the
    share of rows expected from classes that have no examples. With `together`, the rows inform one
    another.
    """

    __module__ = "tgg"  # Pickles then name it as users do, wherever this file moves.
    _folder: Path | None = None
    _parent: tuple[Path, str | None] | None = None  # Where it was opened, and that checksum.
    _barriers = PUBLIC  # Of the files that its rows came from.
    _rows_read, _created, _has_learned = 0, tuple[str, ...](), False

    def __init__(
        self,
        classifier: Classifier,
        device: str,
        *,
        encoder: Place | None = None,
        scheduler: str | None = None,
    ) -> None:
        if encoder is not None and not Path(encoder).is_dir():
            raise TggError(f"{encoder}: there is no such folder. Give a local copy of the encoder.")
        folder = None if encoder is None else str(Path(encoder).resolve())
        self._runtime = Runtime(device, scheduler or "", folder)
        self._classifier = self._opened = classifier
        self._taught: set[str] = set()
        self._checksums: dict[Path, str | None] = {}

    def __getstate__(self) -> dict[str, Any]:
        """The model's own files, so that a pickle opens in later releases too."""
        is_clean = not names_removed_classes(self._opened.evidence, self._opened.trained)
        models = [self._classifier, *[self._opened] * bool(self._taught and is_clean)]
        more = {
            "taught": self._taught,
            "checksums": self._checksums,
            "runtime": vars(self._runtime),
        }
        return {"files": list(map(as_files, models))} | more

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "files" in state:
            self._runtime, self._taught = Runtime(**state["runtime"]), state["taught"]
            device, self._checksums = self._runtime.device, state["checksums"]
            models = [from_files(manifest, arrays, device) for manifest, arrays in state["files"]]
        else:
            from tgg.heads.storage.released.pickles import from_pickle

            models = [from_pickle(state.pop(name)) for name in ("_saved", "_opened")]
            vars(self).update(state)
        self._classifier, self._opened = models[0], models[-1]

    @property
    def classes_(self) -> Array:
        return np.array(self._classifier.names, object)

    @property
    def takes(self) -> str:
        """What its rows are: photos, texts or features."""
        return kind_of(self._classifier.encoding)

    @property
    def several(self) -> bool:
        """Whether a row gets any number of labels, joined by ";", in place of one class."""
        return self._classifier.encoding.several

    @property
    def pile_rows(self) -> int:
        """How many rows without a class the model holds the features of."""
        return len(self._classifier.evidence.pile)

    def predict(
        self,
        rows: Any,
        classes: Restriction = None,
        unknown: bool | float = False,
        *,
        together: bool = False,
        new_share: float | None = None,
    ) -> Array:
        """With `unknown`, a row far from every class is "unknown"; a float sets the cosine."""
        classifier = self._classifier
        question = ask(classifier, classes, new_share, together, unknown)
        return likeliest(classifier, self._features(rows), question, 1)[0][:, 0]

    def predict_proba(
        self,
        rows: Any,
        classes: Restriction = None,
        *,
        together: bool = False,
        new_share: float | None = None,
    ) -> Array:
        """(rows, classes), in the order of `classes_`."""
        classifier = self._classifier
        question = ask(classifier, classes, new_share, together)
        return probabilities_of(classifier, self._features(rows), question)

    def predict_frame(
        self,
        rows: Any,
        *,
        top: int = 1,
        classes: Restriction = None,
        unknown: bool | float = False,
        together: bool = False,
        new_share: float | None = None,
        review_below: float | None = None,
    ) -> "DataFrame":
        """The table that `predict_file` writes, with `review` if there is a threshold for it."""
        classifier = self._classifier
        question = ask(classifier, classes, new_share, together, unknown, review_below)
        batches = read_samples(rows, classifier.encoding, self._runtime)
        return as_frame(tabulated(classifier, batches, question, max(top, 1)))

    def predict_file(
        self,
        source: Place,
        output: Place | None = None,
        *,
        top: int = 1,
        classes: Restriction = None,
        unknown: bool | float = False,
        together: bool = False,
        new_share: float | None = None,
        review_below: float | None = None,
        force: bool = False,
        keep: bool = False,
        sort_into: Place | None = None,
    ) -> dict[str, int]:
        """Stream a file or folder to a table of predictions, or to standard output.

        With `keep`, the input's columns stand beside them. `sort_into` copies photos to a folder
        an answer. Gives the counts of `rows`, and of those `blank`, `unknown` and to `review`.
        """
        classifier, source, tally = self._classifier, Path(source), Counter[str]()
        question = ask(classifier, classes, new_share, together, unknown, review_below)
        barriers = barriers_of(source)
        if target := None if output is None else Output(Path(output), force, barriers):
            check_output(target, source)
        encoding = classifier.encoding.read_with(classifier.encoding.reading.but(keep=keep))
        batches = read_samples(source, encoding, self._runtime)
        answered = counted(tabulated(classifier, batches, question, max(top, 1)), tally)
        if sort_into is not None:
            check_sorting(classifier, Path(sort_into), source)
            answered = sorted_into(answered, classifier, Output(Path(sort_into), force, barriers))
        if sort_into is None or target or keep:
            write_predictions(answered, target, source, keep)
        deque(answered, 0)
        return dict(tally)

    def summary(self, verbose: bool = False) -> str:
        """What it was taught since it was opened, and how good it is, in plain words."""
        classifier, head, lines = self._classifier, self._head, []
        if self._rows_read:
            lines.append(f"Read {many(self._rows_read, f'labelled {thing_of(classifier)}')}.")
        if created := [name for name in self._created if name in classifier.names]:
            count = many(len(created), head.targets.noun)
            lines.append(f"Created {count}: {some(created, MOST_NEW_CLASSES_NAMED)}.")
        details = head.details(classifier) if verbose else []
        held = holding_notes(classifier, "") if self._has_learned else []
        return "\n".join([*lines, head.quality(classifier), *details, *held])

    def explain(
        self,
        rows: Any,
        classes: Restriction = None,
        top: int = 5,
        *,
        new_share: float | None = None,
    ) -> list[Explanation]:
        """For each row, its likeliest classes and what puts them in that order."""
        classifier = self._classifier
        question = ask(classifier, classes, new_share)
        batches = read_samples(rows, classifier.encoding, self._runtime)
        return [
            found for batch in batches for found in explanations(classifier, batch, question, top)
        ]

    def explain_file(
        self,
        source: Place,
        classes: Restriction = None,
        top: int = 5,
        *,
        new_share: float | None = None,
        only: str | None = None,
    ) -> Iterator[tuple[Any, Explanation]]:
        """Each row's id and explanation, as they are asked for. `only` is the one id to explain."""
        classifier = self._classifier
        question = ask(classifier, classes, new_share)
        for batch in read_samples(Path(source), classifier.encoding, self._runtime):
            for at, key in enumerate(batch.ids):
                if only in (None, str(key)):
                    yield key, explanations(classifier, batch.take([at]), question, top)[0]

    def read(self, source: Place) -> Iterator[tuple[list[Any], Array]]:
        """Ids and features of a file or folder, a batch at a time. Features serve as `rows`."""
        return read_batches(Path(source), self._classifier.encoding, self._runtime)

    def score(
        self,
        rows: Any,
        labels: Any = None,
        *,
        output: Place | None = None,
        force: bool = False,
        review_below: float | None = None,
        against: "Model | None" = None,
    ) -> "Scores":
        """How the model does on labelled rows. Files and data frames may hold their labels.

        It also says whether `review_below` still holds, and how it does `against` another model.
        """
        from tgg.model.rechecking import answers_on, side_by_side
        from tgg.score.scores import scores_output

        ask(self._classifier, None, None, review_below=review_below)
        if against and (against.takes, against.several) != (self.takes, self.several):
            raise TggError(
                "the two models differ in their kind of rows or of labels. Give another."
            )
        if output is not None:
            scores_output(output, force)
        rows = list(rows) if isinstance(rows, Iterator) else rows
        scores = self._head.score(self._classifier, self._runtime, rows, labels, self._folder)
        if review_below is not None or against:
            answers = answers_on(self._classifier, self._runtime, rows, labels)
        if review_below is not None:
            scores.check_threshold(answers, float(review_below))
        if against:
            ours, theirs = self._classifier.encoding, against._classifier.encoding
            is_shared = (ours.text_pin, ours.image_pin) == (theirs.text_pin, theirs.image_pin)
            runtime = self._runtime if is_shared and self._runtime.folder else against._runtime
            before = answers_on(against._classifier, runtime, rows, labels)
            name = against._folder.resolve().name if against._folder else "the other model"
            scores.compare(*side_by_side(answers, before, scores.figures["input"]), name)
        if output is not None:
            scores.write(Path(output), force)
        return scores

    def count(
        self,
        rows: Any,
        checked: Any = None,
        by: str | None = None,
        *,
        period: str | None = None,
        output: Place | None = None,
        force: bool = False,
    ) -> "Counts":
        """Each class's share of the rows, with intervals if a random sample of them is `checked`.

        `by` names a column. Its dates are gathered by a `period`, "week" or "month".
        """
        from tgg.model.counting.counting import count
        from tgg.score.counts import counts_output

        if output is not None:
            counts_output(output, force)
        counts = count(self._classifier, self._runtime, rows, checked, by, period, self._folder)
        if output is not None:
            counts.write(output, force)
        return counts

    def add_class(self, name: str, description: Any = None, examples: Any = None) -> Self:
        """Add a class, or teach a known one more. All the `examples` go to it.

        `description` is text, a mapping from attribute to value, or a vector. A model that knows
        classes by text needs nothing but the name.
        """
        teaching = Teaching(self._classifier, self._runtime)
        teaching.one_class(name, description, examples)
        return self._learn(teaching, examples)

    def add_classes(
        self,
        names: Sequence[str] = (),
        *,
        table: Any = None,
        examples: Any = None,
        labels: Any = None,
    ) -> Self:
        """Add or teach many at once: by name, from a table like classes.csv, or by examples.

        Each example goes to the class of its label, its folder, or its entry in `labels`.
        """
        teaching = Teaching(self._classifier, self._runtime)
        if table is not None:
            teaching.table(table)
        if examples is not None:
            teaching.labelled(examples, labels)
        teaching.names_alone([names] if isinstance(names, str) else names)
        return self._learn(teaching, table, examples)

    def add_unlabelled(self, pile: Any) -> Self:
        """Learn from rows without labels. A warning says so where they change no answer."""
        encoding, samples = pile_for(self._classifier, pile, self._runtime)
        warn_if_sampled(samples)
        teaching = Teaching(self._classifier, self._runtime, encoding)
        teaching.samples(samples)
        if reason := self._head.idle_pile(self._learn(teaching, pile)._classifier):
            warn(reason[0].lower() + reason[1:])
        return self

    def next(
        self,
        pile: Any,
        n: int = 50,
        output: Place | None = None,
        *,
        like: str | None = None,
        random: bool = False,
        force: bool = False,
    ) -> "DataFrame":
        """The `n` rows most worth labelling, or most `like` a phrase, best first.

        Filled in, they serve as `examples`. With `random` they are a fair sample, to be `checked`.
        """
        from tgg.model.picking.next_rows import next_rows

        target = None if output is None else Output(Path(output), force, barriers_of(pile))
        return next_rows(self._classifier, self._runtime, pile, n, target, like, random)

    def remove_classes(self, names: str | Sequence[str], *, forget: bool = False) -> Self:
        """Drop classes, with their names and rows. What was learned with them may stay.

        `forget` erases that too, for every removed class, so `names` may be of earlier ones.
        """
        self._classifier = without_classes(self._classifier, names, forget)
        self._opened, self._taught = self._classifier, set()  # A pickle holds these too.
        return self

    def rename_class(self, old: str, new: str) -> Self:
        """Give a class another name, or merge it into the class that has it. Every row stays."""
        self._classifier = renamed(self._classifier, old, new, self._runtime)
        self._opened, self._taught = self._classifier, set()
        return self

    def losses(self) -> list[Loss] | None:
        """Which classes lose kept rows to those taught since loading, fitting or removing.

        None where the model keeps no rows to judge by.
        """
        return (
            self._head.losses(self._opened, self._classifier, self._taught) if self._taught else []
        )

    def export(
        self,
        folder: Place,
        force: bool = False,
        *,
        review_below: float | None = None,
        small: bool = False,
    ) -> list[str]:
        """Write ONNX files and a predict.py that need neither tgg nor torch. Gives its remarks.

        The script marks answers under `review_below`. With `small`, the encoder has 8-bit weights.
        """
        from tgg.export.exporting import export_model

        ask(self._classifier, None, None, review_below=review_below)
        output = Output(Path(folder), force, self._barriers)
        return export_model(self._classifier, self._runtime, output, review_below, small)

    def save(self, path: Place, force: bool = False) -> None:
        """Without `force`, it replaces only a model, and none whose teaching would be lost."""
        folder, classifier = Path(path), self._classifier
        place = folder.resolve()
        with locked(folder):
            found = checksum_in(folder)
            if not force and found and found != self._checksums.get(place, found):
                raise TggError(
                    f"{folder}: the model there has changed since this one was loaded. Load it "
                    "again and repeat the change, inside tgg.edit, or save with force=True."
                )
            if is_project_output(
                folder
            ):  # The mark makes the pipeline stop, rather than replace it.
                classifier = replace(classifier, edited=True)
            parent = self._parent[1] if self._parent and self._parent[0] != place else None
            origins = self._checksums.values()
            output = ModelOutput(folder, force, self._barriers, origins=origins, parent=parent)
            self._checksums[place], self._folder = write_model(output, classifier), folder

    @property
    def _head(self) -> Head[Any]:
        return head_for(self._classifier.encoding)

    def _features(self, rows: Any) -> Array:
        return as_features(rows, self._classifier.encoding, self._runtime)

    def _learn(self, teaching: Teaching, *sources: Any) -> Self:
        grown = teaching.finish()
        self._barriers |= barriers_of(*sources)
        if not len(self._opened.evidence.kept):  # Losses count from the first rows there are.
            self._opened, self._taught = self._classifier, set()
        self._created += tuple(grown.names[len(self._classifier.names) :])
        self._classifier, self._rows_read = grown, self._rows_read + teaching.rows_read
        self._taught, self._has_learned = self._taught | teaching.changed, True
        return self
