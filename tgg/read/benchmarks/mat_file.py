"""The variables of a MATLAB file, as MATLAB or Python saved them."""

import math
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy.io.matlab import loadmat, varmats_from_mat, whosmat
from scipy.sparse import issparse

from tgg.core.base import limits
from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.vectors import Array
from tgg.core.writing.drafts import drafted
from tgg.core.writing.files import cache_folder
from tgg.read.benchmarks.xlsa_source import DiskOrZipPath
from tgg.read.tables.cells import cell_text

OTHER_FORMATS = {
    b"MATLAB 7.3": "it is a MATLAB 7.3 file that cannot be read. Save it again with -v7.",
    b"\x89HDF": "it is plain HDF5, not a MATLAB file. Save it with scipy.io.savemat.",
    b"# Created by Octave": "it is in Octave's text format. Save it again with -v7.",
}


class MatFile:
    """A .mat file. SciPy reads it, in a zip too; mat-io needs a path, and reads the rest."""

    def __init__(self, place: DiskOrZipPath) -> None:
        self.place = place
        self._content: dict[str, Any] = {}
        self._is_hdf5 = False
        self.shapes: dict[str, tuple[int, ...]] = {}
        with self._damage_named(), place.open("rb") as file:
            try:
                self.shapes = {name: shape for name, shape, _ in whosmat(file)}
            except NotImplementedError:
                self._is_hdf5 = True
            except TypeError:  # It fails on a file that holds an object, such as a string array.
                self.shapes = dict(_shapes_one_by_one(file))
        if self._is_hdf5:
            with self._damage_named(), self._through_matio() as (matio, path):
                self.shapes = {name: shape for name, (shape, _) in matio.whosmat(path).items()}

    def __contains__(self, key: str) -> bool:
        return key in self.shapes

    def error(self, problem: str) -> TggError:
        return TggError(f"{self.place}: {problem}")

    def load(self, needed: Sequence[str], optional: Sequence[str] = ()) -> None:
        if missing := [key for key in needed if key not in self]:
            raise self.error(
                f'it has no "{missing[0]}", only {some(filter(None, self.shapes))}. '
                "Check fetch.features_file and fetch.splits_file."
            )
        keys = [key for key in (*needed, *optional) if key in self]
        for key in keys:
            self._check_size(key, self.shapes[key])
        with self._damage_named(), warnings.catch_warnings(action="ignore"):
            if self._is_hdf5:
                with self._through_matio() as (matio, path):
                    self._content = matio.load_from_mat(path, variable_names=keys)
            else:
                with self.place.open("rb") as file:
                    self._content = loadmat(file, variable_names=keys)

    def is_numeric(self, key: str) -> bool:
        return getattr(getattr(self._content.get(key), "dtype", None), "kind", "O") in "iufb"

    def matrix(self, key: str) -> Array:
        if not self.is_numeric(key):
            raise self.error(f'"{key}" is not a full matrix of numbers. Save it as one.')
        values = self._content[key]
        self._check_size(key, values.shape)
        values = values.toarray() if issparse(values) else values
        if values.ndim > 2:  # As a network's pooling leaves them: rows by 2048 by 1 by 1.
            values = np.atleast_2d(values.squeeze())
        if values.ndim != 2:
            raise self.error(f'"{key}" has {values.ndim} dimensions. Save it with two.')
        return values

    def texts(self, key: str) -> list[str] | None:
        """Read a cell array, a char matrix or a string array. None where there are no texts."""
        if key not in self:
            return None
        with suppress(KeyError, TypeError):
            return _texts(self._content[key], "UOTiuf")
        with suppress(Exception), self._through_matio() as (matio, path):
            return _texts(matio.load_from_mat(path, variable_names=[key])[key], "UOT")
        warn(
            f'{self.place}: "{key}" is a MATLAB string array or object that cannot be read, so '
            f"the classes are numbered. Save cellstr({key}) in its place."
        )
        return None

    def _check_size(self, key: str, shape: tuple[int, ...] | None) -> None:
        limits.check(self.place, f'values in "{key}"', math.prod(shape or ()), limits.CELLS)

    @contextmanager
    def _through_matio(self) -> Iterator[tuple[Any, Path]]:
        import matio

        with warnings.catch_warnings(action="ignore"):
            if isinstance(self.place, Path):
                yield matio, self.place
                return
            # A draft, unlike a temporary folder, is cleared away after a kill too.
            with drafted(cache_folder("unzipped") / "member.mat") as draft:
                path = draft.root / "member.mat"
                with self.place.open("rb") as member, path.open("wb") as copy:
                    shutil.copyfileobj(member, copy)
                yield matio, path

    @contextmanager
    def _damage_named(self) -> Iterator[None]:
        try:
            yield
        except (MemoryError, PermissionError, FileNotFoundError, ImportError):
            raise
        except Exception:  # The readers raise many kinds, by where the damage lies.
            start = b""
            with suppress(Exception), self.place.open("rb") as file:
                start = file.read(32)
            problems = (text for mark, text in OTHER_FORMATS.items() if start.startswith(mark))
            problem = next(problems, "it is damaged, or not a MATLAB file. Copy it again.")
            raise self.error(problem) from None


def _shapes_one_by_one(file: IO[bytes]) -> Iterator[tuple[str, tuple[int, ...]]]:
    for name, variable in varmats_from_mat(file):
        try:
            yield name, whosmat(variable)[0][1]
        except TypeError:
            # Before 1.18, SciPy calls every object "None", and has its name inside.
            yield loadmat(variable)[name][0][0].decode() if name == "None" else name, ()


def _texts(values: Any, kinds: str) -> list[str]:
    """Flatten an array of one of NumPy's `kinds` to texts. Any other raises TypeError."""
    if not isinstance(values, np.ndarray) or values.dtype.kind not in kinds:
        raise TypeError
    # MATLAB counts down the columns.
    cells = values.ravel("F").tolist()
    parts = (_texts(cell, kinds) if values.dtype == object else [cell_text(cell)] for cell in cells)
    return ["".join(part).strip(" \t\r\n\0") for part in parts]
