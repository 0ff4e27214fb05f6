"""Result tables, and their export as CSV, Markdown and LaTeX."""

import io
import re
from dataclasses import dataclass, field

import numpy as np

from tgg.core.writing.spreadsheet import append_rows
from tgg.project.studies.gaps import Gap
from tgg.project.studies.study_results import Comparison

SPREAD_NOTE = (
    "Cells are the mean ± the standard deviation over seeds, in percent; val is on the validation "
    "folds, where every choice was made. A gap is against the nearest row above that has none, "
    "with its 95% paired interval over test classes and seeds. An interval that holds 0 shows no "
    "difference."
)
SCORE_COLUMN = re.compile(r"(val )?(zsl|hm)|val accuracy|unseen|seen|\d+-shot")
LATEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
LATEX_ESCAPES |= {"[": "{[}", "*": "{*}"} | {character: "\\" + character for character in "&%$#_{}"}


@dataclass(frozen=True)
class Table:
    """A table of results, as text. `groups` has a number for each row, and only rows that share
    one compete for the best. `lines` has the points of a picture to go with it, if any.
    """

    name: str
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    groups: list[int] = field(default_factory=list)
    lines: dict[str, list[tuple[float, float]]] = field(default_factory=dict)

    def is_numeric(self, column: int) -> bool:
        return all(re.fullmatch(r"[-+\d.,±\[\] ]*", row[column]) for row in self.rows)

    def number_columns(self) -> list[int]:
        later = range(1, len(self.header))
        return [at for at in later if self.is_numeric(at) and any(row[at] for row in self.rows)]

    def best(self) -> set[tuple[int, int]]:
        """The row and column of each group's highest scores."""
        groups, best = self.groups or [0] * len(self.rows), set()
        for column, name in enumerate(self.header):
            is_score = SCORE_COLUMN.fullmatch(name) or (name == "accuracy" and self.groups)
            for group in set(groups) if is_score and self.is_numeric(column) else ():
                values = {
                    at: float(row[column].split()[0])
                    for at, row in enumerate(self.rows)
                    if groups[at] == group and row[column]
                }
                if len(values) > 1:
                    best |= {(at, column) for at in values if values[at] == max(values.values())}
        return best


def cell(value: object) -> str:
    return "" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)


def signed(points: float) -> str:
    """A difference with its sign, to one decimal. Adding 0 turns -0.0 into +0.0."""
    return f"{round(points, 1) + 0:+.1f}"


def comparison_table(comparison: Comparison) -> Table:
    runs, gaps = comparison.runs, comparison.gaps
    scores = list(dict.fromkeys(s for seeds in runs.values() for run in seeds for s in run))
    scores = [s for s in scores if any(_spread(seeds, s) for seeds in runs.values())]
    compared = list(dict.fromkeys(score for by_score in gaps.values() for score in by_score))
    header = ["", "seeds", *scores, *(f"{score} gap" for score in compared)]
    rows = [
        [
            name,
            str(len(seeds)),
            *(_spread(seeds, score) for score in scores),
            *(_gap(gaps.get(name, {}).get(score)) for score in compared),
        ]
        for name, seeds in runs.items()
    ]
    about = comparison.name, comparison.title, comparison.note
    return Table(*about, header, rows, comparison.groups, comparison.lines)


def _spread(runs: list[dict[str, float | None]], score: str) -> str:
    values = [value for run in runs if (value := run.get(score)) is not None]
    if len(values) < 2:
        return "".join(map(cell, values))
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=1):.1f}"


def _gap(gap: Gap | None) -> str:
    if gap is None:
        return ""
    points, *interval = map(signed, (gap.points, *(gap.interval or ())))
    return f"{points} [{', '.join(interval)}]" if interval else points


def markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        escaped = (re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(c.split())) for c in cells)
        return "| " + " | ".join(escaped) + " |\n"

    rule = "".join("|--:" if table.is_numeric(at) else "|---" for at in range(len(table.header)))
    return line(table.header) + rule + "|\n" + "".join(map(line, table.rows))


def latex(table: Table, caption: str) -> str:
    """A booktabs table of the rows' names and the columns of numbers, with the best in bold."""
    columns = [0, *table.number_columns()]
    best, groups = table.best(), table.groups

    def written(at: int, column: int) -> str:
        text = _escape(table.rows[at][column])
        text = text.replace("-", "$-$") if column else text
        return rf"\textbf{{{text}}}" if (at, column) in best else text

    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escape(caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(columns) - 1)}}}",
        r"\toprule",
        " & ".join(_escape(table.header[column]) for column in columns) + r" \\",
    ]
    for at in range(len(table.rows)):
        if not at or (groups and groups[at] != groups[at - 1]):
            lines.append(r"\midrule")
        lines.append(" & ".join(written(at, column) for column in columns) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _escape(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(LATEX_ESCAPES))


def export(table: Table, data: str) -> dict[str, str]:
    """The table as CSV, Markdown and LaTeX, by file name. `data` names what was measured."""
    caption = f"{table.title}. Data: {data}. {table.note}"
    if "seeds" in table.header and "verdict" not in table.header:
        caption += f" {SPREAD_NOTE}"
    append_rows(sheet := io.StringIO(), [table.header, *table.rows])
    files = {"csv": sheet.getvalue(), "md": f"{caption}\n\n{markdown(table)}"}
    if table.number_columns():
        files["tex"] = latex(table, caption)
    return {f"{table.name}.{suffix}": text for suffix, text in files.items()}
