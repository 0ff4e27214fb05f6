"""The round that every open tab shows, and the work that goes on behind it."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import asdict
from threading import RLock
from typing import Any, NamedTuple

import tgg

# After so long, the next round is picked by the model as it was, and learning goes on behind it.
SECONDS_TO_WAIT_FOR_LEARNING = 2.0
MOST_SUSPECTS_AT_ONCE = 3
Json = dict[str, Any]


class Shown(NamedTuple):
    suggested: str | None
    rows: list[Any]


class CurrentRound:
    """The rows now on the page, for any number of tabs.

    One background thread teaches the model and, in between, encodes the pile. Another judges it.
    """

    def __init__(self, labelling: "tgg.Labelling | tgg.Checking") -> None:
        self.labelling = labelling
        self._lock, self._worker, self._judge = (
            RLock(),
            ThreadPoolExecutor(1),
            ThreadPoolExecutor(1),
        )
        self._round, self._groups = 0, list[Shown]()
        self._classes, self._is_closed = list[str](), False
        self._earlier: dict[str, Shown] = {}
        self._left: set[str] = set()  # Rows that the person passed over.
        self._suspects: list[tuple[Any, str | None]] = []
        self._learning: Future[None] = Future()
        self._learning.set_result(None)  # A `Labelling` has learned as it opened.
        self._pick()
        self._judging = self._judge.submit(self._judge_model)
        self._encoding = self._worker.submit(self._encode)

    def state(self) -> Json:
        """All that the page draws, as JSON values."""
        labelling = self.labelling
        if self._learning.done() and labelling.was_changed:
            self.learn_soon()
        with self._lock:
            if set(self._classes) - set(classes := labelling.classes):  # Some may be suggested.
                self._pick()
            number, groups, self._classes = self._round, self._groups, classes
        answers, checked = labelling.answers(), labelling.checked()
        doubted = ((group, label, group.rows[0].key) for group, label in self._suspects)
        suspects = [
            group
            for group, label, key in doubted
            if answers.get(key) == label and key not in checked and group.suggested != label
        ]
        problems = {
            "The model could not learn, but the labels are safe": self._failure(self._learning),
            "The rest of the pile could not be read": self._failure(self._encoding),
            "The model's accuracy could not be estimated": self._failure(self._judging),
        }
        return {
            "round": number,
            "groups": [as_json(group, answers) for group in groups],
            "suspects": [as_json(group, answers) for group in suspects[:MOST_SUSPECTS_AT_ONCE]],
            "answers": answers,
            "progress": asdict(labelling.progress(wait=False)),
            "classes": classes,
            "descriptions": labelling.descriptions,
            "sample": labelling.is_sample,
            "several": labelling.several,
            "meanings": labelling.knows_meanings,
            "learning": not self._learning.done(),
            "notices": labelling.notices,
            "problem": next((f"{what}: {why}" for what, why in problems.items() if why), None),
        }

    def answer(self, answers: dict[str, str | None], expected: Any, by: str = "") -> list[str]:
        """Save answers by row key, and return the keys whose old answer was not as `expected`."""
        refused = self.labelling.answer(answers, expected, by=by)
        if answers.keys() - self._keys():  # No end of a round is in sight for these.
            self.learn_soon()
        return refused

    def take_back(self, step: Any, visible: Iterable[str]) -> None:
        """Show the rows of a step that was undone or redone, unless the tab has them `visible`."""
        if not step:
            return
        with self._lock:
            back = set(step.keys) - self._keys()
            if not set(step.keys) <= set(visible):
                self._groups = [*self._groups_of(back), *self._groups]
        if back:
            self.learn_soon()

    def advance(self, finished: int) -> None:
        """Learn from round `finished` and pick the next one: once, however many tabs ask."""
        with self._lock:
            if finished != self._round:
                return
            left = self._keys() - self.labelling.answers().keys()
            self._left = self._left | left if left else set()
            must_wait = self.labelling.has_new_classes
            wait([self.learn_soon()], None if must_wait else SECONDS_TO_WAIT_FOR_LEARNING)
            self._pick()

    def learn_soon(self) -> Future[None]:
        with self._lock:
            if self._learning.running() or self._learning.done():
                self._learning = self._worker.submit(self._learn)
            return self._learning

    def close(self) -> None:
        """Stop the background threads, and learn any labels that they had not reached."""
        self._is_closed = True
        self._judge.shutdown(wait=False, cancel_futures=True)
        self._worker.shutdown(cancel_futures=True)
        self.labelling.learn()

    def _pick(self) -> None:
        self._classes = self.labelling.classes
        groups = self.labelling.next_round(without=self._left)
        if not groups and self._left:
            groups, self._left = self.labelling.next_round(), set()
        self._round, self._groups = self._round + 1, [Shown(g.suggested, g.rows) for g in groups]
        self._earlier |= {row.key: group for group in self._groups for row in group.rows}

    def _keys(self) -> set[str]:
        return {row.key for group in self._groups for row in group.rows}

    def _groups_of(self, keys: set[str]) -> list[Shown]:
        """The rows in the groups in which they were offered, or else as one group to name."""
        known = {"none", *self.labelling.classes}
        groups = {id(group): group for key in keys if (group := self._earlier.get(key))}
        found = [
            Shown(name if name in known else None, [row for row in rows if row.key in keys])
            for name, rows in groups.values()
        ]
        others = self.labelling.rows(sorted(keys - self._earlier.keys()))
        return found + [Shown(None, others)] * bool(others)

    def _learn(self) -> None:
        self.labelling.learn()
        self._judging.cancel()
        with suppress(RuntimeError):  # It is closing.
            self._judging = self._judge.submit(self._judge_model)

    def _encode(self) -> None:
        """A step at a time, so that learning never waits long."""
        if self.labelling.encode_more():
            with suppress(RuntimeError):  # It is closing.
                self._encoding = self._worker.submit(self._encode)

    def _judge_model(self) -> None:
        """Note each label that looks wrong, as it stands now: once changed, it is not shown."""
        learning = self._learning
        self.labelling.progress()
        if learning is not self._learning or self._is_closed:
            return
        answers = self.labelling.answers()
        self._suspects = [(g, answers.get(g.rows[0].key)) for g in self.labelling.suspects()]

    @staticmethod
    def _failure(work: Future[None]) -> BaseException | None:
        return work.exception() if work.done() and not work.cancelled() else None


def as_json(group: Any, answers: dict[str, str]) -> Json:
    """A group of rows with their answers so far, and without the paths of their files."""
    rows = [
        asdict(row) | {"path": None, "photo": bool(row.path), "answer": answers.get(row.key)}
        for row in group.rows
    ]
    return {"suggested": group.suggested, "rows": rows}
