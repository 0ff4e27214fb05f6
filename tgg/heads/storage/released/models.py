"""Models of formats 1 and 2, turned into today's as they are opened. Their answers do not change.

Their rows have no digests of their content, and those that they did not keep are known only by sums
in the whitened space. Format 1 keeps no rows at all, and has no recipe even when saved as format 2.
"""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from tgg.core.base.settings import Scaling, SpaceSettings
from tgg.core.base.vectors import Array, class_means, class_sums, lengths
from tgg.core.data.dataset import Dataset, Encoding, info_for
from tgg.core.data.folds import ample_rows
from tgg.core.data.rows import numbered_rows
from tgg.core.evidence.evidence import Evidence, evidence_of
from tgg.core.evidence.moments import Moments
from tgg.core.space.geometry import SpaceChoice
from tgg.core.space.prototypes import Prototypes
from tgg.core.space.space import centres_of
from tgg.core.space.whitening import Projection
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.recipe import Calibration, Recipe
from tgg.heads.classifier.terms.basis import CORRECTIONS, COSINE, KERNEL, NETWORK, SHIFT, VOTE, Term
from tgg.heads.classifier.terms.corrections import Corrections
from tgg.heads.classifier.terms.cosine import Cosine
from tgg.heads.classifier.terms.kernel import Kernel
from tgg.heads.classifier.terms.network import Propagation
from tgg.heads.classifier.terms.offset import Offset
from tgg.heads.classifier.terms.shift import Shift
from tgg.heads.classifier.terms.vote import Vote
from tgg.heads.classifier.trained import Trained
from tgg.heads.storage.model_folder import Manifest
from tgg.paper.graph.class_graph import Neighbours
from tgg.paper.network.network import stored_network
from tgg.paper.network.supports import choose_singles, shots_for

# Of the baseline's offset, this share went to a class with far fewer rows than most.
SCARCE_OFFSET_SHARE = 0.8
OLD_TERM_NAMES = {SHIFT: "softmax", KERNEL: "kernel"}
SCALED_BY_SHARPNESS = ("offset", "temperature", "unseen_temperature")


class Stored(dict[str, Any]):
    """What a release did not write is empty."""

    def __missing__(self, key: str) -> Array:
        return np.empty((0, 0), np.float32)


def adapted(manifest: Manifest, arrays: Mapping[str, Any], device: str) -> Classifier:
    """Today's classifier, from the manifest and arrays of format 1 or 2."""
    old = Stored(arrays)
    is_first, counts, radius = not manifest.get("recipe"), old["counts"], old["geometry.radius"]
    centre, matrix = (old[f"geometry.projection.{key}"] for key in ("centre", "matrix"))
    projection = Projection(centre, matrix, old.get("geometry.projection.by_direction", False))
    prototypes = Prototypes(*(old[f"prototypes.{key}"] for key in ("vectors", "doubt", "traits")))
    sums = radius * counts[:, None] * prototypes.vectors if is_first else old["sums"]
    evidence = _evidence(manifest, old, projection, sums)
    rows = replace(evidence.kept, features=projection(evidence.kept.features))
    given = {key.name: old.get(f"calibration.{key.name}", True) for key in fields(Calibration)}

    terms: dict[str, Term] = {COSINE: Cosine(prototypes.vectors)}
    if old["votes"].size:
        terms[VOTE] = Vote(old["votes"])
    if old["single_rows.coefficients"].size:
        terms[KERNEL] = Kernel(old["single_rows.coefficients"], rows.features)
    network = None
    if options := manifest["network"]:
        options = options | {"shots": 0} if is_first else options
        network = stored_network(prototypes.vectors.shape[1], options, arrays, "network.", device)
        offsets = rows.take(slice(0))
        if len(old["dummies"]):
            offsets = numbered_rows(old["dummy_labels"], old["dummies"])
        centres = centres_of(sums, counts, prototypes.vectors, radius)
        dummies = replace(offsets, features=centres[offsets.labels] + offsets.features)
        singles = choose_singles(rows, dummies, shots_for(network.settings.shots, len(counts)))
        graph = Neighbours(old["graph.index"], old["graph.weight"])
        terms[NETWORK] = Propagation(network, old["no turn"], prototypes, singles, graph, radius)
        if is_first:  # Its scores were the network's own logits.
            given |= {name: given[name] / network.sharpness for name in SCALED_BY_SHARPNESS}
            given["even_offset"] = given["offset"]
    if old["single_rows.shift"].size:
        terms[SHIFT] = Shift(old["single_rows.shift"])
    if (on := old["single_rows.boosts"] > 0).any():
        boosts, reaches = (old[f"single_rows.{key}"][on] for key in ("boosts", "reaches"))
        terms[CORRECTIONS] = Corrections(rows.take(on), boosts, reaches)

    calibration, trained = Calibration(**given), None
    recipe = _recipe(manifest.get("recipe"), old, calibration)
    if network:
        learned = (graph, offsets, np.zeros_like(prototypes.vectors), 1.0)
        trained = Trained(network, projection, evidence.names, *learned, calibration, None)
    lifts = calibration.even_offset * prototypes.doubt
    if counts.any() and not is_first:
        weight, most = old["geometry.anchor_weight"], max(0, calibration.baseline_offset)
        lacking = (weight / (weight + counts) - weight / (weight + ample_rows(counts))).clip(min=0)
        lifts = lifts + SCARCE_OFFSET_SHARE * most * lacking * (counts > 0)
    offset = Offset(lifts.astype(np.float32), prototypes.doubt, is_first)
    edited = manifest.get("edited", False)
    return Classifier(evidence, recipe, trained, projection, terms, {}, offset, edited)


