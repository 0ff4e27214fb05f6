"""An encoder's graph with its weights in 8 bits."""

import logging
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tgg.encoders.pins import silenced

# Each block of weights has a scale of its own. With one for a whole matrix, SigLIP is ruined.
# Blocks of 128 are 8% smaller, but double the error.
BLOCK_SIZE = 32
COMPUTE_IN_8_BITS = 4  # ONNX Runtime's `accuracy_level`.
FEWEST_ROWS_IN_A_VOCABULARY = 1_000


def quantise(path: Path) -> None:
    """Rewrite the graph at `path`, and the file of weights beside it."""
    handlers = logging.root.handlers[:]  # The import sets up the log, which is not its to set.
    from onnxruntime.quantization import matmul_nbits_quantizer as library

    logging.root.handlers[:] = handlers
    how = library.DefaultWeightOnlyQuantConfig(
        block_size=BLOCK_SIZE, is_symmetric=True, accuracy_level=COMPUTE_IN_8_BITS, bits=8
    )
    with silenced(library.__name__):
        quantiser = library.MatMulNBitsQuantizer(onnx.load(path), algo_config=how)
        quantiser.process()
    _quantise_vocabularies((model := quantiser.model.model).graph)
    (weights := path.with_name(f"{path.name}.data")).unlink()
    onnx.save(model, path, save_as_external_data=True, location=weights.name)


def _quantise_vocabularies(graph: onnx.GraphProto) -> None:
    """Give each word's vector a scale. They are most of a multilingual encoder."""
    tables = {table.name: table for table in graph.initializer if len(table.dims) == 2}
    uses = [name for node in graph.node for name in node.input]
    for at, node in reversed(list(enumerate(graph.node))):
        table = tables.get(node.input[0]) if node.op_type == "Gather" else None
        if not table or table.data_type != onnx.TensorProto.FLOAT or uses.count(table.name) > 1:
            continue
        if table.dims[0] < FEWEST_ROWS_IN_A_VOCABULARY or any(a.i for a in node.attribute):
            continue
        values, name, (result,) = numpy_helper.to_array(table), table.name, node.output
        scales = np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-12) / 127
        table.CopyFrom(numpy_helper.from_array(np.round(values / scales).astype(np.int8), name))
        graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scales"))
        for stale in [info for info in graph.value_info if info.name == name]:
            graph.value_info.remove(stale)
        node.output[0] = f"{result}.bytes"
        steps = [
            helper.make_node("Cast", node.output, [f"{result}.floats"], to=onnx.TensorProto.FLOAT),
            helper.make_node("Gather", [f"{name}.scales", node.input[1]], [f"{result}.scales"]),
            helper.make_node("Mul", [f"{result}.floats", f"{result}.scales"], [result]),
        ]
        for offset, step in enumerate(steps, 1):
            graph.node.insert(at + offset, step)
