"""The `tgg` command. Each subcommand's code is imported only when it runs."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from tgg import __version__
from tgg.core.base.errors import plain_errors
from tgg.core.writing.spreadsheet import standard_output

MODEL_HELP = "a model's folder, such as data/model"
PILE_HELP = "rows without labels: a folder of photos, a table, or lines of text"
FORCE_HELP = "replace an output that tgg did not write, or that was changed since"
VERBOSE_HELP = "also print the method's details"
ROW_ROLES = {"text": "texts", "path": "photos' paths", "id": "ids"}
LABELLED_ROW_ROLES = ROW_ROLES | {"label": "labels, one a row", "labels": "labels, several a row"}
Command = Callable[[str, str, str], ArgumentParser]


def dispatch(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    options.columns = {
        role: getattr(options, f"{role}_column", None) for role in LABELLED_ROW_ROLES
    }
    with plain_errors():
        standard_output()  # Names may hold any character, whatever the console's code page.
        getattr(import_module(f"tgg.cli.{options.module}"), options.function)(options)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f'"{text}" is not a whole number from 1 up')
    return int(text)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="tgg", description="Recognise classes with no examples, or few.")
    parser.add_argument("--version", action="version", version=f"tgg {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, purpose: str) -> ArgumentParser:
        parser = commands.add_parser(name, help=purpose, description=purpose)
        parser.set_defaults(module=module, function=name)
        return parser

    _model_commands(command)
    _row_commands(command)
    _shipping_commands(command)
    _project_commands(command)
    return parser


def _model_commands(command: Command) -> None:
    fit = command("fit", "model_commands", "make a model from a folder, or from names alone")
    fit.add_argument(
        "source", type=Path, nargs="?", help="a folder of classes and samples, or a table"
    )
    fit.add_argument("--classes", nargs="+", metavar="NAME", help="in place of a folder")
    fit.add_argument("--text", action="store_true", help="with no rows: the classes are of texts")
    fit.add_argument("--several", action="store_true", help="a row may have none or several labels")

    label = command("label", "model_commands", "label a pile in your browser, as the model learns")
    label.add_argument("model", type=Path, help="a model's folder, changed in place; or a new one")
    label.add_argument("pile", type=Path, help=PILE_HELP)
    label.add_argument("--labels", type=Path, metavar="FILE", help="default: MODEL-labels.csv")
    label.add_argument("--port", type=int, metavar="N", help="default: 8765, or any that is free")
    label.add_argument("--no-browser", action="store_true", help="only print the page's address")
    _where_to_run(label)
    _how_to_read(label, ROW_ROLES)
    for parser in (fit, label):
        parser.add_argument(
            "-S",
            "--set-param",
            dest="params",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="for a new model: set a param of params.yaml, such as seed=1",
        )

    add = command("add", "model_commands", "add classes or examples to a model, in seconds")
    remove = command("remove", "model_commands", "drop classes from a model")
    for parser, count in ((add, "*"), (remove, "+")):
        parser.add_argument("model", type=Path, help=MODEL_HELP)
        parser.add_argument("names", nargs=count, metavar="name")
    remove.add_argument(
        "--forget", action="store_true", help="erase every trace, even at a cost in accuracy"
    )
    rename = command("rename", "model_commands", "rename a class, or merge it into another")
    rename.add_argument("model", type=Path, help=MODEL_HELP)
    rename.add_argument("old")
    rename.add_argument("new", help="a new name, or the class to merge it into")
    add.add_argument("--description", metavar="TEXT", help="for a model that knows classes by text")
    add.add_argument("--attribute", action="append", default=[], metavar="NAME=VALUE")
    add.add_argument(
        "--examples",
        type=Path,
        nargs="+",
        help="tables, images or folders; with no name, each row goes to its label or folder",
    )
    add.add_argument("--table", type=Path, help="several classes, in the form of classes.csv")
    for parser in (fit, add):
        _how_to_read(parser, LABELLED_ROW_ROLES)
        parser.add_argument("--verbose", action="store_true", help=VERBOSE_HELP)
        parser.add_argument(
            "--unlabelled", "--unlabeled", type=Path, metavar="PILE", help=PILE_HELP
        )
    for parser in (fit, add, remove, rename):
        parser.add_argument(
            "-o", "--output", type=Path, required=True, help="the new model's folder"
        )
        parser.add_argument("--force", action="store_true", help=FORCE_HELP)
        _where_to_run(parser)


def _row_commands(command: Command) -> None:
    predict = command("predict", "row_commands", "classify a table, an image or a folder")
    explain = command("explain", "row_commands", "show why rows get their classes")
    score = command("score", "row_commands", "measure a model on labelled rows, and write a page")
    count = command("count", "row_commands", "say how much there is of each class, with intervals")
    for parser in (predict, explain, score, count):
        parser.add_argument("model", type=Path, help=MODEL_HELP)
        parser.add_argument("input", type=Path, help="a table, an image or a folder")
    for parser, top in ((predict, 1), (explain, 5)):
        parser.add_argument("--top-k", type=_count, default=top, metavar="K", help="give K classes")
        among = parser.add_mutually_exclusive_group()
        among.add_argument("--unseen", action="store_true", help="choose among unseen classes")
        among.add_argument("--classes", nargs="+", metavar="NAME", help="choose among these")
        parser.add_argument(
            "--new-share",
            type=float,
            metavar="P",
            help="the share of rows expected from classes that have no examples",
        )
    predict.add_argument("-o", "--output", type=Path, help=".csv, .xlsx or .parquet; else printed")
    predict.add_argument("--keep", action="store_true", help="write the input's columns too")
    predict.add_argument(
        "--sort-into", type=Path, metavar="DIR", help="copy photos to a folder for each answer"
    )
    predict.add_argument("--together", action="store_true", help="let the rows inform one another")
    predict.add_argument(
        "--unknown", action="store_true", help='answer "unknown" for a row far from every class'
    )
    predict.add_argument(
        "--unknown-below", type=float, metavar="COSINE", help="the same, with your own threshold"
    )
    predict.add_argument(
        "--review-below", type=float, metavar="P", help="mark unlikely answers and strange rows"
    )
    explain.add_argument("--id", help="explain only the row with this id")
    score.add_argument(
        "-o", "--output", type=Path, default=Path("score"), metavar="DIR", help="default: score"
    )
    score.add_argument("--review-below", type=float, metavar="P", help="say if this still holds")
    score.add_argument("--against", type=Path, metavar="OLD", help="compare with another model")
    count.add_argument("--checked", type=Path, metavar="FILE", help="a labelled random sample")
    count.add_argument("--by", metavar="COLUMN", help="count for each value, week or month")
    count.add_argument("--period", choices=["week", "month"], help="default: by the dates' span")
    count.add_argument(
        "-o", "--output", type=Path, default=Path("counts"), metavar="DIR", help="default: counts"
    )
    pick = command("next", "row_commands", "pick the rows of a pile that are most worth labelling")
    pick.set_defaults(function="next_rows")
    pick.add_argument("model", type=Path, help=MODEL_HELP)
    pick.add_argument("input", type=Path, metavar="pile", help=PILE_HELP)
    pick.add_argument("-n", type=_count, default=50, help="how many rows; default: 50")
    pick.add_argument("--like", metavar="TEXT", help="the rows that are most like this phrase")
    pick.add_argument("--random", action="store_true", help="a fair sample, to count or score by")
    pick.add_argument("-o", "--output", type=Path, help=".csv or .parquet; else it is printed")
    for parser in (predict, score, count, pick):
        parser.add_argument("--force", action="store_true", help=FORCE_HELP)
    for parser in (predict, score):
        parser.add_argument("--verbose", action="store_true", help=VERBOSE_HELP)
    for parser in (predict, explain, score, count, pick):
        _where_to_run(parser)
        _how_to_read(parser, LABELLED_ROW_ROLES if parser in (score, count) else ROW_ROLES)


def _shipping_commands(command: Command) -> None:
    export = command("export", "row_commands", "write a model as ONNX, to run without tgg or torch")
    serve = command("serve", "row_commands", "answer requests over HTTP, with no log-in")
    for parser in (export, serve):
        parser.add_argument("model", type=Path, help=MODEL_HELP)
        _where_to_run(parser)
    export.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    export.add_argument("--force", action="store_true", help=FORCE_HELP)
    export.add_argument("--small", action="store_true", help="write the encoder in 8 bits")
    export.add_argument(
        "--review-below", type=float, metavar="P", help="store this threshold for review"
    )
    serve.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="a proxy's public name"
    )
    serve.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, this machine alone")
    serve.add_argument("--port", type=int, default=8000, metavar="N", help="default: 8000")


def _project_commands(command: Command) -> None:
    init = command("init", "project_commands", "create a project: a folder with git and DVC set up")
    init.add_argument("folder", type=Path)
    init.add_argument("--source", type=Path, help="your own data's folder, or xlsa17")
    init.add_argument("--dataset", help="which data set, where --source holds several")
    _how_to_read(init, LABELLED_ROW_ROLES)
    run = command("run", "project_commands", "run this project's pipeline, and write the report")
    run.add_argument("--studies", action="store_true", help="also run the papers' experiments")
    report = command("report", "project_commands", "write reports/report.html from the last run")
    report.add_argument("--force", action="store_true", help=FORCE_HELP)
    compare = command("compare", "project_commands", "compare DVC experiments, with intervals")
    compare.add_argument(
        "experiments", nargs="*", help="experiments or commits; default: all on this commit"
    )
    sweep = command("sweep", "project_commands", "run a grid of params as DVC experiments")
    sweep.add_argument(
        "-S",
        "--set-param",
        dest="params",
        action="append",
        required=True,
        metavar="NAME=A,B...",
        help="a param and its values; the first are the reference",
    )
    sweep.add_argument("--seeds", type=_count, default=1, metavar="N", help="for each setting")
    for parser in (compare, sweep):
        parser.add_argument(
            "--format", default="text", choices=["text", "csv", "markdown", "latex"]
        )
    preset = command("preset", "project_commands", "write the paper's settings, or ours, to params")
    preset.add_argument("name", choices=["paper", "default"])


def _where_to_run(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    parser.add_argument("--encoder", metavar="FOLDER", help="a local copy of the encoder")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="encode on this Dask scheduler")


def _how_to_read(parser: ArgumentParser, roles: dict[str, str]) -> None:
    for role, what in roles.items():
        purpose = f'the column of {what}, if it is not called "{role}"'
        action = "append" if role == "text" else "store"
        purpose += "; repeat it to read several as one" * (role == "text")
        parser.add_argument(f"--{role}-column", action=action, metavar="NAME", help=purpose)
    parser.add_argument("--encoding", metavar="NAME", help="of CSV and text files, such as cp1252")
