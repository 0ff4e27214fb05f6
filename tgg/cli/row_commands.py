"""The commands that put rows to a model: predict, next, explain, score, export and serve."""

import shlex
from argparse import Namespace
from typing import Any

from tabulate import tabulate

import tgg
from tgg.base.errors import TggError, warn
from tgg.base.spreadsheet import append_rows, standard_output

MOST_EXPLAINED = 20


def predict(options: Namespace) -> None:
    model = _load(options)
    model.predict_file(
        options.input,
        options.output,
        top=options.top_k,
        classes=_restriction(model, options),
        unknown=options.unknown if options.unknown_below is None else options.unknown_below,
        together=options.together,
        new_share=options.new_share,
        review_below=options.review_below,
        force=options.force,
    )
    if options.output:
        print(f"Wrote {options.output}")


def next_rows(options: Namespace) -> None:
    table = _load(options).next(options.input, options.n, options.output, force=options.force)
    if not options.output:
        append_rows(standard_output(), [list(table), *table.itertuples(index=False)])
        return
    model, output = (shlex.quote(str(path)) for path in (options.model, options.output))
    print(f"Wrote {options.output}, with {len(table):,} rows. Fill in its label column, then:")
    print(f"\n    tgg add {model} --examples {output} -o {model}")


def score(options: Namespace) -> None:
    print(_load(options).score(options.input, output=options.output, force=options.force).summary())
    print(f"Wrote {options.output / 'report.html'}")


def export(options: Namespace) -> None:
    print(*_load(options).export(options.output, options.force), sep="\n")
    needs, script = (
        shlex.quote(str(options.output / n)) for n in ("requirements.txt", "predict.py")
    )
    print(f"Wrote {options.output}. To use it:\n")
    print(f"    pip install -r {needs}\n    python {script} INPUT")


def serve(options: Namespace) -> None:
    where = {name: getattr(options, name) for name in ("device", "encoder", "scheduler")}
    tgg.serve(options.model, options.host, options.port, **where)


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
        print(f"{key}: {found.nearest[0][0]}", *_paragraphs(found), sep="\n\n", end="\n\n")
    if not shown:
        raise TggError(f'{options.input}: no row has the id "{options.id}". Check --id.')


def _paragraphs(found: Any) -> list[str]:
    names = [name for name, *_ in found.nearest]
    parts = zip(*found.parts.values(), strict=True)
    rows = [[*row, sum(own), *own] for row, own in zip(found.nearest, parts, strict=True)]
    headers = [
        "nearest classes",
        "probability",
        "cosine",
        "score",
        *(f"from {n}" for n in found.parts),
    ]
    paragraphs = [_table(rows, headers, 1), _ranking(found)]
    if found.rests_on:
        paragraphs.append(_table(found.rests_on, ["rests on training row", "class", "weight"], 2))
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
    return tabulate(rows, headers, floatfmt=".3f", disable_numparse=list(range(text_columns)))


def _load(options: Namespace) -> "tgg.Model":
    return tgg.load(
        options.model, options.device, encoder=options.encoder, scheduler=options.scheduler
    )


def _restriction(model: "tgg.Model", options: Namespace) -> str | list[str] | None:
    if options.unseen:
        return "unseen"
    if not options.classes:
        return None
    known = set(model.classes_)
    return [
        n for given in options.classes for n in ([given] if given in known else given.split(","))
    ]
