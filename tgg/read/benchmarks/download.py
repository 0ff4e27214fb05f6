"""Large downloads, fetched once into the per-user cache, with retries and resuming."""

import gzip
import hashlib
import re
import shutil
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import requests
import urllib3
from filelock import FileLock

from tgg.core.base.errors import TggError
from tgg.core.base.progress import progress
from tgg.core.writing.files import atomic, cache_folder

ATTEMPTS = 5
TIMEOUT_SECONDS = 30
FIRST_PAUSE_SECONDS = 0.5
PASSING_STATUSES = {408, 416, 429, 500, 502, 503, 504}
GZIP_DAMAGE = (gzip.BadGzipFile, EOFError, zlib.error)
# How a gzip file, a zip and a web page begin.
WRAPPED = (b"\x1f\x8b", b"PK\x03\x04", b"<")
BAD_ADDRESS = (
    requests.exceptions.MissingSchema,
    requests.exceptions.InvalidSchema,
    requests.exceptions.InvalidURL,
)


def download(url: str, find_damage: Callable[[Path], str | None], remedy: str) -> Path:
    """The cached copy of `url`. `find_damage` says what is wrong with a finished transfer."""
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
        except BAD_ADDRESS:
            return "that is not an http or https address"
        except requests.TooManyRedirects:
            return "the server redirects without end"
        except requests.exceptions.SSLError as error:
            reason = re.search(r"\[SSL[^]]*\] ([^(]+) \(", str(error))
            problem = "the TLS connection failed" + (f" ({reason[1]})" if reason else "")
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                return (
                    f"{problem}. Check the computer's clock; behind a proxy with a certificate of "
                    "its own, set REQUESTS_CA_BUNDLE to that certificate's file"
                )
        except requests.exceptions.ProxyError:
            problem = "the proxy cannot be reached, or refuses. Check HTTPS_PROXY"
        except (requests.RequestException, urllib3.exceptions.HTTPError):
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
    start, noted = _size(partial), partial.with_suffix(".version")
    version = noted.read_text("latin-1") if start and noted.exists() else ""
    headers = {"Accept-Encoding": "identity"}
    headers |= {"Range": f"bytes={start}-"} if start else {}
    headers |= {"If-Range": version} if version else {}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code == 416:
            partial.unlink(missing_ok=True)
        response.raise_for_status()
        if response.status_code != 206:
            start = 0
            partial.unlink(missing_ok=True)
            noted.write_text(_version(response), "latin-1")
        elif not _continues(response, start, version):
            partial.unlink(missing_ok=True)
            raise requests.RequestException
        length = response.headers.get("Content-Length", "")
        total = start + int(length) if length.isdigit() else None
        bar = progress(None, "download", initial=start, total=total, unit="B", unit_scale=True)
        with bar, partial.open("ab") as file:
            # Not decoded: ranges count these bytes, and some servers call a .gz file "encoded".
            for chunk in response.raw.stream(16_384, decode_content=False):
                file.write(chunk)
                bar.update(len(chunk))


def _version(response: requests.Response) -> str:
    """What If-Range may be given, which a weak tag may not."""
    tag = response.headers.get("ETag", "")
    return tag if tag and not tag.startswith("W/") else response.headers.get("Last-Modified", "")


def _continues(response: requests.Response, start: int, version: str) -> bool:
    """Some servers send a part of a newer file, or another part, whatever they were asked."""
    sent = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
    is_same = not version or _version(response) in ("", version)
    return is_same and (not sent or int(sent[1]) == start)


def _unwrap(path: Path) -> None:
    """Undo the gzip that a server put around an archive, though asked not to."""
    with suppress(*GZIP_DAMAGE):
        with gzip.open(path) as file:
            if not file.read(256).lstrip().startswith(WRAPPED):
                return
        with atomic(path) as draft, gzip.open(path) as file, draft.open("wb") as unwrapped:
            shutil.copyfileobj(file, unwrapped)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(256).lstrip().startswith(b"<")
