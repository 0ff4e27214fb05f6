"""Yes and no, in the words and marks that people put in a column."""

# ruff: noqa: RUF001

import unicodedata
from collections.abc import Collection

from tgg.read.tables.cells import number

YES_WORDS = """yes y true t 1 + ja j wahr waar oui vrai si sí sì sim verdadero verdadeiro vero tak
ano igen evet kyllä да так истина ναι نعم כן हाँ हां 是 有 はい あり 예 네"""
NO_WORDS = """no n false f 0 nein falsch nee onwaar nej nei non faux não nao falso nie ne nem hayır
ei нет ні ложь όχι لا לא नहीं 否 无 無 いいえ なし 아니요 아니오"""
TICKS = set("✓✔✅☑√🗸👍")
YES = TICKS | set(YES_WORDS.split())
NO = set("☐👎–—−") | set(NO_WORDS.split())
# A cross is a tick in a column that has no other, and a no beside one.
CROSSES = set("x×✗✘✕✖❌❎☒х")


def plain_mark(cell: str) -> str:
    """Drop a cell's full stop and its characters' width and style, and write 1.0 as 1."""
    cell = unicodedata.normalize("NFKC", cell).replace("\ufe0f", "")
    value = number(cell)
    return f"{value:.0f}" if value in (0, 1) else cell.rstrip(".") or cell


def usual_answer(cell: str) -> float | None:
    """What a cell means in a column that did not have it in training."""
    return 1.0 if cell in YES or cell == "x" else 0.0 if cell in NO else None


def meanings(values: Collection[str], has_blanks: bool) -> dict[str, float] | None:
    """Map each value to 1 or 0, and "" if a blank is an answer. None if they are no yes and no."""
    marks = set(map(plain_mark, values))
    yes, no, crosses = marks & YES, marks & NO, marks & CROSSES
    if len(marks) == 1 and not no:
        return dict.fromkeys(marks, 1.0) | {"": 0.0} if has_blanks or yes or crosses else None
    if marks != yes | no | crosses or x_is_unclear(values, has_blanks):
        return None
    if yes:
        no |= crosses - {"x"} if has_blanks or no else crosses
    found = {mark: float(mark not in no) for mark in sorted(marks)}
    answers = set(found.values())
    if len(answers) == 1 and has_blanks:
        return found | {"": 1 - answers.pop()}
    return found if len(answers) > 1 or len(marks) == 1 else None


def x_is_unclear(values: Collection[str], has_blanks: bool) -> bool:
    """Whether an x could be yes or no, as it stands beside ticks, and blanks or a "no"."""
    marks = set(map(plain_mark, values))
    has_no = has_blanks or bool(marks & NO)
    return has_no and "x" in marks and bool(marks & TICKS) and marks <= YES | NO | CROSSES