def _evidence(manifest: Manifest, old: Stored, projection: Projection, sums: Array) -> Evidence:
    kept = numbered_rows(np.empty(0, np.int64), np.empty((0, len(projection.centre)), np.float32))
    if len(old["kept.labels"]):
        kept = numbered_rows(old["kept.labels"], old["kept.features"])
        kept = replace(kept, groups=old["kept.groups"])
    kept = replace(kept, ids=np.array(manifest.get("kept", []), object))
    info = info_for(Encoding(**manifest["encoding"]))
    named = old["named"] if old["named"].size else None
    evidence = evidence_of(Dataset(info, manifest["classes"], old["descriptions"], kept, named))
    new = old["prototypes.doubt"] > 0
    return replace(
        evidence,
        new=new | old["added"] if len(old["added"]) else new,
        corrections=kept.take(np.flatnonzero(old["taught"])[::-1]),
        rest=replace(evidence.rest, moments=_rest(evidence, old, projection, sums)),
    )


def _rest(evidence: Evidence, old: Stored, projection: Projection, sums: Array) -> Moments:
    """Means for the rows that were not kept, which the projection takes to where those lay."""
    kept, counts = evidence.kept, old["counts"] - evidence.dataset.counts
    if not counts.any():
        return evidence.rest.moments
    matrix = projection.matrix if projection.matrix.size else np.eye(len(projection.centre))
    back, whitened = np.linalg.pinv(matrix), projection.centred(kept.features) @ matrix
    size = float(lengths(whitened).mean()) if len(kept) else len(back) ** 0.5
    rows = whitened / lengths(whitened)[:, None].clip(min=1e-12)
    lay = (sums - class_sums(rows, kept.labels, len(counts))) / counts.clip(min=1)[:, None]
    means = class_means(projection.centred(kept.features), kept.labels, len(counts))
    means += projection.centre + (size * lay - means @ matrix) @ back
    # With no kept row to show it, the scatter is the one that the whitening implies.
    freedom = 0 if len(kept) else int(counts.sum())
    scatter = back.T @ back * (1 - old["geometry.radius"] ** 2) * freedom
    return Moments(counts, means.astype(float) * (counts > 0)[:, None], scatter, freedom)


def _recipe(given: Mapping[str, Any] | None, old: Stored, calibration: Calibration) -> Recipe:
    if not given:
        keys = ("scale.by_direction", "scale.root", "gamma", "ridge")
        by_direction, root, gamma, ridge = (old[f"geometry.anchors.{key}"] for key in keys)
        scaling: Scaling = "root" if root else "unit" if by_direction else "standard"
        choice = vars(SpaceChoice(False, 1.0, scaling, gamma, ridge))
        # Its sums are made from its prototypes, which were pulled once already.
        given = {"seed": 0, "space": {"pull": 1e-3}, "choice": choice, "parts": {}, "train": {}}
    return Recipe(
        seed=given["seed"],
        space=SpaceSettings(**given["space"]),
        offered=tuple(OLD_TERM_NAMES) if given["train"].get("rows") else (),
        with_offset=given["train"].get("offset", True),
        choice=SpaceChoice(**given["choice"]),
        weights={new: 1 for new, was in OLD_TERM_NAMES.items() if given["parts"].get(was)},
        calibration=calibration,
        chosen_on=given.get("tuned_rows", 0),
        frozen="tuned_rows" not in given,
    )
