"""Look the class names up in ConceptNet Numberbatch, if the graph or SRG is set to use it."""

from stages import run
from tgg.core.base import layout
from tgg.core.base.params_file import check_source
from tgg.core.base.settings import Settings
from tgg.core.data.store import read_classes
from tgg.core.space.stored import write_words
from tgg.read.benchmarks.numberbatch import words_for


def main(settings: Settings) -> None:
    check_source("words.source", settings.words.source)
    _, names, _ = read_classes(layout.DATASET)
    write_words(layout.WORDS, names, words_for(names, settings))


if __name__ == "__main__":
    run(main)
