"""Answers a service's requests from the newest sound model, several requests at a time."""

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

import tgg
from tgg.base.errors import warn

# Waiting requests are answered together up to so many rows, as an encoder is quicker on a batch.
MOST_AT_ONCE = 64
Answers = list[dict[str, Any]]


@dataclass(frozen=True)
class Order:
    """`kind` is photos, texts or features, and `options` are those of `Model.predict_frame`."""

    kind: str
    rows: Any
    options: Mapping[str, Any]
    done: Future[Answers] = field(default_factory=Future)


class Counter:
    """One thread holds the model, so no request ever meets a half-changed one."""

    def __init__(self, folder: Path, options: Mapping[str, Any]) -> None:
        self._folder, self._options = folder, options
        self._stamp, self.problem = self._stamp_now(), ""
        self.model = self._loaded()
        self._waiting: SimpleQueue[Order] = SimpleQueue()
        Thread(target=self._work, daemon=True).start()

    def take(self, order: Order) -> Future[Answers]:
        """An order of no rows only looks for a newer model."""
        self._waiting.put(order)
        return order.done

    def _loaded(self) -> "tgg.Model":
        model = tgg.load(self._folder, cache=False, **self._options)
        # Loading its encoder now shows that it works, and spares the first request the wait.
        if model.takes == "texts":
            model.predict(["ready"])
        elif model.takes == "photos":
            model.predict([b"P6 2 2 255 " + bytes(12)])
        return model

    def _stamp_now(self) -> object:
        try:
            found = (path.stat() for path in sorted(self._folder.glob("[!.]*")))
            return [(own.st_ino, own.st_mtime_ns, own.st_size) for own in found]
        except OSError:
            return None

    def _refresh(self) -> None:
        if (stamp := self._stamp_now()) != self._stamp:
            self._stamp = stamp
            try:
                self.model, self.problem = self._loaded(), ""
            except Exception as error:  # Whatever is wrong with it, the old one serves on.
                self.problem = "The model's folder has changed and cannot be loaded."
                warn(f"the old model serves on, as the new one cannot be loaded: {error}")

    def _work(self) -> None:
        while True:
            orders = [self._waiting.get()]
            while not self._waiting.empty() and sum(len(o.rows) for o in orders) < MOST_AT_ONCE:
                orders.append(self._waiting.get())
            self._refresh()
            live = [order for order in orders if order.done.set_running_or_notify_cancel()]
            for _, alike in groupby(live, _batch_of):
                self._answer(list(alike))

    def _answer(self, orders: list[Order]) -> None:
        first = orders[0]
        try:
            rows = [row for order in orders for row in order.rows] if orders[1:] else first.rows
            answers = self._predicted(first, rows) if len(rows) else []
        except Exception as error:
            if not orders[1:]:
                first.done.set_exception(error)
            for order in orders if orders[1:] else ():  # One bad request must not fail the others.
                self._answer([order])
            return
        for order in orders:
            own, answers = answers[: len(order.rows)], answers[len(order.rows) :]
            order.done.set_result([row | {"id": at} for at, row in enumerate(own, 1)])

    def _predicted(self, order: Order, rows: Any) -> Answers:
        # A model of photos would take a text for the name of a file.
        if order.kind != (takes := self.model.takes) and not isinstance(rows[0], list):
            field = {"features": "rows"}.get(takes, takes)
            raise tgg.TggError(f'this model takes {takes}. Send them as "{field}".')
        if isinstance(rows[0], dict):
            import pandas as pd

            rows = pd.DataFrame(rows)
        table = self.model.predict_frame(rows, **order.options)
        cells = ([None if v != v else v for v in table[name].tolist()] for name in table)
        return [dict(zip(table, row, strict=True)) for row in zip(*cells, strict=True)]


def _batch_of(order: Order) -> object:
    """Rows of features may have columns of their own, and gain nothing from company."""
    return id(order) if order.kind == "features" else (order.kind, order.options)
