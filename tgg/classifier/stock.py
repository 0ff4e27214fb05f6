"""The rows and descriptions that a model keeps, and fitting it again on them in closed form.

A network that is on is not trained again, so its projection stays as it is.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch

from tgg.base.settings import Settings
from tgg.base.vectors import Array, class_sums
from tgg.classifier import assembly
from tgg.classifier.calibration import fixed_calibration
from tgg.classifier.classifier import Classifier
from tgg.classifier.fitting import fit_classifier
from tgg.classifier.workshop import Prepared
from tgg.graph.class_graph import extended, nearest_graph
from tgg.protocol.dataset import Column, Dataset, Encoding, Info, Rows, numbered_rows
from tgg.space.geometry import centring, fit_geometry, whitening_for
from tgg.space.names import Described
from tgg.space.search import choose_space, fixed_choice
from tgg.space.space import fit_spaces
from tgg.space.whitening import fit_projection

# Settings are chosen again once there are this many times the rows that they were chosen on.
RETUNE_GROWTH = 2
# Rows that are fed back are often unusual, so an anchor from attributes counts as this many.
ANCHOR_WEIGHT = 4.0


@dataclass(frozen=True)
class Stock:
    """All that a model is fitted again from. `sums` are in its present projection."""

    described: Described
    kept: Rows
    taught: Array
    counts: Array
    sums: Array


def stock_of(classifier: Classifier) -> Stock:
    known = classifier.known
    return Stock(classifier.described, classifier.kept, known.taught, known.counts, known.sums)


def without_rows(stock: Stock, classifier: Classifier, gone: Array) -> Stock:
    """`gone` marks kept rows of `classifier`, which must be the stock's too."""
    rows, classes = classifier.rows.take(gone), len(stock.counts)
    counts = stock.counts - np.bincount(rows.labels, minlength=classes)
    sums = (stock.sums - class_sums(rows.features, rows.labels, classes)) * (counts > 0)[:, None]
    return Stock(stock.described, stock.kept.take(~gone), stock.taught[~gone], counts, sums)


def refitted(classifier: Classifier, stock: Stock) -> Classifier:
    """The same settings on another stock."""
    recipe, known = classifier.recipe, classifier.known
    assert recipe
    described, kept, counts, sums = stock.described, stock.kept, stock.counts, stock.sums
    projection, calibration = known.geometry.projection, known.calibration
    offsets: Rows | None = numbered_rows(known.dummy_labels, known.dummies)
    if not recipe.tuned_rows:
        choice = fixed_choice(_as_dataset(stock), recipe.space)
        recipe = recipe.model_copy(update={"choice": choice})
        calibration = fixed_calibration(described, counts, choice.vote)
    same_rows = kept is classifier.kept and recipe.tuned_rows
    if not classifier.network and len(kept) == counts.sum() and not same_rows:
        whitening = whitening_for(recipe.choice, recipe.space, described.shared)
        projection, offsets = fit_projection(kept, whitening, centring(kept, described)), None
        sums = class_sums(projection(kept.features), kept.labels, len(counts))
    geometry = fit_geometry(projection, sums, counts, described, recipe.choice, recipe.space)
    if recipe.tuned_rows and not described.shared:
        geometry = replace(geometry, anchor_weight=ANCHOR_WEIGHT)
    grown = assembly.assemble(
        geometry, described, sums, counts, kept, known.graph, recipe, calibration, offsets
    )
    vectors = grown.known.prototypes.vectors
    graph = extended(known.graph, vectors) if classifier.network else nearest_graph(vectors)
    return assembly.with_single_rows(
        assembly.with_known(grown, graph=graph, network=classifier.network)
    )


def with_rows(stock: Stock, classifier: Classifier, rows: Rows, insist: bool) -> Stock:
    if insist:
        latest = {row.tobytes(): at for at, row in enumerate(rows.features)}
        rows = rows.take(np.sort(list(latest.values())))
        copies = np.array([row.tobytes() in latest for row in stock.kept.features], bool)
        stock = without_rows(stock, classifier, copies)
    ids = np.array(list(map(str, rows.ids.tolist())), object)
    groups = np.unique(rows.groups, return_inverse=True)[1] + stock.kept.groups.max(initial=0) + 1
    kept = stock.kept.joined(Rows(ids, rows.labels, rows.features, groups))
    marks = np.concatenate([stock.taught, np.full(len(rows), insist)])
    keep, classes = assembly.rows_to_keep(kept.labels, marks), len(stock.counts)
    counts = stock.counts + np.bincount(rows.labels, minlength=classes)
    sums = stock.sums + class_sums(classifier.project(rows.features), rows.labels, classes)
    return Stock(stock.described, kept.take(keep), marks[keep], counts, sums)


def retuned(classifier: Classifier, stock: Stock) -> Classifier | None:
    recipe = classifier.recipe
    assert recipe
    whole = len(stock.kept) == stock.counts.sum() and stock.described.known.all()
    whole = whole and not np.isnan(stock.described.named).any()
    if classifier.network or not whole or len(stock.kept) <= RETUNE_GROWTH * recipe.tuned_rows:
        return None
    dataset = _as_dataset(stock)
    choice = choose_space(dataset, recipe.space, recipe.seed)
    folds = {
        n: Prepared(s) for n, s in fit_spaces(dataset, choice, recipe.space, recipe.seed).items()
    }
    settings = Settings(seed=recipe.seed, space=recipe.space, train=recipe.train)
    return replace(fit_classifier(folds, settings, torch.device("cpu")).classifier, kept=stock.kept)


def _as_dataset(stock: Stock) -> Dataset:
    described = stock.described
    # Descriptions count as text in the rows' space only where the encoding lists no attribute.
    columns = [] if described.blended else [Column(name="", kind="number")]
    encoding = Encoding(features=[], columns=columns)
    return Dataset(
        Info(name="the model", features="", descriptions="", splits="", encoding=encoding),
        list(map(str, range(len(stock.counts)))),
        described.descriptions,
        replace(stock.kept, ids=np.arange(len(stock.kept))),
        described.named if described.shared else None,
    )
