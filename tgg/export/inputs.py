"""What predict.py must do to a photo or a text before the encoder sees it."""

from pathlib import Path
from typing import Any

from tgg.encoders.images import IMAGE_SUFFIXES

About = dict[str, Any]


def for_photos(model: Any, photos: list[Path]) -> tuple[About, About]:
    """(the settings, a batch to trace with)"""
    import torch

    own, prepared = model.processor.to_dict(), [model.prepare(photo)[0] for photo in photos]
    if (
        list(prepared[0]) != ["pixel_values"]
        or len({p["pixel_values"].shape for p in prepared}) > 1
    ):
        raise NotImplementedError("it takes photos in their own shapes")
    height, width = prepared[0]["pixel_values"].shape[2:]
    size = {key: value for key, value in dict(own["size"]).items() if value}
    shortest = size.get("shortest_edge")
    if shortest and own.get("crop_pct"):  # ConvNeXt and ResNet crop only photos of small sizes.
        shortest = int(shortest / own["crop_pct"]) if shortest < 384 else None
    pixels = {
        "shortest": shortest,
        "size": None if shortest else [size.get("width", width), size.get("height", height)],
        "crop": [width, height],
        "resample": int(own["resample"]),
        "scale": own["rescale_factor"] if own.get("do_rescale", True) else 1,
        "mean": own["image_mean"] if own.get("do_normalize", True) else 0,
        "std": own["image_std"] if own.get("do_normalize", True) else 1,
    }
    example = {"pixel_values": torch.cat([one["pixel_values"] for one in prepared])}
    return {"pixels": pixels, "suffixes": sorted(IMAGE_SUFFIXES)}, example


def for_texts(model: Any, texts: list[str], folder: Path) -> tuple[About, About]:
    """The same. The tokenizer is written too, set to cut and to pad as the model does."""
    from tokenizers import Tokenizer

    if not hasattr(theirs := model.tokenizer, "backend_tokenizer"):
        raise NotImplementedError("its tokenizer cannot be saved as one file")
    example = model.tokens(texts)
    tokenizer = Tokenizer.from_str(theirs.backend_tokenizer.to_str())
    tokenizer.enable_truncation(model.most_tokens)
    length = None if "attention_mask" in example else model.most_tokens
    pad = {"pad_id": theirs.pad_token_id, "pad_token": theirs.pad_token}
    tokenizer.enable_padding(direction=theirs.padding_side, length=length, **pad)
    tokenizer.save(str(folder / "tokenizer.json"))
    return {"prompt": model.prompt or "", "lower": model.lower_case}, example
