"""The commands that put rows to a model: predict, next, explain, score, count, export and serve."""

import shlex
import sys
from argparse import Namespace
from typing import Any

import tgg
from tgg.cli.common import command, opening
from tgg.core.base.errors import TggError, many, print_safely, warn
from tgg.core.writing.spreadsheet import append_rows, standard_output

MOST_EXPLAINED = 20


def predict(options: Namespace) -> None:
    model = _load(options)
    counts = model.predict_file(
        options.input,
        options.output,
        top=options.top_k,
        classes=_restriction(options),
        unknown=options.unknown if options.unknown_below is None else options.unknown_below,
        together=options.together,
        new_share=options.new_share,
        review_below=options.review_below,
        force=options.force,
        keep=options.keep,
        sort_into=options.sort_into,
    )
    thing = "row" if model.takes == "features" else model.takes.removesuffix("s")
    fates = {"blank": "blank", "unknown": "of no known class", "review": "marked for review"}
    said = "".join(f", {counts[key]:,} {fate}" for key, fate in fates.items() if counts[key])
    lines = [f"Read {many(counts['rows'], thing)}{said}.", model.summary(options.verbose)]
    lines += [f"Wrote {path}" for path in (options.output, options.sort_into) if path]
    if options.review_below is None:
        lines.append("Next: tgg score, on labelled rows, shows how far its answers can be trusted.")
    # A table that is printed must stand alone.
    is_printed = not options.output and (options.keep or not options.sort_into)
    sys.stdout.flush()
    print_safely(*lines, file=sys.stderr if is_printed else sys.stdout)


def next_rows(options: Namespace) -> None:
    given = (options.input, options.n, options.output)
    table = _load(options).next(
        *given, like=options.like, random=options.random, force=options.force
    )
    if not options.output:
        append_rows(standard_output(), [list(table), *table.itertuples(index=False)])
        return
    if options.random:
        print_safely(f"Wrote {options.output}, with {len(table):,} rows drawn at random. Next:\n")
        if options.output.suffix.lower() == ".csv":
            print_safely(command("label", options.model, options.output) + "    # or fill it in")
        how = ("--checked", options.output, "-o", "counts")
        print_safely(command("count", options.model, options.input, *how))
        return
    column = "labels" if "labels" in table else "label"
    print_safely(
        f"Wrote {options.output}, with {len(table):,} rows. Fill in its {column} column, then:\n"
    )
    print_safely(command("add", options.model, "--examples", options.output, "-o", options.model))


def score(options: Namespace) -> None:
    model = _load(options)
    shared: dict[str, Any] = opening(options) | {"encoder": None}
    scores = model.score(
        options.input,
        output=options.output,
        force=options.force,
        review_below=options.review_below,
        against=options.against and tgg.load(options.against, **shared),
    )
    print_safely(scores.summary(options.verbose))
    print(f"Wrote {options.output / 'report.html'}")


def count(options: Namespace) -> None:
    given = (options.input, options.checked, options.by)
    how = {"period": options.period, "output": options.output, "force": options.force}
    print_safely(_load(options).count(*given, **how).summary())
    print_safely(f"Wrote {options.output / 'counts.csv'} and {options.output / 'report.html'}")


def export(options: Namespace) -> None:
    how = {"review_below": options.review_below, "small": options.small}
    print(*_load(options).export(options.output, options.force, **how), sep="\n")
    needs, script = (
        shlex.quote(str(options.output / n)) for n in ("requirements.txt", "predict.py")
    )
    print(f"Wrote {options.output}. To use it:\n")
    print(f"    pip install -r {needs}\n    python {script} INPUT")


def serve(options: Namespace) -> None:
    tgg.serve(
        options.model,
        options.host,
        options.port,
        allow_hosts=options.allow_host,
        **opening(options),
    )


def explain(options: Namespace) -> None:
    given, shown = (options.input, _restriction(options), options.top_k), 0
    rows = _load(options).explain_file(*given, new_share=options.new_share, only=options.id)
    for shown, (key, found) in enumerate(rows, 1):
        if shown > MOST_EXPLAINED:
            warn(f"only the first {MOST_EXPLAINED} rows are explained. Choose another with --id.")
            break
        print_safely(f"{key}: {found}\n")
    if not shown:
        raise TggError(f'{options.input}: no row has the id "{options.id}". Check --id.')


def _load(options: Namespace) -> "tgg.Model":
    return tgg.load(options.model, **opening(options))


def _restriction(options: Namespace) -> str | list[str] | None:
    return "unseen" if options.unseen else options.classes or None
