"""Loading an encoder's model in this process, and encoding batches with it."""

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from tgg.core.base.errors import TggError
from tgg.core.base.vectors import Array, lengths
from tgg.core.data.dataset import Pin
from tgg.encoders.pins import Encoder, Kind, explaining_errors, unusable
from tgg.encoders.speed import in_streams
from tgg.encoders.weights import loading_quietly, model_files

# Photos or texts, by their keys in the cache.
Items = dict[str, Path | bytes]
BATCH_SIZES = {"image": 8, "text": 256}
# With more photos at once, each layer's memory is asked of the system afresh, which is slow.
PHOTOS_A_BATCH_ON_CPU = 2
PROBE_LENGTH = 8
MOST_GAP_BETWEEN_DEVICES = 0.01

_loading_lock, _gpu_lock = Lock(), Lock()


class Encoded(NamedTuple):
    """One item's vector, any warning about it, and the digest of a photo's pixels.

    An item that cannot be read has no vector, and its note says why.
    """

    vector: Array | None
    note: str
    digest: int = 0


def in_batches(items: Items, size: int) -> Iterator[Items]:
    pairs = iter(items.items())
    while batch := dict(islice(pairs, size)):
        yield batch


def encode_here(
    encoder: Encoder, model: Any, items: Items
) -> Generator[dict[str, Encoded], None, None]:
    """Encode the items in this process, and yield the results batch by batch."""
    photos_on_cpu = encoder.kind == "image" and model.device.type == "cpu"
    size = PHOTOS_A_BATCH_ON_CPU if photos_on_cpu else BATCH_SIZES[encoder.kind]
    yield from in_streams(partial(encode_batch, encoder, model), in_batches(items, size))


def encode_batch(encoder: Encoder, model: Any, batch: Items) -> dict[str, Encoded]:
    encoded, prepared = {}, {}
    with explaining_errors(encoder.kind, encoder.name):
        for key, item in batch.items():
            try:
                prepared[key] = model.prepare(item, encoder)
            except TggError as reason:
                encoded[key] = Encoded(None, str(reason))
        if prepared:
            vectors = _run(encoder, model, [inputs for inputs, _, _ in prepared.values()])
            for (key, (_, note, digest)), vector in zip(prepared.items(), vectors, strict=True):
                encoded[key] = Encoded(vector, note, digest)
    return encoded


def _run(encoder: Encoder, model: Any, inputs: list[Any]) -> Array:
    import torch

    with torch.inference_mode(), nullcontext() if model.device.type == "cpu" else _gpu_lock:
        vectors: Array = model.encode(inputs, encoder.pin.layers)
    if not np.isfinite(vectors).all():
        raise unusable(encoder.kind, encoder.name, "it gives NaN or infinity")
    return vectors


def load_model(encoder: Encoder, device: str) -> Any:
    """Give the encoder's ImageModel or TextModel, which a process loads only once."""
    with _loading_lock, explaining_errors(encoder.kind, encoder.name):
        files = model_files(encoder)
        with loading_quietly():
            # Encoders that differ only in these share one model.
            pin = Pin(revision=encoder.pin.revision, pooling=encoder.pin.pooling)
            bare = replace(encoder, pin=pin, scales=())
            model = _cached_model(bare, files, device)
            # A commit fixes the files of an image model. A text model may lack some unnoticed.
            if encoder.pin.probe and (encoder.in_folder or encoder.kind == "text"):
                _check_probe(encoder.with_pin(layers=()), model)
            return model


@lru_cache(4)
def _cached_model(encoder: Encoder, files: str, device: str) -> Any:
    import torch

    from tgg.core.base.devices import choose_device
    from tgg.encoders.text import text_model
    from tgg.encoders.vision import ImageModel

    make = ImageModel if encoder.kind == "image" else text_model
    with torch.random.fork_rng(devices=[]):  # Unused weights are drawn at random.
        model = make(encoder, files, choose_device(device))
        if device == "auto" and model.device.type == "cpu" and torch.backends.mps.is_available():
            return _if_it_agrees(encoder, model, lambda: make(encoder, files, torch.device("mps")))
        return model


def _if_it_agrees(encoder: Encoder, on_cpu: Any, make_other: Callable[[], Any]) -> Any:
    """The model on Apple's GPU, if a first batch comes out as on the CPU. On some versions of macOS
    an operation is missing there, or wrong in silence.
    """
    probe = probe_input(encoder.kind)
    items = [probe, probe * 20 if encoder.kind == "text" else probe]  # One text is padded.

    def vectors(model: Any) -> Array:
        return _run(encoder, model, [model.prepare(item, encoder)[0] for item in items])

    expected = vectors(on_cpu)
    with suppress(RuntimeError, TypeError, TggError):
        gaps = lengths(vectors(other := make_other()) - expected)
        if (gaps <= MOST_GAP_BETWEEN_DEVICES * lengths(expected)).all():
            return other
    return on_cpu


def probe_input(kind: Kind) -> bytes:
    """Give a fixed text or image. Copies of a model agree on it, however they were saved."""
    if kind == "text":
        return b"a photo of a red zebra."
    pixels = np.fromfunction(lambda y, x, colour: (x * (colour + 1)) ^ y, (64, 64, 3), dtype=int)
    Image.fromarray((pixels * 4 % 256).astype(np.uint8)).save(file := io.BytesIO(), "PPM")
    return file.getvalue()


def probe_of(vector: Array) -> tuple[float, ...]:
    """Sum up the vector of `probe_input` in the few numbers that a pin keeps."""
    waves = np.cos(np.outer(np.arange(1, PROBE_LENGTH + 1), np.arange(len(vector))))
    return tuple((waves @ vector / (np.linalg.norm(vector) or 1)).round(3).tolist())


@lru_cache(4)
def _check_probe(encoder: Encoder, model: Any) -> None:
    [vector] = _run(encoder, model, [model.prepare(probe_input(encoder.kind), encoder)[0]])
    tolerance = 0.1 if encoder.in_bfloat16 else 0.02
    if not np.allclose(probe_of(vector), encoder.pin.probe, rtol=0, atol=tolerance):
        raise TggError(
            f"{encoder.name}: this is not the {encoder.kind} encoder that the model was made with, "
            "for it gives other vectors. Give --encoder a whole copy of the one in model.json."
        )
