"""The project's modules that a stage imports. `python -m tests.imports` updates dvc.yaml."""

import ast
import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent


def imported_names(node):
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_names(child)


def files_behind(module):
    found, waiting = set(), [module]
    while waiting:
        parts = waiting.pop().split(".")
        for stem in ("/".join(parts[:end]) for end in range(1, len(parts) + 1)):
            for file in (f"{stem}.py", f"{stem}/__init__.py"):
                if file not in found and (ROOT / file).is_file():
                    found.add(file)
                    waiting += imported_names(ast.parse((ROOT / file).read_bytes()))
    return found


def with_code_deps(match):
    files = ", ".join(sorted(files_behind(match["module"])))
    lines = textwrap.wrap(files + "]", 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return match["head"] + "\n".join(lines)


if __name__ == "__main__":
    path = ROOT / "dvc.yaml"
    stage = r"(?P<head>cmd: python -m (?P<module>\S+).*?# code\n).*?\]"
    path.write_text(re.sub(stage, with_code_deps, path.read_text(), flags=re.S))
