"""`tgg compare`: runs grouped by their settings, and whether their differences exceed noise."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from tabulate import tabulate

from tgg.core.base.errors import TggError, some, warn
from tgg.core.writing.spreadsheet import as_text
from tgg.project.report.tables import Table, comparison_table, export
from tgg.project.runs import Run, read_runs
from tgg.project.studies.gaps import Gap, paired_gaps
from tgg.project.studies.study_results import Comparison

FORMAT_SUFFIXES = {"text": "txt", "csv": "csv", "markdown": "md", "latex": "tex"}
MOST_PARAMS_NAMED = 3
RANKING_NOTE = (
    "Mean accuracy over classes in percent, ± the standard deviation over seeds. Settings are "
    "ranked by validation (val), which is the score to choose by. A gap is the test score less "
    "that of the first setting, with its 95% paired interval over test classes and seeds."
)


@dataclass(frozen=True)
class Setting:
    """Runs that differ in their seed alone."""

    name: str
    runs: dict[int, Run]

    @property
    def scores(self) -> list[dict[str, float | None]]:
        return [_scores(run) for run in self.runs.values()]

    @property
    def run_names(self) -> str:
        return " ".join(run.name for run in self.runs.values())

    @property
    def validation(self) -> tuple[float, float]:
        """Higher is better. The network's loss decides between equal accuracies."""
        found = [scores.get("val hm", scores.get("val accuracy")) for scores in self.scores]
        accuracy = np.mean([score for score in found if score is not None] or [-1])
        return float(accuracy), -float(np.mean([_loss(run) or 0 for run in self.runs.values()]))


def compare(experiments: Sequence[str] = (), format: str = "text") -> str:
    """A table of DVC experiments or commits; by default, of all the experiments on this commit."""
    check_format(format)
    compared = Compared(read_runs([experiments] if isinstance(experiments, str) else experiments))
    for remark in compared.remarks if format == "csv" else ():
        warn(remark)
    return compared.written(format)


def check_format(format: str) -> None:
    if format not in FORMAT_SUFFIXES:
        raise TggError(f'the format is "{format}". Give one of {", ".join(FORMAT_SUFFIXES)}.')


class Compared:
    """Runs as settings, each set against the first."""

    def __init__(self, runs: list[Run]) -> None:
        self.settings, self.remarks = _settings_of(runs)
        first, *others = self.settings
        self.gaps, self.verdicts = {}, {first.name: "the first"}
        for setting in others:
            self.gaps[setting.name], self.verdicts[setting.name] = _against(setting, first)
        self.ranked = sorted(self.settings, key=lambda setting: setting.validation, reverse=True)
        self.data = ", ".join(dict.fromkeys(run.label for run in runs))

    def written(self, format: str) -> str:
        if format == "csv":
            return _as_csv(self.ranked, self.gaps, self.verdicts)
        scores = {setting.name: setting.scores for setting in self.ranked}
        found = Comparison(name="runs", title="Runs", note="", runs=scores, gaps=self.gaps)
        table = comparison_table(found)
        about = [[setting.run_names, self.verdicts[setting.name]] for setting in self.ranked]
        if format == "text":
            return self._as_text(table, about)
        rows = [[*row, *more] for row, more in zip(table.rows, about, strict=True)]
        note = " ".join([RANKING_NOTE, *self.remarks])
        if format == "latex":  # It leaves out columns of words.
            note += "".join(f" {name}: {words}." for name, words in self.verdicts.items())
        table = replace(table, header=["setting", *table.header[1:], "runs", "verdict"], rows=rows)
        return export(replace(table, note=note), self.data)[f"runs.{FORMAT_SUFFIXES[format]}"]

    def curves(self, params: Sequence[str]) -> tuple[pd.DataFrame, str]:
        """Each run's scores, its `place` along the first param, and its `line` by the others."""
        rows = []
        for setting in self.settings:
            for run, scores in zip(setting.runs.values(), setting.scores, strict=True):
                line = ", ".join(f"{key}={shown(run.params.get(key))}" for key in params[1:])
                place = shown(run.params.get(params[0])) if params else setting.name
                rows.append({"place": place, "line": line, "val network loss": _loss(run)} | scores)
        return pd.DataFrame(rows), params[0] if params else ""

    def _as_text(self, table: Table, about: list[list[str]]) -> str:
        header, aligned = (
            ["setting", *table.header[1:]],
            ["left", *["right"] * len(table.header[1:])],
        )
        lines = [
            f"On {self.data}.",
            "",
            tabulate(table.rows, header, disable_numparse=True, colalign=aligned),
            "",
        ]
        for row, (runs, words) in zip(table.rows, about, strict=True):
            lines.append(f"{row[0]} ({runs}): {words}.")
        return "\n".join([*lines, *self.remarks, *_advice(self.ranked), "", RANKING_NOTE, ""])


