"""Fit the default for the seeds after the main one, once, for all the studies to share."""

from stages import run
from studies.bench import Bench
from tgg.core.base import layout
from tgg.core.base.settings import Settings
from tgg.core.data.scores import rounded
from tgg.core.space.stored import write_record, write_spaces
from tgg.core.writing.files import write_json
from tgg.heads.one.build import pipeline
from tgg.heads.storage.model_file import write_model
from tgg.heads.storage.model_folder import ModelOutput


def main(main_settings: Settings) -> None:
    bench = Bench(main_settings)
    dataset = bench.dataset
    for seed in bench.seeds[1:]:
        settings = bench.at(seed)
        spaces = pipeline.spaces_of(dataset, settings)
        write_spaces(bench.output(seed, layout.SPACE), spaces)
        synthesizers = pipeline.synthesizers_of(spaces, settings)
        for fold, synthesizer in synthesizers.items():
            write_record(bench.output(seed, layout.SYNTHESIZER) / fold, synthesizer)
        fitted = pipeline.fit_from(dataset, bench.words, spaces, synthesizers, settings)
        write_model(ModelOutput(bench.output(seed, layout.TRAINED)), fitted.classifier)
        write_json(bench.output(seed, layout.VALIDATION), {"scores": rounded(fitted.validation)})
        print(f"Fitted seed {seed}", flush=True)
    write_json(layout.SEEDS / "seeds.json", list(bench.seeds))


if __name__ == "__main__":
    run(main)
