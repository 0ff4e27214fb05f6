"""SRG's solver against scikit-learn and the pseudo-inverse."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import Lasso

from tests.made_up import quick, toy, toy_spaces
from tgg.core.base.vectors import unit
from tgg.paper.srg import solver
from tgg.paper.srg.clusters import cluster_classes, disagreement
from tgg.paper.srg.evaluation import evaluate_srg
from tgg.paper.srg.fitting import fit_srg


def random_problem(seed, local=True):
    random = np.random.default_rng(seed)
    descriptions, means = unit(random.normal(size=(20, 30))), unit(random.normal(size=(20, 8)))
    return solver.make_problem(descriptions, means, np.arange(20) < 14, 64, local)


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize("most_dense", [0, 100])
def test_coefficients_agree_with_scikit_learns_lasso(local, most_dense, monkeypatch):
    monkeypatch.setattr(solver, "MOST_CLASSES_FOR_DENSE_PRODUCTS", most_dense)
    problem = random_problem(0, local)
    vectors, index = problem.descriptions, problem.index
    ours = solver.solve_coefficients(
        vectors, index, 0.1 * problem.locality, np.zeros(index.shape), 400
    )
    assert 0.1 < (ours == 0).mean() < 0.9
    for k, others in enumerate(index):
        assert k not in others
        lasso = Lasso(0.1 / (2 * 30), fit_intercept=False, tol=1e-12, max_iter=100_000)
        lasso.fit(vectors[others].T / problem.locality[k], vectors[k])
        np.testing.assert_allclose(ours[k], lasso.coef_ / problem.locality[k], atol=1e-5)


def test_unseen_prototypes_are_the_pseudo_inverses():
    problem = random_problem(1)
    solution, seen = solver.solve(problem, 0.05, 0.5, 2), problem.seen
    theta = (sparse.eye_array(20) - solver.as_matrix(solution.coefficients)).toarray().T
    expected = -problem.means[seen].T @ theta[seen] @ np.linalg.pinv(theta[~seen])
    np.testing.assert_allclose(solution.prototypes[~seen], expected.T, atol=1e-5)


@given(st.integers(0, 1_000), st.sampled_from([0, 0.01, 0.3]), st.floats(0.01, 5), st.booleans())
def test_the_objective_never_rises(seed, sparsity, gamma, local):
    objective = solver.solve(random_problem(seed, local), sparsity, gamma, 5).objective
    assert (np.diff(objective) <= 1e-9).all()
    assert objective[-1] < objective[0]


def test_clusters_find_the_subspaces():
    descriptions = np.kron(np.eye(3), np.ones((8, 4))) * np.random.default_rng(0).random((24, 12))
    problem = solver.make_problem(unit(descriptions), descriptions, np.ones(24, bool), 64, False)
    clusters = cluster_classes(solver.solve(problem, 0.01, 0.1, 1).coefficients, 3, 0).reshape(3, 8)
    assert (clusters == clusters[:, :1]).all()
    assert set(clusters[:, 0]) == {1, 2, 3}


def test_disagreement_is_zero_for_like_spaces_and_near_one_for_unrelated():
    problem = random_problem(2)
    alike = solver.make_problem(
        problem.descriptions, 3 * problem.descriptions, problem.seen, 8, False
    )
    assert disagreement(alike) == pytest.approx(0, abs=1e-9)
    assert disagreement(problem) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    "change",
    [
        {"regularisation": "none"},
        {"regularisation": "sparsity"},
        {"features": "raw"},
        {"descriptions": "words"},
        {"descriptions": "both"},
    ],
    ids=str,
)
def test_every_variant_learns_and_differs(change):
    dataset = toy().dataset
    words = dataset.descriptions @ np.random.default_rng(0).normal(size=(6, 20))
    settings = quick().changed({f"reconstruct.{key}": value for key, value in change.items()})
    default, fitted = (
        fit_srg(dataset, toy_spaces(), words, given) for given in (quick(), settings)
    )
    assert fitted.objective != default.objective
    metrics = evaluate_srg(fitted.model, toy().test, [3])
    assert 25 < metrics["zsl"] < metrics["top_k"]["3"]["zsl"]
    assert metrics["seen_only"] >= metrics["gzsl"]["seen"]
