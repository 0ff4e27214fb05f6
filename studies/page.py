"""`python -m studies.page`: write docs/results.md from the studies that have been run."""

from dataclasses import replace
from pathlib import Path

from stages import run
from tgg.core.base import layout
from tgg.core.base.errors import TggError
from tgg.core.base.settings import Settings
from tgg.core.data.store import read_classes
from tgg.core.data.summary import data_label
from tgg.core.writing.files import write_bytes, write_text
from tgg.project.report.contents import study_tables
from tgg.project.report.figures import curve_figure
from tgg.project.report.tables import SPREAD_NOTE, Table, markdown

RESULTS_PAGE = Path("docs/results.md")


def main(settings: Settings) -> None:
    tables, remarks = study_tables(settings)
    if remarks or not tables:
        raise TggError("the studies are missing or out of date. Run: tgg run --studies")
    info = read_classes(layout.DATASET)[0]
    parts = [
        f"# Results on {info.name}",
        "Written by `python -m studies.page` from the [studies](experiments.md#studies). "
        f"Data: {data_label(info)}; descriptions: {info.descriptions}; splits: {info.splits}. "
        "Every figure was measured by this project, on the CPU. "
        "[The method](method.md#what-earns-its-place) says what they mean.",
        SPREAD_NOTE,
    ]
    # The page is of one data set, which the main table would only repeat.
    for table in (_shortened(table) for table in tables if table.name != "main_table"):
        parts += [f"## {table.title}", "As above." if table.note in parts else table.note]
        if table.lines:
            write_bytes(RESULTS_PAGE.with_name(f"{table.name}.png"), curve_figure(table.lines))
            parts.append(f"![{table.title}]({table.name}.png)")
        parts.append(markdown(table).rstrip())
    write_text(RESULTS_PAGE, "\n\n".join(parts) + "\n")


def _shortened(table: Table) -> Table:
    """Only the headline tables show the two accuracies of which `hm` is the mean, and both
    scores on validation. A number of seeds that all rows share moves to the note.
    """
    left_out = [] if table.name in ("trials", "baselines") else ["unseen", "seen", "val zsl"]
    if len(seeds := {row[table.header.index("seeds")] for row in table.rows}) == 1:
        left_out.append("seeds")
        table = replace(table, note=f"{table.note} Seeds: {seeds.pop()}.")
    columns = [at for at, title in enumerate(table.header) if title not in left_out]
    header, *rows = ([row[at] for at in columns] for row in (table.header, *table.rows))
    return replace(table, header=header, rows=rows)


if __name__ == "__main__":
    run(main)
