"""The user's labelled samples: a table of features or of image paths, or a folder of images."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow.parquet as pq

from tgg.base import limits
from tgg.base.errors import TggError, did_you_mean, some, warn
from tgg.base.vectors import Array
from tgg.encoders.images import find_images
from tgg.readers.tables import Chunk, fold_name, read_chunks

NOT_FEATURES = ("id", "label", "split", "group", "path")
FEWEST_FEATURES_BESIDE_PATH = 16


@dataclass
class Samples:
    """`features` is empty where there are `paths` instead; `is_test`, where there is no split."""

    place: Path
    ids: list[str] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    groups: list[int] = field(default_factory=list)
    is_test: list[bool] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    features: list[Array] = field(default_factory=list)


def class_finder(names: Sequence[str]) -> Callable[[str], int | None]:
    """Finds a class by its name, or by a spelling of it that fits no other."""
    spellings = defaultdict(list)
    for label, name in enumerate(names):
        spellings[fold_name(name)].append(label)
    exact = {name: label for label, name in enumerate(names)}

    def find(name: str) -> int | None:
        if name in exact:
            return exact[name]
        close = spellings.get(fold_name(name), [])
        return close[0] if len(close) == 1 else None

    return find


def image_paths(chunk: Chunk) -> list[Path]:
    """Relative paths start at the table's folder."""
    folder = Path(chunk.path).parent
    return [folder / cell.replace("\\", "/") for cell in chunk.text("path")]


def read_sample_table(path: Path, names: Sequence[str], classes_file: str) -> Samples:
    samples, find = Samples(path), class_finder(names)
    lines: dict[str, int] = {}
    groups: dict[object, tuple[int, bool | None]] = {}
    for chunk in read_chunks(path, ["label"]):
        chunk.require(["label"])
        done = len(samples.labels)
        if not done:
            samples.columns = _feature_columns(chunk)
        expected = pq.read_metadata(path).num_rows if chunk.unit == "row" else done + len(chunk)
        limits.check_features(path, expected, len(samples.columns))
        for row, name in enumerate(chunk.text("label")):
            if (label := find(name)) is None:
                problem = (
                    f'class "{name}" is not in {classes_file}' if name else "the label is blank"
                )
                hint = did_you_mean(name, names) or " Use a name from that file, or add it there."
                raise chunk.error(row, f"{problem}.{hint}")
            samples.labels.append(label)
        samples.ids += _ids(chunk, done, bool(samples.columns), lines)
        is_test = _splits(chunk) if "split" in chunk else []
        samples.is_test += is_test
        for row, name in enumerate(chunk.text("group") if "group" in chunk else [""] * len(chunk)):
            side = is_test[row] if is_test else None
            number, first_side = groups.setdefault(
                fold_name(name) or done + row, (len(groups), side)
            )
            if side != first_side:
                raise chunk.error(
                    row,
                    f'group "{name}" has both train and test rows. Keep each group on one side, '
                    "or remove the split column to have whole groups held out.",
                )
            samples.groups.append(number)
        if samples.columns:
            samples.features.append(chunk.numbers(samples.columns))
        else:
            samples.paths += image_paths(chunk)
    return samples


def read_image_folders(folder: Path, names: Sequence[str], classes_file: str) -> Samples:
    samples, find = Samples(folder), class_finder(names)
    loose = 0
    for path in find_images(folder):
        name, *below = path.relative_to(folder).parts
        if not below:
            loose += 1
        elif (label := find(name.strip())) is None:
            hint = did_you_mean(name, names) or " Add it there, or move the folder."
            raise TggError(f'{folder / name}: class "{name}" is not in {classes_file}.{hint}')
        else:
            samples.ids.append(path.relative_to(folder).as_posix())
            samples.labels.append(label)
            samples.paths.append(path)
    if loose:
        warn(f"{folder}: {loose} images are in no class's folder, and are left out.")
    limits.check(folder, "images", len(samples.ids), limits.ROWS)
    samples.groups = list(range(len(samples.ids)))
    return samples


def _feature_columns(chunk: Chunk) -> list[str]:
    """Beside a path, a few columns are notes on the images, and many are their features."""
    columns = chunk.others(NOT_FEATURES)
    if "path" in chunk and columns:
        if len(columns) >= FEWEST_FEATURES_BESIDE_PATH:
            return columns
        warn(f"{chunk.path}: the images in path are used, and the columns {some(columns)} are not.")
        return []
    if not columns and "path" not in chunk:
        raise TggError(
            f'{chunk.path}, header: there are no feature columns and no "path" column. Add either.'
        )
    return columns


def _ids(chunk: Chunk, done: int, has_features: bool, lines: dict[str, int]) -> list[str]:
    column = "id" if "id" in chunk else None if has_features else "path"
    if column is None:
        return [str(done + row + 1) for row in range(len(chunk))]
    ids = chunk.text(column)
    for row, name in enumerate(ids):
        if not name:
            raise chunk.error(row, f"the {column} is blank. Fill it in.")
        if (line := lines.setdefault(name, chunk.lines[row])) != chunk.lines[row]:
            raise chunk.error(
                row, f'{column} "{name}" is already on {chunk.unit} {line}. Remove or rename one.'
            )
    return ids


def _splits(chunk: Chunk) -> list[bool]:
    cells = [cell.casefold() for cell in chunk.text("split")]
    for row, cell in enumerate(cells):
        if cell not in ("train", "test"):
            raise chunk.error(row, f'split is "{cell}". Enter train or test.')
    return [cell == "test" for cell in cells]
