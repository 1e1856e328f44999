"""Randomized-to-canonical adaptation (James et al., 2019).

A generator learns to turn randomized images into the canonical image, mask and depth of the same state. A real camera's
image is then one more randomization to it. A head learns to find the object in its output, and passes it no gradient.
"""

import math
from typing import Annotated, Literal

import cv2
import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional

from curriculum.frames import Frames, Sighting, Studio
from curriculum.space import Array, Draws, Ranges
from policies.learners.base import Trainable
from policies.vision.networks import ERRORS, Eyes, Sizes, as_input, readable

BATCH, JUDGED = 32, 4
"""Frames in a step, and how many of them the discriminator sees."""
OBJECT_WEIGHT = 30.0
"""The object covers a hundredth of a picture, and is all that matters in it."""
WARM_UP = 0.02


class RcanSettings(Sizes):
    frames: NonNegativeInt | None = None
    """To train on, where the budget is in steps."""
    share: Annotated[float, Field(ge=0, lt=1)] = 0.8
    """Of a budget in minutes."""
    learning_rate: PositiveFloat = 4e-3
    adversarial: NonNegativeFloat = 0.005
    """The weight of that loss."""
    ranges: Ranges = Field(default_factory=dict)
    """Of the visual parameters."""
    generator: bool = True
    """Without it the same layers learn from the pose alone."""
    images: Literal["randomized", "canonical"] = "randomized"


class Rcan(Trainable):
    def __init__(self, studio: Studio, settings: RcanSettings) -> None:
        super().__init__()
        self.studio, self.settings, self.eyes = studio, settings, Eyes(Sizes(size=settings.size, width=settings.width))
        layers = nn.Conv2d(3, 16, 4, 2), nn.LeakyReLU(0.2), nn.Conv2d(16, 16, 4, 2), nn.LeakyReLU(0.2)
        self.discriminator = nn.Sequential(*layers, nn.Conv2d(16, 1, 2))
        self.optimiser = torch.optim.AdamW(self.parameters(), betas=(0.9, 0.99), weight_decay=0.02, fused=True)

    def iterate(self, draws: Draws, seed: int, progress: float) -> tuple[Array, dict[str, float]]:
        """Learn from a frame of each draw. Returns the errors (N, 4) from before it had, and the mean losses."""
        frames, noise = self.studio.shoot(draws, seed), torch.Generator().manual_seed(seed)
        rate = self.settings.learning_rate * min((progress + 0.002) / WARM_UP, 1, 2 * (1 - progress))
        self.optimiser.param_groups[0]["lr"] = rate
        found, history = [], []
        for first in range(0, len(draws), BATCH):
            batch = frames.take(slice(first, first + BATCH))
            generated, hints = self.eyes.generator(as_input(getattr(batch, self.settings.images))), batch.hints
            seen = readable(generated.detach() if self.settings.generator else generated)
            losses = self._generator_losses(generated, batch) if self.settings.generator else {}
            losses |= self._head_losses(seen, batch, noise)
            found.append(self.eyes.find(seen, torch.from_numpy(hints)))
            self.optimiser.zero_grad()
            torch.stack(list(losses.values())).sum().backward()
            for part in (self.eyes.generator, self.eyes.head, self.discriminator):
                nn.utils.clip_grad_norm_(part.parameters(), 1.0, foreach=True)
            self.optimiser.step()
            history.append([loss.item() for loss in losses.values()])
        errors = self.studio.errors(Sighting(*map(np.concatenate, zip(*found, strict=True))))
        errors[frames.truth.present == 0] = 0
        kept = torch.from_numpy(errors[frames.truth.present > 0]).float()
        # Missing the object is for pose.dropout to stand for.
        self.eyes.errors.copy_(torch.cat([kept[kept.isfinite().all(1)], self.eyes.errors])[:ERRORS])
        return errors, dict(zip(losses, np.mean(history, 0).tolist(), strict=True))

    def _generator_losses(self, generated: Tensor, batch: Frames) -> dict[str, Tensor]:
        canonical, mask, image = as_input(batch.canonical), as_input(batch.mask), generated[:, :3]
        # All as one tall image, which takes a fiftieth of the time of torch's pooling.
        around = cv2.dilate(batch.mask[..., 2].reshape(-1, self.settings.size), np.ones((3, 3), np.uint8))
        weight = 1 + OBJECT_WEIGHT * as_input(around.reshape(*batch.depth.shape, 1))
        depth = (generated[:, -1] - 2 * (torch.from_numpy(batch.depth) - 1)).abs()
        losses = {
            "image": 4 * (weight * (image - canonical).square()).mean(),
            "mask": -(weight * mask * generated[:, 3:-1].log_softmax(1)).sum(1).mean(),
            "depth": 0.5 * depth.mean(),
        }
        if self.settings.adversarial:
            fake, critic = image[:JUDGED], self.discriminator
            real, made = critic(torch.cat([canonical[:JUDGED], fake.detach()])).chunk(2)
            frozen = {name: weights.detach() for name, weights in critic.named_parameters()}
            fooled = torch.func.functional_call(critic, frozen, fake)
            losses["discriminator"] = (real - 1).square().mean() + made.square().mean()
            losses["adversarial"] = self.settings.adversarial * (fooled - 1).square().mean()
        return losses

    def _head_losses(self, seen: Tensor, batch: Frames, noise: torch.Generator) -> dict[str, Tensor]:
        head, hints, pixels = self.eyes.head, torch.from_numpy(batch.hints), self.settings.size / 2
        pixel, turn, heights, lifted, present = (torch.from_numpy(part).float() for part in batch.truth)
        near = (-(head.centres - pixel[:, None]).square().sum(2) * head.cells**2).softmax(1)
        cell = torch.cat([near * present[:, None], 1 - present[:, None]], 1)
        astray = torch.randn(pixel.shape, generator=noise) * 2.5 * torch.rand(len(pixel), 1, generator=noise) / pixels
        answer, where = head(seen, hints, pixel + astray), torch.stack([1 - lifted, lifted], 1)
        misses = {
            "pixel": functional.smooth_l1_loss(answer.pixel * pixels, pixel * pixels, reduction="none", beta=0.1).sum(
                1
            ),
            "turn": (answer.turn - turn).square().sum(1),
            "height": 5 * (where * (answer.heights - heights).abs()).sum(1),
            "lifted": functional.binary_cross_entropy_with_logits(answer.lifted, lifted, reduction="none"),
        }
        losses = {name: (miss * present).mean() for name, miss in misses.items()}
        return losses | {"cell": functional.cross_entropy(head.logits(seen, hints), cell) / math.log(len(cell[0]))}
