"""What the machine can do, and how long a WGAN-GP of f-CLSWGAN's size would take on it."""

import math
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

from benchmarks.generated import CUB
from tgg.core.base.devices import seeded

HIDDEN, CRITIC_STEPS, BATCH, EPOCHS = 4_096, 5, 64, 56  # f-CLSWGAN's settings for CUB
CUB_TRAINING_ROWS = 7_057


def seconds_each(work: Callable[[], object], repeats: int) -> float:
    """The median, after one call to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return sorted(times[1:])[repeats // 2]


def gigaflops() -> float:
    matrix = torch.randn(2_048, 2_048)
    return 2 * len(matrix) ** 3 / seconds_each(lambda: matrix @ matrix, 7) / 1e9


def extrapolated_seconds(rows: int, features: int, attributes: int) -> tuple[float, int]:
    """Time a few generator steps, and scale to the published schedule. Also gives its steps."""

    def network(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(
            nn.Linear(inputs, HIDDEN), nn.LeakyReLU(0.2), nn.Linear(HIDDEN, outputs)
        )

    with seeded(0):
        generator, critic = network(2 * attributes, features), network(features + attributes, 1)
        optimisers = [
            torch.optim.Adam(p.parameters(), 1e-4, (0.5, 0.999)) for p in (generator, critic)
        ]
        real, described = torch.rand(BATCH, features), torch.rand(BATCH, attributes)

        def fake() -> Tensor:
            return generator(torch.cat([torch.randn(BATCH, attributes), described], 1)).relu()

        def judge(rows: Tensor) -> Tensor:
            return critic(torch.cat([rows, described], 1))

        def step() -> None:
            critic.requires_grad_(True)
            for _ in range(CRITIC_STEPS):
                with torch.no_grad():
                    made = fake()
                between = torch.lerp(real, made, torch.rand(BATCH, 1)).requires_grad_()
                (slope,) = torch.autograd.grad(judge(between).sum(), between, create_graph=True)
                penalty = ((slope.norm(dim=1) - 1) ** 2).mean()
                optimisers[1].zero_grad()
                (judge(made).mean() - judge(real).mean() + 10 * penalty).backward()
                optimisers[1].step()
            critic.requires_grad_(False)
            optimisers[0].zero_grad()
            (-judge(fake()).mean()).backward()
            optimisers[0].step()

        steps = EPOCHS * math.ceil(rows / BATCH)
        return steps * seconds_each(step, 15), steps


def show() -> None:
    seconds, steps = extrapolated_seconds(CUB_TRAINING_ROWS, CUB.features, CUB.attributes)
    print(
        f"\nYardstick, a WGAN-GP of f-CLSWGAN's size on data of CUB's shape: {seconds:,.0f} s on "
        f"the CPU, extrapolated from 15 steps to {steps:,}"
    )
