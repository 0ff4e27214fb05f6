"""From the `dataset` and `source` params to a data set."""

from pathlib import Path

from tgg.core.base.errors import TggError, warn
from tgg.core.base.params_file import check_links
from tgg.core.base.reading import PLAIN, Reading
from tgg.core.base.settings import NO_SOURCE, FetchSettings, Settings
from tgg.core.data.dataset import Fetched
from tgg.read.benchmarks.digits import load_digits
from tgg.read.benchmarks.xlsa import load_xlsa
from tgg.read.benchmarks.xlsa_source import data_sets_in, open_folder
from tgg.read.samples.listing import is_photo
from tgg.read.samples.source_folder import CLASS_FILES, SAMPLE_FILES, find_one
from tgg.read.sources.custom import load_custom, survey_folder
from tgg.read.tables.tables import READERS

MOST_BYTES_CHECKED = 50_000_000


def load_dataset(settings: Settings) -> Fetched:
    name, source = settings.dataset.strip(), settings.source
    if name.lower() == "digits":
        if source != NO_SOURCE:
            warn(f"dataset is digits, which is built in, so source ({source}) is not read.")
        return load_digits()
    if name.lower() != "custom":
        return load_xlsa(name, source, settings.fetch)
    if source == NO_SOURCE:
        raise TggError("dataset is custom, but source is not set. Set it to your folder.")
    return load_custom(Path(source), settings)


def recognise(source: Path, dataset: str | None, reading: Reading = PLAIN) -> str:
    """Check that a source can be used, and give the `dataset` param for it."""
    check_links(source)
    name = dataset or dataset_in(source)
    if name.strip().lower() == "custom":
        _check_custom(source, reading)
    elif name.strip().lower() != "digits":
        with open_folder(name.strip(), str(source), FetchSettings()):
            pass
    return name


def dataset_in(source: Path) -> str:
    """Name the data set at a source: "custom", or one in the xlsa17 format. Nothing is checked."""
    if source.is_dir():
        if find_one(source, CLASS_FILES) or find_one(source, SAMPLE_FILES):
            return "custom"
    elif source.suffix.lower() in READERS or is_photo(source):
        return "custom"
    found = data_sets_in(source)
    if len(found) > 1:
        raise TggError(f"{source}: it holds {', '.join(found)}. Choose one with --dataset.")
    return found[0] if found else "custom"


def _check_custom(source: Path, reading: Reading) -> None:
    table = find_one(source, SAMPLE_FILES) if source.is_dir() else source
    is_large = table and table.stat().st_size > MOST_BYTES_CHECKED
    survey_folder(source, reading, most_chunks=1 if is_large else None)