def _as_csv(
    ranked: list[Setting], gaps: dict[str, dict[str, Gap]], verdicts: dict[str, str]
) -> str:
    """The table with one number a cell, for a program to read."""
    rows = []
    for setting in ranked:
        row: dict[str, object] = {"setting": setting.name, "runs": setting.run_names}
        row |= {"seeds": len(setting.runs), "verdict": verdicts[setting.name]}
        for score, values in pd.DataFrame(setting.scores, dtype=float).items():
            row |= {str(score): values.mean(), f"{score} sd": values.std()}
        for score, gap in gaps.get(setting.name, {}).items():
            low, high = gap.interval or (np.nan, np.nan)
            row |= {f"{score} gap": gap.points, f"{score} gap low": low, f"{score} gap high": high}
        rows.append(row)
    return pd.DataFrame(rows).round(4).map(as_text).to_csv(index=False, lineterminator="\n")


def _scores(run: Run) -> dict[str, float | None]:
    test, validation = run.metrics, run.metrics.get("val") or {}
    if test["zsl"] is None:
        return {"val accuracy": validation.get("seen_only"), "accuracy": test["gzsl"]["seen"]}
    on_validation = {f"val {name}": validation.get(name) for name in ("zsl", "hm")}
    return on_validation | {"zsl": test["zsl"], "hm": test["gzsl"]["hm"]}


def _loss(run: Run) -> float | None:
    return ((run.metrics.get("val") or {}).get("network") or {}).get("loss")


def _settings_of(runs: list[Run]) -> tuple[list[Setting], list[str]]:
    """Group runs into settings, in order, each named by what differs. Also gives any remarks."""
    alike: dict[object, dict[int, Run]] = defaultdict(dict)
    remarks = []
    for run in runs:
        seeds = alike[json.dumps([run.params, run.loss_files], sort_keys=True), run.code, run.data]
        if (twin := seeds.setdefault(run.seed, run)) is not run:
            remarks.append(
                f'"{run.name}" has the params and seed of "{twin.name}", and is left out.'
            )
    leaders = [next(iter(seeds.values())) for seeds in alike.values()]
    first = leaders[0]
    settings: list[Setting] = []
    changes = [
        [key for key in first.params | run.params if run.params.get(key) != first.params.get(key)]
        for run in leaders
    ]
    changes[0] = list(dict.fromkeys(key for keys in changes for key in keys))
    if len(changes[0]) <= MOST_PARAMS_NAMED:  # Then every row shows all that varies.
        changes = [changes[0]] * len(changes)
    for run, keys, seeds in zip(leaders, changes, alike.values(), strict=True):
        words = [f"{key}={shown(run.params.get(key))}" for key in keys]
        edited = (
            n for n, digest in run.loss_files.items() if first.loss_files.get(n, digest) != digest
        )
        words += [f"another {name}.py" for name in edited]
        words += ["other code"] * (run.code != first.code)
        words += ["other data"] * (run.data != first.data and "source" not in keys)
        name = ", ".join(words)
        if not 0 < len(words) <= MOST_PARAMS_NAMED or name in (other.name for other in settings):
            remarks += [f'"{run.name}" has {name}.'] * bool(words)
            name = run.name
        settings.append(Setting(name, dict(sorted(seeds.items()))))
    return settings, remarks


def shown(value: object) -> str:
    if value is None:
        return "unset"
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _against(setting: Setting, first: Setting) -> tuple[dict[str, Gap], str]:
    """The gaps on the seeds that both have, and what they mean."""
    seeds = sorted(setting.runs.keys() & first.runs.keys())
    if not seeds:
        return {}, "it cannot be paired with the first, as they have no seed in common"
    both = [[side.runs[seed] for seed in seeds] for side in (setting, first)]
    if lacking := [run.name for side in both for run in side if run.outcome is None]:
        return {}, (
            f"it cannot be paired with the first, as the predictions of {some(lacking, 3)} are not "
            "in DVC's cache. Get them with dvc pull or dvc exp pull, or run again on this machine"
        )
    ours, theirs = ([run.outcome for run in side if run.outcome] for side in both)
    if not all(a.truth.has_same_rows(b.truth) for a, b in zip(ours, theirs, strict=True)):
        return {}, "it cannot be paired with the first, as their data differs: other test rows"
    if not len(ours[0].truth.ids):
        return {}, "there are no test rows to compare on"
    gaps = paired_gaps(ours, theirs)
    words = f"against {first.name}, " + "; ".join(
        _verdict(score, gap) for score, gap in gaps.items()
    )
    if len(seeds) == 1:
        words += ". There is only one seed, so the noise from seed to seed is not in the interval"
    elif len(seeds) < max(len(setting.runs), len(first.runs)):
        words += f". The gap is on the {len(seeds)} seeds that both have"
    return gaps, words


def _verdict(score: str, gap: Gap) -> str:
    if gap.interval is None:
        return f"{score} has too few test classes for an interval"
    if gap.interval == (0, 0):
        return f"{score} is the same in every class"
    low, high = gap.interval
    return f"{score} is {'higher' if low > 0 else 'lower' if high < 0 else 'within noise'}"


def _advice(ranked: list[Setting]) -> list[str]:
    if len(ranked) == 1:
        return ["There is only one setting, so nothing to compare it with."]
    advice = [f"Validation chooses {ranked[0].name}."] * (ranked[0].validation[0] >= 0)
    if min(len(setting.runs) for setting in ranked) == 1:
        advice.append("For more seeds, use tgg sweep with --seeds 3, or run again with -S seed=1.")
    return advice
