"""Result tables, and their export as CSV, Markdown and LaTeX."""

import io
import re
from dataclasses import dataclass, field

import numpy as np

from tgg.core.writing.spreadsheet import append_rows
from tgg.project.studies.outcome import Gap
from tgg.project.studies.study_results import Comparison

SPREAD_RULE = (
    "Cells are the mean ± the standard deviation over seeds, in percent; val is on the validation "
    "folds, where every choice was made. A gap is against the nearest row above that has none, "
    "with its 95% paired interval over test classes and seeds. An interval that holds 0 shows no "
    "difference."
)
SCORE = re.compile(r"(val )?(zsl|hm)|val accuracy|unseen|seen|\d+-shot")
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
LATEX |= {"[": "{[}", "*": "{*}"} | {character: "\\" + character for character in "&%$#_{}"}


@dataclass(frozen=True)
class Table:
    """`groups` has a number for each row, and only rows that share one compete for the best."""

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
            is_score = SCORE.fullmatch(name) or (name == "accuracy" and self.groups)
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


def comparison_table(comparison: Comparison) -> Table:
    runs, gaps = comparison.runs, comparison.gaps
    scores = list(dict.fromkeys(s for own in runs.values() for run in own for s in run))
    scores = [s for s in scores if any(_spread(own, s) for own in runs.values())]
    compared = list(dict.fromkeys(score for own in gaps.values() for score in own))
    header = ["", "seeds", *scores, *(f"{score} gap" for score in compared)]
    rows = [
        [
            name,
            str(len(own)),
            *(_spread(own, score) for score in scores),
            *(_gap(gaps.get(name, {}).get(score)) for score in compared),
        ]
        for name, own in runs.items()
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
    points, *interval = (f"{round(v, 1) + 0:+.1f}" for v in (gap.points, *(gap.interval or ())))
    return f"{points} [{', '.join(interval)}]" if interval else points


def markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        escaped = (re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(c.split())) for c in cells)
        return "| " + " | ".join(escaped) + " |\n"

    rule = "".join("|--:" if table.is_numeric(at) else "|---" for at in range(len(table.header)))
    return line(table.header) + rule + "|\n" + "".join(map(line, table.rows))


def latex(table: Table, caption: str) -> str:
    """With booktabs: the rows' names and the columns of numbers, with the best in bold."""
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
    return "".join(LATEX.get(character, character) for character in " ".join(text.split()))


def export(table: Table, data: str) -> dict[str, str]:
    """Each file's name and text. `data` says what the figures were measured on."""
    caption = f"{table.title}. Data: {data}. {table.note}"
    if "seeds" in table.header and "verdict" not in table.header:
        caption += f" {SPREAD_RULE}"
    append_rows(sheet := io.StringIO(), [table.header, *table.rows])
    files = {"csv": sheet.getvalue(), "md": f"{caption}\n\n{markdown(table)}"}
    if table.number_columns():
        files["tex"] = latex(table, caption)
    return {f"{table.name}.{suffix}": text for suffix, text in files.items()}
