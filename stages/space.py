"""Choose and fit the whitening and the anchors, for both folds."""

from dataclasses import asdict

from stages import run
from tgg import layout
from tgg.datasets.store import read_dataset
from tgg.files import write_json
from tgg.settings import Settings
from tgg.space import fit_spaces
from tgg.space_search import choose_space
from tgg.stored import write_spaces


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
