"""Published figures, to set beside ours. All are from Table 2 of the TGG paper."""

from tgg.core.data.dataset import Info
from tgg.core.data.scores import Metrics
from tgg.core.data.summary import four_scores
from tgg.project.report.tables import Table, cell

# zsl, unseen, seen and hm.
PUBLISHED: dict[str, dict[str, tuple[float | None, ...]]] = {
    "APY": {
        "ESZSL": (38.3, 2.4, 70.1, 4.6),
        "ALE": (39.7, 4.6, 73.7, 8.7),
        "GDAN": (None, 30.4, 75.0, 43.4),
        "TGG": (63.5, 58.3, 89.6, 70.6),
    },
    "AWA2": {
        "ESZSL": (58.6, 5.9, 77.8, 11.0),
        "ALE": (62.5, 14.0, 81.8, 23.9),
        "GDAN": (None, 33.2, 67.5, 44.6),
        "TGG": (77.2, 69.8, 90.1, 78.7),
    },
    "CUB": {
        "ESZSL": (53.9, 12.6, 63.8, 21.0),
        "ALE": (54.9, 27.3, 62.8, 34.4),
        "GDAN": (None, 39.3, 66.7, 49.5),
        "TGG": (64.1, 53.8, 77.2, 63.4),
    },
    "SUN": {
        "ESZSL": (54.5, 11.0, 27.9, 15.8),
        "ALE": (58.1, 21.8, 33.1, 26.3),
        "GDAN": (None, 38.1, 89.9, 53.4),
        "TGG": (68.9, 65.8, 88.2, 75.4),
    },
}
THEIR_SETTING = ["ResNet-101, 2048 columns", "the official attributes", "before the 2020 release"]
PUBLISHED_NOTE = (
    "Published rows are as printed in Table 2 of the TGG paper, on ResNet-101 features and splits "
    "from before 2020; we did not measure them. Compare "
    "two rows only where features, descriptions and splits agree. The TGG authors' code picks a "
    "test row's neighbours by its true class and its best epoch on the test set, so that row is "
    "not measured under our rules."
)


def published_table(info: Info, tgg: Metrics, srg: Metrics | None) -> Table | None:
    if info.name not in PUBLISHED:
        return None
    ours = [info.features, info.descriptions, info.splits]
    rows = [["TGG", "measured here", *four_scores(tgg), *ours]]
    if srg:
        rows.append(["SRG", "measured here", *four_scores(srg), *ours])
    rows += [
        [f"{method} (published)", "published", *scores, *THEIR_SETTING]
        for method, scores in PUBLISHED[info.name].items()
    ]
    header = ["", "origin", "zsl", "unseen", "seen", "hm", "features", "descriptions", "splits"]
    body = [list(map(cell, row)) for row in rows]
    groups = [int(row[1] == "published") for row in body]
    return Table("published", "Beside published figures", PUBLISHED_NOTE, header, body, groups)
