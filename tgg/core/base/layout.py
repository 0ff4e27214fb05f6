"""Where the library is, and where the stages keep their outputs within a project."""

from pathlib import Path

LIBRARY = Path(__file__).resolve().parents[2]
# The stages' scripts and dvc.yaml are inside an installed package, or beside it in a clone.
TEMPLATE = LIBRARY / "template" if (LIBRARY / "template").is_dir() else LIBRARY.parent

STAMP = Path("library.yaml")
DATA = Path("data")
WATCHED = DATA / "watched.json"
LOSS_FILES = DATA / "loss_files.json"
CODE = DATA / "code"
DATASET = DATA / "dataset"
TEST = DATA / "test.parquet"
HELD_OUT = DATA / "held_out.parquet"
WORDS = DATA / "words.parquet"
SPACE = DATA / "space"
SRG = DATA / "srg"
GRAPH = DATA / "graph"
SYNTHESIZER = DATA / "synthesizer"
DUMMIES = DATA / "dummies"
TRAINED = DATA / "trained"
NETWORK = TRAINED / "network"  # The model with its network, where validation left that out.
VALIDATION = DATA / "validation.json"
TRAINING_CURVE = DATA / "training.csv"
PREDICTIONS = DATA / "predictions.parquet"
PER_CLASS = DATA / "per_class.csv"
TRADE_OFF = DATA / "trade_off.csv"
MODEL = DATA / "model"
SEEDS = DATA / "seeds"
INSTANCE_GRAPH = DATA / "instance_graph.json"
STUDY_PREDICTIONS = DATA / "study_predictions"
METHOD_FILES = DATA / "method_files.json"

TGG_METRICS = Path("metrics/tgg.json")
SRG_METRICS = Path("metrics/srg.json")
DUMMY_METRICS = Path("metrics/dummies.json")
STUDIES = Path("metrics/studies")
REPORTS = Path("reports")
SWEEP = REPORTS / "sweep"
REPORT_PAGE, REPORT_SUSPECTS, REPORT_TABLES = "report.html", "suspects.csv", "tables"
# An empty file for each stage that DVC has started here, and for each whose last run ended well.
STARTED, ENDED = Path(".dvc/tmp/tgg"), Path(".dvc/tmp/tgg/ended")

# What the stages write, or once wrote, inside the outputs that are folders.
STAGE_FILE_PATTERNS = [
    "dataset/info.json",
    "dataset/classes.parquet",
    "dataset/train.parquet",
    "dataset/named.parquet",
    "dataset/pile.parquet",
    "skipped.json",
    "seeds/*/validation.json",
    "code/stages.*",
    "code/studies.*",
    "space/choice.json",
    "space/*/geometry.safetensors",
    "space/*/names.json",
    "space/*/train.parquet",
    "space/*/held.parquet",
    "srg/model.safetensors",
    "srg/convergence.csv",
    "srg/clusters.csv",
    "srg/clusters.png",
    "srg/fit.json",
    "srg/clusters.drawing.json",
    "graph/graph.png",
    "graph/graph.drawing.json",
    "graph/validation*.json",
    "graph/final.json",
    "validation*.safetensors",
    "final.safetensors",
    "dummies/validation*.parquet",
    "dummies/final.parquet",
    "model.json",
    "arrays.safetensors",
    "seeds/seeds.json",
]
