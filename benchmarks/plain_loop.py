"""The script that a user of transformers would write: `python plain_loop.py MODEL PHOTO...`."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

BATCH = 16


def plain_loop(name: str) -> Callable[[Sequence[Path]], Any]:
    model, processor = AutoModel.from_pretrained(name), AutoImageProcessor.from_pretrained(name)

    @torch.inference_mode()
    def encode(paths: Sequence[Path]) -> Any:
        vectors = []
        for start in range(0, len(paths), BATCH):
            images = [Image.open(path).convert("RGB") for path in paths[start : start + BATCH]]
            output = model.get_image_features(**processor(images, return_tensors="pt"))
            vectors.append(getattr(output, "pooler_output", output))
        return torch.nn.functional.normalize(torch.cat(vectors)).numpy()

    return encode


if __name__ == "__main__":
    plain_loop(sys.argv[1])([Path(name) for name in sys.argv[2:]])
