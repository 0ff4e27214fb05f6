"""The commands that put rows to a model: predict, next, explain, score, export and serve."""

import shlex
import sys
from argparse import Namespace
from typing import Any

from tabulate import tabulate

import tgg
from tgg.base.errors import TggError, many, printable, say, warn
from tgg.base.spreadsheet import append_rows, standard_output
from tgg.cli.common import command, opening

MOST_EXPLAINED = 20
APART = (
    "Each label is judged on its own. Its score is its log odds: the sum of the columns after it."
)


def predict(options: Namespace) -> None:
    model = _load(options)
    counts = model.predict_file(
        options.input,
        options.output,
        top=options.top_k,
        classes=_restriction(model, options),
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
    if options.review_below is None and not model.several:
        lines.append("Next: tgg score, on labelled rows, shows which answers can go unchecked.")
    # A table that is printed must stand alone.
    is_printed = not options.output and (options.keep or not options.sort_into)
    sys.stdout.flush()
    say(*lines, file=sys.stderr if is_printed else sys.stdout)


def next_rows(options: Namespace) -> None:
    table = _load(options).next(options.input, options.n, options.output, force=options.force)
    if not options.output:
        append_rows(standard_output(), [list(table), *table.itertuples(index=False)])
        return
    column = "labels" if "labels" in table else "label"
    say(f"Wrote {options.output}, with {len(table):,} rows. Fill in its {column} column, then:\n")
    say(command("add", options.model, "--examples", options.output, "-o", options.model))


def score(options: Namespace) -> None:
    scores = _load(options).score(options.input, output=options.output, force=options.force)
    say(scores.summary(options.verbose))
    print(f"Wrote {options.output / 'report.html'}")


def export(options: Namespace) -> None:
    print(*_load(options).export(options.output, options.force), sep="\n")
    needs, script = (
        shlex.quote(str(options.output / n)) for n in ("requirements.txt", "predict.py")
    )
    print(f"Wrote {options.output}. To use it:\n")
    print(f"    pip install -r {needs}\n    python {script} INPUT")


def serve(options: Namespace) -> None:
    tgg.serve(options.model, options.host, options.port, **opening(options))


def explain(options: Namespace) -> None:
    model = _load(options)
    rows = (
        row
        for batch in model.read(options.input)
        for row in zip(*batch, strict=True)
        if options.id in (None, str(row[0]))
    )
    classes, shown = _restriction(model, options), 0
    for shown, (key, features) in enumerate(rows, 1):
        if shown > MOST_EXPLAINED:
            warn(f"only the first {MOST_EXPLAINED} rows are explained. Choose another with --id.")
            break
        (found,) = model.explain(features, classes, options.top_k, new_share=options.new_share)
        if found.nearest:
            answer = model.predict(features, classes)[0] if model.several else found.nearest[0][0]
            paragraphs = _paragraphs(found, model.several)
            say("\n\n".join([f"{key}: {answer or 'no label'}", *paragraphs]), end="\n\n")
        else:
            say(f"{key}: it is blank, and gets no answer.\n")
    if not shown:
        raise TggError(f'{options.input}: no row has the id "{options.id}". Check --id.')


def _paragraphs(found: Any, several: bool) -> list[str]:
    names = [name for name, *_ in found.nearest]
    parts = zip(*found.parts.values(), strict=True)
    rows = [[*row, sum(own), *own] for row, own in zip(found.nearest, parts, strict=True)]
    headers = [
        "likeliest labels" if several else "nearest classes",
        "probability",
        "cosine",
        "score",
        *(f"from {n}" for n in found.parts),
    ]
    paragraphs = [_table(rows, headers, 1), APART if several else _ranking(found)]
    if found.rests_on:
        paragraphs.append(_table(found.rests_on, ["rests on training row", "class", "weight"], 2))
    elif several:
        paragraphs.append(f'No row has "{names[0]}", so it rests on the name alone.')
    else:
        paragraphs.append(f'It rests on the prototype of "{names[0]}", not on single rows.')
    if found.attributes:
        headers = ["attribute", *[*names, "second"][:2], "evidence"]
        paragraphs.append(_table(found.attributes, headers, 3))
    return paragraphs


def _ranking(found: Any) -> str:
    text = "Classes are ranked by score, which is the sum of the columns after it."
    cosines = [cosine for *_, cosine in found.nearest]
    if closest := cosines.index(max(cosines)):
        leads = {name: values[0] - values[closest] for name, values in found.parts.items()}
        part = max(leads, key=leads.__getitem__)
        text += (
            f'\n"{found.nearest[closest][0]}" has a higher cosine, but "{found.nearest[0][0]}" '
            f'gains {leads[part]:.3f} on it from "{part}".'
        )
    return text


def _table(rows: list[Any], headers: list[str], text_columns: int) -> str:
    rows = [[printable(own) if isinstance(own, str) else own for own in row] for row in rows]
    return tabulate(rows, headers, floatfmt=".3f", disable_numparse=list(range(text_columns)))


def _load(options: Namespace) -> "tgg.Model":
    return tgg.load(options.model, **opening(options))


def _restriction(model: "tgg.Model", options: Namespace) -> str | list[str] | None:
    if options.unseen:
        return "unseen"
    if not options.classes:
        return None
    known = set(model.classes_)
    return [
        n for given in options.classes for n in ([given] if given in known else given.split(","))
    ]
