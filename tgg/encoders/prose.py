"""A text as an encoder should see it: without markup or a shared notice, in pieces, and as words.

An export holds a copy of this file, so it imports nothing of tgg's.
"""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from html.parser import HTMLParser
from typing import Any

import numpy as np

# An address in angle brackets, or "a <b", is no HTML.
MARKUP = re.compile(
    r"<!doctype html|<br ?/?>|</(html|body|style|div|p|span|table|td|li|a|b|i|h[1-6])>", re.I
)
UNSEEN_TAGS = ("style", "script", "template")
INLINE_TAGS = ("a", "b", "em", "font", "i", "small", "span", "strong", "sub", "sup", "u")
SENTENCE_END = re.compile(r"(?<=[.!?\u0964\u061f])(?=\s)|(?<=[\n\u3002\uff01\uff1f])")
MOST_TOKENS_READ = 16_384
# Tokenising is cut short here, far past what a piece holds.
MOST_CHARACTERS_A_TOKEN = 64
# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words.
UNSPACED = re.compile("([\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+)")
STEM_LETTERS = 5
# A word's number times the step is exact in float32, and too small to move a distance between rows.
WORD_NUMBERS, WORD_STEP = 2**20, 2.0**-34


class _VisibleText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._is_unseen = False

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self.handle_endtag(tag)
        self._is_unseen |= tag in UNSEEN_TAGS

    def handle_endtag(self, tag: str) -> None:
        self._is_unseen &= tag not in UNSEEN_TAGS
        self.parts += ["\n"] * (tag not in INLINE_TAGS)

    def handle_data(self, data: str) -> None:
        self.parts += [re.sub(r"\s+", " ", data)] * (not self._is_unseen)


def without_markup(text: str) -> str:
    """The words that a browser would show, if the text is HTML and has any."""
    if not MARKUP.search(text):
        return text
    parser = _VisibleText()
    parser.feed(text.replace("<![", "<! ["))  # Some versions of Python stop at Word's sections.
    parser.close()
    return "\n".join(filter(None, map(str.strip, "".join(parser.parts).split("\n")))) or text


def sentences(text: str) -> list[str]:
    return [sentence for sentence in SENTENCE_END.split(text) if sentence]


def sentence_key(sentence: str) -> str:
    return hashlib.sha256(" ".join(sentence.split()).encode(errors="replace")).hexdigest()[:12]


def readable(text: str, notice: Collection[str]) -> str:
    """The text without markup, and without the sentences whose keys are in `notice`."""
    text = without_markup(text)
    if not notice:
        return text
    return "".join(s for s in sentences(text) if sentence_key(s) not in notice).strip() or text


def pieces(text: str, count: Callable[[str], int], most: int) -> tuple[list[str], list[int], bool]:
    """Cut a text between sentences into pieces of at most `most` tokens, as `count` counts them.

    It gives the pieces, their sizes, and whether the text's end was left unread.
    """
    if _fits(text, count, most):
        return [text], [1], False
    found, sizes = [""], [0]
    for part, size in _short_parts(sentences(text), count, most):
        if sum(sizes) + size > MOST_TOKENS_READ:
            return [piece.strip() for piece in found], sizes, True
        if sizes[-1] + size > most:
            found, sizes = [*found, ""], [*sizes, 0]
        found[-1] += part
        sizes[-1] += size
    return [piece.strip() for piece in found], [max(1, size) for size in sizes], False


def _fits(text: str, count: Callable[[str], int], most: int) -> bool:
    return len(text) <= most * MOST_CHARACTERS_A_TOKEN and count(text) <= most


def _short_parts(
    parts: Sequence[str], count: Callable[[str], int], most: int
) -> Iterator[tuple[str, int]]:
    """The parts with their sizes. One that is too long is halved, at a space if there is one."""
    for part in parts:
        if len(part) < 2 or _fits(part, count, most):
            yield part, count(part)
        else:
            middle = len(part) // 2
            middle = max(part.rfind(" ", middle // 2, middle), 0) or middle
            yield from _short_parts([part[:middle], part[middle:]], count, most)


def pooled(vectors: Any, sizes: Sequence[Sequence[int]], width: int) -> Any:
    """A row for each text, from a row for each piece, of which each text has a list of `sizes`.

    The first `width` numbers of a row keep their unit length.
    """
    ends = np.cumsum(list(map(len, sizes)))
    rows = vectors[ends - 1]
    for row, end, weights in zip(rows, ends, sizes, strict=True):
        if len(weights) > 1:
            row[:] = np.average(vectors[end - len(weights) : end], axis=0, weights=weights)
            row[:width] /= max(float(np.linalg.norm(row[:width])), 1e-12)
    return rows


def words(text: str) -> list[str]:
    """Each word once, then marks for those that are repeated, and then the stems of long ones.

    Where there are no spaces, every two letters in a row stand for a word.
    """
    text = unicodedata.normalize("NFKC", text).casefold()
    breaks = {ord(char): " " for char in set(text) if unicodedata.category(char)[0] in "PZC"}
    counts = Counter[str]()
    for at, part in enumerate(UNSPACED.split(text.translate(breaks))):
        pairs = (part[start : start + 2] for start in range(max(1, len(part) - 1)))
        counts.update(pairs if at % 2 else part.split())
    repeated = [f"{word} x{n}" for n in (2, 4) for word, count in counts.items() if count >= n]
    stems = (f"{word[:STEM_LETTERS]}-" for word in counts if len(word) >= STEM_LETTERS)
    return [*counts, *repeated, *dict.fromkeys(stems)]


def word_number(word: str) -> int:
    """From 1 up. Models store these, so they never change."""
    digest = hashlib.sha256(word.encode(errors="replace")).digest()
    return 1 + int.from_bytes(digest[:8], "big") % (WORD_NUMBERS - 1)


def word_columns(texts: Sequence[str], width: int) -> Any:
    """(texts, width): the numbers of each text's first words, from the largest down, and zeros.

    The order of the words is lost, so that a text cannot be read back.
    """
    columns = np.zeros((len(texts), width), np.float32)
    for row, text in zip(columns, texts if width else (), strict=False):
        numbers = sorted(set(map(word_number, words(text)[:width])), reverse=True)
        row[: len(numbers)] = np.array(numbers) * WORD_STEP
    return columns
