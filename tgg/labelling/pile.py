"""A pile that is encoded a little at a time, so that labelling need not wait for all of it."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import Any

import numpy as np

from tgg.core.data.dataset import Encoding
from tgg.encoders.encoders import Runtime
from tgg.heads.classifier.classifier import Classifier
from tgg.model.picking.rare import RareRows
from tgg.model.picking.sheet import listable
from tgg.read.samples.inputs import nothing_to_read, sample_batches
from tgg.read.samples.pile import distinct, keys_of
from tgg.read.samples.samples import ROWS_ENCODED_AT_ONCE, Samples, encoded

SECONDS_A_STEP, FEWEST_ROWS_A_STEP = 0.7, 4
# Rows that are in the cache say nothing of how long the next ones will take.
MOST_ROWS_A_STEP = {"photos": 32, "texts": 128, "features": ROWS_ENCODED_AT_ONCE}


class Pile:
    """First the `listed` rows, a fair sample, are encoded in a random order. Any others are then
    looked through for rare rows. `done` counts towards `work`.
    """

    def __init__(self, source: Any, listed: Samples, encoding: Encoding, runtime: Runtime) -> None:
        self.encoding, self.runtime, self._source = encoding, runtime, source
        self._listed = listable(listed.take(np.argsort(keys_of(listed), kind="stable")))
        self.work, self.done = len(self._listed) + listed.sampled_from, 0
        self._rare = self._sample = self.encode(self._listed.take([]))
        self._parts: list[Samples] = []
        self._steps, self._lock, self._step_rows = self._all_steps(), Lock(), FEWEST_ROWS_A_STEP
        self._classifier: Classifier | None = None

    def __len__(self) -> int:
        is_encoded = self.done >= len(self._listed)
        return self._listed.sampled_from or len(self.sample() if is_encoded else self._listed)

    @property
    def no_rows(self) -> Samples:
        return self._sample.take([])

    def sample(self) -> Samples:
        """The encoded part of the sample, each row once. Any start of it is a fair sample too."""
        with self._lock:
            if parts := self._parts[:]:
                self._sample = distinct(self._sample.joined(*parts))
                del self._parts[: len(parts)]
            return self._sample

    def rows(self) -> tuple[Samples, int]:
        """The sample and then the rare rows, with the number of those."""
        sample, rare = self.sample(), self._rare
        return sample.joined(rare) if len(rare) else sample, len(rare)

    def batches(self) -> Iterator[Samples]:
        """Every row, not encoded."""
        is_sample = self._listed.sampled_from
        for batch in sample_batches(self._source, self.encoding) if is_sample else [self._listed]:
            yield listable(batch.take(batch.filled))

    def encode(self, rows: Samples) -> Samples:
        rows = encoded(rows, self.encoding, self.runtime)
        return replace(rows, labels=[""] * len(rows), digests=rows.row_digests().tolist())

    def step(self, classifier: Classifier | None) -> bool:
        """Do about a second's work, from one thread. False once there is none left."""
        self._classifier = classifier
        if not (has_more := next(self._steps, False)):
            self.done = self.work
            if not len(self.sample()):
                raise nothing_to_read(self._listed.place, self.encoding)
        return has_more

    def moved(self, key: str, path: Path) -> Path | None:
        """The photo of this pile that has the id and the file's name of one that has gone."""
        return self._photos.get((key, path.name))

    @cached_property
    def _photos(self) -> dict[tuple[str, str], Path]:
        pairs = zip(self._listed.ids, self._listed.items, strict=False)
        photos = ((key, item) for key, item in pairs if isinstance(item, Path))
        return {(str(key), p.name): Path(os.path.abspath(p)) for key, p in photos}  # noqa: PTH100

    def _all_steps(self) -> Iterator[bool]:
        for part in self._in_steps(self._listed):
            self._parts.append(part)
            yield True
        if not (self._listed.sampled_from and len(self.sample())):
            return
        search, waiting = RareRows(self.sample(), self.encoding, self._classifier), []
        for part in (part for batch in self.batches() for part in self._in_steps(batch)):
            waiting.append(part)
            if sum(map(len, waiting)) >= ROWS_ENCODED_AT_ONCE:
                search.see(Samples.joined(*waiting))
                waiting = []
            yield True
        search.see(Samples.joined(self.sample().take([0]), *waiting))
        self._rare = search.found()

    def _in_steps(self, rows: Samples) -> Iterator[Samples]:
        start, size = 0, ROWS_ENCODED_AT_ONCE if rows.kind == "features" else self._step_rows
        while start < len(rows):
            began, end = monotonic(), min(start + size, len(rows))
            part = self.encode(rows.take(range(start, end)))
            fitting = int(size * min(2, SECONDS_A_STEP / max(monotonic() - began, 1e-3)))
            size = self._step_rows = max(
                FEWEST_ROWS_A_STEP, min(fitting, MOST_ROWS_A_STEP[rows.kind])
            )
            self.done, start = self.done + end - start, end
            yield part
