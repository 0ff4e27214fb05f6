"""Draw dummy features for the unseen classes of every fold."""

from stages import run, skipping
from tgg.core.base import layout
from tgg.core.base.settings import Settings
from tgg.core.data.scores import rounded
from tgg.core.data.store import write_rows
from tgg.core.space.stored import read_record, read_spaces
from tgg.core.writing.files import write_json
from tgg.paper.synthesis.dummies import Synthesizer, make_dummies, spread_ratio, training_folds


def main(settings: Settings) -> None:
    layout.DUMMIES.mkdir(exist_ok=True)
    ratio = float("nan")
    for fold, space in training_folds(read_spaces(layout.SPACE)).items():
        synthesizer = read_record(layout.SYNTHESIZER / fold, Synthesizer)
        dummies = make_dummies(synthesizer, space, settings.dummies, settings.seed)
        write_rows(layout.DUMMIES / f"{fold}.parquet", dummies, space.names)
        if fold == "validation":
            ratio = spread_ratio(dummies, space)
            print(f"Dummies spread {ratio:.2f} times as far as held-out real rows")
    write_json(layout.DUMMY_METRICS, rounded({"spread_ratio": ratio}))


if __name__ == "__main__":
    run(
        main,
        skipping(
            "Drawing dummies", layout.DUMMIES, nulls={layout.DUMMY_METRICS: {"spread_ratio": None}}
        ),
    )
