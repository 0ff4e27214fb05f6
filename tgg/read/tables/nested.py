"""A labelling tool's nested record as a flat row.

Such tools keep what was shown under one key, and what people answered under another. A model's
guesses lie beside those, and are never read as answers.
"""

from collections.abc import Iterator
from typing import Any

from tgg.read.tables.cells import fold_text
from tgg.read.tables.header import RESPONSES

SHOWN_KEYS, ANSWER_KEYS = ("data", "fields", "inputs"), ("annotations", "completions", "responses")
GUESS_KEYS = ("prediction", "suggestion", "draft")
WITHDRAWN = ("draft", "discarded")


def flattened(record: dict[str, Any]) -> dict[str, Any]:
    """Lift what was shown, and give each question a column with an entry for each person."""
    wrappers = [key for key in SHOWN_KEYS if isinstance(record.get(key), dict)]
    if not wrappers or "text" in record or "path" in record:
        return record
    row = {key: value for key, value in record.items() if key not in (*wrappers, *ANSWER_KEYS)}
    is_answered = any(key in record for key in ANSWER_KEYS)
    for wrapper in wrappers:
        for key, value in record[wrapper].items():
            # A label that came with the row is not what people then answered.
            is_taken = key in row or (is_answered and key.lower() in ("label", "labels"))
            row[f"{wrapper}.{key}" if is_taken else key] = value
    for question, answer in _answers([record.get(key) for key in ANSWER_KEYS], "label"):
        row.setdefault(fold_text(question.strip()) + RESPONSES, []).append(answer)
    return row


def _answers(node: Any, question: str) -> Iterator[tuple[str, Any]]:
    """Every `value` that is a choice, with the name that it has or lies under."""
    if isinstance(node, list):
        for item in node:
            yield from _answers(item, question)
    if not isinstance(node, dict) or node.get("was_cancelled") or node.get("status") in WITHDRAWN:
        return
    if "value" in node:
        value = node["value"]
        if (choice := value.get("choices") if isinstance(value, dict) else value) is not None:
            yield str(node.get("from_name", question)), choice
        return
    for key, item in node.items():
        if not key.startswith(GUESS_KEYS):
            yield from _answers(item, key)
