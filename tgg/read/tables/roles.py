"""A table's own columns under the names of the roles that they play: text, label, id and so on."""

from dataclasses import replace

from tgg.core.base.errors import TggError, did_you_mean
from tgg.core.base.reading import AND, Reading, flag_for
from tgg.read.tables.cells import fold_name
from tgg.read.tables.chunk import Chunk
from tgg.read.tables.header import Position

LABEL_COLUMNS = ("label", "labels")
# Where one of a pair is named, a column that is merely called like the other has no say.
RIVAL_ROLES = {"text": "path", "label": "labels", "labels": "label"}


def with_roles(chunk: Chunk, reading: Reading, needs_labels: bool = True) -> Chunk:
    """Rename the columns that `reading` gives a role, and refuse a table that lacks one."""
    by_name = {fold_name(s.list_name or s.name): s for s in chunk.positions.values()}
    found: dict[str, Position] = {}
    for role, names in reading.columns.items():
        is_named = role in reading.named
        options = [name.split(AND) for name in (names[:1] if is_named else names)]
        lacking = [[name for name in parts if fold_name(name) not in by_name] for parts in options]
        is_partly_here = lacking[0] != options[0] and role not in chunk
        if [] in lacking:
            first, *others = (by_name[fold_name(name)] for name in options[lacking.index([])])
            also = tuple(at for other in others for at in (other.at, *other.repeats))
            found[role] = Position(role, first.at, also=also, repeats=first.repeats)
        elif is_partly_here or (is_named and (needs_labels or role not in LABEL_COLUMNS)):
            raise TggError(
                f'{chunk.path}, header: there is no column "{lacking[0][0]}". {chunk.listing}. '
                f"Check {flag_for(role)}.{did_you_mean(lacking[0][0], chunk.names)}"
            )
    if "labels" in found and "label" in found:
        del found["labels" if "label" in reading.named else "label"]
    if not found:
        return chunk
    taken = {at for position in found.values() for at in (position.at, *position.also)}
    rivals = set(map(RIVAL_ROLES.get, found))
    rest = {k: s for k, s in chunk.positions.items() if s.at not in taken and k not in rivals}
    return replace(chunk, positions=rest | found)
