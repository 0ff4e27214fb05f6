"""The fastest way that this processor has to run an encoder. docs/performance.md compares them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

from tgg.core.base.errors import TggError

Job = TypeVar("Job")
Result = TypeVar("Result")
MOST_STREAMS = 8


def runs_in_bfloat16(device: str) -> bool:
    """Without the processor's own instructions for it, bfloat16 is slower than float32."""
    if forced := os.environ.get("TGG_PRECISION"):
        if forced not in ("float32", "bfloat16"):
            raise TggError(
                f'TGG_PRECISION is "{forced}". Set it to float32 or bfloat16, or unset it.'
            )
        return forced == "bfloat16"
    import torch

    from tgg.core.base.devices import choose_device

    return choose_device(device).type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def in_streams(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """The results in order. Cores that each take jobs of their own never wait for one another, as
    they do at every layer when they share one job.
    """
    import torch

    cores, rest = torch.get_num_threads(), iter(jobs)
    first = list(islice(rest, min(cores, MOST_STREAMS)))
    if len(first) < 2:
        yield from map(work, chain(first, rest))
        return

    def take_share() -> None:
        torch.get_num_threads()  # A thread's first use of torch would undo the next line.
        torch.set_num_threads(cores // len(first))

    pool = ThreadPoolExecutor(len(first), initializer=take_share)
    ahead: deque[Future[Result]] = deque()
    try:
        for job in chain(first, rest):
            ahead.append(pool.submit(work, job))
            if len(ahead) > 2 * len(first):
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)  # It is also what threads that start later get.
