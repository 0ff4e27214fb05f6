"""The `tgg` command."""

import atexit
import gc


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # The process is ours: sweeping torch's objects costs it two seconds.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    from tgg.cli.parser import dispatch

    dispatch(arguments)
