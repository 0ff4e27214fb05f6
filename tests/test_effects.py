"""Each part of the method earns a useful amount on data made for it, and is off where it cannot."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score

from tests.made_up import named_toy, one_fold, quick, toy, toy_classifier, toy_spaces
from tgg.core.base.errors import TggError
from tgg.core.base.vectors import class_means, softmax, unit
from tgg.core.data.rows import numbered_rows
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.terms import kernel, shift
from tgg.heads.classifier.terms.basis import Queries
from tgg.heads.one.build import instance_graph, pipeline
from tgg.heads.one.build.building import build
from tgg.heads.one.build.growth import taught
from tgg.heads.one.build.transductive import together
from tgg.heads.one.evaluation import evaluate, inductive
from tgg.model.fitting import model_of

pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains")
LEARNING = {"train.steps": 50, "train.check_every": 50, "train.gate_learning_rate": 0.15}
NETWORK_ALONE = LEARNING | {"train.rows": False, "train.shots": 16, "train.ways": 16}


@cache
def clustered():
    """Every class has three looks, each a noisy cluster of its own."""
    fetched, random = toy(24, 8, 60, 64, 2.5), np.random.default_rng(0)
    looks = random.normal(size=(32, 3, 64))
    looks = 0.7 * fetched.dataset.train.features.std() * (looks - looks.mean(axis=1, keepdims=True))

    def spread(rows):
        features = rows.features + looks[rows.labels, random.integers(3, size=len(rows))]
        return replace(rows, features=features.astype(np.float32))

    return replace(fetched.dataset, train=spread(fetched.dataset.train)), spread(fetched.test)


@cache
def on_clusters(**changes):
    dataset, test = clustered()
    with one_fold():
        fitted = pipeline.fit(dataset, None, quick().changed(NETWORK_ALONE | changes))
    metrics = inductive(fitted.classifier, test).metrics
    return fitted, (metrics["seen_only"] + metrics["gzsl"]["hm"]) / 2


def accuracy(classifier, rows, how=Classifier.probabilities):
    guesses = how(classifier, rows.features, classifier.everyone).argmax(1)
    return 100 * balanced_accuracy_score(rows.labels, guesses)


def test_the_graph_of_single_rows_clearly_beats_the_nearest_anchor():
    fitted, ours = on_clusters()
    _, prototypes_only = on_clusters(**{"train.shots": 0, "train.switch_off": False})
    _, plain = on_clusters(**{"train.steps": 0, "train.shots": 0})
    assert fitted.classifier.trained
    assert ours > max(plain, prototypes_only) + 10


def test_switching_the_learned_layers_off_costs_accuracy():
    _, without = on_clusters(
        **{"train.aggregation": False, "train.gcn": False, "train.switch_off": False}
    )
    _, untrained = on_clusters(**{"train.steps": 0, "train.switch_off": False})
    assert on_clusters()[1] > max(without + 1, untrained + 5)


def test_the_layers_gates_open():
    gates = [
        abs(hop.revise.opening.item()) for hop in on_clusters()[0].classifier.trained.network.hops
    ]
    assert max(gates) > 0.1


@pytest.mark.parametrize("name", ["lambda1", "lambda2"])
def test_each_extra_loss_is_lowered_by_its_weight(name):
    loss = {"lambda1": "dual", "lambda2": "kernel"}[name]
    # Each alone, since the two pull the edges different ways.
    settings = quick(seed=1).changed(LEARNING | {"train.steps": 25, "lambda1": 0, "lambda2": 0})
    with one_fold():
        off, on = (
            pipeline.fit(toy().dataset, None, settings.changed({name: weight}))
            for weight in (0, 0.5)
        )
    assert on.network.losses[loss] < 0.98 * off.network.losses[loss]
    assert on.validation["network"]["loss"] != pytest.approx(
        off.validation["network"]["loss"], abs=1e-4
    )


def test_the_regressions_on_single_rows_win_on_clusters():
    fitted, ours = on_clusters(**{"train.steps": 0, "train.shots": 0, "train.rows": True})
    _, without = on_clusters(**{"train.steps": 0, "train.shots": 0})
    assert fitted.classifier.weights["kernel"] > 0.5
    assert ours > without + 5


def test_a_harmful_network_is_switched_off_and_still_reported():
    harmful = quick(train__residual=False, train__steps=2, train__rows=False)
    fitted = pipeline.fit(toy().dataset, None, harmful)
    metrics = inductive(fitted.classifier, toy().test).metrics
    assert fitted.validation["network"]["hm"] < fitted.validation["hm"] - 5
    assert any("network is switched off" in note for note in fitted.notes)
    assert (metrics["zsl"], metrics["gzsl"]["hm"]) == (
        metrics["baseline"]["zsl"],
        metrics["baseline"]["hm"],
    )


def test_one_feature_column_is_fitted_with_no_network():
    dataset = toy().dataset
    dataset = replace(
        dataset, train=replace(dataset.train, features=dataset.train.features[:, :1].copy())
    )
    assert pipeline.fit(dataset, None, quick(train__switch_off=False)).classifier.trained is None


def basis_of(rows, prototypes, **more):
    return SimpleNamespace(rows=rows, prototypes=SimpleNamespace(vectors=prototypes), **more)


def test_the_kernel_regression_is_scikit_learns():
    random = np.random.default_rng(0)
    rows = numbered_rows(np.arange(60) % 4, unit(random.normal(size=(60, 6))).astype(np.float32))
    centres, queries = class_means(rows.features, rows.labels, 4), unit(random.normal(size=(5, 6)))
    ridge = KernelRidge(alpha=kernel.RIDGE, kernel="rbf", gamma=0.5)
    ways = ridge.fit(rows.features, centres[rows.labels] - rows.features).predict(queries)
    ours = kernel.Kernel.fit(basis_of(rows, unit(centres), centres=centres))(Queries(None, queries))
    np.testing.assert_allclose(ours, kernel.WEIGHT * ways @ unit(centres).T, atol=1e-3)


def test_the_softmax_shift_is_where_its_loss_is_flat(monkeypatch):
    monkeypatch.setattr(shift, "STEPS", 100)
    random = np.random.default_rng(0)
    rows = numbered_rows(np.arange(60) % 4, unit(random.normal(size=(60, 6))).astype(np.float32))
    prototypes = unit(class_means(rows.features, rows.labels, 4))
    real, dummies = rows.take(slice(56)), rows.take(slice(56, None))
    found = shift.Shift.fit(basis_of(real, prototypes, dummies=dummies, anchor_weight=6)).shift

    def loss(moved):
        shares = softmax(10 * rows.features @ (prototypes + moved).T)[range(60), rows.labels]
        surprise = np.average(-np.log(shares), weights=[1] * 56 + [6] * 4)
        return surprise + shift.PENALTY * (moved**2).sum(axis=1).mean()

    nearby = found + 0.01 * random.normal(size=(50, *found.shape))
    assert loss(found) < min(map(loss, nearby))


def with_rows(count, classes=24):
    dataset = named_toy().dataset
    place = np.arange(len(dataset.train)) % 24
    return replace(
        dataset, train=dataset.train.take((place < count) & (dataset.train.labels < classes))
    )


def test_names_alone_are_the_encoder_and_every_amount_of_labels_does_better():
    test, named = named_toy().test, named_toy().dataset.named
    fits = [pipeline.fit(with_rows(count), None, quick()) for count in (0, 1, 4, 24)]
    scores = [accuracy(fitted.classifier, test) for fitted in fits]
    np.testing.assert_array_equal(
        fits[0].classifier.scores(test.features).argmax(1),
        (test.features @ unit(named).T).argmax(1),
    )
    assert scores[0] < scores[1] < min(scores[2:]) - 2
    assert "encoder alone" in fits[0].notes[0]
    assert "fixed on other data" in fits[1].notes[0]


@pytest.mark.parametrize(("count", "classes"), [(1, 1), (8, 1), (2, 3), (8, 6)])
def test_a_few_classes_with_rows_do_not_spoil_the_rest(count, classes):
    alone, ours = (
        pipeline.fit(with_rows(n, classes), None, quick()).classifier for n in (0, count)
    )
    assert accuracy(ours, named_toy().test) > accuracy(alone, named_toy().test) - 2


def test_the_prior_and_the_vote_each_help_where_few_classes_teach():
    def zsl(prior, vote):
        settings = quick(space__prior=prior, space__vote=[vote])
        return inductive(
            pipeline.fit(with_rows(8, 5), None, settings).classifier, named_toy().test
        ).metrics["zsl"]

    assert min(zsl(True, 0), zsl(False, 1.0)) > zsl(False, 0) + 10


@pytest.mark.parametrize("useless", ["names", "attributes"])
def test_validation_weighs_names_against_attributes(useless):
    dataset = replace(
        toy().dataset, named=named_toy(30 if useless == "names" else 0.3).dataset.named
    )
    if useless == "attributes":
        dataset = replace(dataset, descriptions=np.roll(dataset.descriptions, 5, axis=0))
    classifier = pipeline.fit(dataset, None, quick(space__folds=3)).classifier
    assert inductive(classifier, toy().test).metrics["zsl"] > 75


def test_attributes_need_seen_classes_unless_every_class_has_rows():
    dataset = toy().dataset
    few = replace(dataset, train=dataset.train.take(dataset.train.labels < 2))
    with pytest.raises(TggError, match="only 2 classes have training rows"):
        model_of(few, quick())
    both = replace(few, names=few.names[:2], descriptions=few.descriptions[:2])
    assert (
        accuracy(
            pipeline.fit(both, None, quick()).classifier, toy().test.take(toy().test.labels < 2)
        )
        > 90
    )


@pytest.mark.parametrize("count", [0, 24])
def test_rows_together_help_and_are_safe_in_odd_batches(count):
    classifier = pipeline.fit(with_rows(count), None, quick()).classifier
    rows, random = named_toy().test, np.random.default_rng(0)
    rows = rows if count else rows.joined(named_toy().dataset.train)

    def gain(batch):
        return accuracy(classifier, rows.take(batch), together) - accuracy(
            classifier, rows.take(batch)
        )

    fours = [np.isin(rows.labels, random.choice(32, 4, replace=False)) for _ in range(30)]
    smalls = [random.choice(len(rows), 20, replace=False) for _ in range(30)]
    skewed = [
        random.random(len(rows)) < 2 / (1 + random.permutation(32))[rows.labels] for _ in range(6)
    ]
    assert gain(slice(None)) > 2
    assert min(np.mean(list(map(gain, batches))) for batches in (fours, smalls, skewed)) > -3


def test_a_transductive_step_that_is_off_changes_nothing():
    classifier = pipeline.fit(toy().dataset, None, quick()).classifier
    calibration = replace(classifier.calibration, transductive=False)
    off = build(classifier.evidence, classifier.recipe.but(calibration=calibration))
    metrics = evaluate(off, toy().test, [], 1, 0).metrics
    assert metrics["transductive"]["zsl"] == metrics["zsl"]
    assert accuracy(off, toy().test, together) == accuracy(off, toy().test)


def test_one_example_of_each_unseen_class_does_no_harm():
    classifier, test = pipeline.fit(toy().dataset, None, quick()).classifier, toy().test
    first = np.unique(test.labels, return_index=True)[1][24:]
    rest = test.take(np.setdiff1d(np.arange(len(test)), first))
    assert accuracy(taught(classifier, None, test.take(first)), rest) > accuracy(classifier, rest)


@pytest.mark.parametrize("most", [2_000, 100])
def test_the_instance_graph_holds_rows_dummies_and_prototypes(most, monkeypatch):
    monkeypatch.setattr(instance_graph, "MOST_NODES", most)
    dataset = toy().dataset
    classes = pipeline.graphs_of(dataset, toy_spaces(), None, quick())["final"]
    graph = instance_graph.instance_graph(toy_classifier(), classes, 8)
    kinds, classes = (nx.get_node_attributes(graph, key) for key in ("kind", "class"))
    label_of = dict(zip(map(str, dataset.train.ids), dataset.train.labels, strict=True))
    assert len(graph) == min(most, 32 * 9)
    assert set(kinds.values()) == {"row", "dummy", "prototype"}
    assert all(
        dataset.names[label_of[row]] == classes[node]
        for node, row in nx.get_node_attributes(graph, "row").items()
    )
    assert np.mean([classes[a] == classes[b] for a, b in graph.edges]) > 0.25


def test_one_example_does_not_cost_a_class_its_rows_under_the_softmax():
    fetched = toy(24, 8, 60, 64, 2.5)
    fitted = pipeline.fit(fetched.dataset, None, quick(train__switch_off=False)).classifier
    named = build(fitted.evidence, fitted.recipe.but(weights={"shift": 1}))
    new = fetched.test.take(fetched.test.labels >= 24)
    first = np.arange(len(new)) % 60 == 0
    grown = taught(named, None, new.take(first))
    assert accuracy(grown, new.take(~first)) > accuracy(named, new.take(~first))
