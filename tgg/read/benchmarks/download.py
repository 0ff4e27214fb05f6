"""Large downloads, fetched once into the per-user cache, with retries and resuming."""

import gzip
import hashlib
import logging
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import requests
import urllib3
from filelock import FileLock
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from tgg.core.base.errors import TggError
from tgg.core.base.progress import progress
from tgg.core.writing.files import atomic, cache_folder

RETRIES = 4
TIMEOUT_SECONDS = 30
FIRST_PAUSE_SECONDS = 0.5
RETRIED_STATUSES = {408, 429, 500, 502, 503, 504}
GZIP_DAMAGE = (gzip.BadGzipFile, EOFError, zlib.error)
# How a gzip file, a zip and a web page begin.
WRAPPED_STARTS = (b"\x1f\x8b", b"PK\x03\x04", b"<")
BAD_ADDRESS = (
    requests.exceptions.MissingSchema,
    requests.exceptions.InvalidSchema,
    requests.exceptions.InvalidURL,
)


def download(url: str, find_damage: Callable[[Path], str | None], remedy: str) -> Path:
    """Fetch `url` unless it is cached. `find_damage` says what is wrong with a finished file."""
    path = cache_folder("downloads") / hashlib.sha256(url.encode()).hexdigest()[:16]
    partial = path.with_suffix(".partial")
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            return path
        problem = _transfer_with_retries(url, partial)
        if problem is None:
            partial.with_suffix(".version").unlink(missing_ok=True)
            _unwrap(partial)
            problem = "the server sent a web page" if _is_page(partial) else find_damage(partial)
            if problem is None:
                return partial.replace(path)
            partial.unlink()
    raise TggError(f"could not download {url}: {problem}. {remedy}")


def _transfer_with_retries(url: str, partial: Path) -> str | None:
    """Fill `partial`, or say why that failed.

    urllib3 retries a request by itself, but cannot resume a body that breaks off, so this does.
    """
    retry = fresh = Retry(
        RETRIES,
        backoff_factor=FIRST_PAUSE_SECONDS,
        status_forcelist=RETRIED_STATUSES,
        raise_on_status=False,
        respect_retry_after_header=False,
    )
    furthest = _size(partial)
    try:
        while True:
            try:
                _transfer(url, partial, retry)
                return None
            except urllib3.exceptions.HTTPError:
                # A transfer that keeps advancing is worth continuing, however often it breaks.
                retry = (fresh if _size(partial) > furthest else retry).increment()
                furthest = max(furthest, _size(partial))
                retry.sleep()
    except (requests.RequestException, urllib3.exceptions.MaxRetryError) as error:
        return _problem(error, _size(partial))


def _problem(error: Exception, bytes_kept: int) -> str:
    if isinstance(error, requests.HTTPError):
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, BAD_ADDRESS):
        return "that is not an http or https address"
    if isinstance(error, requests.TooManyRedirects):
        return "the server redirects without end"
    if isinstance(error, requests.exceptions.SSLError):
        reason = re.search(r"\[SSL[^]]*\] ([^(]+) \(", str(error))
        problem = "the TLS connection failed" + (f" ({reason[1]})" if reason else "")
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            problem += (
                ". Check the computer's clock; behind a proxy with a certificate of its own, set "
                "REQUESTS_CA_BUNDLE to that certificate's file"
            )
        return problem
    if isinstance(error, requests.exceptions.ProxyError):
        return "the proxy cannot be reached, or refuses. Check HTTPS_PROXY"
    if bytes_kept:
        return f"the transfer broke off after {bytes_kept:,} bytes, which are kept"
    return "the server cannot be reached"


@contextmanager
def _response(url: str, headers: dict[str, str], retry: Retry) -> Iterator[requests.Response]:
    """Ask for `url`, without the warning that urllib3 logs at each retry."""
    log = logging.getLogger("urllib3.connectionpool")
    was_disabled, log.disabled = log.disabled, True
    try:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, HTTPAdapter(max_retries=retry))
            yield session.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS)
    finally:
        log.disabled = was_disabled


def _transfer(url: str, partial: Path, retry: Retry) -> None:
    """Ask once for what `partial` lacks, and append it."""
    start, noted = _size(partial), partial.with_suffix(".version")
    version = noted.read_text("latin-1") if start and noted.exists() else ""
    headers = {"Accept-Encoding": "identity"}
    headers |= {"Range": f"bytes={start}-"} if start else {}
    headers |= {"If-Range": version} if version else {}
    with _response(url, headers, retry) as response, response:
        is_part = response.status_code == 206
        if response.status_code == 416 or (is_part and not _continues(response, start, version)):
            partial.unlink(missing_ok=True)
            raise urllib3.exceptions.ProtocolError("the part that is kept does not fit")
        response.raise_for_status()
        if not is_part:
            start = 0
            partial.unlink(missing_ok=True)
            noted.write_text(_version(response), "latin-1")
        length = response.headers.get("Content-Length", "")
        total = start + int(length) if length.isdigit() else None
        bar = progress(None, "download", initial=start, total=total, unit="B", unit_scale=True)
        with bar, partial.open("ab") as file:
            # Not decoded: ranges count these bytes, and some servers call a .gz file "encoded".
            for chunk in response.raw.stream(16_384, decode_content=False):
                file.write(chunk)
                bar.update(len(chunk))


def _version(response: requests.Response) -> str:
    """The file's version as If-Range takes it: a strong tag, or else its date."""
    tag = response.headers.get("ETag", "")
    return tag if tag and not tag.startswith("W/") else response.headers.get("Last-Modified", "")


def _continues(response: requests.Response, start: int, version: str) -> bool:
    """Whether a part is the one asked for. Some servers send another, or of a newer file."""
    sent = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
    is_same = not version or _version(response) in ("", version)
    return is_same and (not sent or int(sent[1]) == start)


def _unwrap(path: Path) -> None:
    """Undo the gzip that a server put around an archive, though asked not to."""
    with suppress(*GZIP_DAMAGE):
        with gzip.open(path) as file:
            if not file.read(256).lstrip().startswith(WRAPPED_STARTS):
                return
        with atomic(path) as draft, gzip.open(path) as file, draft.open("wb") as unwrapped:
            shutil.copyfileobj(file, unwrapped)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(256).lstrip().startswith(b"<")
