"""The head for several labels, in closed form, with every choice made on held-out rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from statistics import NormalDist

import numpy as np

from tgg.core.base.vectors import Array, blocks, sigmoid, spaced, unit
from tgg.core.data.folds import FEWEST_HELD_ROWS
from tgg.core.data.rows import UNASKED
from tgg.core.evidence.evidence import Evidence
from tgg.core.space.whitening import no_whitening
from tgg.heads.classifier.recipe import Recipe
from tgg.heads.classifier.terms.basis import EXAMPLES_TERM, NAME, Term
from tgg.heads.classifier.terms.discriminant import has_inner
from tgg.heads.classifier.terms.offset import Offset
from tgg.heads.several.build.classifier import Decision, SeveralLabels
from tgg.heads.several.build.odds import Prior, best_f1, fit_odds
from tgg.heads.several.build.ridge import Solved, are_broad, solve
from tgg.heads.several.build.terms import GaussianKernel, NameOdds, Regression, basis_rows

# The kernel's settings to try: the inner layers' share, the sharpness and the ridge. The first of
# each stands, unless others save the squared error of so many held-out rows.
INNER_SHARES, SHARPNESSES = (0.5, 0.0, 0.25, 0.75), (1.0, 0.25, 2.0)
RIDGES, LEAST_GAIN_IN_ROWS = (0.03, 0.01, 0.1, 0.3, 1.0), 3
CHOOSING_ROWS, CALIBRATING_ROWS, CENTRING_ROWS = 1_200, 4_000, 256
# The rest were set on the training rows of NLU++ and Aquarium, and hold until rows say otherwise.
LABELS_A_ROW, DEFAULT_THRESHOLD = 1.75, 1 / 3
# The standard deviation of a name's cosines, and the log odds that each one of those adds.
NAME_SPREAD, NAME_SLOPE = 0.1, 2.0
# The score that means even odds, and how much lower it is for a label that few rows were asked.
EVEN_ODDS_SCORE, DROP_IF_SELDOM_ASKED = 0.4, 0.1
SCORE_PRIOR = Prior(slope=8.0, bias=0.0, precisions=(0.3, 0.5), apart=0.4)


@dataclass(frozen=True)
class _Problem:
    """What the regression is fitted to. `marks` and the probabilities `by_name` are (rows, labels).
    Any further rows of `features` are of the pile, and only centre the kernel.
    """

    features: Array
    marks: Array
    by_name: Array
    groups: Array

    @cached_property
    def asked(self) -> Array:
        """The marks to learn from. A label that no row has goes by its name alone."""
        return (self.marks != UNASKED) & (self.marks > 0).any(axis=0)

    @cached_property
    def broad(self) -> Array:
        return are_broad(self.asked, self.marks)

    def solved(self, kernel: Array, ridge: float) -> tuple[Solved, Array, Array]:
        """The solution, the names' weights and the held-out scores. It overwrites `kernel`."""
        truth, broad = self.marks > 0, self.broad
        targets = np.stack([truth, self.by_name], dtype=np.float32)
        kernel = np.ascontiguousarray(kernel[: len(truth), : len(truth)])
        found = solve(kernel, targets, self.asked, broad, self.groups, ridge)
        left, named = found.errors[:, :, broad]
        # Least squares on the held-out errors, drawn a little towards 1.
        weight = max(0.0, float(((left * named).sum() + 0.1) / ((named**2).sum() + 0.1)))
        weights = np.where(broad, weight, 1).astype(np.float32)
        return found, weights, truth - (found.errors[0] - weights * found.errors[1])


