"""Pinning an encoder to exact weights and a way of pooling, and explaining why one is unusable."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import RLock
from typing import Any, Literal

from tgg.core.base.errors import TggError, is_disk_full, is_out_of_gpu_memory
from tgg.core.data.dataset import Pin
from tgg.core.writing.files import read_json
from tgg.encoders.cache import digest, joint_digest, remembered_digests
from tgg.encoders.pixels import Scales

Kind = Literal["image", "text"]

# The ways of pooling, as model.json stores them. A joint model has an image and a text tower.
JOINT = "joint"
CLASS_TOKEN = "class token"
TOKEN_MEAN = "token mean"
POOLER = "pooler"
SENTENCE = "sentence-transformers"
SENTENCE_QUERY = "sentence-transformers, as a query"
FORMAT_1 = "format 1"

JOINT_TYPES = ("clip", "siglip", "siglip2")
# These have no pooler, or one that their makers never trained. The rest pool themselves.
IMAGE_POOLING = dict.fromkeys(("vit", "deit", "vit_mae", "vit_msn", "pvt"), CLASS_TOKEN)
IMAGE_POOLING |= {"ijepa": TOKEN_MEAN}
# E5 needs "query: " before a text, which only its model card says.
E5_NAME = re.compile(r"\be5-(small|base|large)\b(?!.*instruct)")
MODEL_SUFFIXES = (".json", ".txt", ".model", ".safetensors", ".bin")
CONFIG_FILES = ("config.json", "modules.json")

_silencing_lock = RLock()


@dataclass(frozen=True)
class Encoder:
    """All that a process needs to load and run an encoder.

    `name` is a hub name or a folder. `scales` say how to show images of more than 8 bits.
    """

    kind: Kind
    name: str
    pin: Pin
    in_bfloat16: bool = False
    scales: Scales = ()

    @property
    def in_folder(self) -> bool:
        return self.pin.revision.startswith("sha256:")

    def with_pin(self, **changes: object) -> "Encoder":
        return replace(self, pin=self.pin.model_copy(update=changes))


@contextmanager
def explaining_errors(kind: Kind, name: str) -> Iterator[None]:
    """Turn whatever the libraries raise into one message with a remedy."""
    try:
        yield
    except (TggError, MemoryError):
        raise
    except ImportError as error:
        package = (error.name or "").partition(".")[0]
        if package in ("huggingface_hub", "transformers", "sentence_transformers"):
            raise TggError(
                f"encoding {kind}s needs the optional encoders ({package} is missing). "
                'In a clone of tgg, run: pip install ".[encoders]"'
            ) from None
        raise unusable(kind, name, brief_reason(error), "Install that package") from None
    except Exception as error:
        if is_disk_full(error):
            raise TggError(
                f'the disk is full, so the {kind} encoder "{name}" could not be stored. Free some '
                "space, or set HF_HOME to a folder on another disk."
            ) from None
        if is_out_of_gpu_memory(error):
            raise TggError(
                f'the GPU has too little free memory for the {kind} encoder "{name}". Stop other '
                "work on it, or set the device to cpu."
            ) from None
        raise unusable(kind, name, *_reason_and_remedy(error)) from None


def is_from_hub(error: BaseException) -> bool:
    """The hub's library lets httpx's errors through, which are no OSErrors."""
    modules = {kind.__module__.partition(".")[0] for kind in type(error).__mro__}
    return any(module.startswith(("httpx", "huggingface_hub")) for module in modules)


def _reason_and_remedy(error: Exception) -> tuple[str, str]:
    causes: list[Any] = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    statuses = {getattr(getattr(cause, "response", None), "status_code", 0) for cause in causes}
    log_in = "log in with `hf auth login` or HF_TOKEN"
    if any(type(cause).__name__ == "GatedRepoError" for cause in causes):
        return "it is gated", f"Accept its terms on its page at Hugging Face and {log_in}"
    if statuses & {401, 403}:  # The hub answers so for a name that it does not have, too.
        return "the hub has no such model, or refuses access", f"Check the name, {log_in}"
    remedy = "Check the name and the connection, give a local copy with --encoder"
    if any(map(is_from_hub, causes)) and not isinstance(error, OSError | ValueError):
        return f"the hub cannot be reached: {brief_reason(error)}", remedy
    return brief_reason(error), remedy * isinstance(error, OSError)


@contextmanager
def silenced(library: str) -> Iterator[None]:
    """Keep a library's log of retries and defaults from burying our own message."""
    with _silencing_lock:
        log = logging.getLogger(library)
        level = log.level
        log.setLevel(logging.CRITICAL)
        try:
            yield
        finally:
            log.setLevel(level)


def unusable(kind: Kind, name: str, reason: str, remedy: str = "") -> TggError:
    start = f"{remedy}, or set" if remedy else "Set"
    return TggError(
        f'the {kind} encoder "{name}" could not be loaded ({reason}). '
        f"{start} fetch.{kind}_encoder to another {kind} model with safetensors weights."
    )


def brief_reason(error: Exception) -> str:
    first = re.split(r"(?<=\w\w)\. (?=[A-Z])", " ".join(str(error).split()))[0]
    return first[:300].rstrip(".") or type(error).__name__


def pinned(kind: Kind, given: str) -> Encoder:
    """Pin the encoder of a folder, a hub name or `name@revision`, without downloading weights."""
    with explaining_errors(kind, given):
        if (folder := Path(given).expanduser()).is_dir():
            name, revision = str(folder.resolve()), folder_revision(kind, folder)
        elif given.startswith((".", "~")) or folder.anchor or folder.exists():
            raise unusable(kind, given, "there is no such folder", "Check the path")
        else:
            name, _, wanted = given.partition("@")
            folder = _hub_folder(name, wanted or None)
            revision = folder.name
        config = read_json(folder / "config.json") if (folder / "config.json").exists() else {}
        return Encoder(kind, name, Pin(revision=revision, pooling=_pooling(kind, name, config)))


def folder_revision(kind: Kind, folder: Path, remember: bool = True) -> str:
    """Give a digest of a model's files. Without `remember`, the cache is left alone."""
    if not any((folder / name).exists() for name in CONFIG_FILES):
        raise unusable(kind, str(folder), "it has no config.json", "Give the model's own folder")
    found = (*folder.glob("[!.]*"), *folder.glob("[!.]*/[!.]*"))
    files = [path for path in found if path.suffix in MODEL_SUFFIXES and path.is_file()]
    digests = remembered_digests(files) if remember else list(map(digest, files))
    return joint_digest([path.relative_to(folder).as_posix() for path in files], digests)


def _hub_folder(name: str, revision: str | None) -> Path:
    """Fetch a model's config into the hub's cache. Give its folder, which the commit names."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    try:
        with silenced("huggingface_hub"):
            return Path(hf_hub_download(name, "config.json", revision=revision)).parent
    except LocalEntryNotFoundError as error:
        raise OSError("it is not in the cache, and the hub does not give it") from error
    except EntryNotFoundError:
        return Path(hf_hub_download(name, "modules.json", revision=revision)).parent


def _pooling(kind: Kind, name: str, config: dict[str, Any]) -> str:
    if config.get("model_type") in JOINT_TYPES:
        return JOINT
    if kind == "image":
        return IMAGE_POOLING.get(config.get("model_type", ""), POOLER)
    return SENTENCE_QUERY if E5_NAME.search(Path(name).name.lower()) else SENTENCE
