"""Choosing encoders for a data set, and encoding through a cache so that nothing is done twice."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from tgg.core.base import limits
from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.progress import progress
from tgg.core.base.settings import FetchSettings
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Encoding, Pin
from tgg.encoders.batches import Encoded, encode_here, last_only, load, probe_input, probe_of
from tgg.encoders.cache import digest, open_cache
from tgg.encoders.cluster import encode_on_cluster
from tgg.encoders.images import Photo, as_bytes, peculiarity
from tgg.encoders.pins import FORMAT_1, JOINT, Encoder, Kind, folder_revision, pinned
from tgg.encoders.pixels import FRAMES
from tgg.encoders.speed import runs_in_bfloat16

BATCH = {"image": 8, "text": 256}
# Blocks 3, 6 and 9 of 12 for photos. Texts also keep their words, as they are before any block.
LAYERS = {"image": (0.25, 0.5, 0.75), "text": (0.0, 0.33, 0.67)}
# Raise this when decoding or pooling changes what a pinned encoder gives.
CACHE_VERSION = 3
PHOTO_PROMPT = "a photo of a NAME"


@dataclass(frozen=True)
class Runtime:
    """Where encoding runs. `folder` is a local copy of the model's encoder."""

    device: str = "auto"
    scheduler: str = ""
    folder: str | None = None
    cache: bool = True


def needed_encoders(
    options: FetchSettings, *, images: bool, text_rows: bool, text_descriptions: bool
) -> dict[Kind, Encoder]:
    """A joint model describes the classes with its own text tower."""
    needed: dict[Kind, Encoder] = {}
    if images:
        needed["image"] = pinned("image", options.image_encoder)
    if images and needed["image"].pin.pooling == JOINT:
        needed["text"] = replace(needed["image"], kind="text")
    elif text_rows or text_descriptions:
        needed["text"] = pinned("text", options.text_encoder)
    if images or text_rows:  # Only the rows are many, and only they need inner layers.
        rows = needed["image" if images else "text"]
        layers = LAYERS[rows.kind] if options.inner_layers else ()
        pin = rows.pin.model_copy(update={"layers": layers, "precision": options.precision})
        needed[rows.kind] = replace(rows, pin=pin)
    return needed


def choose_encoders(
    encoding: Encoding,
    options: FetchSettings,
    *,
    images: bool,
    text_rows: bool,
    text_descriptions: bool,
) -> Encoding:
    """Fill in the pinned encoders that the rows and the classes need, and the prompt."""
    chosen: dict[str, object] = {"prompt": _prompt(options.prompt, images, text_rows)}
    chosen |= dict.fromkeys(("image_encoder", "image_pin", "text_encoder", "text_pin"))
    needed = needed_encoders(
        options, images=images, text_rows=text_rows, text_descriptions=text_descriptions
    )
    for kind, encoder in needed.items():
        pin, runtime = encoder.pin, Runtime("cpu", options.scheduler)
        if pin.layers:
            inner = len(_probe(encoder, runtime)) - len(_probe(last_only(encoder), runtime))
            chosen["inner"] = inner
            if not inner:
                warn(f'"{encoder.name}" shows no inner layers, so only its last vector is used.')
        if not encoder.in_folder:  # A local copy of it has no commit to be known by.
            pin = pin.model_copy(update={"probe": probe_of(_probe(last_only(encoder), runtime))})
        chosen |= {f"{kind}_encoder": encoder.name, f"{kind}_pin": pin}
    if images:
        chosen["scales"] = ()
    if text_rows or (images and needed["image"].pin.pooling == JOINT):
        chosen["shared"] = "names"
    return encoding.model_copy(update=chosen | {"text_rows": text_rows})


def _prompt(prompt: str, images: bool, text_rows: bool) -> str:
    if prompt == "auto":
        return "NAME" if text_rows else f"{PHOTO_PROMPT}." if images else PHOTO_PROMPT
    if "NAME" not in prompt:
        raise TggError("params: fetch.prompt lacks NAME. Put NAME where the class's name goes.")
    if text_rows and prompt.rstrip(".") == PHOTO_PROMPT:
        warn(f'fetch.prompt is "{prompt}", but the samples are texts. Set it to auto.')
    return prompt


def feature_width(encoding: Encoding, runtime: Runtime) -> int:
    kind: Kind = "image" if encoding.image_encoder else "text"
    return len(_probe(last_only(encoder_of(kind, encoding, runtime)), runtime))


def encode_texts(texts: Sequence[str], encoding: Encoding, runtime: Runtime) -> Array:
    """Vectors of unit length, and then any inner layers."""
    for text in texts:
        if len(text) > limits.CHARACTERS:
            raise TggError(
                f'the text that starts "{text[:40]}" has {len(text):,} characters, but the limit '
                f"is {limits.CHARACTERS:,}. Shorten it: an encoder reads only its start."
            )
    items = {at: text.encode(errors="replace") for at, text in enumerate(texts)}
    encoder = _fastest(encoder_of("text", encoding, runtime), runtime)
    return _encode(encoder, items, runtime, lambda at: " ".join(texts[at][:30].split()) + "...")[1]