def build_several(evidence: Evidence, recipe: Recipe) -> SeveralLabels:
    """Fit the names, the regression and the thresholds to the evidence."""
    kept, width = evidence.kept, len(evidence.dataset.info.encoding.features)
    marks, projection = kept.marked, no_whitening(np.zeros(width), by_direction=True)
    by_name, threshold = _fit_names(evidence)
    held: Array = sigmoid(by_name.logits(projection(kept.features))).astype(np.float32)
    thresholds: Array = np.full(len(evidence.names), threshold, np.float32)
    terms: dict[str, Term] = {}
    recipe = recipe.but(accuracy=None, chosen_on=0, drift=(0, 0, 0))
    if (has_rows := evidence.counts > 0).any():
        problem = _Problem(basis_rows(evidence, CENTRING_ROWS), marks, held, kept.groups)
        terms[EXAMPLES_TERM], start, shares = _fit_regression(evidence, problem)
        by_name = replace(by_name, alone=np.float32(1) * ~has_rows, start=start * has_rows)
        np.copyto(held, shares, where=problem.asked)
        judged = problem.asked & problem.broad
        thresholds[has_rows] = DEFAULT_THRESHOLD
        if len(np.unique(kept.groups)) >= FEWEST_HELD_ROWS and judged.any():
            best = best_f1(held[judged], marks[judged] > 0)
            thresholds[has_rows] = max(best / 2, DEFAULT_THRESHOLD / 2)
            given, truth = np.asarray(held >= thresholds) & (marks != UNASKED), marks > 0
            f1 = 200 * (given & truth).sum() / (given.sum() + truth.sum())
            recipe = recipe.but(accuracy=float(f1), chosen_on=len(kept))
    offset, decision = Offset(0 * thresholds, ~has_rows), Decision(thresholds, held)
    terms = {NAME: by_name} | terms
    model = SeveralLabels(evidence, recipe, None, projection, terms, {}, offset, decision=decision)
    unasked = (marks == UNASKED) & has_rows  # There the model's own answer is a held-out one.
    for block in blocks(len(rows := np.flatnonzero(unasked.any(axis=1))), len(kept)):
        places = rows[block]
        shares = model.probabilities(kept.features[places], model.everyone)
        held[places] = np.where(unasked[places], shares, held[places])
    return model


def _fit_names(evidence: Evidence) -> tuple[NameOdds, float]:
    """The names' log odds, scaled on labels with rows, and the threshold for those without."""
    dataset, kept, count = evidence.dataset, evidence.kept, len(evidence.names)
    last, ones = dataset.info.encoding.last_vectors, np.ones(count, np.float32)
    names: Array = np.zeros((count, len(dataset.info.encoding.features)), np.float32)
    common = min(0.5, LABELS_A_ROW / count)
    if dataset.named is not None and count > 1:
        is_said = dataset.descriptions.shape == dataset.named.shape
        said = unit(np.nan_to_num(dataset.descriptions)) if is_said else 0
        names = unit(unit(np.nan_to_num(dataset.named)) + said)
        has_name = np.flatnonzero(names.any(axis=1))
        names[has_name] = unit(names[has_name] - names[has_name].mean(axis=0))
    if not names.any():  # A label with no rows is then never given.
        return NameOdds(names, float(np.log(common / 10)), ones, 0 * ones), 1.0
    rows = np.concatenate([spaced(part.features, CHOOSING_ROWS) for part in (kept, evidence.pile)])
    spread = (unit(last(rows)) @ names.T).std() if len(rows) >= FEWEST_HELD_ROWS else NAME_SPREAD
    names, sample = names / np.float32(max(spread, 1e-6)), kept.take(_sample(kept.digests))
    threshold_odds = np.log(DEFAULT_THRESHOLD / (1 - DEFAULT_THRESHOLD))
    bias = threshold_odds + NAME_SLOPE * NormalDist().inv_cdf(common)
    asked = (sample.marked != UNASKED) & (evidence.counts > 0)
    asked &= are_broad(asked, sample.marked)
    scores, truth = unit(last(sample.features)) @ names.T, sample.marked > 0
    slope, threshold = NAME_SLOPE, DEFAULT_THRESHOLD
    if asked.any():
        slopes, biases = fit_odds(scores, truth, asked, Prior(slope, bias, (2.0, 1.0), None))
        slope, bias = slopes[0], biases[0]
    if asked.any(axis=1).sum() >= FEWEST_HELD_ROWS:
        threshold = max(best_f1(scores[asked], truth[asked]) / 2, DEFAULT_THRESHOLD / 2)
    return NameOdds(np.float32(slope) * names, float(bias), ones, 0 * ones), threshold


