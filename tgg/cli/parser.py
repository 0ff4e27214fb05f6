"""The `tgg` command. Each subcommand's code is imported only when it runs."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from tgg import __version__
from tgg.base.errors import plain_errors


def dispatch(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    with plain_errors():
        getattr(import_module(f"tgg.{options.module}"), options.command)(options)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f'"{text}" is not a whole number from 1 up')
    return int(text)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="tgg", description="Recognise classes with no examples, or few.")
    parser.add_argument("--version", action="version", version=f"tgg {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, purpose: str) -> ArgumentParser:
        own = commands.add_parser(name, help=purpose, description=purpose)
        own.set_defaults(module=module)
        if module == "cli.model_commands":
            own.add_argument("model", type=Path, help="a model's folder, such as data/model")
            own.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
        return own

    init = command(
        "init", "cli.project_commands", "create a project: a folder with git and DVC set up"
    )
    init.add_argument("folder", type=Path)
    init.add_argument("--source", type=Path, help="your own data's folder, or xlsa17")
    init.add_argument("--dataset", help="which data set, where --source holds several")

    run = command(
        "run", "cli.project_commands", "run this project's pipeline, and write the report"
    )
    run.add_argument("--studies", action="store_true", help="also run the papers' experiments")
    command("report", "cli.project_commands", "write reports/report.html from the last run")

    predict = command("predict", "cli.model_commands", "classify a table, an image or a folder")
    explain = command("explain", "cli.model_commands", "show why rows get their classes")
    for own, top in ((predict, 1), (explain, 5)):
        own.add_argument("input", type=Path, help="a table, an image or a folder of images")
        own.add_argument("--top-k", type=_count, default=top, metavar="K", help="give K classes")
        among = own.add_mutually_exclusive_group()
        among.add_argument("--unseen", action="store_true", help="choose among unseen classes")
        among.add_argument("--classes", nargs="+", metavar="NAME", help="choose among these")
    predict.add_argument("-o", "--output", type=Path, help=".csv or .parquet; else it is printed")
    predict.add_argument(
        "--unknown", action="store_true", help='answer "unknown" for a row far from every class'
    )
    explain.add_argument("--id", help="explain only the row with this id")

    add = command("add", "cli.model_commands", "add classes to a model, with no retraining")
    add.add_argument("names", nargs="*", metavar="name")
    add.add_argument("-o", "--output", type=Path, required=True, help="the new model's folder")
    add.add_argument("--description", metavar="TEXT", help="for a model trained on text")
    add.add_argument("--attribute", action="append", default=[], metavar="NAME=VALUE")
    add.add_argument("--examples", type=Path, nargs="+", help="tables, images or folders")
    add.add_argument("--table", type=Path, help="several classes, in the form of classes.csv")
    return parser
