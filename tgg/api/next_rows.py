"""`tgg next`: the rows of a pile that are most worth labelling, as a table to fill in."""

from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd

from tgg.api.examples import pile_for
from tgg.api.ranking import ask, cores_for, likeliest
from tgg.base import limits
from tgg.base.errors import TggError, warn
from tgg.base.files import atomic, check_replaceable
from tgg.base.spreadsheet import write_csv
from tgg.classifier.classifier import Classifier
from tgg.curation.cover import herd
from tgg.curation.picking import candidates_in
from tgg.curation.sheet import listable, sheet_of
from tgg.encoders.encoders import Runtime
from tgg.readers.samples.pile import unlabelled_rows
from tgg.readers.samples.sample_table import read_labels
from tgg.readers.samples.samples import PICKED, SUGGESTED
from tgg.readers.tables.tables import read_chunks


def next_rows(
    classifier: Classifier,
    runtime: Runtime,
    source: Any,
    count: int,
    output: Path | None,
    force: bool,
) -> pd.DataFrame:
    if not isinstance(count, Integral) or not 1 <= count <= limits.PICKS:
        raise TggError(f"{count!r} rows were asked for. Ask for 1 to {limits.PICKS:,} at a time.")
    if output:
        _check_output(output, force)
    pile = listable(pile_for(classifier, source, runtime))
    rows = unlabelled_rows(pile)
    with cores_for(classifier):
        candidates = candidates_in(rows, classifier, rows.take(slice(0)))
    if candidates is None:
        raise TggError(f"{pile.place}: the model has a label for every row. Give another pile.")
    picks = herd(candidates.cover, candidates.doubts, int(count))
    if len(picks) < count:
        warn(f"{pile.place}: only {len(picks):,} different rows are left to label.")
    chosen, encoding = pile.take(candidates.places[picks]), classifier.encoding
    suggested = likeliest(classifier, chosen.features, ask(classifier, None, None), 1)[0][:, 0]
    table = pd.DataFrame(
        sheet_of(chosen, suggested.tolist(), encoding.row_columns, encoding.several)
    )
    if output and output.suffix.lower() == ".csv":
        write_csv(output, list(table), table.itertuples(index=False))
    elif output:
        with atomic(output) as draft:
            table.to_parquet(draft, index=False)
    return table


def _check_output(output: Path, force: bool) -> None:
    if output.suffix.lower() not in (".csv", ".parquet"):
        raise TggError(f"{output}: rows to label are written as .csv or .parquet. Use either.")
    check_replaceable(output, "an unanswered table of rows to label", _is_unanswered, force)


def _is_unanswered(path: Path) -> bool:
    chunks = read_chunks(path, ["label", "labels"])
    return all(
        SUGGESTED in own and PICKED not in own and not any(read_labels(own)["labels"])
        for own in chunks
    )
