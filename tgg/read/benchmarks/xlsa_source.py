"""Finding one data set's files in xlsa17: a download, a zip, or a folder at any level."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tgg.core.base.errors import TggError, did_you_mean, some
from tgg.core.base.settings import NO_SOURCE, FetchSettings
from tgg.read.benchmarks.download import download

BENCHMARKS = ["APY", "AWA1", "AWA2", "CUB", "SUN"]
ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError)
DEEPEST_FOLDER = 3
DiskOrZipPath = Path | zipfile.Path


@contextmanager
def open_folder(name: str, source: str, settings: FetchSettings) -> Iterator[DiskOrZipPath]:
    """Open the folder that holds the data set's `.mat` files. A zip is read in place."""
    path = _download(name, settings.url) if source == NO_SOURCE else Path(source)
    with _opened(path) as root:
        yield _find(root, name, settings.url if source == NO_SOURCE else source)


def data_sets_in(source: Path) -> list[str]:
    with _opened(source) as root:
        return [
            folder.name or source.stem for folder in _folders_of_mat_files(root, DEEPEST_FOLDER)
        ]


@contextmanager
def _opened(path: Path) -> Iterator[DiskOrZipPath]:
    if path.is_dir():
        yield path.resolve()
        return
    try:
        archive = zipfile.ZipFile(path)
    except ZIP_DAMAGE:
        raise TggError(
            f"{path}: {_zip_damage(path)}. Set source to a whole xlsa17 zip, or to a folder."
        ) from None
    with archive:
        yield zipfile.Path(archive)


def child(folder: DiskOrZipPath, name: str) -> DiskOrZipPath | None:
    """The entry with that name, in any letter case."""
    return next((item for item in folder.iterdir() if item.name.lower() == name.lower()), None)


def _download(name: str, url: str) -> Path:
    if name.upper() not in BENCHMARKS and url == FetchSettings().url:
        known = ["digits", *BENCHMARKS, "custom"]
        raise TggError(
            f'dataset "{name}" is not known.{did_you_mean(name, known)} Choose from '
            f"{', '.join(known)}, or set source to a folder in the xlsa17 format."
        )
    remedy = "Try again, or download xlsa17.zip yourself and set source to its path."
    return download(url, _zip_damage, remedy)


def _zip_damage(path: Path) -> str | None:
    try:
        with zipfile.ZipFile(path) as archive:
            member = archive.testzip()
    except ZIP_DAMAGE:
        return "it is not a zip, or it is cut off"
    return f"{member} in the zip is damaged" if member else None


def _find(root: DiskOrZipPath, name: str, source: str) -> DiskOrZipPath:
    folders = list(_folders_of_mat_files(root, DEEPEST_FOLDER))
    for folder in folders:
        if folder.name.lower() == name.lower():
            return folder
    # A bare folder may have any name, except that of another benchmark.
    if len(folders) == 1 and folders[0].name.upper() not in BENCHMARKS:
        return folders[0]
    if not folders:
        raise TggError(
            f"{source}: there are no .mat files here. Set source to xlsa17, or to one data "
            "set's folder; for a folder with classes.csv, set dataset to custom."
        )
    found = sorted(folder.name for folder in folders)
    raise TggError(
        f'{source}: there is no data set "{name}" here, only {some(found)}.'
        f"{did_you_mean(name, found) or ' Change dataset or source.'}"
    )


def _folders_of_mat_files(folder: DiskOrZipPath, depth: int) -> Iterator[DiskOrZipPath]:
    items = [item for item in folder.iterdir() if not item.name.startswith((".", "__MACOSX"))]
    if any(item.name.lower().endswith(".mat") for item in items):
        yield folder
    for item in sorted(items, key=lambda item: item.name):
        if depth and item.is_dir():
            yield from _folders_of_mat_files(item, depth - 1)
