"""Every param, with its default, its range and its meaning. params.yaml is generated from this."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from tgg.core.base.errors import TggError, did_you_mean, warn_once
from tgg.core.base.user_code import UserCode, load_code

NO_SOURCE = "data/no-source.txt"
NUMBERBATCH_URL = (
    "https://conceptnet.s3.amazonaws.com/downloads/2019/numberbatch/numberbatch-en-19.08.txt.gz"
)
# Params that earlier releases' projects and models still name, with the defaults that they had.
RETIRED_PARAMS = {"train.patience": 5}
# Of data/training.csv. A user's losses follow them.
CURVE_COLUMNS = ["step", "classification", "dual", "kernel", "val_zsl", "val_hm"]

Positive = Annotated[float, Field(gt=0, le=1e6)]
Weight = Annotated[float, Field(ge=0, le=1e6)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
HeldShare = Annotated[float, Field(gt=0, le=0.5)]
Count = Annotated[int, Field(ge=1, le=10_000_000)]
Width = Annotated[int, Field(ge=1, le=8_192)]
Few = Annotated[int, Field(ge=1, le=256)]
Grid = Annotated[list[Positive], Field(min_length=1, max_length=32)]
Widths = Annotated[list[Width], Field(min_length=1, max_length=4)]
Scaling = Literal["root", "unit", "standard"]
Precision = Literal["auto", "float32"]


def param(default: Any, meaning: str, **limits: Any) -> Any:
    """Declare a param. `meaning` is its comment in params.yaml, and `limits` are pydantic's."""
    return Field(default, description=meaning, **limits)


