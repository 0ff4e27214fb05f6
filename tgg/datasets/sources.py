"""From the `dataset` and `source` params to a data set."""

from pathlib import Path

from tgg.datasets.custom import load_custom
from tgg.datasets.dataset import Fetched
from tgg.datasets.digits import load_digits
from tgg.datasets.xlsa import load_xlsa
from tgg.errors import TggError, warn
from tgg.settings import NO_SOURCE, Settings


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
