"""The report of a run on data with several labels a row."""

import numpy as np
import pandas as pd

from tgg.core.base import layout
from tgg.core.data.dataset import Info
from tgg.core.data.summary import data_label
from tgg.heads.several.build.classifier import SeveralLabels
from tgg.heads.several.scores import Labelled
from tgg.heads.storage.model_file import read_model
from tgg.project.report.folder import PAGE, SUSPECTS
from tgg.project.report.run_examples import shown_in
from tgg.read.samples.labels import marks_of
from tgg.read.samples.samples import THINGS, kind_of
from tgg.score.pages.examples import MOST_SUSPECTS, suspects_csv
from tgg.score.pages.labels_page import labels_page


def labels_report(info: Info, names: list[str], source: str) -> dict[str, bytes]:
    """The scores are the test rows', and the suspects are among the training rows too."""
    model, test = (
        read_model(layout.TRAINED),
        pd.read_parquet(layout.PREDICTIONS),
    )
    assert isinstance(model, SeveralLabels)
    kept, thing = model.evidence.kept, THINGS[kind_of(info.encoding)]
    ids, held = np.append(test["id"], kept.ids), model.held_where_asked
    scored = np.arange(len(ids)) < len(test)
    rows = pd.DataFrame({"id": ids, "scored": scored, "trained": ~scored})
    truth = np.concatenate([marks_of(test["labels"].tolist(), names), kept.marked]) > 0
    labelled = Labelled(model, rows, truth, np.vstack([*test["probabilities"], held]))
    suspects = labelled.suspects
    shown = shown_in(info, source, list(map(str, suspects["id"].head(MOST_SUSPECTS))))
    suspects = suspects.assign(shown=[shown.get(str(key)) for key in suspects["id"]])
    words = {"title": data_label(info), "generator": "tgg report"}
    page = labels_page(
        labelled.figures({}), suspects, thing, info.notes, scales=info.encoding.scales, **words
    )
    return {PAGE: page, SUSPECTS: suspects_csv(suspects)}
