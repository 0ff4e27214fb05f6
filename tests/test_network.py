"""The synthesizer's and the network's mathematics, and their switches."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.made_up import quick, toy, toy_classifier, toy_spaces
from tgg.core.base.adam import Adam
from tgg.core.base.devices import choose_device, seeded
from tgg.core.base.errors import TggError
from tgg.core.base.vectors import class_means
from tgg.core.data.rows import numbered_rows
from tgg.heads.one.build import pipeline
from tgg.paper.network import losses, training
from tgg.paper.network.aggregation import Hop
from tgg.paper.network.edges import dense
from tgg.paper.network.episodes import Episodes
from tgg.paper.network.gcn import degrees, normalise
from tgg.paper.network.graph_kernel import between_classes, kernel_loss
from tgg.paper.network.inference import Inference, as_supports
from tgg.paper.network.network import Network
from tgg.paper.network.propagation import dual_gap, propagator, series_propagator
from tgg.paper.network.relation import RelationKernel
from tgg.paper.network.supports import choose_singles, shots_for
from tgg.paper.synthesis.dummies import borrowed_spread, make_dummies, spread_ratio
from tgg.paper.synthesis.gan import Conditional, fit_synthesizer, gradient_penalty
from tgg.project.presets import PAPER

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def fixed_noise():
    with seeded(0):
        yield


@cache
def prepared(name="final"):
    spaces, settings = toy_spaces(), quick()
    space, graph = spaces[name], pipeline.graphs_of(toy().dataset, spaces, None, settings)[name]
    synthesizer = fit_synthesizer(space, settings.synthesizer, 0, CPU)
    return space, make_dummies(synthesizer, space, settings.dummies, 0), space.prototypes, graph


def inference(network):
    space, dummies, prototypes, graph = prepared()
    singles = choose_singles(space.fold.train, dummies, network.settings.shots)
    return Inference(network, as_supports(prototypes, singles, graph, space.geometry.radius, CPU))


def random_graph(nodes=9, neighbours=3):
    index = (torch.rand(nodes, nodes) - 9 * torch.eye(nodes)).topk(neighbours).indices
    return torch.rand(nodes, neighbours), index


def normalised(adjacency):
    looped = np.asarray(adjacency, float) + np.eye(len(adjacency))
    scale = np.diag(looped.sum(axis=1) ** -0.5)
    return scale @ looped @ scale


def test_the_gradient_penalty_matches_autograd():
    critic, points, conditions = Conditional(7, 16, 1), torch.randn(10, 5), torch.randn(10, 2)
    (slope,) = torch.autograd.grad(
        critic(points.requires_grad_(), conditions).sum(), points, create_graph=True
    )
    weights = [critic.hidden.weight, critic.output.weight]
    expected, ours = (
        ((slope.norm(dim=1) - 1) ** 2).mean(),
        gradient_penalty(critic, critic.hidden(torch.cat([points, conditions], dim=1)), 5),
    )
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, weights) for loss in (ours, expected)))


def test_the_gan_learns_the_spread_and_dummies_sit_on_their_anchors(monkeypatch):
    monkeypatch.setattr("tgg.paper.synthesis.gan.MOST_PASSES", 1_000)
    space = toy_spaces()["validation"]

    def dummies_after(steps):
        settings = quick(synthesizer__steps=steps, synthesizer__width=128, dummies__count=100)
        synthesizer = fit_synthesizer(space, settings.synthesizer, 0, CPU)
        return make_dummies(synthesizer, space, settings.dummies, 0)

    def covariance(rows):
        means = class_means(rows.features, rows.labels, len(unseen))
        return np.cov((rows.features - means[rows.labels]).T)

    dummies, unseen = dummies_after(200), ~space.fold.seen
    real = covariance(space.fold.train)
    before, after = (np.linalg.norm(covariance(d) - real) for d in (dummies_after(1), dummies))
    assert after < 0.8 * before
    assert 0.8 < spread_ratio(dummies, space) < 1.2
    means = class_means(dummies.features, dummies.labels, len(unseen))
    np.testing.assert_allclose(means[unseen], space.centres[unseen], atol=1e-5)


def test_attention_follows_equations_3_to_7():
    hop, nodes, (weight, index) = Hop(5, 4, quick().train), torch.randn(9, 5), random_graph()
    z, a = torch.tanh(nodes @ hop.project.weight.T), hop.attend.weight.flatten()
    attention = hop.attention(hop.instance_terms(nodes, nodes), index, weight)
    for v in range(9):
        e = torch.stack([functional.leaky_relu(a @ torch.cat([z[v], z[u]]), 0.2) for u in index[v]])
        expected = (e.softmax(0) + (4 * weight[v]).softmax(0)) / 2
        torch.testing.assert_close(attention[v], expected)


@pytest.mark.parametrize("nodes", [9, 300])
def test_the_untrained_kernel_is_a_gaussian_of_its_bandwidth(nodes):
    kernel = RelationKernel(5, quick(train__bandwidth=0.4).train)
    points, (_, index) = functional.normalize(torch.randn(nodes, 5)), random_graph(nodes)
    halved = torch.cdist(points, points).gather(1, index) ** 2 / 2
    torch.testing.assert_close(
        kernel(points, points, index), -halved / (2 * 0.4**2), atol=1e-4, rtol=0
    )


def test_the_adjacency_is_normalised_as_in_equation_9():
    edges, index = random_graph()
    loops, weights = normalise(edges, index, degrees(edges))
    ours = torch.diag(loops) + dense(index, weights, 9)
    np.testing.assert_allclose(ours, normalised(dense(index, edges, 9)), atol=1e-6)


@pytest.mark.parametrize("mu", [0.0, 0.3, 0.9])
@pytest.mark.parametrize("classes", [4, 9])
def test_propagation_is_the_closed_form_over_supports_and_queries(mu, classes):
    (edges, index), labels = random_graph(), torch.arange(9) % classes
    singles = torch.tensor([[4, 7], [5, 8], [6, 4], [8, 7]])[:, : 9 - classes]
    received = torch.rand(4, classes + singles.shape[1]).softmax(dim=1)
    heard = torch.cat([torch.arange(classes).expand(4, -1), singles], dim=1)
    whole = np.zeros((13, 13))
    whole[:9, :9], whole[9:, :9] = normalised(dense(index, edges, 9)), dense(heard, received, 9)
    known = np.vstack([np.eye(classes)[labels], np.zeros((4, classes))])
    expected = np.linalg.solve(np.eye(13) - mu * whole, known)[9:]
    expected = expected * (1 - mu) / mu if mu else whole[9:] @ known
    methods = [propagator(edges, index, labels, mu)]
    for method in methods + [series_propagator(edges, index, mu)] * (classes == 9):
        np.testing.assert_allclose(method(received, singles), expected, atol=2e-3)


def test_the_dual_loss_compares_the_two_propagations():
    (edges, index), labels = random_graph(), torch.tensor([0, 1, 2, 0, 1, 3, 4, 3, 4])
    at_seen, at_unseen = dense(index, edges, 9), dense(index, edges, 9)
    at_seen[5:, 5:], at_unseen[:5, :5] = 0, 0
    one, other = (
        0.7 * np.linalg.inv(np.eye(9) - 0.3 * normalised(a)) for a in (at_seen, at_unseen)
    )
    ours = dual_gap(edges, index, labels, labels < 3, 0.3)
    np.testing.assert_allclose(ours, (one - other) @ np.eye(5)[labels], atol=1e-3)


def test_the_losses_are_means_over_queries_and_over_nodes():
    settings = quick(train__anchor_errors=False)
    episode = Episodes(*prepared(), settings.train).draw(np.random.default_rng(0), CPU)
    network, supports = Network(24, settings.train).eval(), episode.supports
    graph, connected = network(supports, episode.queries)
    surprise = functional.cross_entropy(
        network.classify(graph, connected), episode.labels, reduction="sum"
    )
    seen = supports.doubt[supports.labels] == 0
    gap = dual_gap(graph.log_edges.exp(), graph.index, supports.labels, seen, 0.3)
    heard = torch.cat([torch.arange(32).expand(64, -1), connected.singles], dim=1)
    at_queries = dense(heard, connected.log_edges.softmax(dim=1), len(gap)) @ gap
    classification, dual, _ = losses.measured(losses.weighted_losses(settings), network, episode)
    torch.testing.assert_close(classification, surprise / 64)
    squares = torch.cat([gap, at_queries]).square().sum()
    torch.testing.assert_close(dual, losses.DUAL_SCALE * squares / (len(gap) + 64))


def test_the_generated_graph_is_merged_by_class():
    index, labels = torch.tensor([[1, 2], [0, 3], [0, 1], [1, 2]]), torch.tensor([0, 1, 0, 1])
    merged = between_classes(torch.zeros(4, 2), index, labels, 2)
    torch.testing.assert_close(merged, torch.tensor([[0.0, 2], [2, 0]]))


def test_the_graph_kernel_by_hand():
    cycle, pairs = torch.eye(4).roll(1, 1), torch.eye(4)[[1, 0, 3, 2]]
    assert float(kernel_loss(cycle, 3 * cycle)) == pytest.approx(0, abs=1e-6)
    # Of the eight labels after one and two steps, two agree.
    assert float(kernel_loss(cycle, pairs)) == pytest.approx(1 - 2 / 8)


def test_the_classification_loss_spans_cross_entropy_and_equation_14():
    logits, labels = torch.randn(6, 4), torch.arange(6) % 4
    right = logits.softmax(dim=1)[range(6), labels]
    torch.testing.assert_close(losses.classification_loss(logits, labels, 0), -right.log().sum())
    torch.testing.assert_close(losses.classification_loss(logits, labels, 1), (1 - right).sum())


def test_the_untrained_network_of_prototypes_is_the_nearest_prototype():
    space, _, prototypes, _ = prepared()
    rows = space.geometry.projection(toy().test.features)
    logits = inference(Network(24, quick(train__mu=0, train__shots=0).train))(rows)
    np.testing.assert_array_equal(logits.argmax(1), (rows @ prototypes.vectors.T).argmax(1))


@pytest.mark.parametrize("changes", [{}, PAPER], ids=["default", "as printed"])
def test_every_weight_gets_a_gradient_and_inference_is_the_training_pass(changes):
    settings = quick().changed(changes | {"train.widths": [8, 8], "train.gcn_widths": [8, 8]})
    network = training.train_network(*prepared(), settings, CPU, 3).network
    episode = Episodes(*prepared(), settings.train).draw(np.random.default_rng(0), CPU)
    network.train().zero_grad()
    losses.measured(losses.weighted_losses(settings), network, episode).sum().backward()
    assert [
        name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()
    ] == []
    _, together = network.eval()(episode.supports, episode.queries)
    apart = network.connect(network.generate(episode.supports), episode.queries)
    torch.testing.assert_close(apart.log_edges, together.log_edges, atol=1e-3, rtol=1e-4)


@cache
def logits_with(*changes):
    space, *_ = prepared()
    network = training.train_network(*prepared(), quick().changed(dict(changes)), CPU, 4).network
    return inference(network)(space.fold.train.features[::20])


SWITCHES = "sampling aggregation class_attention instance_attention batch_norm relation_kernel gcn"
SWITCHES += " cosine_kernel residual hubs log_scores dummies anchor_errors"


@pytest.mark.parametrize(
    "change",
    [(f"train.{name}", False) for name in SWITCHES.split()]
    + [("lambda1", 0), ("lambda2", 0), ("train.mu", 0), ("train.weight_decay", 0)]
    + [
        ("train.bag", 4),
        ("train.bandwidth", 0.3),
        ("train.ways", 10),
        ("train.shots", 2),
        ("train.loss_power", 1),
    ],
    ids=str,
)
def test_each_switch_changes_the_network(change):
    assert np.isfinite(logits_with(change)).all()
    assert not np.array_equal(logits_with(change), logits_with())


def test_a_support_never_holds_its_own_query():
    space, *_ = prepared()
    settings = quick(train__queries=2, train__anchor_errors=False, train__dummies=False)
    episode = Episodes(*prepared(), settings.train).draw(np.random.default_rng(0), CPU)
    label, rows = int(episode.labels[0]), space.fold.train
    others = rows.features[rows.labels == label].sum(axis=0) - episode.queries[0].numpy()
    np.testing.assert_allclose(
        episode.supports.features[label], others / np.linalg.norm(others), atol=1e-5
    )


def test_an_episode_is_n_way_k_shot_and_divides_no_group():
    space, *others = prepared()
    rows = replace(space.fold.train, groups=np.arange(len(space.fold.train)) // 3)
    space = replace(space, fold=replace(space.fold, train=rows))
    settings = quick(train__ways=12, train__shots=4)
    episode = Episodes(space, *others, settings.train).draw(np.random.default_rng(0), CPU)
    supports = episode.supports

    def groups_of(nodes):
        return set(rows.groups[(nodes.numpy() @ rows.features.T > 0.99999).any(axis=0)])

    assert supports.labels.bincount().tolist() == [5] * 12
    assert len(groups_of(supports.features)) > 5
    assert not groups_of(supports.features) & groups_of(episode.queries)
    # A class that plays unseen has none of its real rows among the supports.
    assert not groups_of(supports.features[supports.doubt[supports.labels] > 0])


def test_supports_are_capped():
    assert [shots_for(8, classes) for classes in (200, 717, 2_048, 21_000)] == [8, 5, 2, 0]


def test_borrowed_spread_take_the_spread_of_the_nearest_classes():
    centres = np.array([[1, 0], [1, 0.1], [1, -0.1], [-1, 0], [1, 0.05]], np.float32)
    labels = np.repeat(np.arange(4), 2)
    offsets = np.array([[0, 0.1], [0, -0.1]] * 3 + [[0.5, 0], [-0.5, 0]], np.float32)
    dummies = borrowed_spread(
        numbered_rows(labels, centres[labels] + offsets),
        np.ones(5, bool),
        centres,
        np.array([4]),
        9,
    )
    np.testing.assert_allclose(abs(dummies.features), [[0, 0.1]] * 6, atol=1e-6)


def test_early_stopping_keeps_the_best_step(monkeypatch):
    merits = iter([50, 60, 55, 54])
    monkeypatch.setattr(training, "merit", lambda *_: next(merits))
    settings = quick(train__steps=20, train__check_every=1)
    trained = training.train_network(*prepared("validation"), settings, CPU, 4)
    assert (trained.steps, len(trained.curve)) == (2, 4)
    again = training.train_network(
        *prepared("validation"), settings.changed({"train.early_stopping": False}), CPU, 2
    )
    torch.testing.assert_close(trained.network.state_dict(), again.network.state_dict())


def test_a_missing_gpu_is_named():
    with pytest.raises(TggError, match="no such GPU"):
        choose_device("cuda:99")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_agrees_with_the_cpu():
    on_gpu = pipeline.fit(toy().dataset, None, quick(device="cuda")).classifier
    rows = toy().test.features
    assert (on_gpu.scores(rows).argmax(1) == toy_classifier().scores(rows).argmax(1)).mean() > 0.9


def test_gates_move_less_far_where_there_are_few_classes():
    settings = quick(train__gate_learning_rate=0.04)
    seen = [np.ones(count, bool) for count in (7, 35, 70, 645)]
    rates = [training.scaled_to_classes(settings, mask).train.gate_learning_rate for mask in seen]
    assert rates == pytest.approx([0.004, 0.02, 0.04, 0.04])


def test_our_adam_is_torchs():
    ours, theirs = (torch.nn.Parameter(torch.arange(5.0)) for _ in range(2))
    one, other = (
        Adam([ours], (0.5, 0.9), 0.1),
        torch.optim.Adam([theirs], 0.2, (0.5, 0.9), weight_decay=0.1),
    )
    for _ in range(4):
        other.zero_grad()
        (ours.sin() + theirs.sin()).sum().backward()
        one.step(0.2)
        other.step()
    torch.testing.assert_close(ours, theirs)
