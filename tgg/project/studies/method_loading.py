"""Importing the classes that `studies.methods` names."""

from collections.abc import Sequence

from tgg.core.base.errors import TggError
from tgg.core.base.user_code import UserCode, files_of, load_code, short_path
from tgg.core.writing.files import file_digest


def load_method(name: str) -> UserCode:
    method = load_code(name, "studies/params.yaml", "studies.methods", "class")
    for needed in ("fit", "decision_function"):
        if not callable(getattr(method.thing, needed, None)):
            raise TggError(
                f"{short_path(method.file)}: {name.partition(':')[2]} has no {needed}. A method "
                "needs fit(rows, labels, descriptions) and decision_function(rows)."
            )
    return method


def method_digests(names: Sequence[str]) -> dict[str, str]:
    return {name: file_digest(file) for name, file in files_of(map(load_method, names)).items()}
