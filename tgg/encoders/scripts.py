"""Noticing texts in a script that an encoder has no words for."""

import unicodedata
from collections.abc import Callable

from tgg.encoders.languages import MULTILINGUAL_ENCODER

UNKNOWN_SCRIPT_NOTE = (
    "the encoder has no words in that script, so its answers there mean little. Fit with a "
    f"multilingual one, as with -S fetch.text_encoder={MULTILINGUAL_ENCODER}"
)
# Everyday words. A tokenizer that knows their script needs at most about a token a character.
SAMPLE_WORDS = {"CJK": "银行退款订单包裹", "HANGUL": "은행환불주문배송"}
SAMPLE_WORDS |= dict.fromkeys(("HIRAGANA", "KATAKANA"), "銀行の返金と注文")
MOST_TOKENS_A_SAMPLE_CHARACTER = 1.5
# An alphabet is unknown if it takes so many tokens a letter. A few letters cannot show that.
UNKNOWN_FROM_TOKENS_A_LETTER, FEWEST_LETTERS_TO_JUDGE = 0.85, 5
Tokenise = Callable[[str], list[int]]


def cannot_read(text: str, tokenise: Tokenise, unknown: int | None) -> bool:
    """Say whether the text is mostly in such a script. `unknown` is the unknown token's id."""
    if text.isascii():
        return False
    letters = [char for char in unicodedata.normalize("NFKC", text[:500]) if char.isalpha()]
    scripts = [unicodedata.name(char, "LATIN").split()[0] for char in letters]
    if 2 * scripts.count("LATIN") >= len(letters):
        return False
    script = max(sorted(set(scripts) - {"LATIN"}), key=scripts.count)
    if sample := SAMPLE_WORDS.get(script):
        tokens = tokenise(sample)
        return unknown in tokens or len(tokens) > MOST_TOKENS_A_SAMPLE_CHARACTER * len(sample)
    words = " ".join(word for word in text[:500].split() if not word.isascii())
    tokens, size = tokenise(words), scripts.count(script)
    is_spelled_out = len(tokens) >= UNKNOWN_FROM_TOKENS_A_LETTER * len(words.replace(" ", ""))
    is_mostly_unknown = 2 * sum(token == unknown for token in tokens) >= len(tokens)
    return is_mostly_unknown or (is_spelled_out and size >= FEWEST_LETTERS_TO_JUDGE)
