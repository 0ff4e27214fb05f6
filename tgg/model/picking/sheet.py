"""Rows to label as a table that stands alone, so that it can be read back from any folder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tgg.core.base.errors import some, warn
from tgg.read.samples.photos import check_are_files
from tgg.read.samples.sample_table import FEWEST_FEATURES_BESIDE_ITEMS
from tgg.read.samples.samples import SUGGESTED, Samples
from tgg.read.samples.targets import Targets

UNDECODED = re.compile("[\ud800-\udfff]")
Columns = dict[str, Sequence[Any]]


def sheet_of(
    samples: Samples, suggested: Sequence[str], features: Sequence[str], targets: Targets
) -> Columns:
    """`features` names the columns of rows that have no text and no path to stand for them."""
    items, shown = samples.items, {}
    if items and all(isinstance(item, str) for item in items):
        shown = {"text": items}
    elif items and all(isinstance(item, Path) for item in items):
        shown = {"path": [os.path.abspath(item) for item in items]}  # noqa: PTH100
    numbers: Columns = {}
    if samples.kind == "features" or not shown:
        numbers = dict(zip(features, samples.features.T, strict=True))
        shown = shown if len(numbers) >= FEWEST_FEATURES_BESIDE_ITEMS else {}
    answers = {SUGGESTED: suggested, targets.column: [targets.unanswered] * len(samples)}
    groups = {"group": samples.groups} if any(samples.groups) else {}
    return {"id": list(samples.ids), **shown, **answers, **groups, **numbers}


def listable(pile: Samples) -> Samples:
    """Without the photos whose paths are not UTF-8, which no table can hold."""
    check_are_files(pile, "listed for labelling")
    paths = {row: item for row, item in enumerate(pile.items) if isinstance(item, Path)}
    odd = {row for row, path in paths.items() if UNDECODED.search(str(path.absolute()))}
    if not odd:
        return pile
    names = some(str(pile.ids[row]) for row in sorted(odd))
    warn(f"{pile.place}: the paths of {names} are not UTF-8, so they are left out. Rename them.")
    return pile.take(row for row in range(len(pile)) if row not in odd)
