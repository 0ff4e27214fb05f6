"""Pretrained image and text encoders, behind a cache so that nothing is encoded twice."""

import hashlib
import io
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tgg.base.errors import TggError, warn
from tgg.base.files import cache_folder
from tgg.base.progress import progress
from tgg.base.settings import FetchSettings
from tgg.base.vectors import Array
from tgg.encoders.images import open_image
from tgg.protocol.dataset import Encoding

BATCH = 16
MOST_TOKENS = 384


@dataclass(frozen=True)
class Runtime:
    """Where encoding runs. `folder` is a local copy of the model's encoder."""

    device: str = "auto"
    scheduler: str = ""
    folder: str | None = None


def choose_encoders(
    encoding: Encoding,
    options: FetchSettings,
    *,
    images: bool,
    text_rows: bool,
    text_descriptions: bool,
) -> Encoding:
    """Fill in the encoders that the rows and the classes need, and the prompt."""
    prompt = options.prompt
    if prompt == "auto":
        prompt = "NAME" if text_rows else "a photo of a NAME"
    if "NAME" not in prompt:
        raise TggError("params: fetch.prompt lacks NAME. Put NAME where the class's name goes.")
    text = text_rows or text_descriptions
    chosen = {
        "image_encoder": located(options.image_encoder) if images else None,
        "text_encoder": located(options.text_encoder) if text else None,
        "prompt": prompt,
        "text_rows": text_rows,
        "shared": "names" if text_rows else encoding.shared,
    }
    return encoding.model_copy(update=chosen)


def feature_width(encoding: Encoding, runtime: Runtime) -> int:
    if encoding.image_encoder:
        return int(encode_images([Image.new("RGB", (32, 32))], encoding, runtime)[1].shape[1])
    return int(encode_texts(["a"], encoding, runtime).shape[1])


def located(name: str) -> str:
    """A hub name as it is, and a folder as a path that works from anywhere."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name


def encode_texts(texts: Sequence[str], encoding: Encoding, runtime: Runtime) -> Array:
    encoder, device = str(encoding.text_encoder), runtime.device

    def encode(batch: list[int]) -> dict[int, Array]:
        tokenizer, model = _load(encoder, "text", device)
        most = min(MOST_TOKENS, getattr(model.config, "max_position_embeddings", MOST_TOKENS))
        tokens = tokenizer(
            [texts[i] for i in batch],
            padding=True,
            truncation=True,
            max_length=most,
            return_tensors="pt",
        ).to(model.device)
        mask = tokens["attention_mask"][..., None]
        means = (model(**tokens).last_hidden_state * mask).sum(dim=1) / mask.sum(dim=1)
        return dict(
            zip(batch, (means / means.norm(dim=1, keepdim=True)).cpu().numpy(), strict=True)
        )

    keys = {at: _digest(text.encode()) for at, text in enumerate(texts)}
    vectors = _cached(encoder, "text", keys, encode)
    return np.array([vectors[at] for at in keys])


def encode_images(
    images: Sequence[Path | bytes | Image.Image], encoding: Encoding, runtime: Runtime
) -> tuple[Array, Array]:
    """The positions of the images that could be read, and their features. The rest are named."""
    encoder, device = runtime.folder or str(encoding.image_encoder), runtime.device
    paths = [image if isinstance(image, Path) else _content(image) for image in images]

    def encode(batch: list[int]) -> dict[int, Array]:
        images = {}
        for at in batch:
            try:
                images[at] = open_image(
                    path if isinstance(path := paths[at], Path) else io.BytesIO(path)
                )
            except Exception:  # Pillow raises many kinds, by format and by where the damage lies.
                warn(f"{paths[at]!s:.300} cannot be read as an image, and is left out.")
        if not images:
            return {}
        processor, model = _load(encoder, "image", device)
        output = model(**processor(list(images.values()), return_tensors="pt").to(model.device))
        states = output.last_hidden_state
        # A transformer's class token, or a convolutional network's mean over positions.
        features = states[:, 0] if states.dim() == 3 else states.mean(dim=(2, 3))
        return dict(zip(images, features.cpu().numpy(), strict=True))

    keys = {}
    for at, path in enumerate(paths):
        try:
            keys[at] = _digest(path.read_bytes() if isinstance(path, Path) else path)
        except OSError as error:
            warn(f"{path!s} cannot be read ({error.strerror}), and is left out.")
    vectors = _cached(encoder, "image", keys, encode)
    read = sorted(vectors)
    return np.array(read, np.int64), np.array([vectors[at] for at in read], np.float32)


def _content(image: bytes | Image.Image) -> bytes:
    if isinstance(image, bytes):
        return image
    image.save(file := io.BytesIO(), "TIFF")
    return file.getvalue()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _cached(
    encoder: str, kind: str, keys: dict[int, str], encode: Callable[[list[int]], dict[int, Array]]
) -> dict[int, Array]:
    # An encoder in a folder may be replaced under the same name.
    stamps = sorted((file.name, file.stat().st_mtime_ns) for file in Path(encoder).glob("*"))
    name = _digest(repr((kind, encoder, stamps)).encode())[:16]
    with closing(sqlite3.connect(cache_folder("encoded") / f"{name}.sqlite", 600)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB)")
        vectors = {}
        for at, key in keys.items():
            for (blob,) in store.execute("SELECT vector FROM vectors WHERE key = ?", [key]):
                vectors[at] = np.frombuffer(blob, np.float32)
        missing = [at for at in keys if at not in vectors]
        with progress(None, f"encoding {kind}s", total=len(missing)) as bar:
            for start in range(0, len(missing), BATCH):
                batch = missing[start : start + BATCH]
                vectors |= (made := encode(batch))
                with store:
                    rows = [(keys[at], vector.tobytes()) for at, vector in made.items()]
                    store.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
                bar.update(len(batch))
    return vectors


@cache
def _load(name: str, kind: str, device: str) -> tuple[Any, Any]:
    try:
        import transformers
    except ImportError:
        raise TggError(
            f"encoding {kind}s needs the optional encoders. In a clone of tgg, run: "
            'pip install ".[encoders]"'
        ) from None
    from tgg.base.devices import choose_device

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    front = transformers.AutoTokenizer if kind == "text" else transformers.AutoImageProcessor
    try:
        model = transformers.AutoModel.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False
        )
        prepare = front.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError, ImportError) as error:
        reason = str(error).strip().splitlines()[0]
        raise TggError(
            f'the {kind} encoder "{name}" could not be loaded ({reason}). Check the connection, '
            f"or set fetch.{kind}_encoder to a model or a folder with safetensors weights."
        ) from None
    return prepare, model.float().eval().requires_grad_(False).to(choose_device(device))
