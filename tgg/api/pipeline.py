"""The stages from a data set to a trained TGG, in memory, for the estimator and the studies."""

from collections.abc import Mapping

from tgg.base.devices import choose_device
from tgg.base.settings import Settings
from tgg.base.vectors import Array
from tgg.classifier.classifier import Fitted, Prepared, fit_classifier
from tgg.graph.class_graph import Neighbours, neighbours_in
from tgg.graph.sources import fold_graph
from tgg.protocol.dataset import Dataset
from tgg.space.search import choose_space
from tgg.space.space import Space, fit_spaces
from tgg.srg.fitting import fit_srg
from tgg.synthesis.dummies import Synthesizer, make_dummies
from tgg.synthesis.gan import fit_synthesizer


def spaces_of(dataset: Dataset, settings: Settings) -> dict[str, Space]:
    choice = choose_space(dataset, settings.space, settings.seed)
    return fit_spaces(dataset, choice, settings.space, settings.seed)


def synthesizers_of(spaces: Mapping[str, Space], settings: Settings) -> dict[str, Synthesizer]:
    device = choose_device(settings.device)
    return {
        fold: fit_synthesizer(space, settings.synthesizer, settings.seed, device)
        for fold, space in spaces.items()
    }


def graphs_of(
    dataset: Dataset, spaces: Mapping[str, Space], words: Array | None, settings: Settings
) -> dict[str, Neighbours]:
    srg = fit_srg(dataset, spaces, words, settings) if settings.graph.kind == "srg" else None
    return {
        fold: neighbours_in(
            fold_graph(
                dataset.info,
                space,
                words,
                srg.graphs[fold] if srg else None,
                settings.graph,
            )
        )
        for fold, space in spaces.items()
    }


def prepare(
    spaces: Mapping[str, Space],
    synthesizers: Mapping[str, Synthesizer],
    graphs: Mapping[str, Neighbours],
    settings: Settings,
) -> dict[str, Prepared]:
    return {
        fold: Prepared(
            space,
            make_dummies(synthesizers[fold], space, settings.dummies, settings.seed),
            graphs[fold],
        )
        for fold, space in spaces.items()
    }


def fit_from(
    dataset: Dataset,
    words: Array | None,
    spaces: Mapping[str, Space],
    synthesizers: Mapping[str, Synthesizer],
    settings: Settings,
) -> Fitted:
    folds = prepare(spaces, synthesizers, graphs_of(dataset, spaces, words, settings), settings)
    return fit_classifier(folds, settings, choose_device(settings.device))


def fit(dataset: Dataset, words: Array | None, settings: Settings) -> Fitted:
    spaces = spaces_of(dataset, settings)
    return fit_from(dataset, words, spaces, synthesizers_of(spaces, settings), settings)
