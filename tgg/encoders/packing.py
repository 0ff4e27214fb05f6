"""Linear layers whose bfloat16 weights are laid out once for the processor, not at every call."""

import torch
from torch import Tensor, nn

USUAL_TOKENS = 400


class Packed(nn.Module):
    """With the operations that torch's own compiler uses for this."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), USUAL_TOKENS)
        self.bias = layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, "none", [], "")


def can_pack() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported())


def pack(network: nn.Module) -> None:
    for module in list(network.modules()):
        for name, layer in list(module.named_children()):
            if type(layer) is nn.Linear:
                setattr(module, name, Packed(layer))
