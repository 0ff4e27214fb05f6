"""After any history, the page, the file and the model agree, and hold what the person last said."""

import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

import numpy as np
import pandas as pd
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import tgg
from tests.made_up import QUICK, pile_world
from tgg.core.data.rows import NO_CLASS
from tgg.labelling.history import History
from tgg.labelling.labels_file import LabelsFile
from tgg.labelling.learner import Learner
from tgg.web.current_round import CurrentRound

CLASSES, SAMPLES = pile_world(4, 8, 20)
NAMES = st.sampled_from([*CLASSES["name"], "apple", "orange", "plum"])
ANSWERS = NAMES | st.sampled_from(["none", "", None])
ROWS, TABS = st.sampled_from(list(SAMPLES["id"][:7])), st.sampled_from(["one", "other"])
WRITES = st.sampled_from([(History, "note"), (LabelsFile, "_write"), (Learner, "_save")])


class KilledError(Exception):
    pass


def without_none(answers):
    return {row: answer for row, answer in answers.items() if answer is not None}


class Histories(RuleBasedStateMachine):
    """`said` is what the person has last said of each row, and `named` the classes of the fit."""

    template = None

    @initialize()
    def start(self):
        self.folder = Path(mkdtemp(dir=self.template.parent))
        shutil.copytree(self.template, self.folder, dirs_exist_ok=True)
        self.model, self.file = self.folder / "model", self.folder / "model-labels.csv"
        self.said, self.named, self.copy = {}, set(CLASSES["name"]), None
        self.restart()
        self.keys = {row.id: row.key for g in self.open.next_round(99) for row in g.rows}

    @rule()
    def restart(self):
        self.open = tgg.Labelling(self.model, self.folder / "pile.csv")
        self.done, self.undone = {"one": [], "other": []}, {"one": [], "other": []}

    def note(self, tab, before, named=None):
        rows = {r for r in before | self.said if before.get(r) != self.said.get(r)}
        if rows or named:
            self.done[tab].append(({r: (before.get(r), self.said.get(r)) for r in rows}, named))
            self.undone[tab] = []

    @rule(tab=TABS, answers=st.dictionaries(ROWS, ANSWERS, min_size=1, max_size=3))
    def answer(self, tab, answers):
        answers = {row: name for row, name in answers.items() if name != self.said.get(row)}
        self.open.answer({self.keys[row]: name for row, name in answers.items()}, by=tab)
        before, self.said = self.said, without_none(self.said | answers)
        self.note(tab, before)

    @rule(tab=TABS, is_undo=st.booleans())
    def take_back(self, tab, is_undo):
        steps, reversals = (self.done[tab], self.undone[tab])[:: 1 if is_undo else -1]
        try:
            found = (self.open.undo if is_undo else self.open.redo)(by=tab)
        except tgg.TggError:  # The classes were changed again since.
            assert steps.pop()[1]
            return
        assert bool(found) == bool(steps)
        if steps:
            rows, named = steps.pop()
            rows = {r: (new, old) for r, (old, new) in rows.items() if self.said.get(r) == new}
            self.said = without_none(self.said | {row: new for row, (_, new) in rows.items()})
            self.named = named[0] if named else self.named
            reversals.append((rows, named and named[::-1]))

    def classes(self):
        return self.named | set(self.said.values()) - {"", "none"}

    def can_rename(self, old, new):
        return old != new and old in self.classes() and len(self.named - {old}) > 1

    def renamed(self, old, new):
        is_merged = new in self.classes()
        self.said = {row: new if name == old else name for row, name in self.said.items()}
        if old in self.named:
            self.named = self.named - {old} | (set() if is_merged else {new})

    @rule(tab=TABS, old=NAMES, new=NAMES)
    def rename(self, tab, old, new):
        if self.can_rename(old, new):
            self.open.rename(old, new, by=tab)
            before, named = self.said, self.named
            self.renamed(old, new)
            self.note(tab, before, (named, self.named))

    @rule(old=NAMES, new=NAMES, row=ROWS, how=st.sampled_from(["rename", "remove", "add"]))
    def change_the_model_outside(self, old, new, row, how):
        if not self.can_rename(old, new) or (how == "add" and not self.said.get(row)):
            return
        self.open.learn()
        with tgg.edit(self.model) as model:
            if how == "rename":
                model.rename_class(old, new)
                self.renamed(old, new)
            elif how == "remove":
                model.remove_classes(old)
                self.said = {row: name for row, name in self.said.items() if name != old}
                self.named = self.named - {old}
            elif self.said[row] in self.named and old in self.named:
                model.add_class(old, examples=SAMPLES[SAMPLES["id"] == row].iloc[:, :20])
                self.said = self.said | {row: old}
        assert self.open.was_changed or how == "add"
        self.open.learn()

    @precondition(lambda self: self.said)
    @rule()
    def open_in_a_spreadsheet(self):
        self.copy = pd.read_csv(self.file, dtype=str, keep_default_na=False)

    @precondition(lambda self: self.copy is not None)
    @rule(place=st.integers(0, 9), answer=NAMES | st.none(), separator=st.sampled_from(",;"))
    def edit_and_save_that_copy(self, place, answer, separator):
        line = self.copy.index[place % len(self.copy)]
        row = self.copy.loc[line, "id"]
        if answer is None and len(self.copy) > 1:
            self.copy = self.copy.drop(line)
            self.said = without_none(self.said | {row: None})
        elif answer and answer != self.copy.loc[line, "label"]:
            self.copy.loc[line, "label"], self.said = answer, self.said | {row: answer}
        self.copy.to_csv(self.file, sep=separator, index=False)

    @rule(row=ROWS, answer=NAMES, write=WRITES)
    def be_killed_at_a_write(self, row, answer, write):
        if answer == self.said.get(row):
            return
        with patch.object(*write, side_effect=KilledError), suppress(KilledError):
            self.open.answer({self.keys[row]: answer})
            self.open.learn()
        if write[1] != "_write":
            self.said = self.said | {row: answer}
        self.restart()

    @invariant()
    def the_file_holds_what_was_said(self):
        assert self.open.answers() == {self.keys[row]: name for row, name in self.said.items()}
        if self.file.exists():
            table = pd.read_csv(self.file, sep=None, engine="python", keep_default_na=False)
            assert dict(zip(table["id"], table["label"], strict=True)) == self.said

    @rule()
    def learn_and_compare(self):
        self.open.learn()
        evidence = tgg.load(self.model)._classifier.evidence
        assert set(evidence.names) == self.classes()
        ids = {int(key): row for row, key in self.keys.items()}
        names = np.array(evidence.names)[evidence.kept.labels]
        found = dict(zip(map(ids.get, evidence.kept.digests), names, strict=True))
        found |= {
            ids[key]: "none" for key in evidence.pile.digests[evidence.pile.labels == NO_CLASS]
        }
        assert found == {row: name for row, name in self.said.items() if name}
        assert len(evidence.kept) + len(evidence.pile) == len(SAMPLES)
        offered = {row.id for group in self.open.next_round(99) for row in group.rows}
        assert offered == set(SAMPLES["id"]) - set(self.said)

    def teardown(self):
        self.learn_and_compare()
        page = CurrentRound(self.open)
        state, counts = page.state(), Counter(self.said.values())
        page.close()
        assert state["progress"]["counts"] == {name: counts[name] for name in self.classes()}
        assert state["answers"] == self.open.answers() and not state["problem"]


def test_the_page_the_file_and_the_model_agree_after_any_history(tmp_path):
    (folder := tmp_path / "template" / "names").mkdir(parents=True)
    CLASSES.to_csv(folder / "classes.csv", index=False)
    SAMPLES.drop(columns="label").to_csv(folder.parent / "pile.csv", index=False)
    tgg.fit(folder, folder.parent / "model", params=QUICK)
    Histories.template = folder.parent
    run_state_machine_as_test(Histories, settings=settings(max_examples=40, stateful_step_count=30))
