"""Encoding batches in this process: one loaded model, fed by threads that work beside it."""

import io
import os
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from tgg.base.errors import TggError
from tgg.base.vectors import Array
from tgg.encoders.pins import Encoder, Kind, explained, folder_revision, unusable
from tgg.encoders.weights import files_of, quietly

Batch = dict[str, Path | bytes]
MOST_THREADS = 8
PROBE_NUMBERS = 8
PROBE_TOLERANCE = 0.02

_loading = Lock()


class Encoded(NamedTuple):
    """With no vector, the note says why. `digest` is of an image's pixels."""

    vector: Array | None
    note: str
    digest: int = 0


def encode_here(
    encoder: Encoder, model: Any, batches: Iterable[Batch]
) -> Generator[dict[str, Encoded], None, None]:
    # Pillow works without the interpreter's lock. Texts gain nothing from more than one thread.
    threads = min(MOST_THREADS, os.cpu_count() or 1) if encoder.kind == "image" else 1
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[dict[str, Future[Any]]] = deque()
        for batch in batches:
            ahead.append({key: pool.submit(model.prepare, item) for key, item in batch.items()})
            if len(ahead) > 1:
                yield _finish(encoder, model, ahead.popleft())
        if ahead:
            yield _finish(encoder, model, ahead.popleft())


def encode_on_worker(encoder: Encoder, device: str, batch: Batch) -> dict[str, Encoded]:
    _check_worker_folder(encoder)
    [encoded] = encode_here(encoder, load(encoder, device), [batch])
    return encoded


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


def _finish(encoder: Encoder, model: Any, batch: dict[str, Future[Any]]) -> dict[str, Encoded]:
    encoded, ready = {}, {}
    with explained(encoder.kind, encoder.name):
        for key, future in batch.items():
            try:
                ready[key] = future.result()
            except TggError as reason:
                encoded[key] = Encoded(None, str(reason))
        if ready:
            vectors = _run(encoder, model, [prepared for prepared, *_ in ready.values()])
            for (key, (_, *about)), vector in zip(ready.items(), vectors, strict=True):
                encoded[key] = Encoded(vector, *about)
    return encoded


def _run(encoder: Encoder, model: Any, prepared: list[Any]) -> Array:
    import torch

    with torch.inference_mode():
        vectors: Array = model.encode(prepared)
    if not np.isfinite(vectors).all():
        raise unusable(encoder.kind, encoder.name, "it gives NaN or infinity")
    return vectors


def load(encoder: Encoder, device: str) -> Any:
    with _loading, explained(encoder.kind, encoder.name):
        files = _files(encoder)
        with quietly():
            from tgg.base.devices import choose_device

            # The probe is no part of what is loaded, and is added to a pin after its first use.
            bare = Encoder(encoder.kind, encoder.name, encoder.pin.model_copy(update={"probe": ()}))
            model = _loaded(bare, files, choose_device(device))
            # A commit fixes the files of an image model. A text model may lack some unnoticed.
            if encoder.pin.probe and (encoder.in_folder or encoder.kind == "text"):
                _check_probe(encoder, model)
            return model


_files = lru_cache(files_of)


@lru_cache(4)
def _loaded(encoder: Encoder, files: str, device: Any) -> Any:
    import torch

    with torch.random.fork_rng(devices=[]):  # Unused weights are drawn at random.
        if encoder.kind == "image":
            from tgg.encoders.vision import ImageModel

            return ImageModel(encoder, files, device)
        from tgg.encoders.text import text_model

        return text_model(encoder, files, device)


def probe_input(kind: Kind) -> bytes:
    """A fixed input. Copies of a model agree on it, however their files were saved."""
    if kind == "text":
        return b"a photo of a red zebra."
    pixels = np.fromfunction(lambda y, x, colour: (x * (colour + 1)) ^ y, (64, 64, 3), dtype=int)
    Image.fromarray((pixels * 4 % 256).astype(np.uint8)).save(file := io.BytesIO(), "PPM")
    return file.getvalue()


def probe_of(vector: Array) -> tuple[float, ...]:
    waves = np.cos(np.outer(np.arange(1, PROBE_NUMBERS + 1), np.arange(len(vector))))
    return tuple((waves @ vector / (np.linalg.norm(vector) or 1)).round(3).tolist())


@lru_cache(4)
def _check_probe(encoder: Encoder, model: Any) -> None:
    [vector] = _run(encoder, model, [model.prepare(probe_input(encoder.kind))[0]])
    if not np.allclose(probe_of(vector), encoder.pin.probe, rtol=0, atol=PROBE_TOLERANCE):
        raise TggError(
            f"{encoder.name}: this is not the {encoder.kind} encoder that the model was made with, "
            "for it gives other vectors. Give --encoder a whole copy of the one in model.json."
        )
