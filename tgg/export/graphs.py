"""Writing the classifier and the encoder as ONNX graphs."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tgg.encoders.pins import silenced
from tgg.export.tracing import Traced
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.terms.basis import NETWORK
from tgg.heads.classifier.terms.network import Propagation

ANY_SIZE = torch.export.Dim.AUTO
CLASSIFIER_OUTPUTS = ["probabilities", "closeness", "familiarity"]


class _FunctionAsModule(nn.Module):
    def __init__(self, function: Callable[..., Any], weights: Any) -> None:
        super().__init__()
        self.function, self.weights = function, weights

    def forward(self, inputs: dict[str, Tensor]) -> Any:
        return self.function(inputs)


def write_classifier(classifier: Classifier, path: Path) -> None:
    """Write the graph from `features` to the outputs. With a network, it takes one row a call."""
    everyone, network = classifier.everyone, None
    if isinstance(term := classifier.terms.get(NETWORK), Propagation):
        inference, network = term.inference, term.network
        vars(term := replace(term))["inference"] = _TracedInference(inference)
        classifier = replace(classifier, terms=classifier.terms | {NETWORK: term})

    def answers(inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        rows: Any = Traced(inputs["features"])
        found: Any = classifier.probabilities(rows, everyone), classifier.closeness(rows, everyone)
        found += (classifier.familiarity(rows),)
        return tuple(part.tensor for part in found)

    rows = torch.ones(1 if network else 2, len(classifier.encoding.row_columns))
    free_axes = {"features": {} if network else {0: ANY_SIZE}}
    module = _FunctionAsModule(answers, network)
    _write(module, {"features": rows}, free_axes, CLASSIFIER_OUTPUTS, path)


class _TracedInference:
    """Stands in for the network's inference, and passes it tensors where it would get arrays."""

    def __init__(self, inference: Any) -> None:
        self._logits, self.sharpness = inference.logits, inference.sharpness

    def __call__(self, rows: Traced, lifts: Traced) -> Traced:
        return Traced(self._logits(rows.tensor, lifts.tensor))


def write_encoder(
    model: Any, layers: tuple[float, ...], example: dict[str, Any], path: Path
) -> None:
    """Write the graph from pixels or tokens, in a batch like the `example`, to `features`."""
    inputs = {name: value for name, value in example.items() if torch.is_tensor(value)}
    others = {name: value for name, value in example.items() if name not in inputs}
    free_axes = {  # Any number of rows, and of tokens.
        name: {0: ANY_SIZE, 1: ANY_SIZE} if tensor.dim() == 2 else {0: ANY_SIZE}
        for name, tensor in inputs.items()
    }
    function = _FunctionAsModule(lambda given: model.vectors(given | others, layers), model.network)
    _write(function, inputs, free_axes, ["features"], path)


def _write(
    module: nn.Module, inputs: dict[str, Tensor], free_axes: Any, outputs: list[str], path: Path
) -> None:
    quiet = warnings.catch_warnings(action="ignore")
    with (
        quiet,
        silenced("torch.onnx"),
        silenced("onnxscript"),
        silenced("onnx_ir"),
        torch.no_grad(),
    ):
        program = torch.onnx.export(
            module.eval(),
            kwargs={"inputs": inputs},
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes={"inputs": free_axes},
            dynamo=True,
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():  # These hold the paths of this machine's files.
        node.metadata_props.clear()
    program.model.graph.metadata_props.clear()
    program.save(path, external_data=True)
