"""A policy whose weights take gradient steps on a demonstration, and the learned loss that they follow."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from curriculum.settings import Settings
from curriculum.space import Array
from policies.gradient.inner import descend
from policies.losses import imitation
from policies.memory import CLIP, Width
from policies.networks import Normaliser
from policies.trial import Episode

FILTERS, POINTS, BIASES = 16, 2, 8
"""An image's feature maps; the points that attention finds in them; and the size of the bias transformation."""


class Form(Settings):
    """All that is needed to rebuild an `Imitator` around stored weights."""

    observations: Annotated[int, Field(ge=1, le=1_000_000)]
    actions: Width
    image: tuple[PositiveInt, PositiveInt, PositiveInt] | None = None
    """The height, width and channels of the image with which an observation begins."""
    shown: Width | None = None
    """The size of a demonstration's steps, where they are not observations."""
    width: Width
    steps: Annotated[int, Field(ge=1, le=10)]
    with_actions: bool
    """Whether a demonstration's actions are cloned, besides."""


class Steps(NamedTuple):
    """Of one episode of each of N tasks, padded to T."""

    observation: Tensor
    """(N, T, D)."""
    action: Tensor
    share: Tensor
    """(N, T): each task's add up to 1."""

    @classmethod
    def of(cls, observation: Array, action: Array, used: Array) -> "Steps":
        """From (T, N, ...), with the used steps moved to the front."""
        order, slots = np.argsort(~used, 0, kind="stable")[: used.sum(0).max()], np.arange(used.shape[1])
        columns = observation, action, used / np.maximum(used.sum(0), 1)
        return cls(*(torch.from_numpy(each[order, slots].swapaxes(0, 1)).float() for each in columns))

    @classmethod
    def watched(cls, demo: Episode) -> "Steps":
        return cls.of(demo.observation[:-1], demo.action, demo.live)

    def take(self, rows: Tensor) -> "Steps":
        return Steps(*(part[rows] for part in self))


class Imitator(nn.Module):
    """Each task has a row of weights of its own. Only an image's filters are shared."""

    def __init__(self, form: Form) -> None:
        super().__init__()
        self.form, self._pixels, width = form, math.prod(form.image or (0,)), form.width
        self.normaliser = Normaliser(form.observations - self._pixels)
        features = form.observations - self._pixels + 3 * POINTS * bool(form.image)
        self.filters = None
        if form.image:
            layers = nn.Conv2d(form.image[2], FILTERS, 3, 2, 1), nn.ELU(), nn.Conv2d(FILTERS, FILTERS, 1), nn.ELU()
            self.filters = nn.Sequential(*layers)
        if form.shown:
            self.onlooker, self.embedding = Normaliser(form.shown), nn.Linear(form.shown, features)
        layers_of = (features + BIASES, width), (width, width), (width, form.actions)
        self._shapes = [
            (FILTERS * bool(form.image), POINTS),
            (1, BIASES),
            *(s for i, o in layers_of for s in ((i, o), (1, o))),
        ]
        spreads = (
            1.0,
            0.1,
            *(s for (i, _), gain in zip(layers_of, (1, 1, 0.1), strict=True) for s in (gain / i**0.5, 0)),
        )
        self.start = nn.Parameter(
            torch.cat([s * torch.randn(math.prod(shape)) for s, shape in zip(spreads, self._shapes, strict=True)])
        )
        self.log_rate = nn.Parameter(torch.tensor([3.0, 1.0, *[-1.0] * 6]))
        """Of each part of the weights."""
        judged = (
            nn.Conv1d(features + width + (form.shown or 0), width, 3, padding=1),
            nn.ELU(),
            nn.Conv1d(width, width, 1),
        )
        self.judge = nn.Sequential(*judged, nn.ELU(), nn.Conv1d(width, 8, 1))
        self.shortcut = nn.Linear(features, 8)
        """With it the loss is quadratic in the features from the start. Without, its gradient tells almost nothing."""
        nn.init.orthogonal_(self.shortcut.weight)

    def forward(self, weights: Tensor, observation: Tensor) -> Tensor:
        """(N, P) and (N, T, D) -> actions (N, T, A)."""
        return self._run(weights, *self._read(observation))[0]

    def adapt(self, demos: Sequence[Steps]) -> Tensor:
        """(N, P) after the inner steps."""
        shown = [self.onlooker(demo.observation).clamp(-CLIP, CLIP) for demo in demos] if self.form.shown else []
        read: list[tuple[Tensor | None, Tensor]] = [(None, self.embedding(each)) for each in shown]
        read = read or [self._read(demo.observation) for demo in demos]

        def loss(weights: Tensor) -> Tensor:
            total = torch.zeros(())
            for number, demo in enumerate(demos):
                action, *inner = self._run(weights, *read[number])
                steps = torch.cat([*inner, *shown[number : number + 1]], 2) * (demo.share > 0)[..., None]
                each = (self.judge(steps.mT).mT + self.shortcut(inner[0])).square().sum(2)
                if self.form.with_actions:
                    each = each + imitation(action, demo.action)
                total = total + (each * demo.share).sum()
            return total / len(demos)

        weights = self.start.expand(len(demos[0].share), -1)
        rate = self.log_rate.exp().repeat_interleave(torch.tensor([math.prod(shape) for shape in self._shapes]))
        for _ in range(self.form.steps):
            weights = descend(loss, weights, rate)
        return weights

    def notice(self, observation: Tensor, demo: Steps) -> None:
        """Keep the normalisers up to date with observations (M, D), and with a demonstration."""
        self.normaliser.update(observation[:, self._pixels :])
        if self.form.shown:
            self.onlooker.update(demo.observation[demo.share > 0])

    def _read(self, observation: Tensor) -> tuple[Tensor | None, Tensor]:
        """An image's feature maps (N, T, H, W, FILTERS), and the rest of the observation."""
        rest = self.normaliser(observation[..., self._pixels :]).clamp(-CLIP, CLIP)
        if self.filters is None or self.form.image is None:
            return None, rest
        images = observation[..., : self._pixels].reshape(-1, *self.form.image).permute(0, 3, 1, 2)
        return self.filters(4 * images).permute(0, 2, 3, 1).unflatten(0, observation.shape[:2]), rest

    def _run(self, weights: Tensor, maps: Tensor | None, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The actions, the features and the last hidden layer."""
        parts = weights.split([math.prod(shape) for shape in self._shapes], 1)
        attention, biases, *layers = (p.reshape(len(p), *shape) for p, shape in zip(parts, self._shapes, strict=True))
        if maps is not None:
            down, right = torch.meshgrid(*(torch.linspace(-2, 2, side) for side in maps.shape[2:4]), indexing="ij")
            # A point's spread too, so that the loss can tell how far what it attends to is from anywhere.
            moments = torch.stack([right, down, (right**2 + down**2) / 2 - 1], -1).flatten(0, 1)
            gaze = (attention.mT @ maps.flatten(1, 3).mT).unflatten(2, (maps.shape[1], -1)).softmax(3)
            features = torch.cat([(gaze @ moments).transpose(1, 2).flatten(2), features], 2)
        hidden = torch.cat([features, biases.expand(-1, features.shape[1], -1)], 2)
        for weight, bias in (layers[:2], layers[2:4]):
            hidden = functional.elu(hidden @ weight + bias)
        return hidden @ layers[4] + layers[5], features, hidden
