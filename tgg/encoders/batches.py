"""Encoding batches in this process, with one loaded model."""

import io
from collections.abc import Generator, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from tgg.core.base.errors import TggError
from tgg.core.base.vectors import Array
from tgg.encoders.pins import Encoder, Kind, explained, folder_revision, unusable
from tgg.encoders.speed import in_streams
from tgg.encoders.weights import files_of, quietly

Batch = dict[str, Path | bytes]
# With more photos at once, each layer's memory is asked of the system afresh, which is slow.
CPU_PHOTOS = 2
PROBE_NUMBERS = 8
PROBE_TOLERANCE, HALVED_TOLERANCE = 0.02, 0.1

_loading, _on_gpu = Lock(), Lock()


class Encoded(NamedTuple):
    """With no vector, the note says why. `digest` is of an image's pixels."""

    vector: Array | None
    note: str
    digest: int = 0


def encode_here(
    encoder: Encoder, model: Any, batches: Iterable[Batch]
) -> Generator[dict[str, Encoded], None, None]:
    if encoder.kind == "image" and model.device.type == "cpu":
        batches = (
            {key: batch[key] for key in list(batch)[start : start + CPU_PHOTOS]}
            for batch in batches
            for start in range(0, len(batch), CPU_PHOTOS)
        )
    yield from in_streams(partial(_encoded, encoder, model), batches)


def encode_on_worker(encoder: Encoder, device: str, batch: Batch) -> dict[str, Encoded]:
    _check_worker_folder(encoder)
    return _encoded(encoder, load(encoder, device), batch)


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


def _encoded(encoder: Encoder, model: Any, batch: Batch) -> dict[str, Encoded]:
    encoded, ready = {}, {}
    options = {"scales": encoder.scales} if encoder.kind == "image" else {}
    with explained(encoder.kind, encoder.name):
        for key, item in batch.items():
            try:
                ready[key] = model.prepare(item, **options)
            except TggError as reason:
                encoded[key] = Encoded(None, str(reason))
        if ready:
            vectors = _run(encoder, model, [prepared for prepared, *_ in ready.values()])
            for (key, (_, *about)), vector in zip(ready.items(), vectors, strict=True):
                encoded[key] = Encoded(vector, *about)
    return encoded


def _run(encoder: Encoder, model: Any, prepared: list[Any]) -> Array:
    import torch

    with torch.inference_mode(), nullcontext() if model.device.type == "cpu" else _on_gpu:
        vectors: Array = model.encode(prepared, encoder.pin.layers)
    if not np.isfinite(vectors).all():
        raise unusable(encoder.kind, encoder.name, "it gives NaN or infinity")
    return vectors


def load(encoder: Encoder, device: str) -> Any:
    with _loading, explained(encoder.kind, encoder.name):
        files = _files(encoder)
        with quietly():
            from tgg.core.base.devices import choose_device

            # These are no part of what is loaded. The probe is added to a pin after its first use.
            unused = {"probe": (), "layers": (), "precision": "float32"}
            bare = replace(encoder, pin=encoder.pin.model_copy(update=unused), scales=())
            model = _loaded(bare, files, choose_device(device))
            # A commit fixes the files of an image model. A text model may lack some unnoticed.
            if encoder.pin.probe and (encoder.in_folder or encoder.kind == "text"):
                _check_probe(encoder, model)
            return model


_files = lru_cache(files_of)


@lru_cache(4)
def _loaded(encoder: Encoder, files: str, device: Any) -> Any:
    import torch

    from tgg.encoders.packing import FAMILIES, can_lay_out, pack
    from tgg.encoders.text import text_model
    from tgg.encoders.vision import ImageModel

    with torch.random.fork_rng(devices=[]):  # Unused weights are drawn at random.
        model = (ImageModel if encoder.kind == "image" else text_model)(encoder, files, device)
    if encoder.halved and model.family in FAMILIES:
        pack(model.network, torch.bfloat16, can_lay_out(device))
    return model


def last_only(encoder: Encoder) -> Encoder:
    return replace(encoder, pin=encoder.pin.model_copy(update={"layers": ()}))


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
    [vector] = _run(last_only(encoder), model, [model.prepare(probe_input(encoder.kind))[0]])
    tolerance = HALVED_TOLERANCE if encoder.halved else PROBE_TOLERANCE
    if not np.allclose(probe_of(vector), encoder.pin.probe, rtol=0, atol=tolerance):
        raise TggError(
            f"{encoder.name}: this is not the {encoder.kind} encoder that the model was made with, "
            "for it gives other vectors. Give --encoder a whole copy of the one in model.json."
        )
