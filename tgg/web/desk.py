"""The round that every open tab shows, and the learning that goes on behind it."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import asdict, replace
from threading import Lock
from typing import Any

import tgg

# A round waits this many seconds for the model to learn, and is then picked without the newest.
PATIENCE = 1.0
MOST_SUSPECTS = 3


class Desk:
    def __init__(self, labelling: "tgg.Labelling") -> None:
        self.labelling = labelling
        self._turn, self._learner = Lock(), ThreadPoolExecutor(1)
        self._round, self._groups = 1, labelling.next_round()
        self._shown = {row.key: group for group in self._groups for row in group.rows}
        self._suspects: list[Any] = []
        self._learning: Future[None] = Future()
        self._learning.set_result(None)  # A `Labelling` has learned as it opened.
        self._checking: Future[None] = self._learner.submit(self._check)

    def state(self) -> dict[str, Any]:
        answers, learning = self.labelling.answers(), self._learning
        problem = learning.exception() if learning.done() else None
        suspects = [own for own, label in self._suspects if answers.get(own.rows[0].key) == label]
        with self._turn:
            number, groups = self._round, self._groups
        return {
            "round": number,
            "groups": [_described(group, answers) for group in groups],
            "suspects": [_described(group, answers) for group in suspects[:MOST_SUSPECTS]],
            "progress": asdict(self.labelling.progress()),
            "classes": self.labelling.classes,
            "several": self.labelling.several,
            "learning": not learning.done(),
            "problem": problem and f"The model could not learn, but the labels are safe: {problem}",
        }

    def answer(self, answers: dict[str, str | None], expected: dict[str, str | None]) -> list[str]:
        """A row of an earlier round whose answer is taken back returns to this one."""
        refused = self.labelling.answer(answers, expected)
        with self._turn:
            self._suspects = [own for own in self._suspects if own[0].rows[0].key not in answers]
            here = {row.key for group in self._groups for row in group.rows}
            back = {key for key, name in answers.items() if name is None} - here - set(refused)
            groups = {id(group): group for key in back if (group := self._shown.get(key))}
            self._groups = [
                *(
                    replace(own, rows=[r for r in own.rows if r.key in back])
                    for own in groups.values()
                ),
                *self._groups,
            ]
        return refused

    def advance(self, finished: int) -> None:
        """Once for each round, however many tabs ask."""
        with self._turn:
            if finished != self._round:
                return
            self._checking.cancel()
            self._learning = self._learner.submit(self.labelling.learn)
            wait([self._learning], PATIENCE if self.labelling.has_model else None)
            self._round, self._groups = finished + 1, self.labelling.next_round()
            self._shown |= {row.key: group for group in self._groups for row in group.rows}
            self._checking = self._learner.submit(self._check)

    def close(self) -> None:
        self._learner.shutdown(cancel_futures=True)
        self.labelling.learn()

    def _check(self) -> None:
        answers = self.labelling.answers()
        self._suspects = [(own, answers.get(own.rows[0].key)) for own in self.labelling.suspects()]


def _described(group: Any, answers: dict[str, str]) -> dict[str, Any]:
    rows = [
        asdict(row) | {"path": None, "photo": bool(row.path), "answer": answers.get(row.key)}
        for row in group.rows
    ]
    return {"suggested": group.suggested, "rows": rows}
