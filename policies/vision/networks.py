"""The generator, which turns any image into the canonical one, and the head, which finds the object in that."""

from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from curriculum.frames import CLASSES, HINTS, Sighting
from curriculum.settings import Settings, parse
from curriculum.space import Array
from policies.networks import load_weights

OUTPUTS = 3 + len(CLASSES) + 1
"""The generator's channels: the canonical image, the mask's logits and the depth."""
WINDOW = 14
"""Pixels across the part of those that the head reads closely."""
ERRORS = 2048
"""How many of its own errors a head keeps, for a policy to train with."""


class Sizes(Settings):
    size: Annotated[int, Field(ge=16, le=256, multiple_of=8)] = 64
    """Pixels across the picture."""
    width: Annotated[int, Field(ge=4, le=256, multiple_of=4)] = 32
    """Channels of the generator's finest level."""


def _layer(inputs: int, outputs: int, stride: int = 1, spread: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, spread, spread, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Generator(nn.Module):
    """A U-Net. Its finest level holds four pixels in a cell, which is four times as quick and loses nothing."""

    def __init__(self, width: int) -> None:
        super().__init__()
        middle = width * 3 // 2
        self.fine = nn.Sequential(_layer(12, width), _layer(width, width))
        self.middle = nn.Sequential(_layer(width, middle, 2), _layer(middle, middle))
        self.coarse = nn.Sequential(_layer(middle, middle, 2), _layer(middle, middle, spread=2), _layer(middle, middle))
        self.up = _layer(middle, width)
        self.out = nn.Sequential(_layer(width, width), nn.Conv2d(width, 4 * OUTPUTS, 1))
        self.place = nn.Parameter(torch.zeros(1, middle, 8, 8))
        """What stands around the work is known from the object mostly by where it is."""

    def forward(self, images: Tensor) -> Tensor:
        """(N, 3, S, S) from 0 to 1 -> (N, OUTPUTS, S, S)."""
        images = images - images.mean((2, 3), True)
        images = images / (images.square().mean((1, 2, 3), True).sqrt() + 0.05)
        fine = self.fine(functional.pixel_unshuffle(images, 2))
        middle = self.middle(fine)
        middle = middle + functional.interpolate(self.place, middle.shape[2:], mode="bilinear")
        middle = self.up(middle + functional.interpolate(self.coarse(middle), scale_factor=2.0))
        return functional.pixel_shuffle(self.out(fine + functional.interpolate(middle, scale_factor=2.0)), 2)


class Answer(NamedTuple):
    """As `Sighting`, with a logit for `lifted`."""

    pixel: Tensor
    turn: Tensor
    heights: Tensor
    lifted: Tensor


class Head(nn.Module):
    """It picks the cell that holds the object, or none, and then reads a window around that cell."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.cells = size // 4
        self.search = nn.Sequential(_layer(OUTPUTS + 2, 16), _layer(16, 16), nn.Conv2d(16, 1, 1))
        self.window = nn.Linear(OUTPUTS * WINDOW**2, 96)
        self.hints = nn.Linear(HINTS + 4, 96)
        self.read = nn.Sequential(nn.SiLU(), nn.Linear(96, 96), nn.SiLU(), nn.Linear(96, 7))
        across = (torch.arange(self.cells) + 0.5) * 2 / self.cells - 1
        self.centres = torch.stack(torch.meshgrid(across, across, indexing="xy"), -1).reshape(-1, 2)
        """(cells^2, 2), as pixels go in a `Sighting`."""
        self._unit = 2 / size
        self._offsets = (torch.stack(torch.meshgrid(*[torch.arange(WINDOW)] * 2, indexing="xy"), -1) + 0.5) - WINDOW / 2

    def logits(self, seen: Tensor, hints: Tensor) -> Tensor:
        """(N, cells^2 + 1): the last stands for no object."""
        tool = (-(self.centres - hints[:, None, :2]).square().sum(2) * self.cells**2 / 8).exp()
        marks = torch.stack([tool, tool * hints[:, 2:3]], 1).unflatten(2, (self.cells, self.cells))
        return functional.pad(self.search(torch.cat([functional.avg_pool2d(seen, 4), marks], 1)).flatten(1), (0, 1))

    def forward(self, seen: Tensor, hints: Tensor, about: Tensor) -> Answer:
        """Reads the windows about pixels (N, 2)."""
        grid = about[:, None, None] + self._offsets * self._unit
        window = functional.grid_sample(seen, grid, padding_mode="border", align_corners=False)
        tool = ((hints[:, :2] - about) / self._unit / 4).clamp(-3, 3)
        out = self.read(self.window(window.flatten(1)) + self.hints(torch.cat([hints, about, tool], 1)))
        return Answer(
            about + 4 * self._unit * out[:, :2], out[:, 2:4], 0.1 * out[:, 4:6] + torch.tensor([0.5, 0]), out[:, 6]
        )


class Eyes(nn.Module):
    errors: Tensor
    """(ERRORS, 4) on frames that it had not trained on: metres along x, y and z, and radians of yaw."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, self.generator, self.head = sizes, Generator(sizes.width), Head(sizes.size)
        self.register_buffer("errors", torch.zeros(ERRORS, 4))

    @classmethod
    def restore(cls, network: dict[str, Any], tensors: dict[str, Array]) -> "Eyes":
        eyes = cls(parse(Sizes, network, "The policy's vision"))
        load_weights(eyes, tensors)
        return eyes.eval()

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return self.sizes.model_dump(), {name: tensor.numpy() for name, tensor in self.state_dict().items()}

    @torch.inference_mode()
    def generate(self, pictures: Array) -> Array:
        """The canonical images of pictures (N, S, S, 3). Both are bytes."""
        return (255 * self.generator(as_input(pictures))[:, :3].clamp(0, 1)).byte().permute(0, 2, 3, 1).numpy()

    @torch.inference_mode()
    def sight(self, pictures: Array, hints: Array) -> Sighting:
        """From pictures (N, S, S, 3) of bytes, and hints (N, HINTS)."""
        return self.find(readable(self.generator(as_input(pictures))), torch.from_numpy(hints))

    @torch.no_grad()
    def find(self, seen: Tensor, hints: Tensor) -> Sighting:
        head = self.head
        chances = head.logits(seen, hints).softmax(1)
        # The second look is centred on what the first one found.
        first = head(seen, hints, head.centres[chances[:, :-1].argmax(1)])
        *answer, lifted = head(seen, hints, first.pixel)
        return Sighting(*(each.double().numpy() for each in (*answer, lifted.sigmoid(), 1 - chances[:, -1])))


def as_input(pictures: Array) -> Tensor:
    """(N, S, S, C) bytes -> (N, C, S, S) from 0 to 1. The channels stay last in memory, which is faster."""
    return torch.from_numpy(np.ascontiguousarray(pictures)).permute(0, 3, 1, 2) / 255


def readable(generated: Tensor) -> Tensor:
    """The generator's output, with the mask as shares."""
    return torch.cat([generated[:, :3], generated[:, 3:-1].softmax(1), generated[:, -1:]], 1)
