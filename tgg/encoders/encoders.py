"""Choosing encoders for a data set, and encoding through a cache so that nothing is done twice."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tgg.core.base import limits
from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.progress import progress
from tgg.core.base.settings import FetchSettings
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Encoding, Pin
from tgg.encoders.batches import Encoded, Items, encode_here, load_model, probe_input, probe_of
from tgg.encoders.cache import digest, open_cache
from tgg.encoders.cluster import encode_on_cluster
from tgg.encoders.images import Photo, as_bytes, photo_name, special_kind, warn_left_out
from tgg.encoders.languages import with_text_encoder
from tgg.encoders.pins import FORMAT_1, JOINT, Encoder, Kind, folder_revision, pinned
from tgg.encoders.pixels import FRAME_KINDS
from tgg.encoders.prose import readable, word_columns
from tgg.encoders.speed import runs_in_bfloat16

# Shares of the way through the blocks. At 0 are a text's words, as they are before any block.
INNER_LAYER_DEPTHS = {"image": (0.25, 0.5, 0.75), "text": (0.0, 0.33, 0.67)}
# Raise this when decoding or pooling changes what a pinned encoder gives.
CACHE_VERSION = 3
PHOTO_PROMPT = "a photo of a NAME"
# With names alone it gained 2.6 points over the bare name, as a mean of eight sets of texts.
GRANITE_PROMPT = "about NAME"
WORD_COLUMNS = 320
UNRELATED_TEXTS = (
    "how deep should tulip bulbs go",
    "the goalkeeper was sent off",
    "invoice number",
    "Mix the flour with two eggs.",
    "my laptop will not start",
    "volcano",
)


@dataclass(frozen=True)
class Runtime:
    """Where encoding runs. `folder` is a local copy of the model's encoder."""

    device: str = "auto"
    scheduler: str = ""
    folder: str | None = None
    cache: bool = True

    def encode_texts(self, texts: Sequence[str], encoding: Encoding) -> Array:
        return encode_texts(texts, encoding, self)

    def encode_images(
        self, images: Sequence[Photo], encoding: Encoding
    ) -> tuple[Array, Array, Array]:
        return encode_images(images, encoding, self)


def needed_encoders(
    options: FetchSettings,
    *,
    images: bool,
    text_rows: bool,
    text_descriptions: bool,
    names: Sequence[str] = (),
    texts: Sequence[str] = (),
) -> dict[Kind, Encoder]:
    """Pin the encoders that such data needs. A joint image model also encodes the texts.

    The classes' `names` and the training `texts` show the language.
    """
    needed: dict[Kind, Encoder] = {}
    if images:
        needed["image"] = pinned("image", options.image_encoder)
    if images and needed["image"].pin.pooling == JOINT:
        needed["text"] = replace(needed["image"], kind="text")
    elif text_rows or text_descriptions:
        options = with_text_encoder(options, names, texts if text_rows else None)
        needed["text"] = pinned("text", options.text_encoder)
    if images or text_rows:  # Only the rows are many, and only they need inner layers.
        rows = needed["image" if images else "text"]
        layers = INNER_LAYER_DEPTHS[rows.kind] if options.inner_layers else ()
        needed[rows.kind] = rows.with_pin(
            layers=layers, precision=options.precision, whole=text_rows
        )
    return needed


def choose_encoders(encoding: Encoding, options: FetchSettings, **needs: Any) -> Encoding:
    """Fill in the prompt, and the pinned encoders for the `needs` of `needed_encoders`."""
    needed, images, text_rows = (
        needed_encoders(options, **needs),
        needs["images"],
        needs["text_rows"],
    )
    prompt = _prompt(options, images, text_rows, needed["text"].name if text_rows else "")
    chosen: dict[str, object] = {"prompt": prompt}
    chosen |= dict.fromkeys(("image_encoder", "image_pin", "text_encoder", "text_pin"))
    runtime = Runtime("cpu", options.scheduler)
    for kind, encoder in needed.items():
        pin, last_only = encoder.pin, encoder.with_pin(layers=())
        if pin.layers:
            inner = len(_probe_vector(encoder, runtime)) - len(_probe_vector(last_only, runtime))
            chosen["inner"] = inner
            if not inner:
                warn(f'"{encoder.name}" shows no inner layers, so only its last vector is used.')
        if not encoder.in_folder:  # A local copy of it has no commit to be known by.
            pin = pin.model_copy(update={"probe": probe_of(_probe_vector(last_only, runtime))})
        if pin.whole:
            pin = pin.model_copy(update={"unrelated": _unrelated_cosine(last_only, runtime)})
            # Only the head for one label a row has a use for words.
            chosen["words"] = WORD_COLUMNS * (options.words and not encoding.several)
        chosen |= {f"{kind}_encoder": encoder.name, f"{kind}_pin": pin}
    if images:
        chosen["scales"] = ()
    if text_rows or (images and needed["image"].pin.pooling == JOINT):
        chosen["shared"] = "names"
    return encoding.model_copy(update=chosen | {"text_rows": text_rows})


