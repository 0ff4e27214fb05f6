"""Setting torch up to run fast and repeatably."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

import torch
from threadpoolctl import ThreadpoolController

from tgg.base.errors import TggError

_counting, _limit, _callers = Lock(), ExitStack(), 0


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise TggError(f'device is "{name}". Set it to auto, cpu, cuda or cuda:N.') from None
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise TggError(f'device is "{name}", but torch finds no such GPU. Set it to auto or cpu.')
    return device


@contextmanager
def torch_has_the_cores() -> Iterator[None]:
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


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's CPU generator, which makes all our noise, and restore the caller's after."""
    was_flushing = sys.float_info.min / 2 == 0  # torch has no way to ask.
    torch.set_flush_denormal(True)  # Denormals slow training several-fold.
    try:
        with torch_has_the_cores(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_flush_denormal(was_flushing)
