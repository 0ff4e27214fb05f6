"""`tgg label` and `tgg serve`: a server that runs until it is stopped."""

import secrets
import signal
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext, suppress
from importlib.util import find_spec
from ipaddress import ip_address
from os import PathLike
from pathlib import Path
from threading import current_thread, main_thread
from typing import Any

import tgg
from tgg.core.base.errors import TggError, warn
from tgg.web.browser import opened_privately
from tgg.web.current_round import CurrentRound
from tgg.web.prediction_queue import PredictionQueue

HOST, LABEL_PORT, SERVE_PORT = "127.0.0.1", 8765, 8000
SECONDS_BETWEEN_LOOKS = 0.5


def label(
    model: str | PathLike[str],
    pile: Any,
    labels: str | PathLike[str] | None = None,
    *,
    port: int | None = None,
    browser: bool = True,
    **options: Any,
) -> None:
    """Serve the labelling page, at a secret address. `options` are a `Labelling`'s.

    Returns at Ctrl-C, once the model has learned every label. A `pile` that is a random sample
    from `next` gets its labels written into it, and the model stays as it is.
    """
    _check_installed("the labelling page", "fastapi", "uvicorn")
    from tgg.web.labelling_routes import labelling_app

    with _listener(HOST, port, LABEL_PORT) as listener:
        labelling: tgg.Labelling | tgg.Checking
        if not tgg.Checking.takes(pile):
            labelling = tgg.Labelling(model, pile, labels, wait=False, **options)
        elif labels is None:
            labelling = tgg.Checking(model, pile)
        else:
            raise TggError(f"{pile}: a random sample keeps its own labels. Leave --labels off.")
        current_round = CurrentRound(labelling)
        token = secrets.token_hex(24)
        address = f"http://{HOST}:{listener.getsockname()[1]}/{token}/"
        print(f"Labelling at {address}\nLabels go to {labelling.labels}. Ctrl-C stops.", flush=True)
        try:
            with opened_privately(address) if browser else nullcontext(lambda: None) as on_visit:
                _run(labelling_app(current_round, token, on_visit), listener)
        finally:
            current_round.close()
    progress = labelling.progress(wait=False)
    print(f"\n{progress.labelled:,} labels are in {labelling.labels}.")
    if labelling.is_sample:
        print(f"{model} has not learned them. Give them to tgg count --checked, or to tgg score.")
    elif labelling.has_model:
        print(f"{model} has learned them, and holds the features of the pile too.")
    else:
        print("There is no model yet: that takes rows of two classes.")


def serve(
    model: str | PathLike[str],
    host: str = HOST,
    port: int = SERVE_PORT,
    *,
    allow_hosts: Sequence[str] = (),
    **options: Any,
) -> None:
    """Answer over HTTP until Ctrl-C. There is no log-in. `options` are those of `load`.

    `allow_hosts` are the public names of proxies, such as "tgg.example.org" or "example.org:8443".
    """
    _check_installed("the service", "fastapi", "uvicorn", "python_multipart")
    from tgg.web.guard import LOOPBACK_HOSTS
    from tgg.web.service_routes import service_app

    with _listener(host, port) as listener:
        queue, (address, port, *_) = PredictionQueue(Path(model), options), listener.getsockname()
        name = f"[{host}]" if ":" in host else host
        if not (is_local := ip_address(address).is_loopback):
            warn("there is no log-in, so whoever can reach this port can use the model.")
        print(f"Serving {model} at http://{name}:{port}/", flush=True)
        print(f"POST {queue.model.takes} to /predict; see /openapi.json. Ctrl-C stops.", flush=True)
        proxies = tuple(n.lower().rpartition("://")[2].rstrip("/") for n in allow_hosts)
        hosts = (*LOOPBACK_HOSTS, name.lower()) if is_local else None
        _run(service_app(queue, hosts, proxies), listener)


def _check_installed(what: str, *packages: str) -> None:
    if lacking := [name for name in packages if not find_spec(name)]:
        raise TggError(f'{what} needs {lacking[0]}. In the clone, run: pip install ".[web]"')


def _run(app: Any, listener: socket.socket) -> None:
    import uvicorn

    config = uvicorn.Config(
        app, log_level="error", ws="none", lifespan="off", timeout_graceful_shutdown=10
    )
    server = uvicorn.Server(config)
    # A shell starts a background command deaf to Ctrl-C, which is how a script stops this one.
    if current_thread() is main_thread() and signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    # In a thread of its own, since a notebook's event loop is already running in this one.
    with ThreadPoolExecutor(1) as pool, suppress(KeyboardInterrupt):
        running = pool.submit(server.run, [listener])
        try:
            while wait([running], SECONDS_BETWEEN_LOOKS).not_done:
                continue  # On Windows, Ctrl-C does not end a wait.
            running.result()
        finally:
            server.should_exit = True


def _listener(host: str, port: int | None, usual: int = 0) -> socket.socket:
    """Listen on `port`, or without one on `usual` or else any that is free.

    It is taken before anything is encoded, so that a busy port is refused at once.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, usual if port is None else port), family=family)
    except (OSError, OverflowError):
        if port is None:
            return _listener(host, 0)
        where, flags = ("", "--port") if host == HOST else (f" on {host}", "--port or --host")
        raise TggError(f"port {port} cannot be used{where}. Give another with {flags}.") from None
    # Otherwise the second part of each answer waits 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
