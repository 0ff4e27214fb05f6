"""Names that are one slip of the keyboard from another."""

from collections import defaultdict
from collections.abc import Iterable

from tgg.readers.tables.tables import fold_name

SHORTEST = 3  # Shorter names are nearly all one slip from one another.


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
            if _is_one_slip(fold_name(typed), fold_name(name)):
                found.setdefault(typed, name)
    return found


def _forms(name: str) -> list[str]:
    folded = fold_name(name)
    return [folded[:at] + folded[at + 1 :] for at in range(len(folded) + 1)]


def _is_one_slip(first: str, second: str) -> bool:
    """A letter added, dropped or changed, or two neighbours swapped."""
    same = next(
        (at for at, letter in enumerate(first) if letter != second[at : at + 1]), len(first)
    )
    a, b = first[same:], second[same:]
    swapped = a[1::-1] + a[2:]
    close = a[1:] in (b, b[1:]) or b[1:] == a or swapped == b
    return close and max(len(first), len(second)) >= SHORTEST
