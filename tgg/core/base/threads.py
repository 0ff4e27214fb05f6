"""Sharing the cores between NumPy and torch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_counting, _limit, _callers = Lock(), ExitStack(), 0


@contextmanager
def numpy_on_one_thread() -> Iterator[None]:
    """Keep NumPy to one thread: its idle threads spin, and slow torch several-fold.

    The limit is the whole process's, so the first caller in sets it and the last one out lifts it.
    """
    global _callers
    with _counting:
        if not _callers:
            _limit.enter_context(_numpy_threads().limit(limits=1))
        _callers += 1
    try:
        yield
    finally:
        with _counting:
            _callers -= 1
            if not _callers:
                _limit.close()


@cache
def _numpy_threads() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")