def _unrelated_cosine(encoder: Encoder, runtime: Runtime) -> float:
    """It is near 0 for some encoders, and over 0.5 for others."""
    vectors = _encode(encoder, dict(enumerate(map(str.encode, UNRELATED_TEXTS))), runtime, str)[1]
    return round(float((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].mean()), 2)


def _prompt(options: FetchSettings, images: bool, text_rows: bool, encoder: str) -> str:
    if (prompt := options.prompt) == "auto":
        if text_rows and "granite-embedding" in encoder:
            return GRANITE_PROMPT
        return "NAME" if text_rows else f"{PHOTO_PROMPT}." if images else PHOTO_PROMPT
    if "NAME" not in prompt:
        raise TggError("params: fetch.prompt lacks NAME. Put NAME where the class's name goes.")
    if text_rows and prompt.rstrip(".") == PHOTO_PROMPT:
        warn(f'fetch.prompt is "{prompt}", but the samples are texts. Set it to auto.')
    return prompt


def feature_width(encoding: Encoding, runtime: Runtime) -> int:
    """Give the length of the rows' vectors, without their inner layers."""
    kind: Kind = "image" if encoding.image_encoder else "text"
    return len(_probe_vector(encoder_of(kind, encoding, runtime).with_pin(layers=()), runtime))


def encode_texts(texts: Sequence[str], encoding: Encoding, runtime: Runtime) -> Array:
    """Give a row for each text: its vector, of unit length, and any inner layers and words."""
    limits.check_texts(texts)
    encoder = _with_precision(encoder_of("text", encoding, runtime), runtime)
    texts = as_read(texts, encoding)
    items = {at: text.encode(errors="replace") for at, text in enumerate(texts)}
    rows = _encode(encoder, items, runtime, lambda at: " ".join(texts[at][:30].split()) + "...")[1]
    return np.hstack([rows, word_columns(texts, encoding.words)]) if encoding.words else rows


def as_read(texts: Sequence[str], encoding: Encoding) -> Sequence[str]:
    """The texts as the model's encoder gets them."""
    if not (encoding.text_pin and encoding.text_pin.whole):
        return texts
    notice = set(encoding.notice or ())
    return [readable(text, notice) for text in texts]


def encode_images(
    images: Sequence[Photo], encoding: Encoding, runtime: Runtime
) -> tuple[Array, Array, Array]:
    """Give the positions, features and digests of the readable images, and warn of the rest."""

    def name(at: int) -> str:
        return photo_name(images[at], at)

    items: dict[int, Path | bytes] = {}
    for at, image in enumerate(images):
        try:
            items[at] = (
                as_bytes(image, encoding.scales) if isinstance(image, Image.Image) else image
            )
        except TggError as reason:
            warn_left_out(name(at), str(reason))
    encoder = replace(encoder_of("image", encoding, runtime), scales=encoding.scales)
    return _encode(_with_precision(encoder, runtime), items, runtime, name)


def _probe_vector(encoder: Encoder, runtime: Runtime) -> Array:
    return _encode(encoder, {0: probe_input(encoder.kind)}, runtime, str)[1][0]


def _with_precision(encoder: Encoder, runtime: Runtime) -> Encoder:
    """Use bfloat16 where it is allowed and faster. A scheduler's processors are not known."""
    is_allowed = encoder.pin.precision == "auto" and not runtime.scheduler
    return replace(encoder, in_bfloat16=is_allowed and runs_in_bfloat16(runtime.device))


def encoder_of(kind: Kind, encoding: Encoding, runtime: Runtime) -> Encoder:
    """Give the model's encoder, or the user's local copy, which must be the same encoder."""
    name, pin = getattr(encoding, f"{kind}_encoder"), getattr(encoding, f"{kind}_pin")
    if not name:
        raise TggError(f"this model has no {kind} encoder. Give it rows like its training rows.")
    encoder = Encoder(kind, name, pin or Pin(revision="", pooling=FORMAT_1))
    if runtime.folder and _is_copy_of(kind, Path(runtime.folder).expanduser(), encoding):
        folder = Path(runtime.folder).expanduser()
    elif encoder.in_folder or (pin is None and Path(name).is_dir()):
        folder = Path(name)
    else:
        return encoder
    if not folder.is_dir():
        raise TggError(
            f"{folder}: the {kind} encoder's folder is not there. Give a copy with --encoder."
        )
    revision = folder_revision(kind, folder)
    if encoder.in_folder and revision != encoder.pin.revision:
        raise TggError(
            f"{folder}: this is not the {kind} encoder that the model was made with, for its files "
            "differ. Give --encoder an unchanged copy, or fit the model again."
        )
    return replace(encoder, name=str(folder.resolve())).with_pin(revision=revision)


