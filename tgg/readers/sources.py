"""From the `dataset` and `source` params to a data set."""

from pathlib import Path

from tgg.base.errors import TggError, warn
from tgg.base.settings import NO_SOURCE, Settings
from tgg.protocol.dataset import Fetched
from tgg.readers.custom import load_custom
from tgg.readers.digits import load_digits
from tgg.readers.xlsa import load_xlsa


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


def recognise(source: Path, dataset: str | None) -> str:
    from tgg.readers.custom import CLASS_FILES, find_one
    from tgg.readers.xlsa_source import data_sets_in

    if dataset:
        return dataset
    if source.is_dir() and find_one(source, CLASS_FILES):
        return "custom"
    found = data_sets_in(source)
    if len(found) > 1:
        raise TggError(f"{source}: it holds {', '.join(found)}. Choose one with --dataset.")
    if not found:
        raise TggError(
            f"{source}: there is no classes.csv here, and no .mat file. "
            "Add a classes.csv with a name column, which lists your classes."
        )
    return found[0]
