"""Every setting, with its default and its range. docs/reference.md explains each."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tgg.core.base.errors import TggError, did_you_mean

NO_SOURCE = "data/no-source.txt"

Positive = Annotated[float, Field(gt=0, le=1e6)]
Weight = Annotated[float, Field(ge=0, le=1e6)]
Rate = Annotated[float, Field(gt=0, le=1)]
Share = Annotated[float, Field(gt=0, le=0.5)]
Count = Annotated[int, Field(ge=1, le=10_000_000)]
Width = Annotated[int, Field(ge=1, le=8_192)]
Few = Annotated[int, Field(ge=1, le=256)]
Grid = Annotated[list[Positive], Field(min_length=1, max_length=32)]
Widths = Annotated[list[Width], Field(min_length=1, max_length=4)]
Scaling = Literal["root", "unit", "standard"]
Precision = Literal["auto", "float32"]


class Group(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class FetchSettings(Group):
    url: str = "https://datasets.d2.mpi-inf.mpg.de/xian/xlsa17.zip"
    features_file: str = "res101.mat"
    splits_file: str = "att_splits.mat"
    held_classes: Share = 0.2
    held_rows: Share = 0.2
    text_column: str = ""
    path_column: str = ""
    label_column: str = ""
    labels_column: str = ""
    id_column: str = ""
    encoding: str = "utf-8"
    image_encoder: str = "google/siglip2-base-patch16-224"
    text_encoder: str = "sentence-transformers/all-mpnet-base-v2"
    prompt: str = "auto"
    inner_layers: bool = True
    precision: Precision = "auto"
    scheduler: str = ""


class WordsSettings(Group):
    url: str = (
        "https://conceptnet.s3.amazonaws.com/downloads/2019/numberbatch/numberbatch-en-19.08.txt.gz"
    )
    source: str = NO_SOURCE
    aliases: dict[str, str] = {}


class GraphSettings(Group):
    kind: Literal["attributes", "conceptnet", "srg"] = "attributes"
    neighbours: Few = 16
    rescale: bool = True
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.0


class SpaceSettings(Group):
    whiten: bool = True
    components: Width = 384
    folds: Annotated[int, Field(ge=1, le=32)] = 8
    shrinkage: Grid = [0.1, 0.3, 1.0, 3.0, 10.0]
    scaling: Annotated[list[Scaling], Field(min_length=1)] = ["root", "unit", "standard"]
    gamma: Grid = [0.35, 0.7, 1.4, 2.8]
    ridge: Grid = [0.01, 0.05, 0.25]
    pull: Weight = 0.3
    prior: bool = True
    vote: Annotated[list[Weight], Field(min_length=1, max_length=32)] = [0.1, 0.25, 0.6, 1.5]


class SynthesizerSettings(Group):
    anchored: bool = True
    steps: Count = 120
    width: Width = 384
    noise: Width = 128
    batch: Width = 128
    critic_steps: Few = 3
    penalty: Weight = 10.0
    semantic_weight: Weight = 1.0
    learning_rate: Rate = 0.006


class DummiesSettings(Group):
    count: Count = 100
    max_rows: Count = 400_000
    centre: bool = True


class TrainSettings(Group):
    steps: Annotated[int, Field(ge=0, le=10_000_000)] = 50
    check_every: Count = 25
    patience: Count = 5
    early_stopping: bool = True
    ways: Annotated[int, Field(ge=4, le=2_048)] = 32
    queries: Annotated[int, Field(ge=2, le=8_192)] = 128
    shots: Annotated[int, Field(ge=0, le=256)] = 8
    bag: Annotated[int, Field(ge=0, le=1_024)] = 0
    dummies: bool = True
    anchor_errors: bool = True
    loss_power: Annotated[float, Field(ge=0, le=1)] = 0.0
    learning_rate: Rate = 0.0001
    gate_learning_rate: Rate = 0.1
    weight_decay: Weight = 0.0005
    neighbours: Few = 8
    sampling: bool = True
    aggregation: bool = True
    class_attention: bool = True
    instance_attention: bool = True
    batch_norm: bool = True
    widths: Widths = [32, 32]
    relation_kernel: bool = True
    cosine_kernel: bool = True
    bandwidth: Annotated[float, Field(ge=0.05, le=100)] = 0.16
    gcn: bool = True
    gcn_widths: Widths = [32, 32]
    mu: Annotated[float, Field(ge=0, le=0.95)] = 0.3
    residual: bool = True
    hubs: bool = True
    log_scores: bool = True
    offset: bool = True
    rows: bool = True
    switch_off: bool = True


class EvaluateSettings(Group):
    draws: Annotated[int, Field(ge=1, le=1_000)] = 3


class ReconstructSettings(Group):
    regularisation: Literal["none", "sparsity", "locality"] = "locality"
    features: Literal["whitened", "raw"] = "whitened"
    descriptions: Literal["attributes", "words", "both"] = "attributes"
    lambdas: Grid = [0.003, 0.02, 0.1]
    gammas: Grid = [0.1, 0.5]
    folds: Annotated[int, Field(ge=1, le=32)] = 3
    rounds: Annotated[int, Field(ge=1, le=1_000)] = 6
    candidates: Annotated[int, Field(ge=2, le=1_024)] = 64
    clusters: Few = 12


class SrgSettings(Group):
    top_k: list[Few] = [5]


class Settings(Group):
    dataset: str = "digits"
    source: str = NO_SOURCE
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    lambda1: Weight = 0.5
    lambda2: Weight = 0.5
    shots: list[Few] = [1, 3]
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    fetch: FetchSettings = FetchSettings()
    words: WordsSettings = WordsSettings()
    graph: GraphSettings = GraphSettings()
    space: SpaceSettings = SpaceSettings()
    synthesizer: SynthesizerSettings = SynthesizerSettings()
    dummies: DummiesSettings = DummiesSettings()
    train: TrainSettings = TrainSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    reconstruct: ReconstructSettings = ReconstructSettings()
    srg: SrgSettings = SrgSettings()

    def changed(self, changes: Mapping[str, Any], place: str = "params") -> Self:
        """A copy with other values at some dotted names, such as `train.steps`."""
        values = self.model_dump()
        for name, value in changes.items():
            within, key = values, str(name)
            # What no group claims stays whole, so that a misspelt group is named in the error.
            while "." in key and isinstance(within.get(key.partition(".")[0]), dict):
                group, _, key = key.partition(".")
                within = within[group]
            within[key] = deepcopy(value)
        return parse(type(self), values, place)


def parse(kind: Any, values: Any, place: object) -> Any:
    """Validate a group of settings, or name the first one that is wrong."""
    try:
        return kind.model_validate(values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    name = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        known = flat(kind().model_dump())
        # The right name in the wrong group is as likely as a slip.
        moved = [own for own in known if own.split(".")[-1] == name.split(".")[-1]]
        hint = did_you_mean(name, known) or "".join(did_you_mean(own, [own]) for own in moved[:1])
        hint = hint or " Remove it."
        raise TggError(f'{place}: there is no param "{name}".{hint}')
    expected = {
        "model_type": "It should be a group of params",
        "list_type": "It should be a list, such as [1, 3]",
        "string_pattern_mismatch": "It should be auto, cpu, cuda or cuda:N",
    }.get(error["type"], error["msg"].replace("Input", "It"))
    raise TggError(f"{place}: {name or 'the file'} is {error['input']!r}. {expected}.")


def flat(values: Mapping[str, Any]) -> dict[str, Any]:
    """Each param by its dotted name."""
    found: dict[str, Any] = {}
    for name, value in values.items():
        is_group = isinstance(value, dict) and "." not in name
        found |= {f"{name}.{key}": own for key, own in value.items()} if is_group else {name: value}
    return found
