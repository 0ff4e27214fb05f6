"""Training the conditional WGAN-GP with its semantic regression loss (TGG section 3.1.3)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tgg.core.base.adam import Adam
from tgg.core.base.devices import seeded
from tgg.core.base.errors import TggError
from tgg.core.base.progress import progress
from tgg.core.base.settings import SynthesizerSettings
from tgg.core.base.vectors import Array
from tgg.core.space.space import Space
from tgg.paper.synthesis.dummies import LEAKY_SLOPE, Synthesizer

CONDITION_WIDTH = 64
MOST_REGRESSOR_ROWS = 20_000
# An anchored generator has only a spread to learn, and on few rows more steps would memorise them.
MOST_PASSES, FEWEST_STEPS = 6, 20
# A generator that learns as fast as its critic overshoots, and its spread swings.
GENERATOR_RATE_SHARE = 0.25


class Conditional(nn.Module):
    """The form of both the generator and the critic: one hidden layer over input and condition."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(inputs, width)
        self.output = nn.Linear(width, outputs)

    def forward(self, values: Tensor, conditions: Tensor) -> Tensor:
        hidden = self.hidden(torch.cat([values, conditions], dim=1))
        return self.output(functional.leaky_relu(hidden, LEAKY_SLOPE))


def gradient_penalty(critic: Conditional, hidden: Tensor, width: int) -> Tensor:
    """The mean of (|d critic / d point| - 1)^2, at points `width` wide that give `hidden`.

    With one hidden layer the gradient has a closed form, which saves a second backward pass.
    """
    slopes = (hidden > 0).to(hidden.dtype).clamp(min=LEAKY_SLOPE)
    gradient = slopes @ (critic.output.weight.T * critic.hidden.weight[:, :width])
    return ((gradient.norm(dim=1) - 1) ** 2).mean()


def critic_loss(
    critic: Conditional, real: Tensor, fake: Tensor, conditions: Tensor, penalty: float
) -> Tensor:
    hidden = critic.hidden(torch.cat([torch.cat([real, fake]), conditions.repeat(2, 1)], dim=1))
    on_real, on_fake = critic.output(functional.leaky_relu(hidden, LEAKY_SLOPE)).chunk(2)
    # That layer is linear, so its values between two points lie between theirs.
    at_real, at_fake = hidden.detach().chunk(2)
    between = torch.lerp(at_real, at_fake, torch.rand(len(real), 1).to(real.device))
    return (on_fake - on_real).mean() + penalty * gradient_penalty(critic, between, real.shape[1])


def fit_synthesizer(
    space: Space, settings: SynthesizerSettings, seed: int, device: torch.device
) -> Synthesizer:
    """Train a generator on a fold. When anchored, it learns rows less their class's centre."""
    train = space.fold.train
    steps = min(settings.steps, max(FEWEST_STEPS, MOST_PASSES * len(train) // settings.batch))
    steps = steps if settings.anchored else settings.steps
    described = _conditions(space)
    features, labels, conditions, bases = (
        torch.as_tensor(array, device=device)
        for array in (train.features, train.labels, described, settings.anchored * space.centres)
    )
    sample = slice(None, None, 1 + len(train) // MOST_REGRESSOR_ROWS)
    scale = float((features[sample] - bases[labels[sample]]).std()) or 1.0
    regressor = _ridge(features[sample], conditions[labels[sample]])
    width = features.shape[1]
    with seeded(seed):
        generator = Conditional(settings.noise + described.shape[1], settings.width, width)
        critic = Conditional(width + described.shape[1], settings.width, 1)
        generator_adam, critic_adam = (
            Adam(part.to(device).parameters(), (0.5, 0.9)) for part in (generator, critic)
        )

        def draw() -> tuple[Tensor, Tensor, Tensor]:
            rows = torch.randint(len(train), (settings.batch,)).to(device)
            noise = torch.randn(settings.batch, settings.noise).to(device)
            return rows, labels[rows], generator(noise, conditions[labels[rows]])

        with torch.no_grad():
            # Starting at the real rows' spread saves the steps that reaching it would take.
            generator.hidden.weight[:, : settings.noise] *= 2
            generator.output.weight /= draw()[2].std()
        for step in progress(range(steps), "synthesizer"):
            rate = settings.learning_rate * (1 - step / steps)
            critic.requires_grad_(True)
            for _ in range(settings.critic_steps):
                with torch.no_grad():
                    rows, classes, fake = draw()
                real = (features[rows] - bases[classes]) / scale
                critic_loss(critic, real, fake, conditions[classes], settings.penalty).backward()
                critic_adam.step(rate)
            critic.requires_grad_(False)
            _, classes, fake = draw()
            semantic = functional.mse_loss(
                (bases[classes] + scale * fake) @ regressor, conditions[classes]
            )
            realism = critic(fake, conditions[classes]).mean()
            (settings.semantic_weight * semantic - realism).backward()
            generator_adam.step(GENERATOR_RATE_SHARE * rate)
    weights = [value.cpu().numpy() for value in generator.state_dict().values()]
    if not all(np.isfinite(value).all() for value in weights):
        raise TggError("the synthesizer diverged. Lower synthesizer.learning_rate.")
    return Synthesizer(described, settings.anchored, scale, *weights)


def _conditions(space: Space) -> Array:
    """Descriptions along the seen classes' principal axes, which is all that training can use."""
    axes = np.linalg.svd(space.geometry.anchors.points, full_matrices=False)[2][:CONDITION_WIDTH]
    conditions = space.cues[0] @ axes.T
    return conditions / (2 * float(conditions.std()) or 1.0)


def _ridge(features: Tensor, targets: Tensor) -> Tensor:
    covariance = features.T @ features / len(features)
    floor = torch.eye(len(covariance), device=features.device) / len(covariance)
    return torch.linalg.solve(covariance + floor, features.T @ targets / len(features))
