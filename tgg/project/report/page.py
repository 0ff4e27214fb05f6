"""`tgg report`: one self-contained HTML page, its tables as files, and the suspect labels."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tgg.core.base import layout
from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.layout import REPORT_PAGE, REPORT_SUSPECTS, REPORT_TABLES
from tgg.core.base.params_file import PARAMS, read_settings
from tgg.core.base.settings import Settings
from tgg.core.data.dataset import Info
from tgg.core.data.store import read_classes
from tgg.core.data.summary import data_label
from tgg.core.writing.files import read_json
from tgg.core.writing.outputs import WRITTEN, Output
from tgg.core.writing.privacy import barriers_of
from tgg.heads.several.build.classifier import SeveralLabels
from tgg.heads.several.scores import Labelled
from tgg.heads.storage.model_file import read_model
from tgg.heads.wording import thing_of
from tgg.project.report import contents
from tgg.project.report.figures import curve_figure, run_pictures
from tgg.project.report.published import published_table
from tgg.project.report.run_examples import run_examples, shown_in_source, training_suspects
from tgg.project.report.tables import SPREAD_NOTE, export
from tgg.read.samples.labels import marks_of
from tgg.score.measures.per_class import per_class
from tgg.score.pages.examples import MOST_SUSPECTS_SHOWN, suspects_csv, suspects_line
from tgg.score.pages.labels_page import labels_page
from tgg.score.pages.rendering import render


def write_report(force: bool = False) -> None:
    """Write reports/ for the project in the working directory, from its last run."""
    settings = read_settings()
    for path in (layout.DATASET, layout.PREDICTIONS, layout.TGG_METRICS):
        if not path.exists():
            raise TggError(f"{path} does not exist yet. Run the pipeline first, with: tgg run")
    info, names, _ = read_classes(layout.DATASET)
    make_files = _several_labels_files if info.encoding.several else _one_label_files
    files = make_files(info, names, pd.read_parquet(layout.PREDICTIONS), settings)
    # A file that the user has edited is left, so that a long run does not end in an error.
    output = Output(layout.REPORTS, force, barriers_of(layout.DATASET), WRITTEN)
    theirs = output.users_files(files)
    output.write({name: content for name, content in files.items() if name not in theirs})
    if theirs:
        warn(
            f"{layout.REPORTS}: {some(theirs)} were changed or written by someone else, and are "
            "left as they are. Move them, or replace them with: tgg report --force"
        )
    print(f"Report: {(layout.REPORTS / REPORT_PAGE).resolve()}")


def _one_label_files(
    info: Info, names: list[str], predictions: pd.DataFrame, settings: Settings
) -> dict[str, bytes]:
    labels = pd.read_parquet(layout.DATASET / "train.parquet", columns=["label"])["label"]
    with_rows = set(labels)
    seen = [name in with_rows for name in names]
    tgg, srg = read_json(layout.TGG_METRICS), _read(layout.SRG_METRICS)
    if srg and srg["zsl"] is None and srg["seen_only"] is None:
        srg = {}
    classes = per_class(predictions, dict(zip(names, seen, strict=True)))
    clusters = _read(layout.SRG / "fit.json").get("clusters")
    tables = {
        "scores": contents.scores_table(tgg, srg),
        "gains": contents.gains_table(_read(layout.VALIDATION).get("parts", [])),
        "losses": contents.losses_table(tgg, settings),
        "published": published_table(info, tgg, srg),
        "hardest": contents.hardest_table(classes) if len(classes) else None,
        "srg": contents.srg_table(srg) if srg else None,
        "clusters": contents.clusters_table(names, clusters, seen) if clusters else None,
    }
    studies, remarks = contents.study_tables(settings)
    suspects = training_suspects()
    hardest, doubted = run_examples(info, settings, classes, predictions, suspects)
    page = render(
        "report.html",
        info.encoding.scales,
        generator="tgg report",
        info=info,
        seen=sum(seen),
        unseen=len(seen) - sum(seen),
        train_rows=len(labels),
        test_rows=len(predictions),
        headline=contents.main_scores(tgg),
        notes=dict.fromkeys([*_read(layout.VALIDATION).get("notes", []), *info.notes]),
        hardest=hardest,
        doubted=doubted,
        can_judge=any(row.shown is not None for row in doubted),
        suspects=suspects,
        tables=tables,
        studies=[(study, study.lines and curve_figure(study.lines)) for study in studies],
        remarks=remarks,
        spread_rule=SPREAD_NOTE,
        spread_ratio=_read(layout.DUMMY_METRICS).get("spread_ratio"),
        pictures=run_pictures(tgg),
        # A local path would mean nothing to the page's reader, and may be private.
        params=settings.model_dump_json(indent=1, exclude={"source": True, "words": {"source"}}),
        params_file=PARAMS,
    )
    files = {REPORT_PAGE: page}
    for table in filter(None, [*tables.values(), *studies]):
        for name, text in export(table, data_label(info)).items():
            files[f"{REPORT_TABLES}/{name}"] = text.encode()
    if suspects:
        files[REPORT_SUSPECTS] = suspects_csv(suspects.listed)
    if suspects and (info.encoding.image_encoder or info.encoding.text_rows):
        line = suspects_line(suspects.strong, len(suspects.listed))
        print(f"{line}, in {layout.REPORTS / REPORT_SUSPECTS}. {suspects.scope}")
    return files


def _several_labels_files(
    info: Info, names: list[str], test: pd.DataFrame, settings: Settings
) -> dict[str, bytes]:
    """The page of `tgg score` on the test rows, with suspects among the training rows too."""
    model = read_model(layout.TRAINED)
    assert isinstance(model, SeveralLabels)
    kept, thing = model.evidence.kept, thing_of(model)
    ids = np.append(test["id"], kept.ids)
    scored = np.arange(len(ids)) < len(test)
    rows = pd.DataFrame({"id": ids, "scored": scored, "trained": ~scored})
    truth = np.concatenate([marks_of(test["labels"].tolist(), names), kept.marked]) > 0
    shares = np.vstack([*test["probabilities"], model.held_where_asked])
    labelled = Labelled(model, rows, truth, shares)
    suspect_ids = list(map(str, labelled.suspects["id"]))
    shown = shown_in_source(info, settings, suspect_ids[:MOST_SUSPECTS_SHOWN])
    suspects = labelled.suspects.assign(shown=list(map(shown.get, suspect_ids)))
    words = {"title": data_label(info), "generator": "tgg report", "scales": info.encoding.scales}
    page = labels_page(labelled.figures({}), suspects, thing, info.notes, **words)
    return {REPORT_PAGE: page, REPORT_SUSPECTS: suspects_csv(suspects)}


def _read(path: Path) -> Any:
    return read_json(path) if path.exists() else {}
