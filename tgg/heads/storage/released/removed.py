"""Earlier releases kept a removed class's name, and its mean however few its rows. The next change
to such a model takes those out.
"""

from dataclasses import replace

import numpy as np

from tgg.core.evidence.evidence import FEWEST_POOLED_ROWS, Evidence
from tgg.core.evidence.names import NAMELESS, nameless, refilled
from tgg.heads.classifier.trained import Trained


def names_removed_classes(evidence: Evidence, trained: Trained | None) -> bool:
    """Whether the evidence or the network still has the name of a class that was removed."""
    others = set(trained.names if trained else ()) - {*evidence.names, NAMELESS}
    return any(evidence.removed.names) or bool(others)


def without_removed_names(evidence: Evidence) -> Evidence:
    """Leave no more of the removed classes than `Evidence.without_classes` would have."""
    if not any(evidence.removed.names):
        return evidence
    count, moments = len(evidence.names), evidence.rest.moments
    sizes = moments.counts[count:]
    teaches = (sizes >= FEWEST_POOLED_ROWS) & evidence.needs_teachers
    places = np.where(teaches, count + np.arange(len(sizes)), -1)
    moments = moments.take(np.r_[:count, places])
    if ((sizes > 1) & (sizes < FEWEST_POOLED_ROWS)).any():
        moments = moments.without_scatter()
    rest, removed = replace(evidence.rest, moments=moments), nameless(evidence.removed, teaches)
    return replace(evidence, dataset=refilled(evidence.dataset), rest=rest, removed=removed)
