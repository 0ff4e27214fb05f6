"""Whitening, anchors, folds, graphs and scores, each against an independent calculation."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import fractional_matrix_power
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score, top_k_accuracy_score

from tests.made_up import named_toy, quick, toy, toy_classifier, toy_spaces
from tgg.core.base.settings import GraphSettings, SpaceSettings
from tgg.core.base.vectors import class_means, nearest_others, softmax, unit
from tgg.core.data.folds import VALIDATION_FOLDS, make_folds, row_folds
from tgg.core.data.scores import best_offset, rank, ranked, summarise, trade_off, trade_off_area
from tgg.core.evidence.evidence import evidence_of
from tgg.core.evidence.moments import moments_of
from tgg.core.space.geometry import SpaceChoice
from tgg.core.space.names import described_in
from tgg.core.space.search import fold_scores, merits, middle_of_the_best
from tgg.core.space.whitening import Whitening, fit_projection, no_whitening
from tgg.heads.one.build import pipeline
from tgg.heads.one.build.held_out import trial_on
from tgg.heads.one.build.log_loss import ScoredRows, minimise_loss
from tgg.paper.graph.class_graph import Neighbours, build_graph, neighbours_in
from tgg.paper.graph.sources import attribute_vectors
from tgg.project.studies.baselines import eszsl_solver
from tgg.read.benchmarks.digits import load_digits
from tgg.read.sources.split import hold_out

seeds = st.integers(0, 10_000)


def whitened(rows, components):
    moments = moments_of(rows, 24, False)
    how = Whitening(True, False, 0.3, components)
    return fit_projection(moments, how, no_whitening(moments.centre))


def test_whitening_matches_its_definition():
    rows = toy().dataset.train
    features = rows.features.astype(np.float64)
    residuals = features - np.array([features[rows.labels == y].mean(axis=0) for y in rows.labels])
    within = residuals.T @ residuals
    within += 0.3 * np.trace(within) / len(within) * np.eye(len(within))
    expected = (features - features.mean(axis=0)) @ fractional_matrix_power(within, -0.5)
    ours = whitened(rows, 24)(rows.features)
    np.testing.assert_allclose(ours @ ours.T, unit(expected) @ unit(expected).T, atol=2e-3)


@pytest.mark.parametrize("classes", [5, 24])
def test_the_cut_keeps_the_directions_in_which_classes_differ(classes):
    rows = toy().dataset.train.take(toy().dataset.train.labels < classes)
    whole, cut = (whitened(rows, count) for count in (24, 16))
    means = class_means(rows.features, rows.labels, classes) - whole.centre
    before, after = (means @ projection.matrix for projection in (whole, cut))
    assert cut.matrix.shape == (24, 16)
    assert (after**2).sum() / (before**2).sum() == pytest.approx(
        1, abs=1e-4 if classes == 5 else 0.02
    )


@pytest.mark.parametrize("shared", [False, True])
def test_the_search_scores_the_model_that_ships(shared):
    dataset = named_toy().dataset if shared else toy().dataset
    settings = quick(space__components=12, space__scaling=["unit"], space__vote=[0.4])
    spaces = pipeline.spaces_of(dataset, settings)
    space = spaces["validation"]
    recipe = toy_classifier().recipe.but(choice=space.choice, space=settings.space, weights={})
    shipped = trial_on(evidence_of(dataset).keeping(dataset.train), recipe, space.raw, None).scores
    described = described_in(dataset).take(space.fold.classes)
    ((_, searched),) = fold_scores(space.raw, described, [space.choice], settings.space)
    np.testing.assert_allclose(searched, shipped, atol=5e-3)


def test_classes_with_no_descriptions_have_no_anchors_to_search():
    dataset = toy(24, 0).dataset
    bare = replace(dataset, descriptions=np.eye(24, dtype=np.float32))
    bare = bare.encoded_as(dataset.info.encoding.model_copy(update={"columns": []}))
    settings = SpaceSettings(folds=1)
    assert len(merits(bare, settings, 0)) == len(settings.shrinkage)
    space = pipeline.spaces_of(bare, quick())["final"]
    assert not len(space.geometry.anchors.points)
    np.testing.assert_allclose(space.prototypes.vectors, unit(space.sums), atol=1e-6)


def test_anchors_are_kernel_ridge_with_a_gaussian_process_variance():
    space = toy_spaces()["final"]
    model, new = space.geometry.anchors, space.described.descriptions[~space.fold.seen]
    anchors, variances = model.predict(*model.cues(new, new))
    ridge = KernelRidge(alpha=model.ridge, kernel="rbf", gamma=model.gamma / 2)
    np.testing.assert_allclose(
        anchors, ridge.fit(model.points, model.means).predict(model.scale(new)), atol=1e-4
    )
    process = GaussianProcessRegressor(RBF(model.gamma**-0.5), alpha=model.ridge, optimizer=None)
    _, spread = process.fit(model.points, model.means[:, 0]).predict(model.scale(new), True)
    np.testing.assert_allclose(variances, spread**2 + model.ridge, atol=1e-4)


@given(st.lists(st.integers(0, 23), min_size=1, max_size=8, unique=True))
def test_leaving_classes_out_equals_refitting_without_them(left):
    space = toy_spaces()["final"]
    model, kept = space.geometry.anchors, np.setdiff1d(np.arange(24), left)
    model = replace(model, noises=np.linspace(0, 0.2, 24) * ~np.isin(np.arange(24), left))
    refitted = replace(
        model, points=model.points[kept], means=model.means[kept], noises=model.noises[kept]
    )
    expected = refitted.predict(*(part[[*left, 30, 31]] for part in space.cues))
    ours = model.leave_out(np.array(left), *(part[30:] for part in space.cues))
    for found, wanted in zip(ours, expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)
    if len(left) == 1:
        np.testing.assert_allclose(model.leave_one_out[0][left], expected[0][:1], atol=1e-4)


def test_wild_scales_and_constant_columns_cost_no_accuracy():
    def accuracy(dataset, test):
        spaces = pipeline.spaces_of(dataset, quick())
        space = spaces["final"]
        scores = space.geometry.projection(test.features) @ space.prototypes.vectors.T
        return summarise(ranked(scores, dataset.seen), test.labels, 0)["zsl"]

    def wild(matrix):
        scaled = (matrix - 0.5) * 10.0 ** (np.arange(matrix.shape[1]) % 6 - 2)
        return np.column_stack([scaled, np.full(len(matrix), 7)]).astype(np.float32)

    dataset, test = toy().dataset, toy().test
    train = replace(dataset.train, features=wild(dataset.train.features))
    changed = replace(dataset, descriptions=wild(dataset.descriptions), train=train)
    assert (
        accuracy(changed, replace(test, features=wild(test.features))) > accuracy(dataset, test) - 5
    )


@given(seeds, st.integers(4, 60))
def test_holding_out_divides_no_group_and_empties_no_class(seed, group_count):
    random = np.random.default_rng(seed)
    labels, groups = np.repeat(np.arange(8), 25), random.integers(group_count, size=200)
    train, held = hold_out(labels, groups, np.array([0, 1]), 0.2, random)
    assert not set(groups[train]) & set(groups[held])
    assert set(labels[train]) == set(range(2, 8))
    assert {0, 1} & set(labels[held])


def test_nothing_of_the_validation_fold_is_fitted():
    dataset = toy().dataset
    fold = make_folds(dataset, 0)["validation"]
    assert not set(fold.train.ids) & set(fold.held.ids)
    spoiled = dataset.train.features.copy()
    spoiled[np.isin(dataset.train.ids, fold.held.ids)] = 0
    settings = quick(space__scaling=["root"])
    before, after = (
        pipeline.spaces_of(replace(dataset, train=replace(dataset.train, features=f)), settings)
        for f in (dataset.train.features, spoiled)
    )
    np.testing.assert_array_equal(before["validation"].centres, after["validation"].centres)
    assert not np.allclose(before["final"].centres, after["final"].centres)


def test_part_wise_similarity_is_the_mean_of_each_parts_cosine():
    one, other = descriptions = np.random.default_rng(0).random((2, 5))
    vectors = attribute_vectors(descriptions, [2, 3], None)
    cosines = [unit(one[part]) @ unit(other[part]) for part in (slice(2), slice(2, 5))]
    assert vectors[0] @ vectors[1] == pytest.approx(np.mean(cosines))


@given(seeds, st.floats(0, 1))
def test_the_class_graph_keeps_the_nearest_and_crops_the_light(seed, threshold):
    vectors = unit(np.random.default_rng(seed).random((12, 4)))
    index, similarity = nearest_others(vectors, 3)
    np.testing.assert_array_equal(index, np.argsort(-vectors @ vectors.T, axis=1)[:, 1:4])
    settings = GraphSettings(threshold=threshold)
    graph = build_graph(list("abcdefghijkl"), np.ones(12), Neighbours(index, similarity), settings)
    kept = neighbours_in(graph)
    scaled = 0.05 + 0.95 * (similarity - similarity.min()) / np.ptp(similarity)
    assert (kept.weight > 0).sum() == (threshold < 1) * (scaled >= threshold).sum()
    assert (np.diff(kept.weight, axis=1) <= 0).all()


@given(seeds)
@pytest.mark.filterwarnings("ignore:y_pred contains")
def test_scores_match_scikit_learn_and_a_search_of_every_offset(seed):
    random = np.random.default_rng(seed)
    labels, seen = np.r_[np.arange(7), random.integers(7, size=80)], np.arange(7) < 4
    scores = random.normal(size=(87, 7)) + 1.5 * np.eye(7)[labels]
    ranking, asked = rank(lambda rows: rows, scores, seen, 3), ~seen[labels]

    def halves(offset):
        guesses = (scores - offset * seen).argmax(axis=1)
        return [100 * balanced_accuracy_score(labels[h], guesses[h]) for h in (asked, ~asked)]

    found, (unseen, known) = summarise(ranking, labels, 0.3), halves(0.3)
    assert found["zsl"] == pytest.approx(
        100 * balanced_accuracy_score(labels[asked], 4 + scores[asked, 4:].argmax(axis=1))
    )
    hm = 2 * unseen * known / (unseen + known)
    assert found["gzsl"] == pytest.approx({"unseen": unseen, "seen": known, "hm": hm})
    weights = 1 / np.bincount(labels)[labels[~asked]]
    top = top_k_accuracy_score(labels[~asked], scores[~asked, :4], k=2, sample_weight=weights)
    assert summarise(ranking, labels, 0, top=2)["seen_only"] == pytest.approx(100 * top)
    offsets, *curves = trade_off(ranking, labels)
    for at in (5, 40, 70):
        assert [curve[at] for curve in curves] == pytest.approx(halves(offsets[at] + 1e-9))
    area = np.diff(curves[0], prepend=0) @ curves[1] / 100
    assert trade_off_area(ranking, labels) == pytest.approx(area)


def test_the_offset_undoes_a_bias_to_seen_classes():
    random = np.random.default_rng(0)
    labels, seen = random.integers(10, size=4_000), np.arange(10) < 5
    scores = random.normal(size=(4_000, 10)) + 2 * np.eye(10)[labels] + 3 * seen
    assert best_offset(rank(lambda rows: rows, scores, seen), labels) == pytest.approx(3, abs=0.2)


def test_the_temperature_the_even_offset_and_the_weights_are_recovered():
    random = np.random.default_rng(0)
    scores, *parts = 5 * random.normal(size=(3, 8_000, 5))
    unseen, weights = np.tile(np.arange(5) > 2, (8_000, 1)), np.full(8_000, 1 / 8_000)
    labels = random.multinomial(1, softmax((scores + 0.6 * parts[0] + 3 * unseen) / 2.5)).argmax(1)
    task = ScoredRows(scores, labels, weights, unseen, np.array(parts))
    found = minimise_loss([task], weight_cost=0.005)
    assert (found.temperature, found.offset) == pytest.approx((2.5, 3), rel=0.06)
    assert found.weights == pytest.approx([0.6, 0], abs=0.03)
    assert minimise_loss([task.among(unseen)]).temperature == pytest.approx(2.5, rel=0.06)


@given(seeds, st.integers(2, 60))
def test_folds_divide_no_group_and_do_not_follow_the_order_of_rows_or_classes(seed, group_count):
    random, dataset = np.random.default_rng(seed), toy().dataset
    rows = replace(dataset.train, groups=random.integers(group_count, size=len(dataset.train)))
    order = random.permutation(32)
    mixed = replace(rows, labels=np.argsort(order)[rows.labels]).take(random.permutation(len(rows)))
    other = replace(dataset, names=[dataset.names[at] for at in order], train=mixed)
    found = []
    for version in (
        replace(dataset, train=rows),
        replace(other, descriptions=other.descriptions[order]),
    ):
        held_once = list(row_folds(version, seed))
        assert sorted(np.concatenate([fold.held.ids for fold in held_once])) == sorted(rows.ids)
        folds = [*held_once, *make_folds(version, seed).values()]
        assert not any(set(fold.train.groups) & set(fold.held.groups) for fold in folds)
        found.append([set(fold.held.ids) for fold in folds])
    assert found[0] == found[1]


def test_eszsl_matches_its_closed_form():
    rows, descriptions = toy().dataset.train, toy().dataset.descriptions
    x, y, s = rows.features.astype(float), np.eye(24)[rows.labels], descriptions[:24].astype(float)
    expected = np.linalg.inv(x.T @ x + 3 * np.eye(24)) @ x.T @ y @ s
    expected = expected @ np.linalg.inv(s.T @ s + 0.1 * np.eye(6))
    ours = eszsl_solver(rows.features, rows.labels, descriptions)(3, 0.1)
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_the_space_is_the_middle_of_the_choices_near_the_best():
    choice = middle_of_the_best(
        {
            SpaceChoice(False, 1.0, "root", 0.5, 0.01): 60.0,
            SpaceChoice(False, 4.0, "root", 2.0, 0.25): 59.8,
            SpaceChoice(False, 9.0, "unit", 9.0, 9.0): 59.9,
            SpaceChoice(False, 9.0, "root", 9.0, 9.0): 59.0,
        }
    )
    assert choice.scaling == "root"
    assert (choice.shrinkage, choice.gamma, choice.ridge) == pytest.approx((2.0, 1.0, 0.05))


@pytest.mark.parametrize(
    ("seen", "rows", "names"), [(24, 30, 4), (200, 5, 4), (200, 10, 1), (24, 1, 0)]
)
def test_there_are_several_validation_folds_where_one_is_small(seen, rows, names):
    dataset = toy(seen, 100, rows + (rows == 1)).dataset
    dataset = replace(dataset, train=dataset.train.take(slice(None, None, 1 + (rows == 1))))
    assert list(make_folds(dataset, 0)) == [*VALIDATION_FOLDS[:names], "final"]


def test_no_source_image_of_digits_is_on_both_sides_of_a_fold():
    for fold in make_folds(load_digits().dataset, 0).values():
        train, held = (
            {half.tobytes() for half in side.features.reshape(-1, 64)}
            for side in (fold.train, fold.held)
        )
        assert not train & held
