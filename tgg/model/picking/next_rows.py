"""`tgg next`: the rows of a pile that are most worth labelling, as a table to fill in."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from tgg.core.base import limits
from tgg.core.base.errors import TggError, warn
from tgg.core.base.vectors import Array
from tgg.core.writing.outputs import Output
from tgg.core.writing.spreadsheet import save_csv
from tgg.encoders.encoders import Runtime
from tgg.heads.classifier.classifier import Classifier
from tgg.model.deciding import ask, likeliest
from tgg.model.examples import pile_for
from tgg.model.picking.picking import are_open, candidates_in, chosen_rows
from tgg.model.picking.rare import RareRows
from tgg.model.picking.search import best_rows, phrase_scores, phrase_vector
from tgg.model.picking.sheet import listable, sheet_of
from tgg.read.samples.inputs import sample_batches
from tgg.read.samples.pile import unlabelled_rows, whole_pile
from tgg.read.samples.samples import PICKED, SAMPLED, SUGGESTED, Samples, encoded, without_blanks
from tgg.read.samples.targets import targets_for

# Not a seed that users draw with, or the sample would be the rows that they have labelled.
SAMPLE_SEED = 7_919
SPARE_ROWS = 1_000  # For photos that cannot be read, and copies of labelled rows.


def next_rows(
    classifier: Classifier,
    runtime: Runtime,
    source: Any,
    count: int,
    output: Output | None,
    like: str | None,
    random: bool = False,
) -> pd.DataFrame:
    if not isinstance(count, Integral) or not 1 <= count <= limits.PICKS:
        raise TggError(f"{count!r} rows were asked for. Ask for 1 to {limits.PICKS:,} at a time.")
    if output:
        _check_output(output)
    source = list(source) if isinstance(source, Iterator) else source
    encoding = classifier.encoding
    if random and like is not None:
        raise TggError("give --like or --random. Not both.")
    if random:
        chosen = _drawn(classifier, runtime, source, int(count))
    elif like is None:
        chosen = _most_useful(classifier, runtime, source, int(count))
    else:
        chosen = _most_like(classifier, runtime, source, int(count), like)
    if not len(chosen):
        raise TggError(f"{chosen.place}: the model has a label for every row. Give another pile.")
    if len(chosen) < count:
        warn(f"{chosen.place}: only {len(chosen):,} different rows are left to label.")
    suggested = likeliest(classifier, chosen.features, ask(classifier, None, None), 1)[0][:, 0]
    sheet = sheet_of(chosen, suggested.tolist(), encoding.row_columns, targets_for(encoding))
    table = pd.DataFrame(sheet)
    if random:  # A suggestion would sway the person, and so hide the model's mistakes.
        table = table.drop(columns=SUGGESTED).assign(**{PICKED: SAMPLED})
    if output:
        with output.writing() as draft:
            if output.path.suffix.lower() == ".csv":
                save_csv(draft, [list(table), *table.itertuples(index=False)])
            else:
                table.to_parquet(draft, index=False)
    return table


def _most_useful(classifier: Classifier, runtime: Runtime, source: Any, count: int) -> Samples:
    encoding, pile = pile_for(classifier, source, runtime)
    rare = pile.take([])
    with classifier.sharing_cores():
        if pile.sampled_from:
            search = RareRows(pile, encoding, classifier)
            for batch in whole_pile(source, encoding, runtime):
                search.see(batch)
            rare = listable(search.found())
        rows = unlabelled_rows(pile := listable(pile).joined(rare))
        candidates = candidates_in(rows, classifier, rows.take(slice(0)), len(rare))
    if candidates is None:
        return pile.take([])
    return pile.take(candidates.places[chosen_rows(candidates, count, candidates.leads[:0])])


def _drawn(classifier: Classifier, runtime: Runtime, source: Any, count: int) -> Samples:
    """A fair sample of the rows that the model has no label for. Each copy of a row has its own
    chance, and a larger sample starts with a smaller one.
    """
    encoding, kept, drawn = classifier.encoding, list[Samples](), np.empty(0)
    most = count + classifier.evidence.size + len(classifier.evidence.pile) + SPARE_ROWS
    random = np.random.default_rng(SAMPLE_SEED)
    for batch in filter(len, map(without_blanks, sample_batches(source, encoding))):
        drawn = np.append(drawn, random.random(len(batch)))
        stay = np.argsort(drawn)[:most]
        kept, drawn = [Samples.joined(*kept, batch).take(stay)], drawn[stay]
    if not kept:
        raise TggError("the pile has no rows. Give photos, texts or a table.")
    rows, found, start = listable(kept[0]), list[Samples](), 0
    while (lacking := count - sum(map(len, found))) and start < len(rows):
        end = min(start + max(lacking, start // 4), len(rows))
        piece, start = encoded(rows.take(range(start, end)), encoding, runtime), end
        is_open = are_open(unlabelled_rows(piece), classifier) if len(piece) else np.empty(0)
        found.append(piece.take(np.flatnonzero(is_open)[:lacking]))
    return Samples.joined(*found)


def _most_like(
    classifier: Classifier, runtime: Runtime, source: Any, count: int, phrase: str
) -> Samples:
    encoding = classifier.encoding
    vector = phrase_vector(phrase, encoding, runtime)

    def score(batch: Samples) -> Array:
        is_open = are_open(unlabelled_rows(batch), classifier)
        return np.where(is_open, phrase_scores(batch, phrase, vector, encoding), -np.inf)

    return best_rows(map(listable, whole_pile(source, encoding, runtime)), score, count)


def _check_output(output: Output) -> None:
    if output.path.suffix.lower() not in (".csv", ".parquet"):
        raise TggError(f"{output.path}: rows to label are written as .csv or .parquet. Use either.")
    output.check()
