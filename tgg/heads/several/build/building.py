"""The head for several labels, in closed form, with every choice made on held-out rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from statistics import NormalDist

import numpy as np

from tgg.core.base.vectors import Array, blocks, sigmoid, spaced, unit
from tgg.core.data.dataset import UNASKED
from tgg.core.data.folds import FEWEST_HELD_ROWS
from tgg.core.evidence.evidence import Evidence
from tgg.core.space.whitening import no_whitening
from tgg.heads.classifier.recipe import Recipe
from tgg.heads.classifier.terms.basis import NAME, ROWS, Term
from tgg.heads.classifier.terms.discriminant import has_inner
from tgg.heads.classifier.terms.offset import Offset
from tgg.heads.several.build.classifier import Decision, SeveralLabels
from tgg.heads.several.build.odds import Prior, best_f1, fit_odds
from tgg.heads.several.build.ridge import Solved, are_broad, solve
from tgg.heads.several.build.terms import GaussianKernel, Naming, Regression, basis_rows

# The first of each stands, unless others save the error of so many held-out rows.
TOLL_ROWS = 3
SHARES, SHARPNESSES, RIDGES = (0.5, 0.0, 0.25, 0.75), (1.0, 0.25, 2.0), (0.03, 0.01, 0.1, 0.3, 1.0)
CHOOSING_ROWS, CALIBRATING_ROWS, CENTRING_ROWS = 1_200, 4_000, 256
# These were set on the training rows of NLU++ and Aquarium. Until rows say otherwise, a row has
# so many labels, a name's cosines have this spread, and each spread adds so much to the log odds.
USUAL_LABELS, USUAL_SPREAD, NAME_SLOPE, USUAL_THRESHOLD = 1.75, 0.1, 2.0, 1 / 3
# A score of EVEN starts at even odds. It is lower by up to FAINT for a label that few were asked.
EVEN, FAINT, SCORES = 0.4, 0.1, Prior(8.0, 0.0, (0.3, 0.5), 0.4)


@dataclass(frozen=True)
class _Problem:
    """The rows of `features` past those of `marks` are of the pile, and only centre the kernel.

    `chances` are the names' probabilities.
    """

    features: Array
    marks: Array
    chances: Array
    groups: Array

    @cached_property
    def asked(self) -> Array:
        """A label that no row has goes by its name alone."""
        return (self.marks != UNASKED) & (self.marks > 0).any(axis=0)

    @cached_property
    def broad(self) -> Array:
        return are_broad(self.asked, self.marks)

    def solved(self, kernel: Array, ridge: float) -> tuple[Solved, Array, Array]:
        """Also the names' weight for each label, and the held-out scores. `kernel` is used up."""
        truth, broad = self.marks > 0, self.broad
        targets = np.stack([truth, self.chances], dtype=np.float32)
        kernel = np.ascontiguousarray(kernel[: len(truth), : len(truth)])
        found = solve(kernel, targets, self.asked, broad, self.groups, ridge)
        left, named = found.errors[:, :, broad]
        # Least squares on the held-out errors, drawn a little towards 1.
        weight = max(0.0, float(((left * named).sum() + 0.1) / ((named**2).sum() + 0.1)))
        weights = np.where(broad, weight, 1).astype(np.float32)
        return found, weights, truth - (found.errors[0] - weights * found.errors[1])


