"""Choose and fit the whitening and the anchors, for both folds."""

from dataclasses import asdict

from stages import run
from tgg.base import layout
from tgg.base.files import write_json
from tgg.base.settings import Settings
from tgg.protocol.store import read_dataset
from tgg.space.search import choose_space
from tgg.space.space import fit_spaces
from tgg.space.stored import write_spaces


def main(settings: Settings) -> None:
    dataset = read_dataset(layout.DATASET)
    choice = choose_space(dataset, settings.space, settings.seed)
    write_spaces(layout.SPACE, fit_spaces(dataset, choice, settings.space, settings.seed))
    write_json(layout.SPACE / "choice.json", asdict(choice))
    print(
        f"Chosen on validation: shrinkage {choice.shrinkage:.2g}, scaling {choice.scaling}, "
        f"gamma {choice.gamma:.2g}, ridge {choice.ridge:.2g}"
    )


if __name__ == "__main__":
    run(main)
