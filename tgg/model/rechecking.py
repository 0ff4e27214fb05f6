"""Two questions about a model in use: does its threshold still hold, and is a new one better?"""

from typing import Any

import numpy as np
import pandas as pd

from tgg.core.base.errors import TggError
from tgg.encoders.encoders import Runtime
from tgg.encoders.pins import silenced
from tgg.heads.classifier.classifier import Classifier
from tgg.model.deciding import ask, likeliest
from tgg.read.samples.blanks import Blanks
from tgg.read.samples.labelled import read_labelled
from tgg.read.samples.labels import BLANK
from tgg.read.samples.pile import unlabelled_rows
from tgg.read.samples.samples import class_finder, spelling
from tgg.read.samples.targets import targets_for
from tgg.score.pages.examples import shown_of


def answers_on(classifier: Classifier, runtime: Runtime, source: Any, labels: Any) -> pd.DataFrame:
    """A line for each labelled row, or each test row where there is a split.

    It says whether the model's answer is `right`, and how far it is `trusted`; whether the row was
    `picked`; and whether the model has `learned` its label or its group's, or has `met` it at all.
    """
    encoding, evidence, tables = classifier.encoding, classifier.evidence, []
    targets, find = targets_for(encoding), class_finder(classifier.names)
    blanks = Blanks(encoding, evidence.kept)

    def named(cell: str) -> frozenset[str]:
        names = targets.names(cell, find) if cell else []
        return frozenset(
            spelling(n) if (at := find(n)) is None else classifier.names[at] for n in names
        )

    with silenced("tgg"):  # Scoring has given these warnings.
        for batch in read_labelled(source, encoding, runtime, classifier.names, labels):
            if not len(batch := batch.answered()):
                continue
            blanks.see(batch)
            names, shares = likeliest(classifier, batch.features, ask(classifier, None, None), 1)
            rows, answers = unlabelled_rows(batch), names[:, 0].tolist()
            is_taught = [answer is not None for answer in evidence.answers(rows)]
            shown = {"id": list(batch.ids), "shown": shown_of(batch), "answer": answers}
            facts = {
                "label": [targets.cell(targets.names(cell, find)) for cell in batch.labels],
                "right": [named(a) == named(b) for a, b in zip(answers, batch.labels, strict=True)],
                "trusted": classifier.trusted(batch.features, shares[:, 0]),
                "learned": np.isin(rows.groups, evidence.kept.groups) | is_taught,
                "met": evidence.has_met(rows),
                "picked": batch.picked,
                "digest": rows.digests,
                "is_blank": [cell == BLANK for cell in batch.labels],
                "is_test": [side == "test" for side in batch.splits] or False,
            }
            tables.append(pd.DataFrame(shown, dtype=object).assign(**facts))
    table = pd.concat(tables, ignore_index=True)
    table = table[~table["is_blank"]] if blanks.are_unanswered(batch.place) else table
    return table[table["is_test"]] if table["is_test"].any() else table


def side_by_side(new: pd.DataFrame, old: pd.DataFrame, place: str) -> tuple[pd.DataFrame, int]:
    """The different rows that favour neither model, and how many others there are.

    A row that both have in their piles favours neither.
    """
    both = new.join(old[["answer", "right", "learned", "met"]].add_suffix("_before"), how="inner")
    is_unfair = both["learned"] | both["learned_before"] | both["picked"]
    fair = both[~is_unfair & (both["met"] == both["met_before"])].drop_duplicates("digest")
    if not len(fair):
        raise TggError(
            f"{place}: every row was picked for labelling, or one of the models has learned from "
            "it. To compare them, label new rows from tgg next --random."
        )
    return fair, len(both) - len(fair)
