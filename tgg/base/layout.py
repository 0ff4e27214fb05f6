"""Where the stages keep their outputs, relative to the project's root."""

from pathlib import Path

DATA = Path("data")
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
VALIDATION = DATA / "validation.json"
TRAINING_CURVE = DATA / "training.csv"
PREDICTIONS = DATA / "predictions.parquet"
PER_CLASS = DATA / "per_class.csv"
TRADE_OFF = DATA / "trade_off.csv"
MODEL = DATA / "model"
SEEDS = DATA / "seeds"

TGG_METRICS = Path("metrics/tgg.json")
SRG_METRICS = Path("metrics/srg.json")
DUMMY_METRICS = Path("metrics/dummies.json")
STUDIES = Path("metrics/studies")
REPORTS = Path("reports")
