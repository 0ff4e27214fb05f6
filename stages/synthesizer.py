"""Train the conditional WGAN-GP, for every fold."""

from stages import run, skipping
from tgg.core.base import layout
from tgg.core.base.devices import choose_device
from tgg.core.base.settings import Settings
from tgg.core.space.stored import read_spaces, write_record
from tgg.paper.synthesis.dummies import training_folds
from tgg.paper.synthesis.gan import fit_synthesizer


def main(settings: Settings) -> None:
    layout.SYNTHESIZER.mkdir(exist_ok=True)
    device = choose_device(settings.device)
    for fold, space in training_folds(read_spaces(layout.SPACE)).items():
        synthesizer = fit_synthesizer(space, settings.synthesizer, settings.seed, device)
        write_record(layout.SYNTHESIZER / fold, synthesizer)


if __name__ == "__main__":
    run(main, skipping("The generator", layout.SYNTHESIZER))
