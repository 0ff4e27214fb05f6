"""Large downloads, fetched once into the per-user cache, with retries and resuming."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path

import requests
from filelock import FileLock

from tgg.base.errors import TggError
from tgg.base.files import cache_folder
from tgg.base.progress import progress

ATTEMPTS = 5
TIMEOUT_SECONDS = 30
FIRST_PAUSE_SECONDS = 0.5
PASSING_STATUSES = {408, 416, 429, 500, 502, 503, 504}


def download(url: str, find_damage: Callable[[Path], str | None], remedy: str) -> Path:
    """The cached copy of `url`. `find_damage` says what is wrong with a finished transfer."""
    path = cache_folder("downloads") / hashlib.sha256(url.encode()).hexdigest()[:16]
    partial = path.with_suffix(".partial")
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            return path
        problem = _transfer_with_retries(url, partial)
        if problem is None:
            problem = "the server sent a web page" if _is_page(partial) else find_damage(partial)
            if problem is None:
                return partial.replace(path)
            partial.unlink()
    raise TggError(f"could not download {url}: {problem}. {remedy}")


def _transfer_with_retries(url: str, partial: Path) -> str | None:
    failures = 0
    furthest = _size(partial)
    while True:
        try:
            _transfer(url, partial)
            return None
        except requests.HTTPError as error:
            problem = f"the server answered {error.response.status_code} {error.response.reason}"
            if error.response.status_code not in PASSING_STATUSES:
                return problem
        except (requests.exceptions.MissingSchema, requests.exceptions.InvalidSchema):
            return "that is not an http or https address"
        except requests.RequestException:
            problem = "the server cannot be reached"
            if _size(partial):
                problem = f"the transfer broke off after {_size(partial):,} bytes, which are kept"
        # A transfer that keeps advancing is worth continuing, however often it breaks.
        failures = 1 if _size(partial) > furthest else failures + 1
        furthest = max(furthest, _size(partial))
        if failures == ATTEMPTS:
            return problem
        time.sleep(FIRST_PAUSE_SECONDS * 2 ** (failures - 1))


def _transfer(url: str, partial: Path) -> None:
    start = _size(partial)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code == 416:
            partial.unlink(missing_ok=True)
        response.raise_for_status()
        start = start if response.status_code == 206 else 0
        length = response.headers.get("Content-Length", "")
        total = start + int(length) if length.isdigit() else None
        bar = progress(None, "download", initial=start, total=total, unit="B", unit_scale=True)
        with bar, partial.open("ab" if start else "wb") as file:
            for chunk in response.iter_content(16_384):
                file.write(chunk)
                bar.update(len(chunk))


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(256).lstrip().startswith(b"<")
