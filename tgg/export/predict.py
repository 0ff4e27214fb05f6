"""Classify photos, texts or rows of features: python predict.py INPUT > answers.csv

INPUT is a CSV table, a photo, a folder of photos or texts, or a .txt file with a text a line.
From Python, `Model().predict(items)` takes texts, photos' paths or rows of numbers.
"""

import argparse
import csv
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

# ONNX Runtime reports on its use by default. It reads this switch as it starts. The call is for a
# program that has started it already, and for those Windows builds that know no switch.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.disable_telemetry_events()

EXPORT_FOLDER = Path(__file__).parent
ROWS_A_BATCH = 16


class Model:
    """An exported model. `about` is its export.json."""

    def __init__(self, folder: Path = EXPORT_FOLDER) -> None:
        self.about = json.loads((folder / "export.json").read_bytes())
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.classifier = onnxruntime.InferenceSession(folder / "classifier.onnx", options)
        if self.about["takes"] != "features":
            self.encoder = onnxruntime.InferenceSession(folder / "encoder.onnx", options)
            name = "pixels" if self.about["takes"] == "photos" else "prose"
            self.preparation = ModuleType(name)  # By its path: the folder may not be on sys.path.
            exec((folder / f"{name}.py").read_bytes(), vars(self.preparation))
        if self.about["takes"] == "texts":
            from tokenizers import Tokenizer

            self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self.counter = Tokenizer.from_str(self.tokenizer.to_str())
            self.counter.no_truncation()
            self.counter.no_padding()

    def predict(self, items: Sequence[Any]) -> tuple[Any, Any]:
        """Give each item's probabilities for `about["classes"]`, and its best cosine to any."""
        probabilities, closeness, _ = self.outputs(items)
        return probabilities, closeness

    def outputs(self, items: Sequence[Any]) -> list[Any]:
        """Give what `predict` does, and familiarity, which is negative for an unfamiliar item."""
        rows = self.features(items)
        step = 1 if self.classifier.get_inputs()[0].shape[0] == 1 else len(rows)
        parts = (rows[at : at + step] for at in range(0, len(rows), step))
        found = zip(*(self.classifier.run(None, {"features": part}) for part in parts), strict=True)
        return list(map(np.concatenate, found))

    def features(self, items: Sequence[Any]) -> Any:
        if not isinstance(items[0], str | Path):
            rows = np.array(items, np.float32)
            return np.pad(rows, [(0, 0), (0, len(self.about["columns"]) - rows.shape[1])])
        if self.about["takes"] == "photos":
            return self.encoded({"pixel_values": np.stack([self.pixels(Path(i)) for i in items])})
        about, prose, texts = self.about, self.preparation, [str(item).strip() for item in items]
        cut = [([text], [1]) for text in texts]
        if about["piece"]:
            texts = [prose.readable(text, about["notice"]) for text in texts]
            cut = [prose.pieces(text, self.count, about["piece"])[:2] for text in texts]
        pieces = [piece for parts, _ in cut for piece in parts]
        batches = (pieces[at : at + ROWS_A_BATCH] for at in range(0, len(pieces), ROWS_A_BATCH))
        vectors = np.concatenate([self.encoded(self.tokens(batch)) for batch in batches])
        rows = prose.pooled(vectors, [sizes for _, sizes in cut], about["width"])
        return np.hstack([rows, prose.word_columns(texts, about["words"])])

    def encoded(self, inputs: dict[str, Any]) -> Any:
        wanted = {node.name: inputs[node.name] for node in self.encoder.get_inputs()}
        return self.encoder.run(None, wanted)[0]

    def count(self, text: str) -> int:
        return len(self.counter.encode(text, add_special_tokens=False).ids)

    def tokens(self, texts: list[str]) -> dict[str, Any]:
        texts = [self.about["prompt"] + text for text in texts]
        batch = self.tokenizer.encode_batch(
            [t.lower() if self.about["lower"] else t for t in texts]
        )
        return {
            "input_ids": np.array([tokens.ids for tokens in batch], np.int64),
            "attention_mask": np.array([tokens.attention_mask for tokens in batch], np.int64),
            "token_type_ids": np.array([tokens.type_ids for tokens in batch], np.int64),
        }

    def pixels(self, path: Path) -> Any:
        from PIL import Image

        how, preparation = self.about["pixels"], self.preparation
        with Image.open(path) as opened:
            opened.draft(None, (preparation.SHORTEST_SIDE,) * 2)
            image = preparation.as_rgb(preparation.read_pixels(opened), self.about["scales"])
        size = how["size"] or [int(how["shortest"] * side / min(image.size)) for side in image.size]
        image = image.resize((size[0], size[1]), how["resample"])
        width, height = how["crop"] or size
        left, top = (size[0] - width) // 2, (size[1] - height) // 2
        values = np.asarray(image.crop((left, top, left + width, top + height))) * how["scale"]
        return ((values - how["mean"]) / how["std"]).transpose(2, 0, 1).astype(np.float32)


