"""Encoding on a Dask cluster. Workers get bytes and give back vectors, and write nothing."""

import time
import warnings
from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from tgg.core.base.errors import TggError, warn
from tgg.encoders.batches import Batch, Encoded, encode_on_worker
from tgg.encoders.pins import Encoder, brief_reason

CONNECT_SECONDS = 10
WORKERLESS_SECONDS = 60
BATCHES_A_THREAD = 2


def encode_on_cluster(
    scheduler: str, encoder: Encoder, device: str, batches: Iterable[Batch]
) -> Generator[dict[str, Encoded], None, None]:
    try:
        import distributed
    except ImportError:
        raise TggError(
            'encoding on a scheduler needs Dask. In a clone of tgg, run: pip install ".[dask]"'
        ) from None
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # A bad address and a silent one raise many kinds.
        raise TggError(
            f"the Dask scheduler at {scheduler} cannot be reached ({error}). Start it with "
            "`dask scheduler`, check the address, or leave fetch.scheduler empty to encode here."
        ) from None
    try:
        yield from _gather(client, scheduler, encoder, device, iter(batches))
    except (TggError, MemoryError):
        raise
    except Exception as error:
        raise TggError(
            f"encoding on the Dask scheduler at {scheduler} stopped ({type(error).__name__}: "
            f"{brief_reason(error)}). Check that it and its workers are running, "
            "with this version of tgg. Run again to go on: finished vectors are kept."
        ) from None
    finally:
        client.close()


def _gather(
    client: Any, scheduler: str, encoder: Encoder, device: str, batches: Iterator[Batch]
) -> Generator[dict[str, Encoded], None, None]:
    """Only a few batches are out at a time, so memory does not grow with the data."""
    from distributed import wait

    running: set[Any] = set()
    staffed, told = time.monotonic(), False
    while True:
        if threads := sum(client.nthreads().values()):
            staffed, told = time.monotonic(), False
        elif time.monotonic() - staffed > WORKERLESS_SECONDS:
            raise TggError(
                f"the Dask scheduler at {scheduler} has no workers. Start some with "
                f"`dask worker {scheduler}`, and run again: finished vectors are kept."
            )
        elif not told:
            warn(f"the Dask scheduler at {scheduler} has no workers. Waiting for one.")
            told = True
        room = max(0, BATCHES_A_THREAD * max(threads, 1) - len(running))
        for batch in islice(batches, room):
            content = {key: _content(item) for key, item in batch.items()}
            # Sent within the task and not scattered, so that it outlives the worker that has it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                running.add(client.submit(encode_on_worker, encoder, device, content, pure=False))
        if not running:
            return
        try:
            with client.as_current():
                done, running = wait(running, timeout=1, return_when="FIRST_COMPLETED")
        except TimeoutError:
            continue
        yield from (future.result() for future in done)


def _content(item: Path | bytes) -> bytes:
    return item.read_bytes() if isinstance(item, Path) else item
