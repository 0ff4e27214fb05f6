"""The stages from a data set to a trained TGG, in memory, for the estimator and the studies."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from tgg.core.base.devices import choose_device
from tgg.core.base.settings import Settings
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Dataset
from tgg.core.data.rows import Rows
from tgg.core.space.search import choose_space
from tgg.core.space.space import Space, fit_spaces
from tgg.heads.classifier.classifier import Fitted
from tgg.heads.one.build.fitting import Prepared, fit_classifier
from tgg.paper.graph.class_graph import Neighbours, neighbours_in
from tgg.paper.graph.sources import fold_graph
from tgg.paper.srg.fitting import fit_srg
from tgg.paper.synthesis.dummies import Synthesizer, make_dummies, training_folds
from tgg.paper.synthesis.gan import fit_synthesizer


def spaces_of(dataset: Dataset, settings: Settings) -> dict[str, Space]:
    choice = choose_space(dataset, settings.space, settings.seed)
    return fit_spaces(dataset, choice, settings.space, settings.seed)


def synthesizers_of(spaces: Mapping[str, Space], settings: Settings) -> dict[str, Synthesizer]:
    device = choose_device(settings.device)
    return {
        fold: fit_synthesizer(space, settings.synthesizer, settings.seed, device)
        for fold, space in training_folds(spaces).items()
    }


def graphs_of(
    dataset: Dataset, spaces: Mapping[str, Space], words: Array | None, settings: Settings
) -> dict[str, Neighbours]:
    srg = fit_srg(dataset, spaces, words, settings).graphs if settings.graph.kind == "srg" else {}
    return {
        fold: neighbours_in(fold_graph(dataset.info, space, words, srg.get(fold), settings.graph))
        for fold, space in spaces.items()
    }


def fit_from(
    dataset: Dataset,
    words: Array | None,
    spaces: Mapping[str, Space],
    synthesizers: Mapping[str, Synthesizer],
    settings: Settings,
) -> Fitted:
    """Run the stages after `space`. A generator that is needed and not given is trained."""
    device, has_network = choose_device(settings.device), bool(training_folds(spaces))
    graphs = dict.fromkeys(spaces, Neighbours(np.empty((0, 0), int), np.empty((0, 0))))
    if has_network:  # Nothing else reads a class graph.
        graphs = graphs_of(dataset, spaces, words, settings)

    def dummies(fold: str) -> Rows:
        space = spaces[fold]
        synthesizer = synthesizers.get(fold) or fit_synthesizer(
            space, settings.synthesizer, settings.seed, device
        )
        return make_dummies(synthesizer, space, settings.dummies, settings.seed)

    folds = {
        fold: Prepared(space, graphs[fold], partial(dummies, fold) if has_network else None)
        for fold, space in spaces.items()
    }
    return fit_classifier(dataset, folds, settings, device)


def fit(dataset: Dataset, words: Array | None, settings: Settings) -> Fitted:
    return fit_from(dataset, words, spaces_of(dataset, settings), {}, settings)
