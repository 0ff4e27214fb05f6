"""Result tables, and their export as CSV, Markdown and LaTeX."""

import io
import re
from dataclasses import dataclass

import numpy as np

from tgg.base.spreadsheet import append_rows
from tgg.report.study_results import Comparison

# Tenths of a point are a few test rows, whatever the seeds say.
LEAST_SPREAD = 0.1
COMPARED = ("zsl", "hm")
SPREAD_RULE = (
    "Cells are the mean ± the standard deviation over seeds, in percent. A difference is within "
    "the spread when it is no larger than the two standard deviations together (or 0.1). "
    "Seeds vary the training, not the test classes."
)
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
LATEX |= {"[": "{[}", "*": "{*}"} | {character: "\\" + character for character in "&%$#_{}"}


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]

    def is_numeric(self, column: int) -> bool:
        return all(re.fullmatch(r"[\d.± ]*", row[column]) for row in self.rows)


def cell(value: object) -> str:
    return "" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)


def comparison_table(comparison: Comparison) -> Table:
    rows = {name: _statistics(runs) for name, runs in comparison.runs.items()}
    scores = list(dict.fromkeys(score for row in rows.values() for score in row))
    header = ["", "seeds", *scores]
    body = [
        [name, str(len(comparison.runs[name])), *(_spread(row.get(score)) for score in scores)]
        for name, row in rows.items()
    ]
    if comparison.against_first and len(rows) > 1:
        first, *others = rows.values()
        for score in (score for score in COMPARED if score in first):
            header.append(f"{score} against the first row")
            verdicts = ["", *(_verdict(row.get(score), first[score]) for row in others)]
            body = [[*line, verdict] for line, verdict in zip(body, verdicts, strict=True)]
    return Table(comparison.name, comparison.title, comparison.note, header, body)


Statistic = tuple[float, float | None]


def _statistics(runs: list[dict[str, float | None]]) -> dict[str, Statistic]:
    values = {score: [v for run in runs if (v := run[score]) is not None] for score in runs[0]}
    return {
        score: (float(np.mean(own)), float(np.std(own, ddof=1)) if len(own) > 1 else None)
        for score, own in values.items()
        if own
    }


def _spread(statistic: Statistic | None) -> str:
    return " ± ".join(cell(value) for value in statistic or () if value is not None)


def _verdict(own: Statistic | None, first: Statistic) -> str:
    if own is None:
        return ""
    gap = own[0] - first[0]
    shown = f"{round(gap, 1) + 0:+.1f}"
    if own[1] is None or first[1] is None:
        return f"{shown}, spread unknown"
    if abs(gap) <= max(own[1] + first[1], LEAST_SPREAD):
        return f"{shown}, within the spread"
    return f"{shown}, {'better' if gap > 0 else 'worse'}"


def markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        escaped = (re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(c.split())) for c in cells)
        return "| " + " | ".join(escaped) + " |\n"

    rule = "".join("|--:" if table.is_numeric(at) else "|---" for at in range(len(table.header)))
    return line(table.header) + rule + "|\n" + "".join(map(line, table.rows))


def latex(table: Table, caption: str) -> str:
    def escape(text: str) -> str:
        return "".join(LATEX.get(character, character) for character in " ".join(text.split()))

    def line(cells: list[str]) -> str:
        return " & ".join(map(escape, cells)) + " \\\\\n"

    columns = "".join("r" if table.is_numeric(at) else "l" for at in range(len(table.header)))
    return (
        f"\\begin{{table}}\n\\caption{{{escape(caption)}}}\n\\begin{{tabular}}{{{columns}}}\n"
        f"\\hline\n{line(table.header)}\\hline\n{''.join(map(line, table.rows))}\\hline\n"
        "\\end{tabular}\n\\end{table}\n"
    )


def export(table: Table, data: str) -> dict[str, str]:
    """Each file's name and text. `data` says what the figures were measured on."""
    caption = f"{table.title}. Data: {data}. {table.note}"
    append_rows(sheet := io.StringIO(), [table.header, *table.rows])
    return {
        f"{table.name}.csv": sheet.getvalue(),
        f"{table.name}.md": f"{caption}\n\n{markdown(table)}",
        f"{table.name}.tex": latex(table, caption),
    }
