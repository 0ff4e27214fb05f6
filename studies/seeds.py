"""Fit the default for the seeds after the main one, once, for all the studies to share."""

from stages import run
from studies.runner import Runner
from tgg.core.base import layout
from tgg.core.base.settings import Settings
from tgg.core.data.scores import rounded
from tgg.core.space.stored import write_record, write_spaces
from tgg.core.writing.files import write_json
from tgg.heads.one.build import pipeline
from tgg.heads.storage.model_file import write_model
from tgg.heads.storage.model_folder import ModelOutput


def main(main_settings: Settings) -> None:
    runner = Runner(main_settings)
    dataset = runner.dataset
    for seed in runner.seeds[1:]:
        settings = runner.at(seed)
        spaces = pipeline.spaces_of(dataset, settings)
        write_spaces(runner.output(seed, layout.SPACE), spaces)
        synthesizers = pipeline.synthesizers_of(spaces, settings)
        for fold, synthesizer in synthesizers.items():
            write_record(runner.output(seed, layout.SYNTHESIZER) / fold, synthesizer)
        fitted = pipeline.fit_from(dataset, runner.words, spaces, synthesizers, settings)
        write_model(ModelOutput(runner.output(seed, layout.TRAINED)), fitted.classifier)
        write_json(runner.output(seed, layout.VALIDATION), {"scores": rounded(fitted.validation)})
        print(f"Fitted seed {seed}", flush=True)
    write_json(layout.SEEDS / "seeds.json", list(runner.seeds))


if __name__ == "__main__":
    run(main)
