"""Getting an encoder's files, and loading its weights with none missing."""

import gc
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from tgg.core.base.errors import is_disk_full, some
from tgg.encoders.pins import (
    CONFIG_FILES,
    FORMAT_1,
    JOINT,
    Encoder,
    is_from_hub,
    silenced,
    unusable,
)

FILES_TO_FETCH = ["*.json", "*.txt", "*.model", "[0-9]_*/*"]
FILES_TO_FETCH += ["model.safetensors", "model-*.safetensors"]
FILES_TO_SKIP = ["onnx/*", "openvino/*", "coreml/*"]
# The first is never used, and the second is computed, though some versions also save it.
OPTIONAL_WEIGHTS = ("mask_token", "relative_position_index")


@lru_cache
def model_files(encoder: Encoder) -> str:
    """Give the place to load from, and download the revision if the hub's cache lacks it."""
    if encoder.in_folder or encoder.pin.pooling == FORMAT_1:
        return encoder.name
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    name, revision = encoder.name, encoder.pin.revision
    cached = (try_to_load_from_cache(name, file, revision=revision) for file in CONFIG_FILES)
    folder = next((Path(file).parent for file in cached if isinstance(file, str)), None)
    if encoder.kind == "image":
        needed = "*processor_config.json"
    else:
        needed = "tokenizer.json" if encoder.pin.pooling == JOINT else "modules.json"
    if folder and (folder / "model.safetensors").exists() and any(folder.glob(needed)):
        return str(folder)
    try:
        patterns = {"allow_patterns": FILES_TO_FETCH, "ignore_patterns": FILES_TO_SKIP}
        return str(snapshot_download(name, revision=revision, **patterns))
    except Exception as error:
        if is_disk_full(error) or not (isinstance(error, OSError) or is_from_hub(error)):
            raise
        if folder and any(folder.glob("*.safetensors")):
            return str(folder)
        raise OSError(
            f"revision {revision} is not in the cache, and the hub does not give it"
        ) from error


@contextmanager
def loading_quietly() -> Iterator[None]:
    """Load with no reports or bars, and leave the process's settings as they were."""
    # Without this, a model with no safetensors file gets a pull request opened on its hub page.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    with ExitStack() as afterwards:
        if gc.isenabled():
            gc.disable()  # These imports make a million objects, and no garbage.
            afterwards.callback(gc.enable)
        from transformers.utils import logging

        logging.get_verbosity()  # Its first use sets the log's level, so that must come first.
        if logging.is_progress_bar_enabled():
            logging.disable_progress_bar()
            afterwards.callback(logging.enable_progress_bar)
        with silenced("transformers"), silenced("sentence_transformers"):
            yield


def load_whole(encoder: Encoder, model_class: Any, files: str, unused: str, **options: Any) -> Any:
    """Load a model, and refuse it if weights are missing, which transformers would fill at random.

    Those whose names start with `unused` may be missing.
    """
    model, report = model_class.from_pretrained(
        files,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
        **options,
    )
    wrong = [key if isinstance(key, str) else key[0] for key in report["mismatched_keys"]]
    absent = sorted(
        key
        for key in {*report["missing_keys"], *wrong}
        if not (unused and key.startswith(unused)) and not key.endswith(OPTIONAL_WEIGHTS)
    )
    if absent:
        reason = f"weights are missing or of the wrong shape: {some(absent, 3)}"
        raise unusable(encoder.kind, encoder.name, reason, "Get a whole copy")
    return for_inference(encoder, model)


def for_inference(encoder: Encoder, model: Any) -> Any:
    """Put the model in the encoder's precision. Its weights keep `requires_grad`: without it, torch
    would copy a weight for each token of an input that is not contiguous.
    """
    return (model.bfloat16() if encoder.in_bfloat16 else model.float()).eval()


def load_tower(encoder: Encoder, files: str, config: Any) -> Any:
    """Load the image half or the text half of a joint model, without reading the other."""
    import transformers

    side = "vision" if encoder.kind == "image" else "text"
    half = getattr(config, f"{side}_config")
    if config.model_type == "clip":
        half.projection_dim = config.projection_dim
        name = f"CLIP{side.title()}ModelWithProjection"
    else:
        name = f"{config.model_type.title()}{side.title()}Model"
    return load_whole(encoder, getattr(transformers, name), files, "", config=half)


def joint_vectors(output: Any) -> Any:
    """Give a tower's output in the space that both towers share, at unit length."""
    name = next(name for name in ("image_embeds", "text_embeds", "pooler_output") if name in output)
    vectors = output[name].float()
    return vectors / vectors.norm(dim=1, keepdim=True)
