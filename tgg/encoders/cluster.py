"""Encoding on a Dask cluster. Workers get bytes and give back vectors, and write nothing."""

import warnings
from collections.abc import Generator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from tgg.core.base.errors import TggError, warn
from tgg.encoders.batches import BATCH_SIZES, Encoded, Items, encode_batch, in_batches, load_model
from tgg.encoders.pins import Encoder, brief_reason, folder_revision

SECONDS_TO_CONNECT = 10
SECONDS_TO_WAIT_FOR_WORKERS = 60
BATCHES_A_THREAD = 2


def encode_on_cluster(
    scheduler: str, encoder: Encoder, device: str, items: Items
) -> Generator[dict[str, Encoded], None, None]:
    """Encode the items on the scheduler's workers, and yield each batch as it is finished."""
    try:
        import distributed
    except ImportError:
        raise TggError(
            'encoding on a scheduler needs Dask. In a clone of tgg, run: pip install ".[dask]"'
        ) from None
    try:
        client = distributed.Client(scheduler, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except Exception as error:  # A bad address and a silent one raise many kinds.
        raise TggError(
            f"the Dask scheduler at {scheduler} cannot be reached ({error}). Start it with "
            "`dask scheduler`, check the address, or leave fetch.scheduler empty to encode here."
        ) from None
    try:
        yield from _gather(client, scheduler, encoder, device, items)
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
    client: Any, scheduler: str, encoder: Encoder, device: str, items: Items
) -> Generator[dict[str, Encoded], None, None]:
    """Keep only a few batches out at a time, so that memory does not grow with the data."""
    from distributed import wait

    batches = in_batches(items, BATCH_SIZES[encoder.kind])
    running: set[Any] = set()
    while True:
        if not (threads := sum(client.nthreads().values())):
            _wait_for_a_worker(client, scheduler)
        room = max(0, BATCHES_A_THREAD * max(threads, 1) - len(running))
        for batch in islice(batches, room):
            content = {key: _content(item) for key, item in batch.items()}
            # Sent within the task and not scattered, so that it outlives the worker that has it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                running.add(client.submit(_encode_on_worker, encoder, device, content, pure=False))
        if not running:
            return
        try:
            with client.as_current():
                done, running = wait(running, timeout=1, return_when="FIRST_COMPLETED")
        except TimeoutError:
            continue
        yield from (future.result() for future in done)


def _wait_for_a_worker(client: Any, scheduler: str) -> None:
    warn(f"the Dask scheduler at {scheduler} has no workers. Waiting for one.")
    try:
        client.wait_for_workers(1, timeout=SECONDS_TO_WAIT_FOR_WORKERS)
    except TimeoutError:
        raise TggError(
            f"the Dask scheduler at {scheduler} has no workers. Start some with "
            f"`dask worker {scheduler}`, and run again: finished vectors are kept."
        ) from None


def _content(item: Path | bytes) -> bytes:
    return item.read_bytes() if isinstance(item, Path) else item


def _encode_on_worker(encoder: Encoder, device: str, batch: Items) -> dict[str, Encoded]:
    _check_worker_folder(encoder)
    return encode_batch(encoder, load_model(encoder, device), batch)


@lru_cache
def _check_worker_folder(encoder: Encoder) -> None:
    folder = Path(encoder.name)
    if encoder.in_folder and not (
        folder.is_dir() and folder_revision(encoder.kind, folder, False) == encoder.pin.revision
    ):
        raise TggError(
            f"{folder}: a worker has no copy of this encoder, or a different one. "
            "Copy the folder to that path on every worker, or use a model from the hub."
        )
