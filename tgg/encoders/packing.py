"""Linear layers in bfloat16, with weights laid out once for the processor, not at every call."""

import torch
from torch import Tensor, nn

USUAL_TOKENS = 400
# Of other models, some read a layer's weights themselves.
FAMILIES = ("siglip", "clip", "dinov2", "vit", "bert", "mpnet")


class Packed(nn.Module):
    """With `laid_out`, by the operations that torch's own compiler uses for this."""

    def __init__(self, layer: nn.Linear, kind: torch.dtype, laid_out: bool) -> None:
        super().__init__()
        self.kind, self.laid_out, self.weight = kind, laid_out, layer.weight.detach().to(kind)
        self.bias = None if layer.bias is None else layer.bias.detach().to(kind)
        if laid_out:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, USUAL_TOKENS)

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(self.kind)
        if not self.laid_out:
            return nn.functional.linear(inputs, self.weight, self.bias)
        return torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, "none", [], "")


def can_lay_out(device: torch.device) -> bool:
    has_both = torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return device.type == "cpu" and bool(has_both)


def pack(network: nn.Module, kind: torch.dtype, laid_out: bool) -> None:
    for module in list(network.modules()):
        for name, layer in list(module.named_children()):
            if type(layer) is nn.Linear:
                setattr(module, name, Packed(layer, kind, laid_out))
