"""The text encoder for `auto`: an English one for English, which it reads better, or else one for
many languages.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

from tgg.core.base.settings import FetchSettings
from tgg.encoders.prose import without_markup

ENGLISH_ENCODER = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL_ENCODER = "ibm-granite/granite-embedding-278m-multilingual"
ENGLISH_ONLY = (
    "Its encoder reads English only. For other languages too, fit with "
    f"-S fetch.text_encoder={MULTILINGUAL_ENCODER}"
)
# Of short English texts, up to a fifth are taken for another language, but few with confidence.
LEAST_ENGLISH_SHARE, MOST_FOREIGN_SHARE, CONFIDENT = 0.8, 0.02, 0.5
MOST_TEXTS, CHARACTERS_READ = 1_000, 500


def with_text_encoder(
    options: FetchSettings, names: Sequence[str], texts: Sequence[str] | None
) -> FetchSettings:
    """Settle `auto` by the classes' names and the `texts`, which are None for other kinds of rows.

    Where texts are to come and there are none yet, they may be in any language.
    """
    if options.text_encoder != "auto":
        return options
    is_english = texts is None or _are_english(sorted(set(texts)))
    is_english = is_english and not _is_foreign(", ".join(names[:MOST_TEXTS]))
    encoder = ENGLISH_ENCODER if is_english else MULTILINGUAL_ENCODER
    return options.model_copy(update={"text_encoder": encoder})


def _are_english(texts: list[str]) -> bool:
    texts = [without_markup(text) for text in texts[:: 1 + len(texts) // MOST_TEXTS]]
    middles = [text[max(0, len(text) - CHARACTERS_READ) // 2 :][:CHARACTERS_READ] for text in texts]
    english = sum(_identifier().classify(text)[0] == "en" for text in middles)
    is_mostly_english = bool(texts) and english >= LEAST_ENGLISH_SHARE * len(texts)
    return is_mostly_english and sum(map(_is_foreign, middles)) <= MOST_FOREIGN_SHARE * len(texts)


def _is_foreign(text: str) -> bool:
    language, probability = _identifier().classify(text)
    return bool(language != "en" and probability > CONFIDENT)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
