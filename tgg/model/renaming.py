"""Giving a class another name, or merging it into the class that has that name."""

from dataclasses import replace

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import TggError
from tgg.core.base.vectors import unit
from tgg.core.writing.spreadsheet import as_typed
from tgg.encoders.encoders import Runtime
from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier
from tgg.model.deciding import labels_of
from tgg.model.teaching import Teaching
from tgg.read.classes.descriptions import is_code, name_vectors
from tgg.read.samples.samples import class_finder, pile_label

SAME_VECTOR_COSINE = 0.995  # Room for another precision.


def renamed(classifier: Classifier, old: str, new: str, runtime: Runtime) -> Classifier:
    (label,), new = labels_of(classifier.names, old), as_new_name(new)
    if (target := class_finder(classifier.names)(new)) not in (None, label):
        moved = replace(classifier, evidence=classifier.evidence.with_rows_moved(label, target))
        merged = head_for(classifier.encoding).remove(moved, np.array([label]), False)
        return merged.edited_from(classifier)
    if pile_label(new):
        raise TggError(f'"{new}" marks rows of no class. Choose another name, or use tgg remove.')
    return _with_vectors_of_name(_with_name(classifier, label, new), classifier, label, runtime)


def as_new_name(typed: str) -> str:
    if not (name := as_typed(" ".join(str(typed).split()))):
        raise TggError("the new name is blank. Give the class a name.")
    limits.check("the class's name", "characters", len(name), limits.NAME_CHARACTERS)
    return name


def _with_name(classifier: Classifier, label: int, new: str) -> Classifier:
    """Nothing is built again, so every answer stays."""
    evidence, trained, old = classifier.evidence, classifier.trained, classifier.names[label]
    names = {name: new if name == old else name for name in classifier.names}
    return replace(
        classifier,
        evidence=replace(evidence, dataset=replace(evidence.dataset, names=[*names.values()])),
        trained=trained and replace(trained, names=[names.get(n, n) for n in trained.names]),
        followed=classifier.followed.renamed(names),
        edited=True,
    )


def _with_vectors_of_name(
    classifier: Classifier, before: Classifier, label: int, runtime: Runtime
) -> Classifier:
    """Encode the new name wherever the old one was, unless it is a code. A description stays."""
    encoding, description = classifier.encoding, classifier.evidence.dataset.descriptions[label]
    is_shared, is_by_text = encoding.shared == "names", not encoding.columns
    if not (encoding.text_encoder and (is_shared or is_by_text)) or is_code(
        classifier.names[label]
    ):
        return classifier
    old, new = name_vectors([before.names[label], classifier.names[label]], encoding, runtime)
    was_name = is_by_text and unit(description) @ unit(old) > SAME_VECTOR_COSINE
    teaching = Teaching(classifier, runtime)
    teaching.vectors(label, new if was_name else description, new if is_shared else None)
    return replace(teaching.finish(), followed=classifier.followed)