def encode_images(
    images: Sequence[Photo], encoding: Encoding, runtime: Runtime
) -> tuple[Array, Array, Array]:
    """The positions, features and digests of the images that could be read. The rest are named."""

    def name(at: int) -> str:
        return str(image) if isinstance(image := images[at], Path) else f"image {at + 1}"

    items: dict[int, Path | bytes] = {}
    for at, image in enumerate(images):
        try:
            items[at] = (
                as_bytes(image, encoding.scales) if isinstance(image, Image.Image) else image
            )
        except TggError as reason:
            _left_out(name(at), str(reason))
    encoder = replace(encoder_of("image", encoding, runtime), scales=encoding.scales)
    return _encode(_fastest(encoder, runtime), items, runtime, name)


def _left_out(name: str, reason: str) -> None:
    warn(f"{name} cannot be read as an image ({reason}), and is left out.")


def _probe(encoder: Encoder, runtime: Runtime) -> Array:
    return _encode(encoder, {0: probe_input(encoder.kind)}, runtime, str)[1][0]


def _fastest(encoder: Encoder, runtime: Runtime) -> Encoder:
    """A scheduler's workers may have other processors than ours."""
    is_free = encoder.pin.precision == "auto" and not runtime.scheduler
    return replace(encoder, halved=is_free and runs_in_bfloat16(runtime.device))


def encoder_of(kind: Kind, encoding: Encoding, runtime: Runtime) -> Encoder:
    """The encoder that the model was made with, or a copy that will be held to it."""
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
    pin = encoder.pin.model_copy(update={"revision": revision})
    return Encoder(kind, str(folder.resolve()), pin)


def takes_images(folder: Path) -> bool:
    return any(folder.glob("*processor_config.json"))


def _is_copy_of(kind: Kind, folder: Path, encoding: Encoding) -> bool:
    """Of two encoders, a folder with an image processor is the one for images."""
    if len({encoding.image_encoder, encoding.text_encoder} - {None}) < 2 or not folder.is_dir():
        return True
    return takes_images(folder) == (kind == "image")


def _encode(
    encoder: Encoder,
    items: Mapping[int, Path | bytes],
    runtime: Runtime,
    name: Callable[[int], str],
) -> tuple[Array, Array, Array]:
    copies = defaultdict(list)
    for at, item in items.items():
        try:
            copies[_key(encoder, item)].append(at)
        except OSError as error:
            broken = isinstance(item, Path) and item.is_symlink() and not item.exists()
            _left_out(name(at), "it is a broken link" if broken else str(error.strerror))
    size = max(items, default=-1) + 1
    features, read = np.empty((size, 0), np.float32), np.zeros(size, bool)
    digests = np.zeros(size, np.int64)
    noted: dict[str, list[int]] = defaultdict(list)
    distinct = {key: items[positions[0]] for key, positions in copies.items()}
    for key, (vector, note, pixels) in _through_cache(encoder, distinct, runtime):
        if vector is None:
            for at in copies[key]:
                _left_out(name(at), note)
            continue
        if not features.shape[1]:
            features = np.empty((size, len(vector)), np.float32)
        features[copies[key]], read[copies[key]], digests[copies[key]] = vector, True, pixels
        if note:
            noted[note] += copies[key]
    for note, positions in noted.items():
        warn(f"{some(map(name, sorted(positions)), 5)}: {note}.")
    return np.flatnonzero(read), features if read.all() else features[read], digests[read]


def _key(encoder: Encoder, item: Path | bytes) -> str:
    """An item's content, and whatever else decides its pixels."""
    if encoder.kind == "text" or not (found := peculiarity(item)):
        return digest(item)
    return f"{digest(item)} {encoder.scales if found in FRAMES else encoder.scales is None}"


def _through_cache(
    encoder: Encoder, items: dict[str, Path | bytes], runtime: Runtime
) -> Iterator[tuple[str, Encoded]]:
    kind, pin = encoder.kind, encoder.pin
    # A folder is known by its content wherever it lies, and a copy by what it was held to.
    source = pin.probe if encoder.in_folder else encoder.name
    made_by = (kind, source, pin.revision, pin.pooling, pin.layers, encoder.halved)
    identity = ascii((CACHE_VERSION, *made_by))
    with open_cache(digest(identity.encode())[:32], runtime.cache) as cache:
        missing = []
        for key in items:
            if kept := cache.get(key):
                pixels = int.from_bytes(kept[0][:8], signed=True)
                yield key, Encoded(np.frombuffer(kept[0][8:], np.float32), kept[1], pixels)
            else:
                missing.append(key)
        if not missing:
            return
        if kind == "text":  # Texts of like length need little padding.
            missing.sort(key=lambda key: len(str(items[key])), reverse=True)
        batches = (
            {key: items[key] for key in missing[start : start + BATCH[kind]]}
            for start in range(0, len(missing), BATCH[kind])
        )
        if runtime.scheduler:
            made = encode_on_cluster(runtime.scheduler, encoder, runtime.device, batches)
        else:
            made = encode_here(encoder, load(encoder, runtime.device), batches)
        with closing(made), progress(None, f"encoding {kind}s", total=len(missing)) as bar:
            for batch in made:
                for key, encoded in batch.items():
                    if encoded.vector is not None:
                        value = encoded.digest.to_bytes(8, signed=True) + encoded.vector.tobytes()
                        cache.put(key, value, encoded.note)
                    yield key, encoded
                bar.update(len(batch))
