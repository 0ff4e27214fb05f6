"""What a user's data set is, in words: how its classes are described, and how well."""

from itertools import islice
from pathlib import Path

from tgg.core.base.errors import some, warn
from tgg.core.data.dataset import Encoding, Info
from tgg.read.classes.descriptions import bare_codes
from tgg.read.sources.survey import Survey


def description_notes(found: Survey, encoding: Encoding) -> list[str]:
    """Warn of descriptions that say too little, and give the notes for the report."""
    if not encoding.describes:
        if found.listed and (codes := bare_codes(found.table)):
            warn(
                f"{found.table.path}: names such as {some(codes, 3)} look like codes. Add a "
                "description column, or a new class will always need examples."
            )
        return ["The classes have no descriptions, so they are known by their rows alone."]
    by_text = encoding.shared == "names" or (encoding.shared == "none" and not encoding.columns)
    problem = None
    names = (column.name for column in encoding.columns)
    varying = list(islice((name for name in names if len(set(found.table.text(name))) > 1), 2))
    if encoding.shared == "none" and len(varying) == 1:
        problem = (
            f'only one attribute, "{varying[0]}", differs between classes, which says too little '
            "to tell most of them apart by description. Add more attributes"
        )
    # With attributes and rows to learn them from, names matter little.
    elif by_text and not (encoding.columns and len(found.labels)):
        codes = bare_codes(found.table)
        if codes and 2 * len(codes) >= len(found.table):
            problem = (
                f"names such as {some(codes, 3)} look like codes, which mean nothing to a text "
                "encoder, so classes without rows will be found by chance. Add a description "
                "column to classes.csv that says in words what each class is"
            )
    if problem is None:
        return []
    warn(f"{found.table.path}: {problem}.")
    return [f"{problem[0].upper()}{problem[1:]}."]


def info_of(found: Survey, encoding: Encoding, notes: list[str]) -> Info:
    encoder = encoding.text_encoder if encoding.text_rows else encoding.image_encoder
    listing = Path(found.table.path).name
    ways = [f"{len(encoding.columns)} attributes from {listing}"] if encoding.columns else []
    if encoding.text_encoder:
        texts = ["names"] if encoding.shared == "names" else []
        texts += ["text"] if not ways and (not texts or "description" in found.table) else []
        ways.append(f"{' and '.join(texts)}, through {Path(encoding.text_encoder).name}")
    if encoding.shared == "columns":
        ways.append(f"vectors in the rows' own columns, from {listing}")
    origin = Path(encoder or found.samples.place).name
    return Info(
        name="custom",
        features=f"{len(encoding.features)} columns from {origin}",
        descriptions="; ".join(ways) or "none",
        splits="none",
        encoding=encoding,
        notes=notes,
        origin=found.samples.origin,
    )
