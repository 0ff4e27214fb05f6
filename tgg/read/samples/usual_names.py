"""The columns that play a role under the names that other tools give them."""

from dataclasses import replace
from pathlib import Path

from tgg.core.base.errors import TggError, some
from tgg.core.base.reading import Reading, flag_for
from tgg.read.samples.listing import is_photo
from tgg.read.samples.photos import HeldPhoto, PhotoFinder
from tgg.read.samples.samples import NOT_FEATURES
from tgg.read.tables.cells import fold_name
from tgg.read.tables.chunk import Chunk
from tgg.read.tables.header import RESPONSES
from tgg.read.tables.roles import LABEL_COLUMNS, with_roles

PHOTO_COLUMNS = ("image", "img", "filename", "image id", "image name", "id")
ANSWER_COLUMNS = ("accept", "choice", "annotation")
CELLS_LOOKED_AT = 5


def with_any_roles(
    chunk: Chunk, reading: Reading, needs_labels: bool, finder: PhotoFinder
) -> Chunk:
    """As `with_roles`. A role that no column has then goes to one with a usual name for it."""
    questions = [name.removesuffix(RESPONSES) for name in chunk.names if name.endswith(RESPONSES)]
    for question in questions:
        chunk = _renamed(chunk, question + RESPONSES, question)
    chunk = with_roles(chunk, reading, needs_labels)
    if not any(name in chunk for name in LABEL_COLUMNS):
        if len(questions) > 1 and needs_labels:
            raise TggError(
                f"{chunk.path}: it has answers to {some(questions)}. Name the one that is the "
                f"label with {flag_for('label')}."
            )
        role = "labels" if "labels" in reading.columns else "label"
        if usual := [name for name in (*questions, *ANSWER_COLUMNS) if name in chunk]:
            chunk = _renamed(chunk, usual[0], role)
    if "path" in chunk or "text" in chunk:
        return chunk
    for name in PHOTO_COLUMNS:
        if name in chunk and not chunk.is_repeated(name) and _holds_photos(chunk, name, finder):
            return _renamed(chunk, name, "path", keep=name == "id")
    return chunk


def _holds_photos(chunk: Chunk, name: str, finder: PhotoFinder) -> bool:
    top = chunk.first(CELLS_LOOKED_AT)
    if name == "id" and any(top.are_numbers([other]) for other in top.others(NOT_FEATURES)):
        return False  # Those are features, whatever photos lie beside the table.
    photos = (finder.photo(cell, "") for cell in top.photo_cells(name))
    return any(isinstance(p, HeldPhoto) or (isinstance(p, Path) and is_photo(p)) for p in photos)


def _renamed(chunk: Chunk, old: str, new: str, keep: bool = False) -> Chunk:
    rest = chunk.positions if keep else chunk.without([old]).positions
    position = replace(chunk.positions[fold_name(old)], name=new)
    return replace(chunk, positions=rest | {fold_name(new): position})
