"""`python -m benchmarks.encoding`: our encoding beside a plain transformers loop, on the CPU."""

import json
import os
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images
from tabulate import tabulate

from benchmarks import plain_loop
from tgg.base.settings import FetchSettings
from tgg.base.vectors import Array
from tgg.encoders.encoders import Runtime, choose_encoders, encode_images
from tgg.protocol.dataset import Encoding

SMALL, LARGE = (256, 256), (4_000, 3_000)
ROUNDS = 3
Encode = Callable[[Sequence[Path]], Array]


def write_photos(folder: Path, size: tuple[int, int], count: int) -> list[Path]:
    """Crops of two real photos, with a sensor's grain so that they decode as slowly as any."""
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


def race(folder: Path, plain: Encode, ours: Encode, photos: list[Path]) -> list[float]:
    """Each side's best seconds, taking turns, and the lowest cosine between their vectors."""
    seconds, vectors = np.empty((ROUNDS, 2)), {}
    for turn, side in np.ndindex(ROUNDS, 2):
        empty_cache(folder)
        start = time.perf_counter()
        vectors[side] = (plain, ours)[side](photos)
        seconds[turn, side] = time.perf_counter() - start
    return [*seconds.min(axis=0), (vectors[0] * vectors[1]).sum(axis=1).min()]


def from_cold(folder: Path, commands: list[list[str]]) -> Array:
    """The least seconds and peak bytes of each command, each time in a new process."""
    log = folder / "timings.jsonl"
    for command in commands * ROUNDS:
        empty_cache(folder)
        timed = [sys.executable, "-m", "benchmarks.timed", str(log), *command]
        subprocess.run(timed, check=True, capture_output=True)
    records = [json.loads(line)[1:] for line in log.read_text().splitlines()]
    return np.reshape(records, (ROUNDS, len(commands), 2)).min(axis=0)


def main(folder: Path, name: str, count: int) -> None:
    empty_cache(folder)
    model = str(folder / "model")
    fit = ["fit", "--classes", "flower", "temple", "-o", model, "-S", f"fetch.image_encoder={name}"]
    subprocess.run([sys.executable, "-m", "tgg", *fit], check=True, stdout=subprocess.DEVNULL)
    options = FetchSettings(image_encoder=name)
    encoding = choose_encoders(
        Encoding(features=[]), options, images=True, text_rows=False, text_descriptions=True
    )
    plain = plain_loop.plain_loop(name)

    def ours(photos: Sequence[Path]) -> Array:
        return encode_images(photos, encoding, Runtime("cpu"))[1]

    rows = []
    for title, size in [("small photos", SMALL), ("12-megapixel JPEGs", LARGE)]:
        photos = write_photos(folder / title, size, count)
        theirs, mine, cosine = race(folder, plain, ours, photos)
        rows.append([f"{count} {title}, seconds", theirs, mine, theirs / mine, cosine])
    photo = str(folder / "small photos" / "0.jpg")
    predict = ["-m", "tgg", "predict", model, photo, "--device", "cpu"]
    theirs, mine = from_cold(folder, [[plain_loop.__file__, name, photo], predict]) / [1, 1e9]
    for at, title in enumerate(["one photo from cold, seconds", "its peak memory, GB"]):
        rows.append([title, theirs[at], mine[at], theirs[at] / mine[at]])
    header = [name, "plain loop", "tgg", "ratio", "lowest cosine"]
    print(tabulate(rows, header, floatfmt=("", ".2f", ".2f", ".2f", ".4f")))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default=FetchSettings().image_encoder, help="a joint model")
    parser.add_argument("--photos", type=int, default=24, help="how many of each size")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as workspace:
        main(Path(workspace), arguments.encoder, arguments.photos)
