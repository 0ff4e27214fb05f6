"""`tgg report`: one self-contained HTML page, its tables as files, and the suspect labels."""

from pathlib import Path
from typing import Any

import pandas as pd

from tgg.core.base import layout
from tgg.core.base.errors import TggError
from tgg.core.base.params_file import PARAMS, read_settings
from tgg.core.data.store import read_classes
from tgg.core.data.summary import data_label
from tgg.core.writing.files import read_json
from tgg.project.report import contents
from tgg.project.report.folder import PAGE, SUSPECTS, TABLES, write_reports
from tgg.project.report.labels_report import labels_report
from tgg.project.report.learning_curve import curve_figure
from tgg.project.report.published import published_table
from tgg.project.report.run_examples import run_examples, training_suspects
from tgg.project.report.run_pictures import run_pictures
from tgg.project.report.tables import SPREAD_RULE, export
from tgg.score.measures.per_class import per_class
from tgg.score.pages.examples import suspects_csv, suspects_line
from tgg.score.pages.rendering import render

NEEDED = [layout.DATASET, layout.PREDICTIONS, layout.TGG_METRICS]


def write_report(force: bool = False) -> None:
    settings = read_settings()
    for path in NEEDED:
        if not path.exists():
            raise TggError(f"{path} does not exist yet. Run the pipeline first, with: tgg run")
    info, names, _ = read_classes(layout.DATASET)
    if info.encoding.several:
        write_reports(layout.REPORTS, labels_report(info, names, settings.source), force)
        print(f"Report: {(layout.REPORTS / PAGE).resolve()}")
        return
    labels = pd.read_parquet(layout.DATASET / "train.parquet", columns=["label"])["label"]
    with_rows = set(labels)
    seen = [name in with_rows for name in names]
    tgg, srg = read_json(layout.TGG_METRICS), _read(layout.SRG_METRICS)
    if srg and srg["zsl"] is None and srg["seen_only"] is None:
        srg = {}
    predictions = pd.read_parquet(layout.PREDICTIONS)
    classes = per_class(predictions, dict(zip(names, seen, strict=True)))
    clusters = _read(layout.SRG / "fit.json").get("clusters")
    tables = {
        "scores": contents.scores_table(tgg, srg),
        "gains": contents.gains_table(_read(layout.VALIDATION).get("parts", [])),
        "published": published_table(info, tgg, srg),
        "hardest": contents.hardest_table(classes) if len(classes) else None,
        "srg": contents.srg_table(srg) if srg else None,
        "clusters": contents.clusters_table(names, clusters, seen) if clusters else None,
    }
    studies, remarks = contents.study_tables(settings)
    suspects = training_suspects()
    hardest, doubted = run_examples(info, settings.source, classes, predictions, suspects)
    page = render(
        "report.html",
        info.encoding.scales,
        generator="tgg report",
        info=info,
        seen=sum(seen),
        unseen=len(seen) - sum(seen),
        train_rows=len(labels),
        test_rows=len(predictions),
        headline=contents.headline(tgg),
        notes=dict.fromkeys([*_read(layout.VALIDATION).get("notes", []), *info.notes]),
        hardest=hardest,
        doubted=doubted,
        can_judge=any(row.shown is not None for row in doubted),
        suspects=suspects,
        tables=tables,
        studies=[(study, study.lines and curve_figure(study.lines)) for study in studies],
        remarks=remarks,
        spread_rule=SPREAD_RULE,
        spread_ratio=_read(layout.DUMMY_METRICS).get("spread_ratio"),
        pictures=run_pictures(tgg),
        # A local path would mean nothing to the page's reader, and may be private.
        params=settings.model_dump_json(indent=1, exclude={"source": True, "words": {"source"}}),
        params_file=PARAMS,
    )
    files = {PAGE: page}
    for table in filter(None, [*tables.values(), *studies]):
        for name, text in export(table, data_label(info)).items():
            files[f"{TABLES}/{name}"] = text.encode()
    if suspects:
        files[SUSPECTS] = suspects_csv(suspects.listed)
    write_reports(layout.REPORTS, files, force)
    if suspects and (info.encoding.image_encoder or info.encoding.text_rows):
        line = suspects_line(suspects.strong, len(suspects.listed))
        print(f"{line}, in {layout.REPORTS / SUSPECTS}. {suspects.scope}")
    print(f"Report: {(layout.REPORTS / PAGE).resolve()}")


def _read(path: Path) -> Any:
    return read_json(path) if path.exists() else {}
