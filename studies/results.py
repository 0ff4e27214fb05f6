"""From methods' predictions to a study's two files: its tables' figures, and the predictions."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.parquet as pq

from stages import run
from studies.runner import Runner, Runs
from tgg.core.base import layout
from tgg.core.base.settings import Settings
from tgg.core.writing.files import atomic, write_json
from tgg.project.studies.gaps import paired_gaps
from tgg.project.studies.study_results import (
    Comparison,
    StudyResult,
    data_stamp,
    params_stamp,
    result_path,
)

SCHEMA = pa.schema(
    [("table", pa.string()), ("method", pa.string()), ("seed", pa.int64())]
    + [(name, pa.string()) for name in ("id", "label", "zsl", "gzsl")]
)


@dataclass(frozen=True)
class Findings:
    """One table. A section's rows are compared with its first; those `apart` do another task."""

    name: str
    title: str
    note: str
    sections: Sequence[Runs]
    apart: Collection[str] = ()
    lines: dict[str, list[tuple[float, float]]] = field(default_factory=dict)


def run_study(name: str, study: Callable[[Runner], list[Findings]]) -> None:
    def main(settings: Settings) -> None:
        tables = study(Runner(settings))
        path = layout.STUDY_PREDICTIONS / f"{name}.parquet"
        with atomic(path) as draft, pq.ParquetWriter(draft, SCHEMA) as writer:
            for table in tables:
                for batch in _predictions(table, settings.seed):
                    writer.write_table(batch)
        result = StudyResult(
            data_stamp=data_stamp(),
            params_stamp=params_stamp(settings),
            comparisons=list(map(comparison, tables)),
        )
        write_json(result_path(name), result.model_dump())

    run(main)


def comparison(findings: Findings) -> Comparison:
    runs, gaps, groups = {}, {}, []
    for number, section in enumerate(findings.sections):
        for at, (name, outcomes) in enumerate(section.items()):
            runs[name] = [outcome.scores() for outcome in outcomes]
            groups.append(-len(runs) if name in findings.apart else number)
            if at:
                gaps[name] = paired_gaps(outcomes, next(iter(section.values())))
    about = {key: getattr(findings, key) for key in ("name", "title", "note", "lines")}
    return Comparison(**about, runs=runs, gaps=gaps, groups=groups)


def _predictions(findings: Findings, first_seed: int) -> Iterator[pa.Table]:
    for section in findings.sections:
        for method, outcomes in section.items():
            for seed, outcome in enumerate(outcomes, first_seed):
                truth, names = outcome.truth, pa.array(outcome.truth.names)
                keys = [pa.repeat(key, len(truth.ids)) for key in (findings.name, method, seed)]
                classes = (truth.labels, outcome.zsl, outcome.gzsl)
                named = [names.take(pa.array(numbers, mask=numbers < 0)) for numbers in classes]
                yield pa.table([*keys, pa.array(truth.ids.astype(str)), *named], SCHEMA)