def build_several(evidence: Evidence, recipe: Recipe) -> SeveralLabels:
    kept, width = evidence.kept, len(evidence.dataset.info.encoding.features)
    marks, projection = kept.marked, no_whitening(np.zeros(width), by_direction=True)
    naming, threshold = _naming(evidence)
    held: Array = sigmoid(naming.logits(projection(kept.features))).astype(np.float32)
    thresholds: Array = np.full(len(evidence.names), threshold, np.float32)
    terms: dict[str, Term] = {}
    recipe = recipe.but(accuracy=None, chosen_on=0)
    if (has_rows := evidence.counts > 0).any():
        problem = _Problem(basis_rows(evidence, CENTRING_ROWS), marks, held, kept.groups)
        terms[ROWS], start, shares = _regression(evidence, problem)
        naming = replace(naming, alone=np.float32(1) * ~has_rows, start=start * has_rows)
        np.copyto(held, shares, where=problem.asked)
        judged = problem.asked & problem.broad
        thresholds[has_rows] = USUAL_THRESHOLD
        if len(np.unique(kept.groups)) >= FEWEST_HELD_ROWS and judged.any():
            best = best_f1(held[judged], marks[judged] > 0)
            thresholds[has_rows] = max(best / 2, USUAL_THRESHOLD / 2)
            given, truth = np.asarray(held >= thresholds) & (marks != UNASKED), marks > 0
            f1 = 200 * (given & truth).sum() / (given.sum() + truth.sum())
            recipe = recipe.but(accuracy=float(f1), chosen_on=len(kept))
    offset, decision = Offset(0 * thresholds, ~has_rows), Decision(thresholds, held)
    terms = {NAME: naming} | terms
    model = SeveralLabels(evidence, recipe, None, projection, terms, {}, offset, decision=decision)
    unasked = (marks == UNASKED) & has_rows  # There the model's own answer is a held-out one.
    for block in blocks(len(rows := np.flatnonzero(unasked.any(axis=1))), len(kept)):
        own = rows[block]
        shares = model.probabilities(kept.features[own], model.everyone)
        held[own] = np.where(unasked[own], shares, held[own])
    return model


def _naming(evidence: Evidence) -> tuple[Naming, float]:
    """With the threshold for a label that has no rows. The others show what a cosine is worth."""
    dataset, kept, count = evidence.dataset, evidence.kept, len(evidence.names)
    last, ones = dataset.info.encoding.last_vectors, np.ones(count, np.float32)
    names: Array = np.zeros((count, len(dataset.info.encoding.features)), np.float32)
    common = min(0.5, USUAL_LABELS / count)
    if dataset.named is not None and count > 1:
        is_said = dataset.descriptions.shape == dataset.named.shape
        said = unit(np.nan_to_num(dataset.descriptions)) if is_said else 0
        names = unit(unit(np.nan_to_num(dataset.named)) + said)
        has_name = np.flatnonzero(names.any(axis=1))
        names[has_name] = unit(names[has_name] - names[has_name].mean(axis=0))
    if not names.any():  # A label with no rows is then never given.
        return Naming(names, float(np.log(common / 10)), ones, 0 * ones), 1.0
    rows = np.concatenate([spaced(own.features, CHOOSING_ROWS) for own in (kept, evidence.pile)])
    spread = (unit(last(rows)) @ names.T).std() if len(rows) >= FEWEST_HELD_ROWS else USUAL_SPREAD
    names, sample = names / np.float32(max(spread, 1e-6)), kept.take(_sample(kept.digests))
    bias = np.log(USUAL_THRESHOLD / (1 - USUAL_THRESHOLD)) + NAME_SLOPE * NormalDist().inv_cdf(
        common
    )
    asked = (sample.marked != UNASKED) & (evidence.counts > 0)
    asked &= are_broad(asked, sample.marked)
    scores, truth = unit(last(sample.features)) @ names.T, sample.marked > 0
    slope, threshold = NAME_SLOPE, USUAL_THRESHOLD
    if asked.any():
        slopes, biases = fit_odds(scores, truth, asked, Prior(slope, bias, (2.0, 1.0), None))
        slope, bias = slopes[0], biases[0]
    if asked.any(axis=1).sum() >= FEWEST_HELD_ROWS:
        threshold = max(best_f1(scores[asked], truth[asked]) / 2, USUAL_THRESHOLD / 2)
    return Naming(np.float32(slope) * names, float(bias), ones, 0 * ones), threshold


