"""Kernel ridge regression of many labels at once, each on the rows that were asked about it.

With A the inverse of the kernel plus the ridge, the coefficients of targets r are A r, and the
error on a group g that is left out is A[g, g]^-1 (A r)[g]. One inverse gives every held-out score.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # Its parts are slow to import, and load on first use.

from tgg.core.base.vectors import Array, blocks, members_by_class

# A label's own constant has a variance of this over the rows, which is as good as free.
CONSTANT = 100.0


@dataclass(frozen=True)
class Solved:
    """The `coefficients` and held-out `errors` are (targets, rows, labels), and 0 where a row was
    not asked. `constants` has the variance of each label's constant.
    """

    coefficients: Array
    errors: Array
    constants: Array


def are_broad(asked: Array, marks: Array) -> Array:
    """Mark the labels that most rows were asked about, and that some lack. Their rows show how
    common they are. Other labels' rows may have been picked as examples.
    """
    return np.asarray((2 * asked.sum(axis=0) > len(asked)) & (marks == 0).any(axis=0))


def solve(
    kernel: Array,
    targets: Array,
    asked: Array,
    broad: Array,
    groups: Array,
    ridge: float,
) -> Solved:
    """Regress the `targets`, overwriting the `kernel`. Only `broad` labels get a constant."""
    coefficients, errors = np.zeros((2, *targets.shape), np.float32)
    everyone, constant = np.arange(len(asked)), min(1.0, CONSTANT / len(asked))
    whole = None
    alike: dict[bytes, list[int]] = {}
    for label in np.flatnonzero(asked.any(axis=0)).tolist():
        alike.setdefault(np.append(asked[:, label], broad[label]).tobytes(), []).append(label)
    for labels in sorted(alike.values(), key=lambda labels: broad[labels[0]]):
        known = asked[:, labels[0]]
        if broad[labels[0]]:
            whole = _inverse(kernel, ridge, constant) if whole is None else whole
            rows, inverse = everyone, whole
        else:
            rows = np.flatnonzero(known)
            inverse = _inverse(kernel[np.ix_(rows, rows)], ridge, 0)
        columns = np.hstack(list(targets[:, rows][:, :, labels]))
        found = _solved_without(inverse, ~known[rows], columns, groups[rows])
        for into, values in zip((coefficients, errors), found, strict=True):
            into[:, rows[:, None], labels] = np.hsplit(values, len(targets))
    return Solved(coefficients, errors, constant * broad)


def _solved_without(
    inverse: Array, unasked: Array, targets: Array, groups: Array
) -> tuple[Array, Array]:
    """The coefficients and held-out errors once the `unasked` rows are taken out. That changes the
    inverse by a product B B', with a column of B for each of them.
    """
    out, known = np.flatnonzero(unasked), np.flatnonzero(~unasked)
    change = inverse[:, out]
    if len(out):
        lower = scipy.linalg.cholesky(inverse[np.ix_(out, out)], lower=True, check_finite=False)
        change = scipy.linalg.solve_triangular(lower, change.T, lower=True, overwrite_b=True).T
    targets = targets * ~unasked[:, None]
    coefficients = (inverse @ targets - change @ (change.T @ targets)) * ~unasked[:, None]
    diagonal = inverse.diagonal() - np.einsum("ij,ij->i", change, change)
    errors = coefficients / np.where(unasked, 1, diagonal)[:, None]
    _, numbers, sizes = np.unique(groups[known], return_inverse=True, return_counts=True)
    for members in members_by_class(numbers, len(sizes)) if (sizes > 1).any() else ():
        if len(group := known[members]) > 1:
            block = inverse[np.ix_(group, group)] - change[group] @ change[group].T
            errors[group] = np.linalg.solve(block, coefficients[group])
    return coefficients, errors


def _inverse(kernel: Array, ridge: float, constant: float) -> Array:
    """Invert in the kernel's memory, which for many rows is most of what a fit takes."""
    kernel += constant
    kernel.flat[:: len(kernel) + 1] += ridge
    lower = scipy.linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    (invert,) = scipy.linalg.get_lapack_funcs(["potri"], [lower])
    inverse = invert(lower, lower=True, overwrite_c=True)[0].T
    for block in blocks(len(inverse), len(inverse)):
        inverse[block, : block.start] = inverse[: block.start, block].T
        inverse[block, block] += np.triu(inverse[block, block], 1).T
    return inverse
