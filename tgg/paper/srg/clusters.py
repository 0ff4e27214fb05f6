"""What SRG shows of the classes: their clusters, and how far the two spaces disagree."""

import warnings

import numpy as np
from scipy.linalg import polar, qr
from scipy.sparse.linalg import lobpcg
from scipy.spatial.distance import pdist

from tgg.core.base.vectors import Array
from tgg.paper.graph.class_graph import Neighbours
from tgg.paper.srg.solver import Problem, as_matrix


def cluster_classes(coefficients: Neighbours, count: int, seed: int) -> Array:
    """Spectral clusters of |A| + |A|^T, numbered from 1 by falling size.

    Classes are assigned by pivoted QR (Damle, Minden and Ying, 2019). scikit-learn does the same,
    but takes over a second to import.
    """
    strength = abs(as_matrix(coefficients))
    affinity, classes = strength + strength.T, strength.shape[0]
    count = min(count, classes // 2)
    if count < 2 or not affinity.nnz:
        return np.ones(classes, np.int64)
    scale = affinity.sum(axis=1).clip(min=1e-12) ** -0.5
    start = np.random.default_rng(seed).normal(size=(classes, count))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Rough eigenvectors cluster well enough.
        vectors = lobpcg(affinity * scale * scale[:, None], start, tol=1e-4, maxiter=200)[1]
    pivots = qr(vectors.T, mode="r", pivoting=True)[1][:count]
    clusters = np.abs(vectors @ polar(vectors[pivots].T)[0]).argmax(axis=1)
    by_size = np.argsort(-np.bincount(clusters), kind="stable")
    return np.argsort(by_size)[clusters] + 1


def disagreement(problem: Problem) -> float:
    """One less the rank correlation of the two spaces' distances between seen classes."""
    seen = np.flatnonzero(problem.seen)
    seen = seen[:: 1 + len(seen) // 1_024]
    distances = pdist(problem.descriptions[seen]), pdist(problem.means[seen])
    if min(map(np.ptp, distances)) < 1e-9:  # Equal distances have no ranks.
        return 1.0
    return float(1 - np.corrcoef([_ranks(values) for values in distances])[0, 1])


def _ranks(values: Array) -> Array:
    """Equal values share the mean of their ranks."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[inverse]
