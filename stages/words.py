"""Look the class names up in ConceptNet Numberbatch, if the graph or SRG is set to use it."""

from stages import run
from tgg.base import layout
from tgg.base.params_file import check_sources
from tgg.base.settings import Settings
from tgg.protocol.store import read_classes
from tgg.readers.benchmarks.numberbatch import words_for
from tgg.space.stored import write_words


def main(settings: Settings) -> None:
    check_sources(settings)
    _, names, _ = read_classes(layout.DATASET)
    write_words(layout.WORDS, names, words_for(names, settings))


if __name__ == "__main__":
    run(main)
