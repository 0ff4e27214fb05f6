"""The commands that make and change a model: fit, label, add, remove and rename."""

import os
import re
from argparse import Namespace
from contextlib import AbstractContextManager
from typing import Any

import tgg
from tgg.cli.common import command, opening, pairs, param_value
from tgg.core.base.errors import TggError, many, print_safely, warn

MOST_LOSSES = 10
# As in a,b or "a;b", a list in brackets, or the first word of: a, b
LOOKS_LIKE_A_LIST = re.compile(r"""\D,\S|,[^\d\s]|,$|;|^\[["']""")


def fit(options: Namespace) -> None:
    params = {"device": options.device, "fetch.scheduler": options.scheduler or ""}
    params |= _params(options)
    _check_names(options.classes or [], set())
    tgg.fit(
        options.source,
        options.output,
        classes=options.classes,
        text=options.text,
        params=params,
        force=options.force,
        unlabelled=options.unlabelled,
        encoder=options.encoder,
        columns=options.columns,
        encoding=options.encoding,
        verbose=options.verbose,
        several=options.several,
    )
    print_safely(f"Wrote {options.output}.", _next_steps(options))


def label(options: Namespace) -> None:
    tgg.label(
        options.model,
        options.pile,
        options.labels,
        port=options.port,
        browser=not options.no_browser,
        params=_params(options),
        **opening(options),
    )


def add(options: Namespace) -> None:
    names, examples = options.names, options.examples
    description = {"description": options.description} if options.description else {}
    description |= pairs("--attribute", options.attribute)
    teaches, pile = bool(names or options.table or examples), options.unlabelled
    if not (teaches or pile):
        raise TggError(
            "there is no class to add. Give a name, --examples, --table or --unlabelled."
        )
    if description and len(names) != 1:
        raise TggError("--description and --attribute are about one class. Name one.")
    if examples and len(names) > 1:
        raise TggError("--examples takes one name, or none to go by their labels or folders.")
    with _editing(options) as model:
        _check_names(names, set(model.classes_))
        if names and (description or examples):
            model.add_classes(table=options.table)
            model.add_class(names[0], description or None, examples)
        else:
            model.add_classes(names, table=options.table, examples=examples)
        losses = model.losses()
        if pile:
            model.add_unlabelled(pile)
    print_safely(model.summary(options.verbose))
    if teaches:
        _report_losses(losses)
    _report(model, options)
    print_safely(_next_steps(options))


def _next_steps(options: Namespace) -> str:
    steps = {
        "Classify new rows:": ("predict", options.output, "INPUT", "-o", "answers.csv"),
        "Check it on labelled rows:": ("score", options.output, "LABELLED"),
        "Make it better:": ("label", options.output, getattr(options, "unlabelled", "") or "PILE"),
    }
    return "\n".join(["Next:", *(f"  {what:27}{command(*words)}" for what, words in steps.items())])


def _check_names(names: list[str], known: set[str]) -> None:
    names = [name for name in names if name not in known]
    for name in names:
        remedy = "If it is one class's name, put it in a table of classes"
        if LOOKS_LIKE_A_LIST.search(name) or known >= {
            part.strip() for part in re.split("[#|,]", name)
        }:
            raise TggError(
                f'"{name}" looks like several names. Put only spaces between names, and quotation '
                f"marks round one that has a space. {remedy}."
            )
        is_file = os.path.isfile(name) and "." in name  # noqa: PTH113
        if is_file or (name.endswith("/") and os.path.isdir(name)):  # noqa: PTH112
            raise TggError(
                f'"{name}" is a path, where a class\'s name was expected. Give it to tgg fit as '
                f"the source, or to tgg add after --examples or --table. {remedy}."
            )
    if len(names) == 1 and ", " in names[0]:
        warn(f'"{names[0]}" is taken as one name. For several, put only spaces between them.')


def _report_losses(losses: list[Any] | None) -> None:
    if losses is None:
        print("The model kept no training rows, so it cannot say which classes lose rows.")
    elif not losses:
        print("No existing class loses any of the training rows that the model keeps.")
    else:
        print("Of the training rows that the model keeps:")
        for name, to, lost, kept in losses[:MOST_LOSSES]:
            print_safely(f'  "{name}" loses {lost:,} of {kept:,} to "{to}"')
        if rest := losses[MOST_LOSSES:]:
            print(f"  and {sum(loss.lost for loss in rest):,} more rows move in other pairs")


def remove(options: Namespace) -> None:
    with _editing(options) as model:
        model.remove_classes(options.names, forget=options.forget)
    _report(model, options)


def rename(options: Namespace) -> None:
    with _editing(options) as model:
        before = len(model.classes_)
        model.rename_class(options.old, options.new)
    done = 'Merged "{}" into "{}".' if len(model.classes_) < before else 'Renamed "{}" to "{}".'
    print_safely(done.format(options.old, options.new))
    _report(model, options)


def _editing(options: Namespace) -> AbstractContextManager["tgg.Model"]:
    return tgg.edit(options.model, options.output, force=options.force, **opening(options))


def _report(model: "tgg.Model", options: Namespace) -> None:
    kind = "label" if model.several else "class"
    print_safely(f"Wrote {options.output}, with {many(len(model.classes_), kind)}.")


def _params(options: Namespace) -> dict[str, Any]:
    return {name: param_value(name, text) for name, text in pairs("-S", options.params).items()}
