"""How a user's files are read: which of their columns play each role, and their text encoding."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from tgg.core.base.errors import TggError, some

if TYPE_CHECKING:
    from tgg.core.base.settings import FetchSettings

ROLES = ("text", "path", "label", "labels", "id")
UTF8 = "utf-8-sig"
Roles = Mapping[str, str | Sequence[str] | None] | None
# Between the names of columns that make one text. No header holds it.
AND = "\x1f"


@dataclass(frozen=True)
class Reading:
    """The options for reading files. Only `columns` is stored with a model.

    `columns` has the names that each role has had, newest first. A table must have the roles that
    were `named` in this command. With `keep`, rows bring every cell of their table, and
    with `by` that of one column.
    """

    columns: dict[str, list[str]] = field(default_factory=dict)
    named: tuple[str, ...] = ()
    encoding: str = UTF8
    keep: bool = False
    by: str = ""

    def told(self, columns: Roles, encoding: str | None) -> "Reading":
        """Add the column names and the text encoding that a user gives in one command."""
        given = {role: _joined(role, name) for role, name in (columns or {}).items() if name}
        if wrong := given.keys() - ROLES:
            raise TggError(f"columns: {some(wrong)} is no role. Use {some(ROLES)}.")
        if {"label", "labels"} <= given.keys():
            raise TggError("give --label-column for one label a row, or --labels-column. Not both.")
        names = {r: list(dict.fromkeys([n, *self.columns.get(r, [])])) for r, n in given.items()}
        codec = _codec(encoding or UTF8)
        return self.but(columns=self.columns | names, named=tuple(given), encoding=codec)

    def names_of(self, *roles: str) -> list[str]:
        """Every column that has had one of those roles."""
        entries = (entry for role in roles for entry in self.columns.get(role, []))
        return [name for entry in entries for name in entry.split(AND)]

    def for_several(self) -> "Reading":
        """Make a `labels` column win over a `label` column, unless that one was named."""
        names = list(dict.fromkeys([*self.columns.get("labels", []), "labels"]))
        return self.but(columns=self.columns | {"labels": names})

    def but(self, **changes: Any) -> "Reading":
        return replace(self, **changes)

    @contextmanager
    def opened(self, path: Path, newline: str | None = None) -> Iterator[TextIO]:
        """Open a text file. Bytes that do not fit the encoding give a message with the remedy."""
        try:
            with path.open(encoding=self.encoding, newline=newline) as file:
                yield file
        except UnicodeError:
            name = "UTF-8" if self.encoding == UTF8 else self.encoding
            raise TggError(
                f"{path}: it is not {name} text. Name its encoding with --encoding (fetch.encoding "
                'in a project), such as cp1252 or utf-16, or save it as "CSV UTF-8".'
            ) from None


PLAIN = Reading()


def reading_of(options: "FetchSettings") -> Reading:
    return PLAIN.told({r: getattr(options, f"{r}_column") for r in ROLES}, options.encoding)


def reading_params(columns: Roles, encoding: str | None) -> dict[str, Any]:
    """Turn a user's column names and text encoding into params."""
    told = PLAIN.told(columns, encoding)
    newest = {f"fetch.{role}_column": names[0] for role, names in told.columns.items()}
    params = {param: name.split(AND) if AND in name else name for param, name in newest.items()}
    return params | ({"fetch.encoding": encoding} if encoding else {})


def flag_for(role: str) -> str:
    return f"--{role}-column (fetch.{role}_column in a project)"


def _joined(role: str, given: str | Sequence[str]) -> str:
    names = [given] if isinstance(given, str) else list(dict.fromkeys(given))
    if len(names) > 1 and role != "text":
        raise TggError(f"--{role}-column takes one column, not {some(names)}. Choose one.")
    return AND.join(names)


def _codec(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise TggError(
            f'there is no encoding "{name}". Give one such as cp1252, latin-1 or utf-16.'
        ) from None
    return UTF8 if codecs.lookup(name).name == "utf-8" else name
