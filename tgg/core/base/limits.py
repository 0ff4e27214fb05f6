"""The largest input that is accepted. docs/files.md gives the reasons."""

from collections.abc import Iterable

from tgg.core.base.errors import TggError

CLASSES = 50_000
SEEN_CLASSES = 5_000
COLUMNS = 8_192
ROWS = 5_000_000
PILE_ROWS = 8_192  # A larger pile is sampled, not refused.
LABELS, MARKS = 1_000, 100_000_000  # With several labels a row.
PICKS = 5_000
CHECKED_ROWS = 100_000
# Of a column to count by: its parts, its values before dates are gathered, and those times classes.
PARTS, DAYS, COUNTED_CELLS = 5_000, 50_000, 10_000_000
SWEEP_RUNS = 1_000
CELLS = 1_000_000_000
PIXELS = 250_000_000
CHARACTERS = 1_000_000
NAME_CHARACTERS = 1_000
CELL_CHARACTERS = 50_000_000
JSON_ARRAY_BYTES = 2_000_000_000


def check(place: object, what: str, found: int, most: int) -> None:
    if found > most:
        raise TggError(f"{place}: {found:,} {what}, but the limit is {most:,}. Use fewer.")


def check_features(place: object, rows: int, columns: int) -> None:
    check(place, "feature columns", columns, COLUMNS)
    check(place, "rows", rows, ROWS)
    check(place, "feature values (rows times columns)", rows * columns, CELLS)


def check_descriptions(place: object, classes: int, columns: int) -> None:
    check(place, "classes", classes, CLASSES)
    check(place, "attributes", columns, COLUMNS)


def check_labels(place: object, rows: int, labels: int) -> None:
    check(place, "labels", labels, LABELS)
    check(place, "rows times labels", rows * labels, MARKS)


def check_texts(texts: Iterable[str]) -> None:
    for text in texts:
        if len(text) > CHARACTERS:
            raise TggError(
                f'the text that starts "{text[:40]}" has {len(text):,} characters, but the limit '
                f"is {CHARACTERS:,}. Shorten it."
            )
