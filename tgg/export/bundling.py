"""Copying predict.py, and the modules of tgg that it imports, under a package name of their own."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

ROOT, SCRIPT = Path(__file__).parents[2], Path(__file__).with_name("predict.py")
PACKAGE = "tgg_reader"
OUR_IMPORT = re.compile(r"^( *from )tgg\.", re.MULTILINE)


def write_script(folder: Path) -> None:
    (folder / SCRIPT.name).write_bytes(_renamed(SCRIPT))
    found, waiting = set[Path](), [SCRIPT]
    while waiting:
        new = set(_imported(ast.parse(waiting.pop().read_bytes()))) - found
        found, waiting = found | new, [*waiting, *new]
    files = {path.relative_to(ROOT / "tgg"): _renamed(path) for path in found}
    files |= {above / "__init__.py": b"" for name in files for above in name.parents}
    with ZipFile(folder / "reader.zip", "w") as archive:
        for name in sorted(files):
            archive.writestr(ZipInfo(f"{PACKAGE}/{name.as_posix()}"), files[name], ZIP_DEFLATED)


def _renamed(path: Path) -> bytes:
    return OUR_IMPORT.sub(rf"\1{PACKAGE}.", path.read_text("utf-8")).encode()


def _imported(node: ast.AST) -> Iterator[Path]:
    """The files of ours that the code imports, other than for its types."""
    if isinstance(node, ast.ImportFrom) and str(node.module).startswith("tgg."):
        module = ROOT.joinpath(*str(node.module).split("."))
        paths = [module / alias.name for alias in node.names] if module.is_dir() else [module]
        yield from (path.with_suffix(".py") for path in paths)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from _imported(child)
