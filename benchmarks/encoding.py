"""`python -m benchmarks.encoding`: our encoding beside plain loops, on the CPU."""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sentence_transformers import SentenceTransformer
from sklearn.datasets import load_digits, load_sample_images
from tabulate import tabulate

from benchmarks import plain_loop, timed
from tgg.core.base.settings import FetchSettings, Precision
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Encoding
from tgg.encoders.encoders import Runtime, choose_encoders, encode_images, encode_texts
from tgg.encoders.speed import runs_in_bfloat16

SMALL_SIZE, LARGE_SIZE = (256, 256), (4_000, 3_000)
ROUNDS, TEXT_COUNT = 3, 1_500
Encode = Callable[[Sequence[Any]], Array]


def write_photos(folder: Path, size: tuple[int, int], count: int) -> list[Path]:
    """Write crops of two real photos, with a sensor's grain so that they decode slowly."""
    folder.mkdir()
    random, scenes = np.random.default_rng(0), load_sample_images().images
    grain = random.integers(-6, 7, (size[1], size[0], 1), dtype=np.int16)
    for number in range(count):
        left, top = random.uniform(0, 120, 2)
        crop = (left, top, left + 400, top + 300)
        scene = Image.fromarray(scenes[number % 2]).resize(size, box=crop)
        pixels = (np.asarray(scene) + grain).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.jpg", quality=90)
    return sorted(folder.iterdir())


def empty_cache(folder: Path) -> None:
    os.environ["TGG_CACHE"] = tempfile.mkdtemp(dir=folder)


def compare(folder: Path, ways: dict[str, Encode], items: Sequence[Any], title: str) -> list[Any]:
    """Time the ways in turns. Give each one's best time, and its speed and cosine to the first."""
    seconds, vectors = np.empty((ROUNDS, len(ways))), {}
    for turn, (side, way) in product(range(ROUNDS), enumerate(ways.values())):
        empty_cache(folder)
        start = time.perf_counter()
        vectors[side] = way(items)
        seconds[turn, side] = time.perf_counter() - start
    best, width = seconds.min(axis=0), vectors[0].shape[1]
    cosines = [(vectors[0] * found[:, :width]).sum(axis=1).min() for found in vectors.values()]
    return [
        [f"{len(items):,} {title}", name, best[side], best[0] / best[side], cosines[side]]
        for side, name in enumerate(ways)
    ]


def our_ways(options: FetchSettings, images: bool) -> dict[str, Encode]:
    def way(precision: Precision) -> Encode:
        kinds = {"images": images, "text_rows": not images, "text_descriptions": True}
        settings = options.model_copy(update={"precision": precision})
        encoding = choose_encoders(Encoding(features=[]), settings, **kinds)
        if images:
            return lambda photos: encode_images(photos, encoding, Runtime("cpu"))[1]
        return lambda texts: encode_texts(texts, encoding, Runtime("cpu"))

    in_bfloat16 = {"tgg, bfloat16": way("auto")} if runs_in_bfloat16("cpu") else {}
    return {"tgg, float32": way("float32")} | in_bfloat16


def sentences(count: int) -> list[str]:
    """Make sentences of four to forty words, from a description that comes with scikit-learn."""
    random, words = np.random.default_rng(0), re.findall(r"\b[a-z]+\b", load_digits().DESCR)
    lengths = random.lognormal(2.4, 0.5, count).clip(4, 40).astype(int)
    return [" ".join(random.choice(words, length)) for length in lengths]


def from_cold(folder: Path, commands: list[list[str]]) -> Array:
    """Give the least seconds and peak bytes of each Python command, run in new processes."""
    log = folder / "timings.jsonl"
    for command in commands * ROUNDS:
        empty_cache(folder)
        line = [command[0], timed.__file__, str(log), *command[1:]]
        subprocess.run(line, check=True, capture_output=True)
    records = [json.loads(line)[1:] for line in log.read_text().splitlines()]
    return np.reshape(records, (ROUNDS, len(commands), 2)).min(axis=0)


def main(folder: Path, name: str, text_name: str, count: int) -> None:
    empty_cache(folder)
    model = str(folder / "model")
    fit = ["fit", "--classes", "flower", "temple", "-o", model, "-S", f"fetch.image_encoder={name}"]
    subprocess.run([sys.executable, "-m", "tgg", *fit], check=True, stdout=subprocess.DEVNULL)
    options = FetchSettings(image_encoder=name, text_encoder=text_name)
    ways = {"plain loop": plain_loop.plain_loop(name)} | our_ways(options, True)
    rows = []
    photo_sets = [("small photos", SMALL_SIZE, 1), ("12-megapixel JPEGs", LARGE_SIZE, 4)]
    for title, size, part in photo_sets:
        rows += compare(folder, ways, write_photos(folder / title, size, count // part), title)
    plain = partial(SentenceTransformer(text_name).encode, normalize_embeddings=True)
    ways = {"sentence-transformers": plain} | our_ways(options, False)
    rows += compare(folder, ways, sentences(TEXT_COUNT), "texts")
    header = [processor(), "way", "seconds", "times as fast", "lowest cosine"]
    print(tabulate(rows, header, floatfmt=("", "", ".2f", ".2f", ".4f")), end="\n\n")
    photo = str(folder / "small photos" / "0.jpg")
    predict = [sys.executable, "-m", "tgg", "predict", model, photo, "--device", "cpu"]
    plain_predict = [sys.executable, plain_loop.__file__, name, photo]
    costs = from_cold(folder, [plain_predict, predict]) / [1, 1e9]
    rows = [[way, *cost] for way, cost in zip(["plain loop", "tgg"], costs, strict=True)]
    print(tabulate(rows, ["one photo from cold", "seconds", "peak GB"], floatfmt=".2f"))


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else []
    return names[0] if names else platform.processor()


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default=FetchSettings().image_encoder, help="a joint model")
    parser.add_argument("--text-encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--photos", type=int, default=32, help="how many small ones")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as workspace:
        main(Path(workspace), arguments.encoder, arguments.text_encoder, arguments.photos)
