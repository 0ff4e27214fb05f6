"""The round that every open tab shows, and the learning that goes on behind it."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import asdict, replace
from threading import Lock
from typing import Any

import tgg

# After so long, the next round is picked by the model as it was, and learning goes on behind it.
SECONDS_TO_WAIT_FOR_LEARNING = 1.0
MOST_SUSPECTS_AT_ONCE = 3


class CurrentRound:
    """The rows now on the page, for any number of tabs. One background thread teaches the model."""

    def __init__(self, labelling: "tgg.Labelling") -> None:
        self.labelling = labelling
        self._lock, self._learner = Lock(), ThreadPoolExecutor(1)
        self._round, self._groups = 1, labelling.next_round()
        self._shown = {row.key: group for group in self._groups for row in group.rows}
        self._suspects: list[Any] = []
        self._learning: Future[None] = Future()
        self._learning.set_result(None)  # A `Labelling` has learned as it opened.
        self._finding_suspects: Future[None] = self._learner.submit(self._find_suspects)

    def state(self) -> dict[str, Any]:
        """All that the page draws, as JSON values."""
        answers, learning = self.labelling.answers(), self._learning
        problem = learning.exception() if learning.done() else None
        suspects = [
            group for group, label in self._suspects if answers.get(group.rows[0].key) == label
        ]
        with self._lock:
            number, groups = self._round, self._groups
        return {
            "round": number,
            "groups": [_group_as_json(group, answers) for group in groups],
            "suspects": [
                _group_as_json(group, answers) for group in suspects[:MOST_SUSPECTS_AT_ONCE]
            ],
            "progress": asdict(self.labelling.progress()),
            "classes": self.labelling.classes,
            "several": self.labelling.several,
            "learning": not learning.done(),
            "problem": problem and f"The model could not learn, but the labels are safe: {problem}",
        }

    def answer(self, answers: dict[str, str | None], expected: dict[str, str | None]) -> list[str]:
        """Save answers by row key, and return the keys whose old answer was not as `expected`.

        None takes an answer back. If that row is of an earlier round, it returns to this one.
        """
        refused = self.labelling.answer(answers, expected)
        with self._lock:
            self._suspects = [
                (group, label)
                for group, label in self._suspects
                if group.rows[0].key not in answers
            ]
            here = {row.key for group in self._groups for row in group.rows}
            back = {key for key, name in answers.items() if name is None} - here - set(refused)
            groups = {id(group): group for key in back if (group := self._shown.get(key))}
            self._groups = [
                *(
                    replace(group, rows=[row for row in group.rows if row.key in back])
                    for group in groups.values()
                ),
                *self._groups,
            ]
        return refused

    def advance(self, finished: int) -> None:
        """Learn from round `finished` and pick the next one: once, however many tabs ask."""
        with self._lock:
            if finished != self._round:
                return
            self._finding_suspects.cancel()
            self._learning = self._learner.submit(self.labelling.learn)
            wait(
                [self._learning], SECONDS_TO_WAIT_FOR_LEARNING if self.labelling.has_model else None
            )
            self._round, self._groups = finished + 1, self.labelling.next_round()
            self._shown |= {row.key: group for group in self._groups for row in group.rows}
            self._finding_suspects = self._learner.submit(self._find_suspects)

    def close(self) -> None:
        """Stop the background thread, and learn any labels that it had not reached."""
        self._learner.shutdown(cancel_futures=True)
        self.labelling.learn()

    def _find_suspects(self) -> None:
        """Note each label that looks wrong, as it stands now: once changed, it is not shown."""
        answers = self.labelling.answers()
        self._suspects = [
            (group, answers.get(group.rows[0].key)) for group in self.labelling.suspects()
        ]


def _group_as_json(group: Any, answers: dict[str, str]) -> dict[str, Any]:
    """A group of rows with their answers so far, and without the paths of their files."""
    rows = [
        asdict(row) | {"path": None, "photo": bool(row.path), "answer": answers.get(row.key)}
        for row in group.rows
    ]
    return {"suggested": group.suggested, "rows": rows}
