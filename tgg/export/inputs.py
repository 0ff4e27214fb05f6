"""Describing how predict.py must prepare a photo or a text for the encoder."""

from pathlib import Path
from typing import Any

from tgg.encoders.pins import Encoder

# Entries of export.json.
About = dict[str, Any]


def for_photos(model: Any, encoder: Encoder, photos: list[Path]) -> tuple[About, About]:
    """Give the settings that prepare photos, and a batch to trace the encoder with."""
    import torch

    processor, prepared = (
        model.processor.to_dict(),
        [model.prepare(photo, encoder)[0] for photo in photos],
    )
    shapes = {inputs["pixel_values"].shape for inputs in prepared}
    if list(prepared[0]) != ["pixel_values"] or len(shapes) > 1:
        raise NotImplementedError("it takes photos in their own shapes")
    height, width = prepared[0]["pixel_values"].shape[2:]
    size = {key: value for key, value in dict(processor["size"]).items() if value}
    shortest = size.get("shortest_edge")
    if shortest and processor.get("crop_pct"):  # ConvNeXt and ResNet crop only at small sizes.
        shortest = int(shortest / processor["crop_pct"]) if shortest < 384 else None
    pixels = {
        "shortest": shortest,
        "size": None if shortest else [size.get("width", width), size.get("height", height)],
        "crop": [width, height],
        "resample": int(processor["resample"]),
        "scale": processor["rescale_factor"] if processor.get("do_rescale", True) else 1,
        "mean": processor["image_mean"] if processor.get("do_normalize", True) else 0,
        "std": processor["image_std"] if processor.get("do_normalize", True) else 1,
    }
    example = {"pixel_values": torch.cat([inputs["pixel_values"] for inputs in prepared])}
    return {"pixels": pixels}, example


def for_texts(model: Any, encoder: Encoder, texts: list[str], folder: Path) -> tuple[About, About]:
    """Write a tokenizer that cuts and pads as the model does. Give the settings and a batch."""
    from tokenizers import Tokenizer

    if not hasattr(original := model.tokenizer, "backend_tokenizer"):
        raise NotImplementedError("its tokenizer cannot be saved as one file")
    example = model.tokens(texts)
    tokenizer = Tokenizer.from_str(original.backend_tokenizer.to_str())
    tokenizer.enable_truncation(model.most_tokens)
    length = None if "attention_mask" in example else model.most_tokens
    pad = {"pad_id": original.pad_token_id, "pad_token": original.pad_token}
    tokenizer.enable_padding(direction=original.padding_side, length=length, **pad)
    tokenizer.save(str(folder / "tokenizer.json"))
    piece = model.piece_tokens if encoder.pin.whole else None
    return {"prompt": model.prompt or "", "lower": model.lower_case, "piece": piece}, example
