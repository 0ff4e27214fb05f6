"""A model's verdict on each of a stream of labelled rows. No row is judged by its own label."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from tgg.core.base.errors import TggError
from tgg.core.base.vectors import Array, blocks, positions
from tgg.core.data.rows import Rows
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.one.build.building import build
from tgg.heads.one.build.held_out import held_out
from tgg.score.measures.scorecard import UNKNOWN_LABEL
from tgg.score.measures.suspects import Suspects, against_labels

# A table with the columns id, shown, given (the label as written), label (its number, or
# UNKNOWN_LABEL), is_test and picked (for labelling, so not at random); and the rows.
Batch = tuple[pd.DataFrame, Rows]
# All that is held of every row: 23 bytes.
VERDICT = {"label": "i4", "guess": "i4", "confidence": "f4", "trusted": "f4", "closeness": "f4"}
VERDICT |= {"is_test": "?", "trained_on": "?", "fair": "?"}
MISTAKE = ["number", "id", "shown", "given", "label", "guess", "confidence", "trusted"]
MISTAKE += ["is_test", "fair"]


@dataclass(frozen=True)
class Judged:
    """`verdicts` has every row but those `passed_over`, which could not be held out.

    A `fair` row was not picked, and the model has learned nothing from it or from its group.
    `suspects` and `mistakes` have their rows' ids.
    """

    verdicts: pd.DataFrame
    suspects: pd.DataFrame
    mistakes: pd.DataFrame
    passed_over: int


def judge(classifier: Classifier, batches: Iterable[Batch]) -> Judged:
    """Give each row the model's verdict. A row that the model keeps gets its held-out scores, and
    any other training row those of a model of the kept rows alone.
    """
    allowed = classifier.everyone
    evidence, suspects = classifier.evidence, Suspects(len(classifier.encoding.features))
    verdicts, mistakes, waiting, done = [], [], [], 0

    of_kept_rows = cache(lambda: build(evidence.of_kept_rows(), classifier.recipe))

    def gather(table: pd.DataFrame, features: Array, shares: Array, closeness: Any) -> None:
        table = _with_verdicts(table, shares).assign(closeness=closeness)
        table["trusted"] = classifier.trusted(features, table["confidence"].to_numpy())
        verdicts.append(table[list(VERDICT)].astype(VERDICT).to_records(index=False))
        mistakes.append(table.loc[table["label"] != table["guess"], MISTAKE])
        known = table["label"].to_numpy() != UNKNOWN_LABEL
        suspects.add(table[known], classifier.encoding.last_vectors(features)[known])

    for table, rows in batches:
        places, taught = evidence.find(rows), evidence.labels_of(rows)
        table = table.assign(fair=~table["picked"] & ~evidence.has_met(rows), kept=places)
        table = table.assign(number=np.arange(done, done + len(table)), trained_on=taught >= 0)
        done, new = done + len(table), np.flatnonzero(taught < 0)
        waiting += [table[places >= 0]] * bool((places >= 0).any())
        for block in blocks(len(new), len(allowed)):
            part = rows.features[new[block]]
            shares = classifier.probabilities(part, allowed)
            gather(table.iloc[new[block]], part, shares, classifier.closeness(part, allowed))
        # Rows that have groups may share them with kept rows, and the model cannot tell which.
        can_judge = evidence.dataset.seen & (not evidence.rest.grouped)
        rest = np.flatnonzero((places < 0) & (taught >= 0) & can_judge[taught])
        for block in blocks(len(rest), len(allowed)):
            part = rows.features[rest[block]]
            shares = of_kept_rows().probabilities(part, allowed)
            gather(table.iloc[rest[block]], part, shares, np.nan)
    table = pd.concat(waiting or [pd.DataFrame()])
    for trial in held_out(classifier.evidence, classifier.recipe) if waiting else ():
        for rows, shares in trial.probabilities():
            places = positions(table["kept"].to_numpy(), rows.ids)
            found = np.flatnonzero(places >= 0)
            for block in blocks(len(found), len(allowed)):
                held = places[found[block]]
                # Each fold has a whitening of its own, so its cosines are not the model's.
                gather(table.iloc[found[block]], rows.features[held], shares[held], np.nan)
    if not verdicts:
        raise TggError(
            "the model was fitted on all these rows, and none of them can be held out from it, "
            "so none can be judged. Score other rows."
        )
    found = pd.DataFrame(np.concatenate(verdicts))
    wrong = pd.concat([part for part in mistakes if len(part)] or mistakes[:1])
    return Judged(found, suspects.ranked(), wrong.sort_values("number"), done - len(found))


def judge_kept(classifier: Classifier) -> Judged:
    kept = classifier.evidence.kept
    table = pd.DataFrame({"id": kept.ids, "label": kept.labels, "is_test": False})
    return judge(classifier, [(table.assign(shown=None, given="", picked=False), kept)])


def _with_verdicts(rows: pd.DataFrame, probabilities: Array) -> pd.DataFrame:
    rivals, odds = against_labels(probabilities, rows["label"].to_numpy())
    guesses, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    return rows.assign(guess=guesses, confidence=confidence, rival=rivals, odds=odds)
