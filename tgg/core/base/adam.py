"""torch's Adam without its Optimizer class, whose first use spends seconds importing a compiler."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(
        self, weights: Iterable[Tensor], betas: tuple[float, float] = (0.9, 0.999), decay: float = 0
    ) -> None:
        self.betas, self.decay = betas, decay
        self.states = [
            (weight, torch.zeros_like(weight), torch.zeros_like(weight), weight.new_zeros(()))
            for weight in weights
        ]

    def step(self, rate: float) -> None:
        """Descend along the gradients, and clear them."""
        moving = [(own[0].grad, *own) for own in self.states if own[0].grad is not None]
        if not moving:
            return
        slopes, weights, means, squares, steps = map(list, zip(*moving, strict=True))
        with torch.no_grad():
            adam(
                weights, slopes, means, squares, [], steps, fused=True, amsgrad=False,
                beta1=self.betas[0], beta2=self.betas[1], lr=rate, weight_decay=self.decay,
                eps=1e-8, maximize=False,
            )  # fmt: skip
        for weight in weights:
            weight.grad = None