class Group(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class FetchSettings(Group):
    url: str = param("https://datasets.d2.mpi-inf.mpg.de/xian/xlsa17.zip", "the download of xlsa17")
    features_file: str = param("res101.mat", "xlsa17: the file of features and labels")
    splits_file: str = param("att_splits.mat", "xlsa17: the file of descriptions and splits")
    held_classes: HeldShare = param(0.2, "custom, with no split column: share of classes held out")
    held_rows: HeldShare = param(0.2, "the same, for the other classes' rows")
    text_column: str | list[str] = param(
        "", "custom: the column of texts, if it is not called text; or a list, to read as one"
    )
    path_column: str = param("", "custom: the column of photos' paths, if it is not called path")
    label_column: str = param("", "custom: the column with one label a row, if not called label")
    labels_column: str = param("", "custom: the column with several labels, if not called labels")
    id_column: str = param("", "custom: the column of ids, if it is not called id")
    encoding: str = param("utf-8", "custom: the encoding of CSV and text files, such as cp1252")
    image_encoder: str = param(
        "google/siglip2-base-patch16-224", "custom: a Hugging Face model, model@revision or folder"
    )
    text_encoder: str = param(
        "auto", "the same, for text; auto goes by the language of the training texts"
    )
    prompt: str = param(
        "auto",
        "custom: a class's text, with NAME for its name; "
        'auto is "a photo of a NAME.", or for texts what suits the encoder',
    )
    inner_layers: bool = param(True, "custom: also use three of the encoder's inner layers")
    words: bool = param(True, "custom: also use the texts' own words, which the model then holds")
    precision: Precision = param("auto", "custom: float32, or auto for bfloat16 where native")
    scheduler: str = param("", "custom: a Dask scheduler to encode on, as tcp://HOST:8786")


class WordsSettings(Group):
    url: str = param(NUMBERBATCH_URL, "the download of Numberbatch")
    source: str = param(NO_SOURCE, "a local copy (.txt or .txt.gz) to use in place of the download")
    aliases: dict[str, str] = param({}, "terms for names not found, as {tvmonitor: television}")


class SpaceSettings(Group):
    whiten: bool = param(True, "whiten by the within-class covariance; false only centres")
    components: Width = param(384, "components kept after whitening; a shared space keeps all")
    folds: int = param(8, "folds, at most, for choosing from each list below", ge=1, le=32)
    shrinkage: Grid = param([0.1, 0.3, 1.0, 3.0, 10.0], "mean variances added before whitening")
    scaling: list[Scaling] = param(
        ["root", "unit", "standard"],
        "of descriptions: square root and unit length, unit length, z-score",
        min_length=1,
    )
    gamma: Grid = param([0.35, 0.7, 1.4, 2.8], "sharpness of the anchors' RBF kernel")
    ridge: Grid = param([0.01, 0.05, 0.25], "noise of the anchors' regression")
    pull: Weight = param(0.3, "how far a seen prototype moves towards its left-out anchor")
    prior: bool = param(True, "in a shared space, start each anchor from its class's name")
    vote: Annotated[list[Weight], Field(min_length=1, max_length=32)] = param(
        [0.1, 0.25, 0.6, 1.5], "in a shared space, weights of the encoder's own cosine"
    )


class ReconstructSettings(Group):
    regularisation: Literal["none", "sparsity", "locality"] = param(
        "locality", "none, sparsity, or locality (sparsity weighted by distance)"
    )
    features: Literal["whitened", "raw"] = param("whitened", "whitened, or raw as in the SRG paper")
    descriptions: Literal["attributes", "words", "both"] = param(
        "attributes", "attributes, words (Numberbatch), or both"
    )
    lambdas: Grid = param([0.003, 0.02, 0.1], "strengths of the sparsity to choose from")
    gammas: Grid = param([0.1, 0.5], "weights of the feature space to choose from")
    folds: int = param(3, "folds of seen classes for that choice", ge=1, le=32)
    rounds: int = param(6, "rounds of the alternating solver", ge=1, le=1_000)
    candidates: int = param(64, "nearest classes from which each may be built", ge=2, le=1_024)
    clusters: Few = param(12, "spectral clusters of the learned graph")


class SrgSettings(Group):
    top_k: list[Few] = param([5], "top-k accuracies to report")


class GraphSettings(Group):
    kind: Literal["attributes", "conceptnet", "srg"] = param(
        "attributes", "attributes, conceptnet, or srg (the graph that reconstruct learns)"
    )
    neighbours: Few = param(16, "edges kept for each class")
    rescale: bool = param(True, "stretch the weights to between 0.05 and 1")
    threshold: Fraction = param(0.0, "crop edges lighter than this; 1 crops all")


class SynthesizerSettings(Group):
    anchored: bool = param(True, "generate a row's offset from its anchor, not the row itself")
    steps: Count = param(120, "generator steps, at most; fewer on few rows")
    width: Width = param(384, "hidden units of the generator and of the critic")
    noise: Width = param(128, "noise inputs")
    batch: Width = param(128, "rows a step")
    critic_steps: Few = param(3, "critic steps for each generator step")
    penalty: Weight = param(10.0, "weight of the gradient penalty")
    semantic_weight: Weight = param(1.0, "weight of the semantic regression loss")
    learning_rate: Rate = param(0.006, "the critic's, falling to 0; the generator's is a quarter")


class DummiesSettings(Group):
    count: Count = param(100, "dummies for each unseen class")
    max_rows: Count = param(400_000, "lowers count where there are very many classes")
    centre: bool = param(True, "move each class's dummies so that their mean is its anchor")


class LossSettings(Group):
    """A user's loss. Any further keys are the function's keyword arguments."""

    model_config = ConfigDict(extra="allow")

    function: str
    weight: Weight

    def code(self, name: str) -> UserCode:
        return load_code(self.function, "params.yaml", f"train.losses.{name}", "function")


class TrainSettings(Group):
    steps: int = param(50, "episodes at most; 0 leaves the network untrained", ge=0, le=10_000_000)
    check_every: Count = param(25, "steps between checks on validation")
    early_stopping: bool = param(True, "keep the last step within 0.5 of the best on validation")
    ways: int = param(32, "N: classes an episode, at most", ge=4, le=2_048)
    shots: int = param(8, "K: single rows or dummies beside each class's prototype", ge=0, le=256)
    queries: int = param(128, "queries an episode", ge=2, le=8_192)
    bag: int = param(0, "rows averaged into a prototype; 0 is all but the queries", ge=0, le=1_024)
    dummies: bool = param(True, "unseen classes join the episodes, through their dummies")
    anchor_errors: bool = param(True, "a fifth of the seen classes play unseen, with their anchors")
    loss_power: Fraction = param(0.0, "0 is cross-entropy; 1 is Eq. 14 as printed, with no log")
    learning_rate: Rate = param(0.0001, "Adam's, for the weight matrices")
    gate_learning_rate: Rate = param(0.1, "Adam's, for the gates; lowered under 70 seen classes")
    weight_decay: Weight = param(0.0005, "0 switches it off")
    neighbours: Few = param(8, "neighbours from which a node receives")
    sampling: bool = param(True, "sample graph neighbours in training; false takes the strongest")
    aggregation: bool = param(True, "the aggregate network")
    class_attention: bool = param(True, "attention from the class graph's weights")
    instance_attention: bool = param(True, "attention from the embeddings; with neither, a mean")
    batch_norm: bool = param(True, "batch norm in every layer")
    widths: Widths = param([32, 32], "one for each hop of aggregation")
    relation_kernel: bool = param(True, "learn the edges; false keeps a Gaussian of the distance")
    cosine_kernel: bool = param(True, "the kernel's MLP corrects the cosine; false uses it alone")
    bandwidth: float = param(0.16, "the kernel's delta", ge=0.05, le=100)
    gcn: bool = param(True, "graph convolution over the generated graph")
    gcn_widths: Widths = param([32, 32], "one for each layer of convolution")
    mu: float = param(0.3, "how far labels propagate; 0 switches it off", ge=0, le=0.95)
    residual: bool = param(True, "layers are gated corrections; false replaces the embedding")
    hubs: bool = param(True, "learn a bias and a gain for each anchor, to correct for hubs")
    log_scores: bool = param(True, "softmax over the log of the propagated labels, not the labels")
    offset: bool = param(True, "an offset against seen classes, chosen on validation")
    rows: bool = param(True, "try a softmax, a kernel regression and a discriminant on single rows")
    switch_off: bool = param(True, "leave the network out unless it clearly wins on validation")
    losses: dict[str, LossSettings] = param(
        {}, "your own, as {entropy: {function: mine.entropy, weight: 0.1}}"
    )

    @field_validator("losses")
    @classmethod
    def _check_names(cls, losses: dict[str, LossSettings]) -> dict[str, LossSettings]:
        if wrong := [name for name in losses if name in CURVE_COLUMNS or not name.isidentifier()]:
            raise ValueError(f'"{wrong[0]}" is taken, or is not one word. Give it another name')
        return losses

    @model_validator(mode="before")
    @classmethod
    def _drop_retired(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if f"train.{key}" not in RETIRED_PARAMS}


class EvaluateSettings(Group):
    draws: int = param(3, "draws of the few-shot supports, taught as by tgg add", ge=1, le=1_000)


class StudySettings(Group):
    seeds: Few = param(3, "seeds for each row of a table, counting up from the main seed")
    trials: Few = param(10, "seeds for the trials, as in the TGG paper")
    methods: list[str] = param([], 'your own baselines, as ["module:Class"] with the quotes')
    lean: bool = param(False, "keep only the main rows of ablations, few_shot and learning_curve")
    datasets: list[str] = param([], "the main table's, read from source; empty is the selected one")
    thresholds: list[Fraction] = param([0.25, 0.5, 0.75, 1.0], "values of graph.threshold to try")
    lambdas: list[Weight] = param([0.1, 2.0], "values of lambda1, and of lambda2, to try")
    dummies: list[Count] = param([1, 10, 400], "values of dummies.count to try")


class StudyParams(Group):
    """All of studies/params.yaml."""

    studies: StudySettings = StudySettings()


class Settings(Group):
    """All of params.yaml."""

    dataset: str = param(
        "digits", "digits, APY, AWA1, AWA2, CUB, SUN, another folder in xlsa17's format, or custom"
    )
    source: str = param(NO_SOURCE, "a local zip or folder; left like this, xlsa17 is downloaded")
    seed: int = param(0, "decides every random draw", ge=0, lt=2**31)
    lambda1: Weight = param(0.5, "weight of the dual propagation loss; 0 switches it off")
    lambda2: Weight = param(0.5, "weight of the graph-kernel loss; 0 switches it off")
    shots: list[Few] = param([1, 3], "supports for each class in the few-shot scores")
    device: str = param(
        "auto",
        "auto (a GPU if there is one), cpu, cuda or cuda:N",
        pattern=r"^(auto|cpu|cuda(:\d+)?)$",
    )
    fetch: FetchSettings = FetchSettings()
    words: WordsSettings = WordsSettings()
    space: SpaceSettings = SpaceSettings()
    reconstruct: ReconstructSettings = ReconstructSettings()
    srg: SrgSettings = SrgSettings()
    graph: GraphSettings = GraphSettings()
    synthesizer: SynthesizerSettings = SynthesizerSettings()
    dummies: DummiesSettings = DummiesSettings()
    train: TrainSettings = TrainSettings()
    evaluate: EvaluateSettings = EvaluateSettings()

    def changed(self, changes: Mapping[str, Any], place: str = "params") -> Self:
        """A copy with other values at some dotted names, such as `train.steps`."""
        values = self.model_dump()
        for name, value in changes.items():
            within, key = values, str(name)
            # A name in no known group stays whole, so that the error shows a misspelt group.
            while "." in key and isinstance(within.get(key.partition(".")[0]), dict):
                group, _, key = key.partition(".")
                within = within[group]
            within[key] = deepcopy(value)
        return parse(type(self), values, place)


def parse(kind: Any, values: Any, place: object) -> Any:
    """Validate a group of settings, or name the first one that is wrong."""
    try:
        settings = kind.model_validate(values)
    except ValidationError as invalid:
        raise TggError(f"{place}: {_explained(kind, invalid.errors()[0])}") from None
    for name, default in RETIRED_PARAMS.items():
        if flat(values).get(name, default) != default:
            warn_once(f"{place}: {name} is no longer a param, and is passed over. Remove it.")
    return settings


def _explained(kind: Any, error: Mapping[str, Any]) -> str:
    name = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        known = flat(kind().model_dump())
        # The right name in the wrong group is as likely as a slip.
        moved = [other for other in known if other.split(".")[-1] == name.split(".")[-1]]
        hint = f' Did you mean "{moved[0]}"?' if moved else " Remove it."
        return f'there is no param "{name}".{did_you_mean(name, known) or hint}'
    if error["type"] == "missing":
        return f"{name} is missing. Add it."
    if error["type"] == "value_error":
        return f"{name}: {error['ctx']['error']}."
    expected = {
        "model_type": "It should be a group of params",
        "list_type": "It should be a list, such as [1, 3]",
        "string_pattern_mismatch": "It should be auto, cpu, cuda or cuda:N",
    }.get(error["type"], error["msg"].replace("Input", "It"))
    return f"{name or 'the file'} is {error['input']!r}. {expected}."


def flat(values: Mapping[str, Any]) -> dict[str, Any]:
    """Nested params as one mapping, with dotted names such as `train.steps`."""
    found: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, dict):
            found |= {f"{name}.{key}": inner for key, inner in flat(value).items()}
        else:
            found[name] = value
    return found