def _fit_regression(evidence: Evidence, problem: _Problem) -> tuple[Regression, Array, Array]:
    """The term, each label's factor on its name's probability, and the held-out probabilities."""
    kernel, ridge = _choose_kernel(evidence, problem)
    gram, means = _centred_gram(kernel, problem.features)
    found, weights, scores = problem.solved(gram, ridge)
    del gram
    # Centring the kernel is the same as centring the coefficients, and adding to the biases.
    solved = found.coefficients[0] - weights * found.coefficients[1]
    solved = np.pad(solved, [(0, len(means) - len(solved)), (0, 0)]).astype(np.float64)
    constants = (means.mean() - means) @ solved + found.constants * solved.sum(axis=0)

    asked, rows = problem.asked, _sample(evidence.kept.digests, CALIBRATING_ROWS)
    counted = (asked & problem.broad) & (len(np.unique(problem.groups)) >= FEWEST_HELD_ROWS)
    even = EVEN_ODDS_SCORE - DROP_IF_SELDOM_ASKED * (1 - asked.mean(axis=0) * problem.broad)
    odds = fit_odds((scores - even)[rows], problem.marks[rows] > 0, counted[rows], SCORE_PRIOR)
    slopes, biases = (part * asked.any(axis=0) for part in odds)

    def log_odds(values: Array) -> Array:
        return (slopes * (values - even) + biases).astype(np.float32)

    coefficients = ((solved - solved.mean(axis=0)) * slopes).astype(np.float32)
    targets = log_odds(np.array([[0], [1]]))
    term = Regression(kernel, coefficients, log_odds(constants), evidence, ridge, targets)
    return term, slopes * weights, sigmoid(log_odds(scores))


def _choose_kernel(evidence: Evidence, problem: _Problem) -> tuple[GaussianKernel, float]:
    """The kernel and the ridge with the least squared error on held-out rows."""
    encoding, rows = evidence.dataset.info.encoding, _sample(evidence.kept.digests)
    by_direction = bool(encoding.image_encoder) or evidence.dataset.named is not None
    plain = GaussianKernel.fit(
        spaced(problem.features, CALIBRATING_ROWS), encoding.inner, by_direction
    )
    uses_inner = encoding.inner and has_inner(problem.features, encoding.inner).all()
    shares, broad = INNER_SHARES if uses_inner else (0.0,), problem.broad
    marks, by_name = (part[rows][:, broad] for part in (problem.marks, problem.by_name))
    sample = _Problem(problem.features[rows], marks, by_name, problem.groups[rows])
    if len(np.unique(sample.groups)) < FEWEST_HELD_ROWS or not sample.broad.any():
        return replace(plain, share=shares[0], sharpness=SHARPNESSES[0]), RIDGES[0]
    tried: list[tuple[float, GaussianKernel, float]] = []
    for share, sharpness in product(shares, SHARPNESSES):
        kernel = replace(plain, share=share, sharpness=sharpness)
        gram = _centred_gram(kernel, sample.features)[0]
        for ridge in RIDGES:
            errors = (sample.solved(gram.copy(), ridge)[2] - (marks > 0))[:, sample.broad]
            handicap = 1 + bool(tried) * LEAST_GAIN_IN_ROWS / len(rows)
            tried.append((handicap * float((errors**2).sum()), kernel, ridge))
    return min(tried, key=lambda attempt: attempt[0])[1:]


def _centred_gram(kernel: GaussianKernel, features: Array) -> tuple[Array, Array]:
    """The centred kernel among the rows, and the means that were taken from it. Centred, it lets
    examples lift rows like them without lifting every row.
    """
    points = kernel.points(features)
    gram = np.empty((len(points), len(points)), np.float32)
    for block in blocks(len(points), len(points)):
        gram[block] = kernel.from_cosines(points[block] @ points.T)
    means = gram.mean(axis=1, dtype=np.float64)
    gram -= means.astype(np.float32)
    gram -= (means - means.mean()).astype(np.float32)[:, None]
    return gram, means


def _sample(digests: Array, most: int = CHOOSING_ROWS) -> Array:
    return np.argsort(digests, kind="stable")[:most]
