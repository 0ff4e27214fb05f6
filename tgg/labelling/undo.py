"""Steps that can be undone and done again, kept for each person apart."""

from collections import defaultdict
from dataclasses import dataclass, replace

from tgg.core.base.errors import TggError
from tgg.labelling.entries import Entries, Entry
from tgg.labelling.labels_file import LabelsFile
from tgg.labelling.learner import Learner, Snapshot
from tgg.labelling.pile import Pile
from tgg.read.samples.samples import CHECKED

# A step that changed a class holds two whole models.
MOST_STEPS, MOST_STEPS_WITH_MODELS = 500, 5


@dataclass(frozen=True)
class Step:
    """The `lines` that it changed, before and after, and the `models` if it changed a class."""

    what: str
    lines: dict[int, tuple[Entry | None, Entry | None]]
    models: tuple[Snapshot, Snapshot] | None = None

    @property
    def keys(self) -> list[str]:
        """Of the rows that were answered. A change to a class has none."""
        return [] if self.what else list(map(str, self.lines))

    def reversed(self) -> "Step":
        lines = {key: (after, before) for key, (before, after) in self.lines.items()}
        return Step(self.what, lines, self.models and (self.models[1], self.models[0]))


def differences(before: Entries, after: Entries) -> dict[int, tuple[Entry | None, Entry | None]]:
    pairs = {key: (before.get(key), after.get(key)) for key in before | after}
    return {key: (old, new) for key, (old, new) in pairs.items() if _said(old) != _said(new)}


class Steps:
    def __init__(self, file: LabelsFile, learner: Learner, pile: Pile) -> None:
        self._file, self._learner, self._pile = file, learner, pile
        self._done: dict[str, list[Step]] = defaultdict(list)
        self._undone: dict[str, list[Step]] = defaultdict(list)

    def note(self, step: Step, by: str) -> None:
        if step.lines or step.models:
            done = [*self._done[by], step][-MOST_STEPS:]
            too_old = [at for at, old in enumerate(done) if old.models][:-MOST_STEPS_WITH_MODELS]
            self._done[by], self._undone[by] = done[max(too_old, default=-1) + 1 :], []

    def undo(self, by: str) -> Step | None:
        return self._take_back(self._done[by], self._undone[by])

    def redo(self, by: str) -> Step | None:
        return self._take_back(self._undone[by], self._done[by])

    def _take_back(self, steps: list[Step], reversals: list[Step]) -> Step | None:
        if not steps:
            return None
        step, learner = steps[-1].reversed(), self._learner
        if not step.models:
            step = self._applied(step)
        else:
            with learner.holding():
                learner.learn(self._file, self._pile)
                if learner.origin is not step.models[0].origin:
                    steps.pop()
                    raise TggError(
                        f"{step.what} stays, as the model's classes have been changed again since. "
                        "Open the class to change it."
                    )
                step = self._applied(step)  # First, so that a kill leaves the model only behind.
                assert step.models
                learner.restore(step.models[1], self._file)
                learner.learn(self._file, self._pile)
        steps.pop()
        reversals.append(step)
        return step

    def _applied(self, step: Step) -> Step:
        """Without the lines that someone has changed meanwhile, which stay as they are."""
        with self._file.changing() as entries:
            lines = {k: p for k, p in step.lines.items() if _said(entries.get(k)) == _said(p[0])}
            for key, (_, new) in lines.items():
                if new is None or new.answer is None:
                    del entries[key]
                else:
                    entry = entries.get(key, new).answered(new.label)
                    entries[key] = entry.but({CHECKED: new.cells[CHECKED]})
        return replace(step, lines=lines)


def _said(entry: Entry | None) -> tuple[str, str] | None:
    return None if entry is None or entry.answer is None else (entry.label, entry.cells[CHECKED])