def _regression(evidence: Evidence, problem: _Problem) -> tuple[Regression, Array, Array]:
    """Also each label's factor on its name's probability, and the held-out probabilities."""
    likeness, ridge = _chosen(evidence, problem)
    kernel, means = _centred_kernel(likeness, likeness.points(problem.features))
    found, weights, scores = problem.solved(kernel, ridge)
    del kernel
    # Centring the kernel is the same as centring the coefficients, and adding to the biases.
    own = found.coefficients[0] - weights * found.coefficients[1]
    own = np.pad(own, [(0, len(means) - len(own)), (0, 0)]).astype(np.float64)
    constants = (means.mean() - means) @ own + found.constants * own.sum(axis=0)

    asked, rows = problem.asked, _sample(evidence.kept.digests, CALIBRATING_ROWS)
    is_enough = len(np.unique(problem.groups)) >= FEWEST_HELD_ROWS
    even = EVEN - FAINT * (1 - asked.mean(axis=0) * problem.broad)
    given = (
        (scores - even)[rows],
        problem.marks[rows] > 0,
        (asked & problem.broad)[rows] & is_enough,
    )
    slopes, biases = (own * asked.any(axis=0) for own in fit_odds(*given, SCORES))
    coefficients = ((own - own.mean(axis=0)) * slopes).astype(np.float32)
    term = Regression(
        likeness, coefficients, (slopes * (constants - even) + biases).astype(np.float32), evidence
    )
    return term, slopes * weights, sigmoid(slopes * (scores - even) + biases).astype(np.float32)


def _chosen(evidence: Evidence, problem: _Problem) -> tuple[GaussianKernel, float]:
    """The kernel and the ridge with the least squared error on held-out rows."""
    encoding, rows = evidence.dataset.info.encoding, _sample(evidence.kept.digests)
    by_direction = bool(encoding.image_encoder) or evidence.dataset.named is not None
    plain = GaussianKernel.fit(
        spaced(problem.features, CALIBRATING_ROWS), encoding.inner, by_direction
    )
    uses_inner = encoding.inner and has_inner(problem.features, encoding.inner).all()
    shares, broad = SHARES if uses_inner else (0.0,), problem.broad
    marks, chances = (own[rows][:, broad] for own in (problem.marks, problem.chances))
    sample = _Problem(problem.features[rows], marks, chances, problem.groups[rows])
    if len(np.unique(sample.groups)) < FEWEST_HELD_ROWS or not sample.broad.any():
        return replace(plain, share=shares[0], sharpness=SHARPNESSES[0]), RIDGES[0]
    tried: list[tuple[float, GaussianKernel, float]] = []
    for share, sharpness in product(shares, SHARPNESSES):
        likeness = replace(plain, share=share, sharpness=sharpness)
        kernel = _centred_kernel(likeness, likeness.points(sample.features))[0]
        for ridge in RIDGES:
            errors = (sample.solved(kernel.copy(), ridge)[2] - (marks > 0))[:, sample.broad]
            toll = 1 + bool(tried) * TOLL_ROWS / len(rows)
            tried.append((toll * float((errors**2).sum()), likeness, ridge))
    return min(tried, key=lambda own: own[0])[1:]


def _centred_kernel(likeness: GaussianKernel, points: Array) -> tuple[Array, Array]:
    """And its rows' means. Centred, it lets examples lift their like without lifting every row."""
    kernel = np.empty((len(points), len(points)), np.float32)
    for block in blocks(len(points), len(points)):
        kernel[block] = likeness.of(points[block] @ points.T)
    means = kernel.mean(axis=1, dtype=np.float64)
    kernel -= means.astype(np.float32)
    kernel -= (means - means.mean()).astype(np.float32)[:, None]
    return kernel, means


def _sample(digests: Array, most: int = CHOOSING_ROWS) -> Array:
    return np.argsort(digests, kind="stable")[:most]
