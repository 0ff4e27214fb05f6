"""Untrained encoders of a few thousand weights, and a folder of coloured pictures for them."""

import json

import numpy as np
import torch
import transformers
from PIL import Image

COLOURS = ["red", "green", "blue", "yellow", "cyan", "magenta", "orange", "purple", "gray", "black"]
SIZE = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def write_encoders(folder):
    torch.manual_seed(0)
    image, text = folder / "image-encoder", folder / "text-encoder"
    config = transformers.Dinov2Config(**SIZE, image_size=16, patch_size=8, initializer_range=0.2)
    transformers.Dinov2Model(config).save_pretrained(image)
    sizes = {"size": {"shortest_edge": 16}, "crop_size": 16}
    processor = json.dumps({"image_processor_type": "BitImageProcessor"} | sizes)
    (image / "preprocessor_config.json").write_text(processor)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *COLOURS, "zebra", "otter"]
    config = transformers.BertConfig(**SIZE, vocab_size=len(words), intermediate_size=16)
    transformers.BertModel(config).save_pretrained(text)
    (text / "vocab.txt").write_text("\n".join(words))
    return {"fetch.image_encoder": str(image), "fetch.text_encoder": str(text)}


def write_pictures(folder, colour, count):
    folder.mkdir(parents=True)
    random = np.random.default_rng(list(folder.name.encode()))
    for number in range(count):
        pixels = np.asarray(Image.new("RGB", (20, 16), colour)) + random.normal(0, 12, (16, 20, 3))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{number}.png")


def write_photos(folder):
    for colour in COLOURS[:8]:
        write_pictures(folder / "images" / colour / "day one", colour, 8)
    (folder / "classes.csv").write_text("\n".join(["name", *COLOURS]))
    return folder
