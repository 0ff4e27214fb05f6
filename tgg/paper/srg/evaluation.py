"""Scoring SRG in its paper's four settings, with the same code as TGG."""

from collections.abc import Sequence

from tgg.core.data.dataset import Rows
from tgg.core.data.scores import Metrics, rank, summarise
from tgg.paper.srg.fitting import SrgModel


def evaluate_srg(model: SrgModel, test: Rows, top_k: Sequence[int]) -> Metrics:
    ranking = rank(model.scores, test.features, model.seen, max(top_k, default=1))
    tops = {str(k): summarise(ranking, test.labels, model.offset, k) for k in top_k}
    return summarise(ranking, test.labels, model.offset) | {"top_k": tops}
