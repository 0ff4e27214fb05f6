"""Classify with this exported model, and print the CSV that `tgg predict` prints.

INPUT is a table, a photo, a folder of photos or texts, or a .txt file with a text a line.
From Python, `Model().predict(items)` takes texts, photos or rows of numbers.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any

EXPORT_FOLDER = Path(__file__).parent
if (EXPORT_FOLDER / "reader.zip").exists():  # The code with which tgg itself reads files.
    sys.path.append(str(EXPORT_FOLDER.resolve() / "reader.zip"))
# ONNX Runtime reports on its use by default, and reads this switch as it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

from tgg.core.base import limits
from tgg.core.base.errors import TggError, plain_errors
from tgg.core.base.reading import Reading
from tgg.core.data.rows import as_cell
from tgg.core.writing.spreadsheet import append_rows, standard_output
from tgg.encoders import prose
from tgg.read.samples.inputs import are_blank, as_features, read_samples

# For a program that has started it already, and for Windows builds that know no switch.
onnxruntime.disable_telemetry_events()

TEXTS_A_BATCH, ROWS_A_BATCH = 16, 256


class Model:
    """An exported model. `about` is its export.json."""

    def __init__(self, folder: Path = EXPORT_FOLDER) -> None:
        self.about = about = json.loads((Path(folder) / "export.json").read_bytes())
        self.encoding: Any = SimpleNamespace(**about["rows"], reading=Reading(about["names"]))
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.classifier = onnxruntime.InferenceSession(Path(folder, "classifier.onnx"), options)
        if about["takes"] != "features":
            self.encoder = onnxruntime.InferenceSession(Path(folder, "encoder.onnx"), options)
        if about["takes"] == "texts":
            from tokenizers import Tokenizer

            self.tokenizer = Tokenizer.from_file(str(Path(folder, "tokenizer.json")))
            self.counter = Tokenizer.from_str(self.tokenizer.to_str())
            self.counter.no_truncation()
            self.counter.no_padding()

    def predict(self, items: Any) -> tuple[Any, Any]:
        """Give each item's probabilities for `about["classes"]`, and its best cosine to any."""
        probabilities, closeness, _ = self.outputs(as_features(items, self.encoding, self))
        return probabilities, closeness

    def outputs(self, rows: Any) -> list[Any]:
        """Give the rows' probabilities, closeness and familiarity. A blank row has NaN."""
        step = 1 if self.classifier.get_inputs()[0].shape[0] == 1 else ROWS_A_BATCH
        parts = (np.ascontiguousarray(rows[at : at + step]) for at in range(0, len(rows), step))
        found = [self.classifier.run(None, {"features": part}) for part in parts]
        nothing = [np.empty((0, len(self.about["classes"]))), np.empty(0), np.empty(0)]
        outputs = list(map(np.concatenate, zip(*found, strict=True))) or nothing
        for values in outputs:
            values[are_blank(rows, self.encoding)] = np.nan
        return outputs

    def encode_texts(self, texts: Sequence[str], encoding: Any) -> Any:
        limits.check_texts(texts)
        about = self.about
        texts = (
            [prose.readable(text, about["notice"]) for text in texts] if about["piece"] else texts
        )
        cut = [self._pieces(text.encode(errors="replace").decode()) for text in texts]
        pieces = [piece for parts, _ in cut for piece in parts]
        order = np.argsort(list(map(len, pieces)))  # Texts of like length need little padding.
        batches = (order[at : at + TEXTS_A_BATCH] for at in range(0, len(order), TEXTS_A_BATCH))
        found = [self._encoded(self._tokens([pieces[at] for at in batch])) for batch in batches]
        vectors = np.concatenate(found)[order.argsort()]
        rows = prose.pooled(vectors, [sizes for _, sizes in cut], len(encoding.features))
        return np.hstack([rows, prose.word_columns(texts, about["words"])])

    def encode_images(self, images: Sequence[Any], encoding: Any) -> tuple[Any, Any, Any]:
        from tgg.encoders.images import decode, photo_name, warn_left_out

        read, rows = [], [np.empty((0, len(encoding.row_columns)), np.float32)]
        for at, photo in enumerate(images):
            try:
                image = decode(photo, self.about["scales"]).image
            except TggError as reason:
                warn_left_out(photo_name(photo, at), str(reason))
                continue
            read.append(at)
            rows.append(self._encoded({"pixel_values": self._pixels(image)[None]}))
        return np.array(read, int), np.concatenate(rows), np.zeros(len(read), int)

    def _encoded(self, inputs: dict[str, Any]) -> Any:
        wanted = {node.name: inputs[node.name] for node in self.encoder.get_inputs()}
        return self.encoder.run(None, wanted)[0]

    def _pieces(self, text: str) -> tuple[list[str], list[int]]:
        def count(part: str) -> int:
            return len(self.counter.encode(part, add_special_tokens=False).ids)

        most = self.about["piece"]
        return prose.pieces(text, count, most)[:2] if most else ([text], [1])

    def _tokens(self, texts: list[str]) -> dict[str, Any]:
        texts = [self.about["prompt"] + text for text in texts]
        batch = self.tokenizer.encode_batch(
            [t.lower() if self.about["lower"] else t for t in texts]
        )
        return {
            "input_ids": np.array([tokens.ids for tokens in batch], np.int64),
            "attention_mask": np.array([tokens.attention_mask for tokens in batch], np.int64),
            "token_type_ids": np.array([tokens.type_ids for tokens in batch], np.int64),
        }

    def _pixels(self, image: Any) -> Any:
        how = self.about["pixels"]
        size = how["size"] or [int(how["shortest"] * side / min(image.size)) for side in image.size]
        image = image.resize((size[0], size[1]), how["resample"])
        width, height = how["crop"] or size
        left, top = (size[0] - width) // 2, (size[1] - height) // 2
        values = np.asarray(image.crop((left, top, left + width, top + height))) * how["scale"]
        return ((values - how["mean"]) / how["std"]).transpose(2, 0, 1).astype(np.float32)