def read(path: Path, about: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """Yield each row's id, and its text, photo or numbers."""
    takes, suffix = about["takes"], path.suffix.lower()
    if takes == "texts" and path.is_dir():
        for file in sorted(
            path.rglob("[!.]*.txt"), key=lambda file: (file.parent.parts, file.name)
        ):
            yield file.relative_to(path).as_posix(), file.read_text("utf-8-sig").strip()
        return
    if takes == "photos" and suffix not in (".csv", ".tsv"):
        root, files = (path, path.rglob("*")) if path.is_dir() else (path.parent, [path])
        for file in sorted(files, key=lambda file: (file.parent.parts, file.name)):
            name = file.relative_to(root).as_posix()
            if file.suffix.lower() in about["suffixes"] and "/." not in f"/{name}":
                yield name, file
        return
    if suffix not in (".csv", ".tsv", ".txt"):
        raise ValueError(f"{path}: this script reads .csv, .tsv and .txt files. Save it as CSV")
    with path.open(encoding="utf-8-sig", newline="") as lines:
        if suffix == ".txt" and takes == "texts":
            yield from ((at, line) for at, line in enumerate(lines, 1) if line.strip())
            return
        first = lines.readline()
        separator = max("\x1f,;\t|", key=first.count)  # One column has none.
        header = [folded(name) for name in next(csv.reader([first], delimiter=separator))]
        choices = ([folded(name) for name in about["names"][role]] for role in ("item", "id"))
        item, key = (next((n for n in names if n in header), names[0]) for names in choices)
        numbers = [name for name in map(folded, about["columns"]) if name in header]
        if len(numbers) < about["width"] and item not in header:
            lacking = item or next(n for n in about["columns"] if folded(n) not in header)
            raise ValueError(f'{path}: its first line has no column "{lacking}". Add it')
        table = cells_in(list(lines), separator, len(header))
        for at, cells in enumerate((cells for cells in table if "".join(cells).strip()), 1):
            row = dict.fromkeys(header, "") | dict(zip(header, map(str.strip, cells), strict=False))
            if len(numbers) >= about["width"]:
                yield row.get(key, at), [float(row[name].replace(",", ".")) for name in numbers]
            elif takes == "photos":
                yield row.get(key, row[item]), path.parent / row[item]
            else:
                yield row.get(key, at), row[item]


def cells_in(lines: list[str], separator: str, width: int) -> Iterator[list[str]]:
    """Split lines into cells. In a TSV with a whole row a line, a stray quotation mark is text."""
    if separator != "\t" or any(line.count("\t") + 1 != width for line in lines if line.strip()):
        yield from csv.reader(lines, delimiter=separator, strict=True)
        return
    for line in lines:
        cells = line.rstrip("\r\n").split("\t")
        quoted = (re.fullmatch(r'"((?:[^"]|"")*)"', cell) for cell in cells)
        yield [
            q[1].replace('""', '"') if q else cell for q, cell in zip(quoted, cells, strict=True)
        ]


def folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def spreadsheet_safe(cell: Any) -> Any:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    runs = isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell)
    return "'" + cell if runs and not re.fullmatch(r"[-+]?\d+(\.\d+)?(e[-+]\d+)?", cell) else cell


def answer(about: dict[str, Any], shares: Any, closeness: float, cutoff: float | None) -> list[Any]:
    """Give a prediction and its probability, or "unknown" if `closeness` is below the `cutoff`."""
    if about["thresholds"]:  # Several labels a row.
        given = shares >= np.array(about["thresholds"], np.float32)
        names = [about["classes"][at] for at in np.flatnonzero(given)]
        is_plain = not any(";" in name or name[0] in "[({" for name in names)
        joined = ";".join(names) if is_plain else json.dumps(names, ensure_ascii=False)
        return [joined, float(np.where(given, shares, 1 - shares).prod())]
    if cutoff is not None and closeness < cutoff:
        return ["unknown", None]
    return [about["classes"][shares.argmax()], float(shares.max())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path)
    parser.add_argument("--review-below", type=float, metavar="P", help="mark doubtful answers")
    parser.add_argument("--unknown-below", type=float, metavar="COSINE", help='answer "unknown"')
    parser.add_argument("--unknown", action="store_true", help="the same, by the model's threshold")
    options, model = parser.parse_args(), Model()
    about, cutoff, review_below = model.about, options.unknown_below, options.review_below
    if about["thresholds"] and (options.unknown or cutoff is not None):
        raise ValueError("--unknown and --unknown-below make no sense with several labels a row")
    if options.unknown and cutoff is None and (cutoff := about["unknown_below"]) is None:
        raise ValueError("this model has no threshold of its own. Give --unknown-below")
    sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
    rows, out = read(options.input, about), csv.writer(sys.stdout)
    if not (batch := list(islice(rows, ROWS_A_BATCH))):
        raise ValueError(f"{options.input}: there is nothing to classify here")
    out.writerow(["id", "prediction", "probability"] + ["review"] * (review_below is not None))
    while batch:
        results = zip(*model.outputs([item for _, item in batch]), strict=True)
        for (key, item), (shares, cosine, familiarity) in zip(batch, results, strict=True):
            name, share = [None, None] if item == "" else answer(about, shares, cosine, cutoff)
            cells = [spreadsheet_safe(key), spreadsheet_safe(name), share and round(share, 6)]
            if review_below is not None:
                cells.append(share is None or share < review_below or familiarity < 0)
            out.writerow(cells)
        batch = list(islice(rows, ROWS_A_BATCH))


if __name__ == "__main__":
    try:
        main()
    except BrokenPipeError:  # The reader, `head` say, has seen enough.
        os._exit(141)
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"error: {error}.")
