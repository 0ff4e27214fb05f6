"""Names that are one slip of the keyboard from another."""

import re
from collections import defaultdict
from collections.abc import Iterable

# Shorter names are often one slip from one another: "at" and "cat", or "boat" and "goat".
SHORTEST, SHORTEST_WITH_A_CHANGE = 4, 5
MOST_SLIPS = 10  # To warn of, one by one.
LONGEST, DIGITS = 200, re.compile(r"\d+")


def slips(new: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """For each new name that has one, the first known name that is one slip from it."""
    # Two such names share a form with one letter or none left out, so few pairs are compared.
    by_form = defaultdict(list)
    for name in new:
        for form in _forms(name):
            by_form[form].append(name)
    found: dict[str, str] = {}
    for name in known if by_form else ():
        for typed in (typed for form in _forms(name) for typed in by_form.get(form, ())):
            if _is_one_slip(_folded(typed), _folded(name)):
                found.setdefault(typed, name)
    return found


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())[:LONGEST]


def _forms(name: str) -> list[str]:
    folded = _folded(name)
    return [folded[:at] + folded[at + 1 :] for at in range(len(folded) + 1)]


def _is_one_slip(first: str, second: str) -> bool:
    """A letter added, dropped or changed, or two neighbours swapped. Another number is no slip."""
    if first != second and DIGITS.sub("0", first) == DIGITS.sub("0", second):
        return False
    same = next(
        (at for at, letter in enumerate(first) if letter != second[at : at + 1]), len(first)
    )
    a, b = first[same:], second[same:]
    swapped = a[1::-1] + a[2:]
    if a[1:] == b or b[1:] == a or swapped == b:
        return max(len(first), len(second)) >= SHORTEST
    return a[1:] == b[1:] and len(first) >= SHORTEST_WITH_A_CHANGE