def answer(about: dict[str, Any], shares: Any, closeness: float, cutoff: float | None) -> list[Any]:
    """Give a prediction and its probability, or "unknown" if `closeness` is below the `cutoff`."""
    if np.isnan(closeness):
        return [None, None]
    if about["thresholds"]:  # Several labels a row.
        given = shares >= np.array(about["thresholds"], np.float32)
        names = [about["classes"][at] for at in np.flatnonzero(given)]
        return [as_cell(names) if names else "", float(np.where(given, shares, 1 - shares).prod())]
    if cutoff is not None and closeness < cutoff:
        return ["unknown", None]
    return [about["classes"][shares.argmax()], float(shares.max())]


def answers(
    model: Model, source: Path, cutoff: float | None, review_below: float | None
) -> Iterator[list[Any]]:
    for batch in read_samples(source, model.encoding, model):
        results = zip(batch.ids, *model.outputs(batch.features), strict=True)
        for key, shares, cosine, familiarity in results:
            name, share = answer(model.about, shares, cosine, cutoff)
            cells = [key, name, share and round(share, 6)]
            if review_below is not None:
                cells.append(share is None or share < review_below or familiarity < 0)
            yield cells


def main(arguments: list[str] | None = None, folder: Path = EXPORT_FOLDER) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path)
    parser.add_argument("--review-below", type=float, metavar="P", help="mark doubtful answers")
    parser.add_argument("--unknown-below", type=float, metavar="COSINE", help='answer "unknown"')
    parser.add_argument("--unknown", action="store_true", help="the same, by the model's threshold")
    parser.add_argument("--text-column", action="append", metavar="NAME")
    parser.add_argument("--path-column", metavar="NAME")
    parser.add_argument("--id-column", metavar="NAME")
    parser.add_argument("--encoding", metavar="NAME", help="of CSV and text files, such as cp1252")
    options, model = parser.parse_args(arguments), Model(folder)
    about, cutoff = model.about, options.unknown_below
    review_below = about["review_below"] if options.review_below is None else options.review_below
    if not (0 <= (review_below or 0) <= 1 and -1 <= (cutoff or 0) <= 1):
        raise TggError("--review-below takes 0 to 1, and --unknown-below takes -1 to 1.")
    if about["thresholds"] and (options.unknown or cutoff is not None):
        raise TggError("--unknown and --unknown-below make no sense with several labels a row.")
    if options.unknown and cutoff is None and (cutoff := about["unknown_below"]) is None:
        raise TggError("this model has no threshold of its own. Give --unknown-below.")
    if cutoff is not None and "unknown" in about["classes"]:
        raise TggError('the model has a class called "unknown". Leave that option off.')
    columns = {role: getattr(options, f"{role}_column") for role in ("text", "path", "id")}
    model.encoding.reading = model.encoding.reading.told(columns, options.encoding)
    rows = answers(model, options.input, cutoff, review_below)
    header = ["id", "prediction", "probability"] + ["review"] * (review_below is not None)
    try:
        append_rows(standard_output(), chain([header, next(rows)], rows))
    except ModuleNotFoundError as error:  # Parquet and Excel each need one more package.
        package = str(error.name).partition(".")[0]
        raise TggError(
            f"{options.input}: reading it needs {package}. Run pip install {package}, or save it "
            "as CSV."
        ) from None


if __name__ == "__main__":
    with plain_errors():
        main()
