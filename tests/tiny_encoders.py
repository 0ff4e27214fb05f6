"""Untrained encoders of a few thousand weights, and a folder of coloured pictures for them."""

import json

import numpy as np
import torch
import transformers
from PIL import Image

from tgg.core.base.settings import FetchSettings
from tgg.core.data.dataset import Encoding
from tgg.encoders.encoders import choose_encoders

COLOURS = ["red", "green", "blue", "yellow", "cyan", "magenta", "orange", "purple", "gray", "black"]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *COLOURS, "zebra", "otter"]
SIZE = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def write_encoders(folder):
    torch.manual_seed(0)
    image, text = folder / "image-encoder", folder / "text-encoder"
    config = transformers.Dinov2Config(**SIZE, image_size=16, patch_size=8, initializer_range=0.2)
    transformers.Dinov2Model(config).save_pretrained(image)
    write_processor(image, "Bit", size={"shortest_edge": 16}, crop_size=16)
    config = transformers.BertConfig(**SIZE, vocab_size=len(WORDS), intermediate_size=16)
    transformers.BertModel(config).save_pretrained(text)
    (text / "vocab.txt").write_text("\n".join(WORDS))
    return {"fetch.image_encoder": str(image), "fetch.text_encoder": str(text)}


def write_joint(folder, family="siglip", seed=0):
    """A model with an image tower and a text tower. The family is siglip, siglip2 or clip."""
    torch.manual_seed(seed)
    prefix = "CLIP" if family == "clip" else family.title()
    tower = SIZE | {"intermediate_size": 16}
    words = {"vocab_size": len(WORDS), "max_position_embeddings": 16, "pad_token_id": 0}
    sight = {"num_patches": 16} if family == "siglip2" else {"image_size": 16}
    config = getattr(transformers, f"{prefix}Config")(
        text_config=tower | words | {"bos_token_id": 2, "eos_token_id": 3},
        vision_config=tower | sight | {"patch_size": 8},
        **({"projection_dim": 12} if family == "clip" else {}),
    )
    getattr(transformers, f"{prefix}Model")(config).save_pretrained(folder)
    sizes = {
        "clip": {"size": {"shortest_edge": 16}, "crop_size": 16},
        "siglip": {"size": {"height": 16, "width": 16}},
        "siglip2": {"patch_size": 8, "max_num_patches": 16},
    }
    write_processor(folder, prefix, **sizes[family])
    write_tokenizer(folder)
    return folder


def write_processor(folder, family="ViT", **options):
    processor = {"image_processor_type": f"{family}ImageProcessor"} | options
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))


def write_tokenizer(folder):
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    transformers.BertTokenizer.from_pretrained(folder, do_lower_case=False).save_pretrained(folder)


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


def noise(count, seed=0):
    random = np.random.default_rng(seed)
    return [
        Image.fromarray(random.integers(256, size=(20, 24, 3), dtype=np.uint8))
        for _ in range(count)
    ]


def for_images(encoder, **options):
    options = FetchSettings(image_encoder=str(encoder), **options)
    return choose_encoders(
        Encoding(features=[]),
        options,
        images=True,
        text_rows=False,
        text_descriptions="text_encoder" in options.model_fields_set,
    )


def for_texts(encoder, **options):
    options = FetchSettings(text_encoder=str(encoder), **options)
    return choose_encoders(
        Encoding(features=[]), options, images=False, text_rows=True, text_descriptions=True
    )
