"""Pooling an encoder's inner layers, which see textures and words that its last vector loses."""

from collections.abc import Sequence

import torch
from torch import Tensor


def with_inner_layers(
    last: Tensor, states: Sequence[Tensor], depths: Sequence[float], mask: Tensor | None = None
) -> Tensor:
    """Append to each row's `last` vector its mean normalised token at each depth, in float32.

    `states` are (rows, tokens, width), or maps of (rows, width, height, breadth), from the
    embedding to the last block. `mask` is (rows, tokens), and 0 for padding.
    """
    blocks, parts = len(states) - 1, [last.float()]
    for block in sorted({min(round(depth * blocks), blocks - 1) for depth in depths if blocks > 0}):
        state = states[block].float()
        tokens = state.flatten(2).mT if state.dim() == 4 else state
        tokens = torch.nn.functional.layer_norm(tokens, tokens.shape[-1:])
        if mask is None:
            mean = tokens.mean(dim=1)
        else:
            mean = (tokens * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
        parts.append(mean / tokens.shape[-1] ** 0.5)
    return torch.cat(parts, dim=1)
