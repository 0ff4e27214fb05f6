"""Read the data set, and write it as Parquet, with the test rows in a file of their own."""

from pathlib import Path

from stages import run
from tgg.core.base import layout
from tgg.core.base.errors import print_safely
from tgg.core.base.params_file import check_source
from tgg.core.base.settings import NO_SOURCE, Settings
from tgg.core.data.folds import check_dataset
from tgg.core.data.store import write_dataset, write_rows
from tgg.read.sources.sources import load_dataset


def main(settings: Settings) -> None:
    check_source("source", settings.source)
    fetched = load_dataset(settings)
    dataset, info = fetched.dataset, fetched.dataset.info
    seen = dataset.seen.sum()
    check_dataset(dataset, settings.source)
    write_dataset(layout.DATASET, dataset)
    write_rows(layout.TEST, fetched.test, dataset.names, info.encoding.row_columns)
    write_rows(layout.HELD_OUT, fetched.held_out, dataset.names, info.encoding.row_columns)
    print_safely(
        f"{info.name}: {seen:,} seen and {len(dataset.names) - seen:,} unseen classes, "
        f"{len(dataset.train):,} training and {len(fetched.test):,} test rows",
        *info.notes,
    )
    # Said now, because in such an experiment DVC stops at the missing path before any stage runs.
    if settings.source != NO_SOURCE and not Path(settings.source).is_absolute():
        print("Queued and --temp experiments run in a copy: give them source as an absolute path.")


if __name__ == "__main__":
    run(main)
