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
from tgg.project.studies.outcome import Gap, Outcome, paired_gaps
from tgg.project.studies.study_results import Comparison

FORMAT_SUFFIXES = {"text": "", "csv": "csv", "markdown": "md", "latex": "tex"}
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
    def validation(self) -> float:
        found = [scores.get("val hm", scores.get("val accuracy")) for scores in self.scores]
        return float(np.mean([score for score in found if score is not None] or [-1]))


def compare(experiments: Sequence[str] = (), format: str = "text") -> str:
    """A table of DVC experiments or commits; by default, of all the experiments on this commit."""
    if format not in FORMAT_SUFFIXES:
        raise TggError(f'the format is "{format}". Give one of {", ".join(FORMAT_SUFFIXES)}.')
    runs = read_runs([experiments] if isinstance(experiments, str) else experiments)
    (first, *others), remarks = _settings_of(runs)
    gaps, verdicts = {}, {first.name: "the first"}
    for setting in others:
        gaps[setting.name], verdicts[setting.name] = _against(setting, first)
    ranked = sorted([first, *others], key=lambda setting: -setting.validation)
    if format == "csv":
        for remark in remarks:
            warn(remark)
        return _as_csv(ranked, gaps, verdicts)
    scores = {setting.name: setting.scores for setting in ranked}
    table = comparison_table(Comparison(name="runs", title="Runs", note="", runs=scores, gaps=gaps))
    about = [[setting.run_names, verdicts[setting.name]] for setting in ranked]
    data = ", ".join(dict.fromkeys(run.label for run in runs))
    if format == "text":
        return _as_text(table, about, data, remarks + _advice([first, *others]))
    rows = [[*row, *more] for row, more in zip(table.rows, about, strict=True)]
    note = " ".join([RANKING_NOTE, *remarks])
    if format == "latex":  # It leaves out columns of words.
        note += "".join(f" {name}: {words}." for name, words in verdicts.items())
    table = replace(table, header=["setting", *table.header[1:], "runs", "verdict"], rows=rows)
    return export(replace(table, note=note), data)[f"runs.{FORMAT_SUFFIXES[format]}"]


def _as_text(table: Table, about: list[list[str]], data: str, remarks: list[str]) -> str:
    aligned = ["left", *["right"] * (len(table.header) - 1)]
    lines = [tabulate(table.rows, table.header, disable_numparse=True, colalign=aligned), ""]
    lines += [
        f"{r[0]} ({runs}): {words}." for r, (runs, words) in zip(table.rows, about, strict=True)
    ]
    return "\n".join([f"On {data}.", "", *lines, *remarks, "", RANKING_NOTE, ""])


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


def _settings_of(runs: list[Run]) -> tuple[list[Setting], list[str]]:
    """Group runs into settings, in order, each named by what differs. Also gives any remarks."""
    alike: dict[object, dict[int, Run]] = defaultdict(dict)
    remarks = []
    for run in runs:
        seeds = alike[json.dumps(run.params, sort_keys=True), run.code, run.data]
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
    for run, keys, seeds in zip(leaders, changes, alike.values(), strict=True):
        words = [f"{key}={_shown(run.params.get(key))}" for key in keys]
        words += ["other code"] * (run.code != first.code)
        words += ["other data"] * (run.data != first.data and "source" not in keys)
        name = ", ".join(words)
        if not 0 < len(words) <= MOST_PARAMS_NAMED or name in (other.name for other in settings):
            remarks += [f'"{run.name}" has {name}.'] * bool(words)
            name = run.name
        settings.append(Setting(name, dict(sorted(seeds.items()))))
    return settings, remarks


def _shown(value: object) -> str:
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
    if not all(map(_same_rows, ours, theirs)):
        return {}, "it cannot be paired with the first, as their data differs: other test rows"
    if not len(ours[0].truth.ids):
        return {}, "there are no test rows to compare on"
    gaps = paired_gaps(ours, theirs)
    words = "; ".join(_verdict(score, gap) for score, gap in gaps.items())
    if len(seeds) == 1:
        words += ". There is only one seed, so the noise from seed to seed is not in the interval"
    elif len(seeds) < max(len(setting.runs), len(first.runs)):
        words += f". The gap is on the {len(seeds)} seeds that both have"
    return gaps, words


def _same_rows(one: Outcome, other: Outcome) -> bool:
    return all(map(np.array_equal, vars(one.truth).values(), vars(other.truth).values()))


def _verdict(score: str, gap: Gap) -> str:
    if gap.interval is None:
        return f"{score} has too few test classes for an interval"
    if gap.interval == (0, 0):
        return f"{score} is the same in every class"
    low, high = gap.interval
    return f"{score} is {'higher' if low > 0 else 'lower' if high < 0 else 'within noise'}"


def _advice(settings: list[Setting]) -> list[str]:
    if len(settings) == 1:
        return ["There is only one setting, so nothing to compare it with."]
    if min(len(setting.runs) for setting in settings) > 1:
        return []
    return ["To add seeds to a setting, run it again with -S seed=1 and -S seed=2."]
