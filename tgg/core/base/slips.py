"""Names that are one slip of the keyboard from another."""

import re
from collections.abc import Iterable

# Shorter names are often one slip from one another: "at" and "cat", or "boat" and "goat".
FEWEST_LETTERS, FEWEST_LETTERS_FOR_A_CHANGE = 4, 5
MOST_SLIPS = 10  # To warn of, one by one.
LETTERS_COMPARED, NAMES_AT_ONCE = 200, 256
DIGITS = re.compile(r"\d+")


def slips(new: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Map each new name to the first known name that is one slip from it, if there is one.

    A slip adds, drops or changes a letter, or swaps two neighbours. Another number is no slip.
    """
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import cdist

    new, known, found = list(new), list(known), dict[str, str]()
    choices = list(map(_folded, known))
    for start in range(0, len(new), NAMES_AT_ONCE):
        typed = list(map(_folded, new[start : start + NAMES_AT_ONCE]))
        edits = cdist(typed, choices, scorer=OSA.distance, score_cutoff=1, dtype="uint8")
        for row, column in zip(*(edits <= 1).nonzero(), strict=True):
            if _is_slip(typed[row], choices[column]):
                found.setdefault(new[start + row], known[column])
    return found


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())[:LETTERS_COMPARED]


def _is_slip(first: str, second: str) -> bool:
    """Whether two names that are at most one edit apart are likely to be the same name."""
    if first != second and DIGITS.sub("0", first) == DIGITS.sub("0", second):
        return False
    is_change = len(first) == len(second) and sorted(first) != sorted(second)
    fewest = FEWEST_LETTERS_FOR_A_CHANGE if is_change else FEWEST_LETTERS
    return max(len(first), len(second)) >= fewest
