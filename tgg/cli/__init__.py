"""The `tgg` command."""

import atexit
import gc
import os


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # The process is ours: sweeping torch's objects costs it two seconds.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # Idle threads must not spin.
    from tgg.cli.parser import dispatch

    dispatch(arguments)
