"""What SRG shows of the classes: their clusters, and how far the two spaces disagree."""

import warnings

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.cluster import spectral_clustering

from tgg.core.base.vectors import Array
from tgg.paper.graph.class_graph import Neighbours
from tgg.paper.srg.solver import MOST_DENSE_CLASSES, Problem, as_matrix


def cluster_classes(coefficients: Neighbours, count: int, seed: int) -> Array:
    """Spectral clusters of |A| + |A|^T, numbered from 1 by falling size."""
    strength = abs(as_matrix(coefficients))
    affinity = (strength + strength.T).tocsr()
    affinity.indices, affinity.indptr = (
        a.astype(np.int32) for a in (affinity.indices, affinity.indptr)
    )
    classes = affinity.shape[0]
    count = min(count, classes // 2)
    if count < 2 or not affinity.nnz:
        return np.ones(classes, np.int64)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A graph in several pieces is clustered well enough.
        clusters = spectral_clustering(
            affinity,
            n_clusters=count,
            eigen_solver="arpack" if classes <= MOST_DENSE_CLASSES else "lobpcg",
            random_state=seed,
        )
    by_size = np.argsort(-np.bincount(clusters), kind="stable")
    return np.argsort(by_size)[clusters] + 1


def disagreement(problem: Problem) -> float:
    """One less the rank correlation of the two spaces' distances between seen classes."""
    seen = np.flatnonzero(problem.seen)
    seen = seen[:: 1 + len(seen) // 1_024]
    distances = pdist(problem.descriptions[seen]), pdist(problem.means[seen])
    if min(map(np.ptp, distances)) < 1e-9:  # Equal distances have no ranks.
        return 1.0
    return float(1 - spearmanr(*distances).statistic)
