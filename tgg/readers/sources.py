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
