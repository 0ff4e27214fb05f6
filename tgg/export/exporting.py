"""`tgg export`: write the files, check them against the model, and only then put them in place."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from tgg.core.base.errors import TggError
from tgg.core.base.vectors import Array
from tgg.core.writing.files import as_json
from tgg.core.writing.outputs import Output
from tgg.encoders.batches import load_model
from tgg.encoders.encoders import Runtime, as_read, encoder_of
from tgg.encoders.pins import Kind, brief_reason
from tgg.export.bundling import write_script
from tgg.export.graphs import write_classifier, write_encoder
from tgg.export.inputs import About, for_photos, for_texts
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.terms.basis import EXAMPLES_TERM, NETWORK, WORDS
from tgg.heads.classifier.terms.catalogue import TERMS
from tgg.heads.storage.model_file import as_files, from_files
from tgg.read.samples.samples import kind_of

FILES_OF_EVERY_EXPORT = ["export.json", "predict.py", "requirements.txt", "classifier.onnx"]
# Floors, not pins: the last ONNX Runtime for Intel Macs is 1.23.
REQUIREMENTS = ["numpy>=2", "onnxruntime>=1.22"]
EXTRA_REQUIREMENTS = {"features": [], "photos": ["pillow>=11.3"], "texts": ["tokenizers>=0.22"]}
# What the reader asks of an `Encoding`.
READER_FIELDS = ("features", "row_columns", "inner", "extra", "text_rows")


def export_model(
    classifier: Classifier,
    runtime: Runtime,
    output: Output,
    review_below: float | None = None,
    small: bool = False,
) -> list[str]:
    """Export the classifier to a folder, and give the sentences to tell the user."""
    if lacking := [name for name in ("onnxruntime", "onnxscript") if not find_spec(name)]:
        raise TggError(f'exporting needs {lacking[0]}. In the clone, run: pip install ".[export]"')
    from tgg.export.checking import check
    from tgg.export.quantising import quantise

    if output.path.is_file():
        raise TggError(f"{output.path}: that is a file. Give a folder for the export.")
    output = replace(output, record=".exported.json", alone=True)
    output.check(FILES_OF_EVERY_EXPORT)
    classifier, takes = from_files(*as_files(classifier)), kind_of(classifier.encoding)
    with output.writing() as draft:
        about, items, vectors = _write_encoder(classifier, runtime, draft, scratch=draft.parent)
        classifier, remarks = _write_classifier(classifier, draft / "classifier.onnx")
        about |= {"review_below": review_below}
        (draft / "export.json").write_bytes(as_json(_about(classifier) | about))
        write_script(draft)
        needs = REQUIREMENTS + EXTRA_REQUIREMENTS[takes]
        needs += ["pillow-heif>=1.1"] * (takes == "photos" and bool(find_spec("pillow_heif")))
        (draft / "requirements.txt").write_text("".join(f"{line}\n" for line in needs))
        if small and items:
            quantise(draft / "encoder.onnx")
        elif small:
            remarks.append("--small changes nothing: it shrinks the encoder, and there is none.")
        if review_below is not None:
            remarks.append(f"It marks answers below {review_below:g} for review.")
        if WORDS in classifier.terms:
            remarks.append("It holds words that several training texts share.")
        checked = check(draft, classifier, items, vectors, small)
        return [*remarks, checked, _privacy_remark(classifier)]


def _about(classifier: Classifier) -> About:
    """Give what export.json says of every model."""
    encoding = classifier.encoding
    rows = {name: getattr(encoding, name) for name in READER_FIELDS}
    return {
        "written_by": "tgg export",
        "takes": kind_of(encoding),
        "classes": classifier.names,
        "unknown_below": classifier.unknown_below if classifier.tells_unknown else None,
        "thresholds": classifier.thresholds,
        "names": encoding.reading.columns,
        "scales": encoding.scales,
        "notice": encoding.notice or (),
        "words": encoding.words,
        # An encoder's name may be a folder of this machine.
        "rows": rows | {"image_encoder": bool(encoding.image_encoder)},
    }


def _write_encoder(
    classifier: Classifier, runtime: Runtime, folder: Path, scratch: Path
) -> tuple[About, list[Any], Array]:
    """Write any encoder. Give its settings, items to check it on, and their true vectors."""
    import torch

    from tgg.export.checking import trial_photos, trial_texts

    if (takes := kind_of(classifier.encoding)) == "features":
        return {}, [], np.empty(0)
    kind: Kind = "image" if takes == "photos" else "text"
    model = load_model(encoder := encoder_of(kind, classifier.encoding, runtime), "cpu")
    items: list[Any] = trial_photos(scratch) if kind == "image" else trial_texts(classifier)
    try:
        if kind == "image":
            about, example = for_photos(model, encoder, items)
        else:
            about, example = for_texts(model, encoder, items[:3], folder)
        write_encoder(model, encoder.pin.layers, example, folder / "encoder.onnx")
    except (NotImplementedError, torch.onnx.OnnxExporterError) as error:
        raise TggError(
            f'the encoder "{encoder.name}" cannot be exported: {brief_reason(error)}. '
            "Fit with another encoder, or use tgg serve."
        ) from None
    read = items if kind == "image" else map(str.encode, as_read(items, classifier.encoding))
    prepared = [model.prepare(item, encoder)[0] for item in read]
    with torch.inference_mode():
        return about, items, model.encode(prepared, encoder.pin.layers)


def _write_classifier(classifier: Classifier, path: Path) -> tuple[Classifier, list[str]]:
    """Write the classifier, without its network if need be. Give what was written, and remarks."""
    import torch

    from tgg.export.checking import trial_rows

    try:
        write_classifier(classifier, path)
    except torch.onnx.OnnxExporterError:
        if NETWORK not in classifier.terms:
            raise
        bare, rows = classifier.weighted({NETWORK: 0}), trial_rows(classifier)
        write_classifier(bare, path)
        first, second = (
            model.logits(rows, model.everyone).argmax(axis=1) for model in (classifier, bare)
        )
        return bare, [
            f"The network cannot be exported, and is left out. That changes the answer for "
            f"{(first != second).mean():.1%} of {len(rows)} rows like the model's own, so score "
            "the export's answers before you rely on a threshold."
        ]
    return classifier, []


def _privacy_remark(classifier: Classifier) -> str:
    """Say whether single rows' features can be read from the export."""
    warning = (
        "The export holds the features of training rows{}. "
        "Share it only with people who may see those."
    )
    with_rows = {name for name, entry in TERMS.items() if entry.holds_rows} | {EXAMPLES_TERM}
    if with_rows & set(classifier.terms):
        return warning.format("")
    if small := int(((classifier.counts > 0) & (classifier.counts < 3)).sum()):
        return warning.format(f", as the means of {small:,} small classes")
    return "The export holds no single row's features: only class means and sums over rows."
