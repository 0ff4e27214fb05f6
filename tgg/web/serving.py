"""`tgg label`: serve the labelling page on this machine until it is stopped."""

import socket
import webbrowser
from contextlib import suppress
from os import PathLike
from threading import Thread
from typing import Any

import tgg
from tgg.base.errors import TggError
from tgg.web.desk import Desk

HOST, USUAL_PORT = "127.0.0.1", 8765


def label(
    model: str | PathLike[str],
    pile: Any,
    labels: str | PathLike[str] | None = None,
    *,
    port: int | None = None,
    browser: bool = True,
    **options: Any,
) -> None:
    """Returns at Ctrl-C, once the model has learned every label. `options` are a `Labelling`'s."""
    try:
        import uvicorn

        from tgg.web.app import labelling_app
    except ImportError as error:
        raise TggError(
            f'the labelling page needs {error.name}. In the clone, run: pip install ".[web]"'
        ) from None
    with _listener(port) as listener:
        desk = Desk(labelling := tgg.Labelling(model, pile, labels, **options))
        address = f"http://{HOST}:{listener.getsockname()[1]}/"
        print(f"Labelling at {address}\nLabels go to {labelling.labels}. Ctrl-C stops.", flush=True)
        if browser:  # A browser in the terminal would not return.
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        config = uvicorn.Config(labelling_app(desk), log_level="error", ws="none", lifespan="off")
        try:
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([listener])
        finally:
            desk.close()
    progress = labelling.progress()
    print(f"\n{progress.labelled:,} labels are in {labelling.labels}.")
    if labelling.has_model:
        print(f"{model} has learned them, and holds the features of the pile too.")
    else:
        print("There is no model yet: that takes rows of two classes.")


def _listener(port: int | None) -> socket.socket:
    """It is taken before the pile is encoded, so that a busy port is refused at once."""
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except (OSError, OverflowError):
        if port is None:
            return _listener(0)
        raise TggError(f"port {port} cannot be used. Give another with --port, or none.") from None
