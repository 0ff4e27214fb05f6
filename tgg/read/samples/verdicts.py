"""The cells of a column of labels, where other columns or several people have a say in them."""

import json
from ast import literal_eval
from collections import Counter
from contextlib import suppress

from tgg.core.base.errors import many, warn
from tgg.core.data.rows import as_cell
from tgg.core.writing.spreadsheet import as_typed
from tgg.read.samples.labels import UNANSWERED, list_items
from tgg.read.tables.cells import cell_text
from tgg.read.tables.chunk import Chunk
from tgg.read.tables.header import RESPONSES
from tgg.read.tables.nested import WITHDRAWN

# What a column "answer" says of the label that was put to a person.
ACCEPTED, NOT_ACCEPTED = "accept", ("reject", "ignore")


def label_cells(chunk: Chunk, column: str) -> tuple[list[str], list[bool]]:
    """Each row's label or labels, and whether it has no answer, whatever its cell holds."""
    title = chunk.title(column)
    if column == "labels" and chunk.is_repeated(column):  # A column for each of a row's labels.
        cells = [as_cell(names) if names else "" for names in chunk.repeats(column)]
        unanswered = [False] * len(chunk)
    elif title.endswith(RESPONSES):
        cells = _agreed(chunk, column, f"{title}.status")
        unanswered = [not cell for cell in cells]
    else:
        cells, unanswered = list(map(as_typed, chunk.text(column))), chunk.nulls(column)
    said = chunk.text("answer") if "answer" in chunk and not chunk.is_repeated("answer") else []
    if {*said} <= {ACCEPTED, *NOT_ACCEPTED, ""} and (count := sum(map(said.count, NOT_ACCEPTED))):
        warn(
            f'{chunk.path}: in {many(count, "row")}, the answer is "reject" or "ignore". Their '
            "labels are not used."
        )
        for row in (row for row, word in enumerate(said) if word in NOT_ACCEPTED):
            cells[row], unanswered[row] = "", True
    return cells, [is_so or c == UNANSWERED for is_so, c in zip(unanswered, cells, strict=True)]


def _agreed(chunk: Chunk, column: str, status: str) -> list[str]:
    """The names that most of a row's people chose. With no majority, it has no answer."""
    statuses = chunk.text(status) if status in chunk else [""] * len(chunk)
    cells, ties = [], 0
    for cell, states in zip(chunk.text(column), statuses, strict=True):
        dropped = {at for at, state in enumerate(list_items(states) or []) if state in WITHDRAWN}
        people = [names for at, names in enumerate(_by_person(cell)) if at not in dropped]
        votes = Counter(name for names in people for name in dict.fromkeys(names))
        chosen = [name for name, count in votes.items() if 2 * count > len(people)]
        is_tie = bool(votes) and not chosen
        cells.append(json.dumps(chosen, ensure_ascii=False) if people and not is_tie else "")
        ties += is_tie
    if ties:
        warn(f"{chunk.path}: in {many(ties, 'row')}, people disagree. Their labels are not used.")
    return cells


def _by_person(cell: str) -> list[list[str]]:
    if (names := list_items(cell)) is not None:
        return [[name] for name in names]
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        people = (each if isinstance(each, list) else [each] for each in literal_eval(cell))
        return [list(map(cell_text, names)) for names in people]
    return [[cell]] if cell else []
