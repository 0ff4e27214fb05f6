"""The parts into which a column divides rows: its values, or the weeks or months of its dates."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

from tgg.core.base import limits
from tgg.core.base.errors import TggError, some, warn
from tgg.read.samples.samples import spelling

BLANK, NO_DATE = "(blank)", "(no date)"
PERIODS = ("week", "month")
TIME_OF_DAY = re.compile(r"(?<=\d)(T|,? +)\d\d?:\d\d.*")
DAY_FORMS = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y"]
DAY_FORMS += ["%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"]
MONTH_FORMS = ["%Y %m", "%m %Y", "%b %Y", "%B %Y"]
LEAST_SHARE_OF_DATES, MOST_DAYS_BY_WEEK = 0.8, 58


class Parts(NamedTuple):
    """`of` has the part of each value. The first `periods` parts follow one another in time."""

    names: list[str]
    of: list[int]
    periods: int = 0
    period: str = ""


def without_time(cell: str) -> str:
    return TIME_OF_DAY.sub("", cell) if ":" in cell else cell


def parts_of(values: Sequence[str], period: str | None, place: str) -> Parts:
    """`values` are a column's different cells, `without_time`. Their span may set `period`."""
    dates, has_days = _dates(list(filter(None, values)), place)
    if period and not (dates and (has_days or period == "month")):
        raise TggError(f"{place} holds no dates to gather by {period}. Leave --period off.")
    if not dates:
        spelled = {spelling(value): value or BLANK for value in sorted(values, reverse=True)}
        limits.check(place, "different values", len(spelled), limits.PARTS)
        at = {
            key: at
            for at, key in enumerate(
                sorted(spelled, key=lambda key: (len(key) * key.isdigit(), key))
            )
        }
        return Parts([spelled[key] for key in at], [at[spelling(value)] for value in values])
    is_short = has_days and (max(dates.values()) - min(dates.values())).days <= MOST_DAYS_BY_WEEK
    period = period or ("week" if is_short else "month")
    starts = {
        value: str(day - timedelta(day.weekday())) if period == "week" else str(day)[:7]
        for value, day in dates.items()
    }
    at = {name: at for at, name in enumerate(sorted(set(starts.values())))}
    limits.check(place, f"{period}s", len(at), limits.PARTS)
    if odd := [value for value in values if value and value not in dates]:
        warn(f"{place}: {some(odd, 3)} cannot be read as a date, and is counted under {NO_DATE}.")
    of = [at[starts[value]] if value in starts else len(at) for value in values]
    return Parts([*at, *[NO_DATE] * (len(at) in of)], of, len(at), period)


def _dates(values: list[str], place: str) -> tuple[dict[str, date], bool]:
    """The values that are dates, if most are; and whether they name days, and not only months."""
    readings = {form: _read(values, form) for form in (*DAY_FORMS, *MONTH_FORMS)}
    best = max(readings, key=lambda form: len(readings[form]))
    if len(found := readings[best]) < LEAST_SHARE_OF_DATES * len(values) or not found:
        return {}, False
    # With points between them, the day comes first wherever dates are written so.
    rivals = [other for other in readings.values() if len(other) == len(found) and other != found]
    if rivals and not all("." in value for value in found):
        unclear = next(value for value in found if rivals[0].get(value) != found[value])
        raise TggError(
            f'{place}: in "{unclear}", the day or the month may come first, and no other date '
            f"says which. Write the dates as {found[unclear]}."
        )
    return found, best in DAY_FORMS


def _read(values: list[str], form: str) -> dict[str, date]:
    found = {}
    for value in values:
        with suppress(ValueError):
            found[value] = datetime.strptime(re.sub(r"[-/., ]+", " ", value).strip(), form).date()
    # 3.2024 may be a month, but 1.0042 is a number.
    return {value: day for value, day in found.items() if 1900 <= day.year < 2200}
