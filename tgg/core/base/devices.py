"""Setting torch up to run fast and repeatably."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tgg.core.base.errors import TggError
from tgg.core.base.threads import numpy_on_one_thread


def choose_device(name: str) -> torch.device:
    """The device that the `device` param names. "auto" is a GPU if there is one."""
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
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's CPU generator, which makes all our noise, and restore the caller's after."""
    was_flushing = sys.float_info.min / 2 == 0  # torch has no way to ask.
    torch.set_flush_denormal(True)  # Denormals slow training several-fold.
    try:
        with numpy_on_one_thread(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_flush_denormal(was_flushing)
