"""What users are told when their input cannot be used."""

import errno
import logging
import os
import re
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from threading import current_thread, main_thread
from typing import Any

from tgg.core.base.slips import slips

# These could move a terminal's cursor, or turn its text round. Line ends and tabs cannot.
CONTROL_CHARACTERS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
DISK_FULL_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
warn = logging.getLogger("tgg").warning
warn_once = lru_cache(64)(warn)


class TggError(ValueError):
    """Input that cannot be used. The message names the file, the place and the remedy."""


def printable(text: object) -> str:
    """The text with its control characters escaped."""
    return CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def print_safely(*lines: object, **options: Any) -> None:
    """`print`, for lines that may hold users' names."""
    print(*map(printable, lines), sep="\n", **options)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence naming a choice that is one slip of the keyboard away, or nothing."""
    with suppress(ImportError):  # An export runs without rapidfuzz.
        if close := slips([word], choices):
            return f' Did you mean "{close[word]}"?'
    return ""


def some(names: Iterable[str], most: int = 8) -> str:
    """The first few names, quoted, for a message."""
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    quoted = ", ".join(f'"{name}"' for name in listed[:most])
    return printable(quoted).replace("\n", "\\n") + rest


def many(count: int, thing: str) -> str:
    """A count and its noun, as "1 row" or "2,000 classes"."""
    return f"{count:,} {thing}" + ("" if count == 1 else "es" if thing.endswith("s") else "s")


def disk_full_code(error: BaseException | None) -> int | None:
    """The errno of a full disk or quota behind an error, even if a library wrapped or quoted it."""
    if error is None:
        return None
    number = getattr(error, "errno", None)
    found = (code for code in DISK_FULL_CODES if code == number or os.strerror(code) in str(error))
    return next(found, None) or disk_full_code(error.__cause__ or error.__context__)


def is_disk_full(error: BaseException) -> bool:
    return disk_full_code(error) is not None


def is_out_of_gpu_memory(error: BaseException) -> bool:
    """Checks the message, since torch is not always loaded and has several errors for this."""
    return isinstance(error, RuntimeError) and "out of memory" in str(error).lower()


class _WarningHandler(logging.StreamHandler[Any]):
    def format(self, record: logging.LogRecord) -> str:
        return printable(f"warning: {record.getMessage()}")


@contextmanager
def plain_errors() -> Iterator[None]:
    """End a command with one line in place of a traceback."""
    logging.basicConfig(handlers=[_WarningHandler()])
    if current_thread() is main_thread():  # Exiting in order removes any draft.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except TggError as error:
        sys.exit(printable(f"error: {error}"))
    except BrokenPipeError:  # The reader, `head` say, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except MemoryError:
        sys.exit("error: memory ran out. Use fewer rows or columns, or a larger machine.")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = " Free some space, or write to another disk." * (error.errno in DISK_FULL_CODES)
        sys.exit(printable(f"error: {place}{error.strerror or error}.{remedy}"))
    except RuntimeError as error:
        if not is_out_of_gpu_memory(error):
            raise
        sys.exit(
            "error: the GPU's memory ran out. Stop other work on it, or set the device to cpu."
        )
    except KeyboardInterrupt:
        print("Interrupted. Finished stages are kept.", file=sys.stderr)
        sys.exit(130)
