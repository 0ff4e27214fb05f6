"""Running an encoder as fast as this processor allows. docs/performance.md has the figures."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from tgg.core.base.errors import TggError

Job = TypeVar("Job")
Result = TypeVar("Result")
MOST_STREAMS = 8
# Linux has one of these wherever torch could find a GPU: NVIDIA's, AMD's, and WSL's.
GPU_DRIVER_FILES = ("/proc/driver/nvidia", "/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


def runs_in_bfloat16(device: str) -> bool:
    """Say whether to encode in bfloat16, which is faster only on a CPU with instructions for it.

    The answer is part of the cache's key, so torch, which takes seconds to import, is asked last.
    """
    if forced := os.environ.get("TGG_PRECISION"):
        if forced not in ("float32", "bfloat16"):
            raise TggError(
                f'TGG_PRECISION is "{forced}". Set it to float32 or bfloat16, or unset it.'
            )
        return forced == "bfloat16"
    if not _cpu_has_bfloat16():
        return False
    if device == "auto" and (sys.platform != "linux" or any(map(os.path.exists, GPU_DRIVER_FILES))):
        import torch

        return not torch.cuda.is_available()
    return device == "auto" or device.startswith("cpu")


@cache
def _cpu_has_bfloat16() -> bool:
    if sys.platform == "win32":
        import torch

        capabilities = getattr(torch.cpu, "get_capabilities", dict)()  # Older versions lack it.
        return bool(capabilities.get("avx512_bf16"))
    listing = Path("/proc/cpuinfo")
    return os.access(listing, os.R_OK) and b"avx512_bf16" in listing.read_bytes()


def in_streams(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """Do the jobs in threads that divide torch's cores, and yield the results in order.

    Cores that share one job wait for one another at every layer. With a job each, they do not.
    """
    import torch

    cores, rest = torch.get_num_threads(), iter(jobs)
    first = list(islice(rest, min(cores, MOST_STREAMS)))
    if len(first) < 2:
        yield from map(work, chain(first, rest))
        return

    def take_share_of_cores() -> None:
        torch.get_num_threads()  # A thread's first use of torch would undo the next line.
        torch.set_num_threads(cores // len(first))

    pool = ThreadPoolExecutor(len(first), initializer=take_share_of_cores)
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
