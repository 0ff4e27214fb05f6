"""Every term of the score of one label a row, in the order in which they are added up.

A term is a frozen dataclass. Called on `Queries`, it gives (rows, classes) in units of cosine. Its
entry here is all that building, storing, explaining and exporting need to know of it.
"""

from collections.abc import Callable
from dataclasses import dataclass

from tgg.core.evidence.evidence import Evidence
from tgg.heads.classifier.terms import basis
from tgg.heads.classifier.terms.corrections import Corrections
from tgg.heads.classifier.terms.cosine import Cosine
from tgg.heads.classifier.terms.discriminant import Discriminant
from tgg.heads.classifier.terms.graph import Graph
from tgg.heads.classifier.terms.kernel import Kernel
from tgg.heads.classifier.terms.network import Propagation
from tgg.heads.classifier.terms.opinion import Opinion
from tgg.heads.classifier.terms.pile import Pile
from tgg.heads.classifier.terms.shift import Shift
from tgg.heads.classifier.terms.vote import Vote
from tgg.heads.classifier.terms.words import Words


@dataclass(frozen=True)
class TermEntry:
    """How one term is fitted, stored and shown.

    `keys` has a word for each field of `record`, in order, as storage/model_file.py describes.
    `fit` gives None where it has nothing to go on. A term with no `fit` needs the finished scores
    of the others, so `build` adds it in a step of its own. An `optional` term gets a weight from 0
    to 1 on held-out rows, and any other has weight 1. `title` stands for the term's name in an
    explanation. If the term `holds_rows`, an export warns that training rows can be read from it.
    """

    record: type
    keys: str
    fit: Callable[[basis.Basis], basis.Term | None] | None = None
    optional: bool = False
    title: str = ""
    holds_rows: bool = False


TERMS = {
    basis.COSINE: TermEntry(Cosine, "prototypes", Cosine.fit),
    basis.VOTE: TermEntry(Vote, "votes", Vote.fit, title="encoder's vote"),
    basis.KERNEL: TermEntry(
        Kernel, "coefficients -", Kernel.fit, optional=True, title="single rows", holds_rows=True
    ),
    basis.NETWORK: TermEntry(
        Propagation,
        "- turn prototypes:prototypes singles:singles graph:neighbours radius",
        Propagation.fit,
        holds_rows=True,
    ),
    basis.SHIFT: TermEntry(Shift, "shift", Shift.fit, optional=True, title="single rows"),
    basis.DISCRIMINANT: TermEntry(
        Discriminant, "weights biases classes inner kept gain", title="rows alone"
    ),
    basis.WORDS: TermEntry(Words, "numbers rarities weights classes columns kept gain"),
    basis.PILE: TermEntry(Pile, "projection:projection means biases share"),
    basis.GRAPH: TermEntry(
        Graph,
        "nodes:nodes values radii say ridge:ridge temperature offsets",
        title="pile",
        holds_rows=True,
    ),
    basis.CORRECTIONS: TermEntry(Corrections, "rows:rows boosts reaches", holds_rows=True),
}
OPTIONAL = tuple(name for name in reversed(TERMS) if TERMS[name].optional)
# Each is mixed with the terms before it, by two factors that the recipe has under its name.
OPINIONS: dict[str, Callable[[Evidence], Opinion | None]] = {
    basis.DISCRIMINANT: Discriminant.fit,
    basis.WORDS: Words.fit,
}
