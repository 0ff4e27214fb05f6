"""Adam, by torch's public function and without its Optimizer class.

The first use of `torch.optim.Adam` imports torch's compiler. With torch 2.13 that took 1.2
CPU-seconds, which every fit, and every stage that trains, would pay.
"""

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
        moving = [(state[0].grad, *state) for state in self.states if state[0].grad is not None]
        if not moving:
            return
        gradients, weights, means, squares, steps = map(list, zip(*moving, strict=True))
        with torch.no_grad():
            adam(
                weights, gradients, means, squares, [], steps, fused=True, amsgrad=False,
                beta1=self.betas[0], beta2=self.betas[1], lr=rate, weight_decay=self.decay,
                eps=1e-8, maximize=False,
            )  # fmt: skip
        for weight in weights:
            weight.grad = None
