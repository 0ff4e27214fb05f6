"""What SRG shows of the classes: their clusters, and how far the two spaces disagree."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.linalg import qr
from scipy.sparse.linalg import lobpcg
from scipy.spatial.distance import pdist

from tgg.core.base.vectors import Array
from tgg.paper.graph.class_graph import Neighbours
from tgg.paper.srg.solver import Problem, as_matrix


def cluster_classes(coefficients: Neighbours, count: int, seed: int) -> Array:
    """Spectral clusters of |A| + |A|^T, numbered from 1 by falling size.

    k-means starts from the classes that a pivoted QR finds furthest apart. scikit-learn's clusters
    are as good, but it takes over a second to import.
    """
    strength = abs(as_matrix(coefficients))
    affinity, classes = strength + strength.T, strength.shape[0]
    count = min(count, classes // 2)
    if count < 2 or not affinity.nnz:
        return np.ones(classes, np.int64)
    degrees = affinity.sum(axis=1)
    scale = np.where(degrees > 0, degrees, 1)[:, None] ** -0.5
    start = np.random.default_rng(seed).normal(size=(classes, count))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Rough eigenvectors, or an empty cluster, do no harm.
        points = scale * lobpcg(affinity * scale * scale.T, start, tol=1e-4, maxiter=200)[1]
        pivots = qr(points.T, mode="r", pivoting=True)[1][:count]
        clusters = kmeans2(points, points[pivots], minit="matrix")[1]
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
