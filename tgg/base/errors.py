"""What users are told when their input cannot be used."""

import errno
import logging
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import current_thread, main_thread

from tgg.base.slips import slips

warn = logging.getLogger("tgg").warning
warn_once = lru_cache(64)(warn)


class TggError(ValueError):
    """Input that cannot be used. The message names the file, the place and the remedy."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence naming a choice that is one slip of the keyboard away, or nothing."""
    close = slips([word], choices)
    return f' Did you mean "{close[word]}"?' if close else ""


def some(names: Iterable[str], most: int = 8) -> str:
    """The first few names, quoted, for a message."""
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(f'"{name}"' for name in listed[:most]) + rest


def is_disk_full(error: BaseException | None) -> bool:
    """Libraries wrap the system's error in their own, or only quote it."""
    codes = (errno.ENOSPC, errno.EDQUOT)
    return error is not None and (
        getattr(error, "errno", None) in codes
        or any(os.strerror(code) in str(error) for code in codes)
        or is_disk_full(error.__cause__ or error.__context__)
    )


def is_out_of_gpu_memory(error: BaseException) -> bool:
    """By its words, since torch is not always loaded and has several errors for this."""
    return isinstance(error, RuntimeError) and "out of memory" in str(error).lower()


@contextmanager
def plain_errors() -> Iterator[None]:
    """End a command with one line in place of a traceback."""
    logging.basicConfig(format="warning: %(message)s")
    if current_thread() is main_thread():  # Exiting in order removes any draft.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except TggError as error:
        sys.exit(f"error: {error}")
    except BrokenPipeError:  # The reader, `head` say, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except MemoryError:
        sys.exit("error: memory ran out. Use fewer rows or columns, or a larger machine.")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {place}{error.strerror or error}.")
    except RuntimeError as error:
        if not is_out_of_gpu_memory(error):
            raise
        sys.exit(
            "error: the GPU's memory ran out. Stop other work on it, or set the device to cpu."
        )
    except KeyboardInterrupt:
        print("Interrupted. Finished stages are kept.", file=sys.stderr)
        sys.exit(130)
