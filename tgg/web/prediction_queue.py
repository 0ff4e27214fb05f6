"""Answers a service's requests from the newest sound model, several requests at a time."""

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

import numpy as np

import tgg
from tgg.core.base.errors import warn

# Waiting requests are answered together up to so many rows, as an encoder is quicker on a batch.
MOST_ROWS_IN_BATCH = 64
Answers = list[dict[str, Any]]


@dataclass(frozen=True)
class PredictionJob:
    """One request's rows, and the future that gets their answers.

    `kind` is photos, texts or features, and `options` are those of `Model.predict_frame`.
    """

    kind: str
    rows: Any
    options: Mapping[str, Any]
    done: Future[Answers] = field(default_factory=Future)


class PredictionQueue:
    """Answers jobs in turn, and loads the model again whenever its folder changes.

    One thread holds the model, so no request ever meets a half-changed one.
    """

    def __init__(self, folder: Path, options: Mapping[str, Any]) -> None:
        self._folder, self._options = folder, options
        self._stamp, self.problem = self._folder_stamp(), ""
        self.model = self._load_model()
        self._waiting: SimpleQueue[PredictionJob] = SimpleQueue()
        Thread(target=self._answer_forever, daemon=True).start()

    def submit(self, job: PredictionJob) -> Future[Answers]:
        """Queue a job. One of no rows only looks for a newer model."""
        self._waiting.put(job)
        return job.done

    def _load_model(self) -> "tgg.Model":
        model = tgg.load(self._folder, cache=False, **self._options)
        # Loading its encoder now shows that it works, and spares the first request the wait.
        if model.takes == "texts":
            model.predict(["ready"])
        elif model.takes == "photos":
            model.predict([b"P6 2 2 255 " + bytes(12)])
        return model

    def _folder_stamp(self) -> object:
        """A value that changes whenever one of the model's files does."""
        try:
            found = (path.stat() for path in sorted(self._folder.glob("[!.]*")))
            return [(stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in found]
        except OSError:
            return None

    def _reload_if_changed(self) -> None:
        if (stamp := self._folder_stamp()) != self._stamp:
            self._stamp = stamp
            try:
                self.model, self.problem = self._load_model(), ""
            except Exception as error:  # Whatever is wrong with it, the old one serves on.
                self.problem = "The model's folder has changed and cannot be loaded."
                warn(f"the old model serves on, as the new one cannot be loaded: {error}")

    def _answer_forever(self) -> None:
        while True:
            jobs = [self._waiting.get()]
            while (
                not self._waiting.empty()
                and sum(len(job.rows) for job in jobs) < MOST_ROWS_IN_BATCH
            ):
                jobs.append(self._waiting.get())
            self._reload_if_changed()
            live = [job for job in jobs if job.done.set_running_or_notify_cancel()]
            for _, alike in groupby(live, _batch_key):
                self._answer(list(alike))

    def _answer(self, jobs: list[PredictionJob]) -> None:
        """Predict the rows of all the jobs at once, and give each job its part."""
        first = jobs[0]
        try:
            rows = [row for job in jobs for row in job.rows] if jobs[1:] else first.rows
            answers = self._predict(first, rows) if len(rows) else []
        except Exception as error:
            if not jobs[1:]:
                first.done.set_exception(error)
            for job in jobs if jobs[1:] else ():  # One bad request must not fail the others.
                self._answer([job])
            return
        for job in jobs:
            of_job, answers = answers[: len(job.rows)], answers[len(job.rows) :]
            job.done.set_result([row | {"id": at} for at, row in enumerate(of_job, 1)])

    def _predict(self, job: PredictionJob, rows: Any) -> Answers:
        # A model of photos would take a text for the name of a file.
        is_matrix = isinstance(rows, np.ndarray)
        if job.kind != (takes := self.model.takes) and not is_matrix:
            field = {"features": "rows"}.get(takes, takes)
            raise tgg.TggError(f'this model takes {takes}. Send them as "{field}".')
        table = self.model.predict_frame(rows, **job.options)
        if len(table) != len(rows):  # Answers are matched to rows, and to requests, by position.
            raise tgg.TggError(
                f"only {len(table)} of the {len(rows)} rows can be read. Check them."
            )
        cells = (
            [None if cell != cell else cell for cell in table[name].tolist()] for name in table
        )
        return [dict(zip(table, row, strict=True)) for row in zip(*cells, strict=True)]


def _batch_key(job: PredictionJob) -> object:
    """Jobs with equal keys share a batch. Features never do, as their columns may differ."""
    return id(job) if job.kind == "features" else (job.kind, job.options)
