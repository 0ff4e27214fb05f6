"""Choose and fit the whitening and the anchors, for every fold."""

from stages import run, skipping
from tgg.core.base import layout
from tgg.core.base.settings import Settings
from tgg.core.data.store import read_dataset
from tgg.core.space.search import choose_space
from tgg.core.space.space import fit_spaces
from tgg.core.space.stored import write_spaces


def main(settings: Settings) -> None:
    dataset = read_dataset(layout.DATASET)
    choice = choose_space(dataset, settings.space, settings.seed)
    spaces = fit_spaces(dataset, choice, settings.space, settings.seed)
    write_spaces(layout.SPACE, spaces)
    print(
        f"{'Chosen on validation' if len(spaces) > 1 else 'Fixed, for want of rows'}: "
        f"shrinkage {choice.shrinkage:.2g}, scaling {choice.scaling}, gamma {choice.gamma:.2g}, "
        f"ridge {choice.ridge:.2g}" + (dataset.named is not None) * f", vote {choice.vote:.2g}"
    )


if __name__ == "__main__":
    run(main, skipping("Whitening by class", nulls={layout.SPACE / "choice.json": None}))