def takes_images(folder: Path) -> bool:
    return any(folder.glob("*processor_config.json"))


def _is_copy_of(kind: Kind, folder: Path, encoding: Encoding) -> bool:
    """Say whether the folder stands for this kind of encoder, where a model may have two."""
    if len({encoding.image_encoder, encoding.text_encoder} - {None}) < 2 or not folder.is_dir():
        return True
    return takes_images(folder) == (kind == "image")


def _encode(
    encoder: Encoder,
    items: Mapping[int, Path | bytes],
    runtime: Runtime,
    name: Callable[[int], str],
) -> tuple[Array, Array, Array]:
    """Encode each distinct item once, with results as `encode_images` gives them.

    `items` are by position, and `name` gives what a warning calls the item at a position.
    """
    copies = defaultdict(list)
    for at, item in items.items():
        try:
            copies[_cache_key(encoder, item)].append(at)
        except OSError as error:
            broken = isinstance(item, Path) and item.is_symlink() and not item.exists()
            warn_left_out(name(at), "it is a broken link" if broken else str(error.strerror))
    size = max(items, default=-1) + 1
    features, read = np.empty((size, 0), np.float32), np.zeros(size, bool)
    digests = np.zeros(size, np.int64)
    noted: dict[str, list[int]] = defaultdict(list)
    distinct = {key: items[positions[0]] for key, positions in copies.items()}
    for key, (vector, note, pixel_digest) in _through_cache(encoder, distinct, runtime):
        if vector is None:
            for at in copies[key]:
                warn_left_out(name(at), note)
            continue
        if not features.shape[1]:
            features = np.empty((size, len(vector)), np.float32)
        features[copies[key]], read[copies[key]], digests[copies[key]] = vector, True, pixel_digest
        if note:
            noted[note] += copies[key]
    for note, positions in noted.items():
        warn(f"{some(map(name, sorted(positions)), 5)}: {note}.")
    return np.flatnonzero(read), features if read.all() else features[read], digests[read]


def _cache_key(encoder: Encoder, item: Path | bytes) -> str:
    """Digest an item. A frame or a transparent image also depends on how the model shows it."""
    if encoder.kind == "text" or not (found := special_kind(item)):
        return digest(item)
    return f"{digest(item)} {encoder.scales if found in FRAME_KINDS else encoder.scales is None}"


def _through_cache(
    encoder: Encoder, items: Items, runtime: Runtime
) -> Iterator[tuple[str, Encoded]]:
    """Yield what the cache has, and then encode and keep the rest.

    Each encoder has a cache of its own. A value is 8 bytes of the pixels' digest, then the vector.
    """
    kind, pin = encoder.kind, encoder.pin
    # A folder is known by its content wherever it lies, and a copy by the probe that it must match.
    source = pin.probe if encoder.in_folder else encoder.name
    made_by = (kind, source, pin.revision, pin.pooling, pin.layers, encoder.in_bfloat16)
    identity = ascii((CACHE_VERSION, *made_by, *["whole"] * pin.whole))
    with open_cache(digest(identity.encode())[:32], runtime.cache) as cache:
        missing = {}
        for key, item in items.items():
            if kept := cache.get(key):
                value, note = kept
                pixel_digest = int.from_bytes(value[:8], signed=True)
                yield key, Encoded(np.frombuffer(value[8:], np.float32), note, pixel_digest)
            else:
                missing[key] = item
        if not missing:
            return
        if kind == "text":  # Texts of like length need little padding.
            missing = dict(sorted(missing.items(), key=lambda pair: -len(str(pair[1]))))
        if runtime.scheduler:
            batches = encode_on_cluster(runtime.scheduler, encoder, runtime.device, missing)
        else:
            batches = encode_here(encoder, load_model(encoder, runtime.device), missing)
        with closing(batches), progress(None, f"encoding {kind}s", total=len(missing)) as bar:
            for batch in batches:
                for key, encoded in batch.items():
                    if encoded.vector is not None:
                        value = encoded.digest.to_bytes(8, signed=True) + encoded.vector.tobytes()
                        cache.put(key, value, encoded.note)
                    yield key, encoded
                bar.update(len(batch))
