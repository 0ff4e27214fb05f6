"""`tgg report`: one self-contained HTML page, and its tables as files."""

from base64 import b64encode
from pathlib import Path

import pandas as pd
from jinja2 import Environment, StrictUndefined

from tgg import __version__
from tgg.base import layout
from tgg.base.errors import TggError
from tgg.base.files import read_json
from tgg.base.params_file import PARAMS, read_settings
from tgg.evaluation.per_class import per_class
from tgg.protocol.store import read_classes, read_rows
from tgg.protocol.summary import data_label
from tgg.report import contents, figures
from tgg.report.folder import PAGE, TABLES, write_reports
from tgg.report.published import published_table
from tgg.report.tables import SPREAD_RULE, export
from tgg.space.stored import read_spaces

NEEDED = [layout.DATASET, layout.SPACE, layout.DUMMIES, layout.GRAPH, layout.PREDICTIONS]
NEEDED += [layout.TRADE_OFF, layout.TGG_METRICS, layout.DUMMY_METRICS, layout.SRG]


def write_report() -> None:
    settings = read_settings()
    for path in NEEDED:
        if not path.exists():
            raise TggError(f"{path} does not exist yet. Run the pipeline first, with: tgg run")
    info, names, _ = read_classes(layout.DATASET)
    spaces = read_spaces(layout.SPACE)
    trial, seen = spaces["validation"], spaces["final"].fold.seen.tolist()
    tgg = read_json(layout.TGG_METRICS)
    srg = read_json(layout.SRG_METRICS) if layout.SRG_METRICS.exists() else None
    predictions = pd.read_parquet(layout.PREDICTIONS)
    clusters = read_json(layout.SRG / "fit.json")["clusters"]
    tables = {
        "scores": contents.scores_table(tgg, srg),
        "published": published_table(info, tgg, srg),
        "hardest": contents.hardest_table(
            per_class(predictions, dict(zip(names, seen, strict=True)))
        ),
        "srg": contents.srg_table(srg) if srg else None,
        "clusters": contents.clusters_table(names, clusters, seen),
    }
    studies, remarks = contents.study_tables(settings)
    dummies = read_rows(layout.DUMMIES / "validation.parquet", trial.names)
    curve = pd.read_csv(layout.TRADE_OFF)
    pictures = {
        "trade_off": figures.trade_off_figure(curve, tgg["gzsl"]) if len(curve) else b"",
        "dummies": figures.dummies_figure(trial, dummies),
        "graph": (layout.GRAPH / "graph.png").read_bytes(),
        "clusters": (layout.SRG / "clusters.png").read_bytes(),
        "convergence": figures.convergence_figure(pd.read_csv(layout.SRG / "convergence.csv")),
    }
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    page = (
        Environment(autoescape=True, undefined=StrictUndefined)
        .from_string(template)
        .render(
            info=info,
            seen=sum(seen),
            unseen=len(seen) - sum(seen),
            test_rows=len(predictions),
            tables=tables,
            studies=studies,
            remarks=remarks,
            spread_rule=SPREAD_RULE,
            spread_ratio=read_json(layout.DUMMY_METRICS)["spread_ratio"],
            pictures={name: b64encode(content).decode() for name, content in pictures.items()},
            # A local path would mean nothing to the page's reader, and may be private.
            params=settings.model_dump_json(
                indent=1, exclude={"source": True, "words": {"source"}}
            ),
            params_file=PARAMS,
            version=__version__,
        )
    )
    files = {PAGE: page}
    for table in filter(None, [*tables.values(), *studies]):
        files |= {
            f"{TABLES}/{name}": text for name, text in export(table, data_label(info)).items()
        }
    write_reports(layout.REPORTS, {name: text.encode() for name, text in files.items()})
    print(f"Report: {(layout.REPORTS / 'report.html').resolve()}")
