"""The networks that learners share."""

import math

import torch
from torch import Tensor, nn

from curriculum.errors import InputError
from curriculum.space import Array
from policies.losses import imitation
from policies.memory import CLIP, MISFIT, TINY, Shape

Memory = tuple[Tensor, Tensor]


class Normaliser(nn.Module):
    """Running mean and variance. They are buffers, so they are saved with the weights."""

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))

    def update(self, samples: Tensor) -> None:
        """samples: (M, size)."""
        self.count += len(samples)
        share, shift = len(samples) / float(self.count), samples.mean(0) - self.mean
        variance = (samples - samples.mean(0)).square().mean(0)
        self.variance.copy_((1 - share) * (self.variance + share * shift**2) + share * variance)
        self.mean += share * shift

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / (self.variance + TINY).sqrt()

    def clipped(self, x: Tensor) -> Tensor:
        """As a network is to read it."""
        return self(x).clamp(-CLIP, CLIP)

    def restore(self, x: Tensor) -> Tensor:
        return x * (self.variance + TINY).sqrt() + self.mean


def mlp(inputs: int, width: int, outputs: int, last_gain: float) -> nn.Sequential:
    layers = [nn.Linear(inputs, width), nn.Linear(width, width), nn.Linear(width, outputs)]
    for layer, gain in zip(layers, (1.0, 1.0, last_gain), strict=True):
        nn.init.orthogonal_(layer.weight, gain)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layers[0], nn.ELU(), layers[1], nn.ELU(), layers[2])


def gaussian_log_prob(mean: Tensor, log_std: Tensor, action: Tensor) -> Tensor:
    scaled = (action - mean) / log_std.exp()
    return (-(scaled**2) / 2 - log_std - math.log(2 * math.pi) / 2).sum(-1)


class Gaussian(nn.Module):
    """Continuous actions, with a learned spread that does not depend on the state."""

    def __init__(self, size: int, spread: float) -> None:
        super().__init__()
        self.size = self.code_size = size
        self.log_std = nn.Parameter(torch.full((size,), math.log(spread)))

    def choose(self, output: Tensor, noise: torch.Generator | None) -> Tensor:
        if noise is None:
            return output
        return output + self.log_std.exp() * torch.randn(output.shape, generator=noise)

    def log_prob(self, output: Tensor, action: Tensor) -> Tensor:
        return gaussian_log_prob(output, self.log_std, action)

    def entropy(self, output: Tensor) -> Tensor:
        return (self.log_std + math.log(2 * math.pi * math.e) / 2).sum().expand(output.shape[:-1])

    def distance(self, output: Tensor, teacher: Tensor) -> Tensor:
        return imitation(output, teacher)

    def encode(self, action: Tensor) -> Tensor:
        return action.clamp(-1, 1)


class Choices(nn.Module):
    """One or more discrete choices. Actions hold their indices, as floats."""

    def __init__(self, options: tuple[int, ...]) -> None:
        super().__init__()
        self.options, self.size, self.code_size = options, len(options), sum(options)

    def choose(self, output: Tensor, noise: torch.Generator | None) -> Tensor:
        if noise is not None:
            output = output - torch.empty_like(output).exponential_(generator=noise).log()
        return torch.stack([part.argmax(-1) for part in output.split(self.options, -1)], -1).float()

    def log_prob(self, output: Tensor, action: Tensor) -> Tensor:
        return (self._logs(output) * self.encode(action)).sum(-1)

    def entropy(self, output: Tensor) -> Tensor:
        logs = self._logs(output)
        return -(logs.exp() * logs).sum(-1)

    def distance(self, output: Tensor, teacher: Tensor) -> Tensor:
        """The cross-entropy."""
        return -(self._logs(teacher).exp() * self._logs(output)).sum(-1)

    def encode(self, action: Tensor) -> Tensor:
        parts = [nn.functional.one_hot(action[..., i].long(), n) for i, n in enumerate(self.options)]
        return torch.cat(parts, -1).float()

    def _logs(self, output: Tensor) -> Tensor:
        return torch.cat([part.log_softmax(-1) for part in output.split(self.options, -1)], -1)


class Actor(nn.Module):
    """Observation to action. With memory, it also hears its last action and reward, and episode starts."""

    def __init__(self, shape: Shape, spread: float = 1.0) -> None:
        super().__init__()
        self.shape = shape
        self.actions = Choices(shape.options) if shape.options else Gaussian(shape.actions, spread)
        self.input_size = shape.observations + (self.actions.code_size + 2 if shape.memory else 0)
        self._pixels = math.prod(shape.image) if shape.image else 0
        self.eye = _eye(shape.image, shape.width) if shape.image else None
        read = self.input_size - self._pixels + (shape.width if shape.image else 0)
        self.feature_size = read + shape.memory
        self.normaliser = Normaliser(self.input_size - self._pixels)
        # An LSTM, because torch has a fused CPU kernel for it and none for the GRU.
        self.core = nn.LSTM(read, shape.memory) if shape.memory else None
        self.head = mlp(self.feature_size, shape.width, self.actions.code_size, 0.01)

    def inputs(self, observation: Tensor, last_action: Tensor, last_reward: Tensor, first: Tensor) -> Tensor:
        """(..., D), (..., A), (...) and (...) -> (..., input_size), not yet normalised."""
        if self.core is None:
            return observation
        history = self.actions.encode(last_action), last_reward[..., None], first[..., None]
        return torch.cat([observation, *history], -1)

    def features(self, inputs: Tensor, memory: Memory | None = None) -> tuple[Tensor, Memory | None]:
        """(T, N, input_size) -> (T, N, feature_size), and the memory after the last step."""
        x = self._read(inputs)
        if self.core is None:
            return x, None
        recalled, memory = self.core(x, memory)
        return torch.cat([x, recalled], -1), memory

    def output(self, inputs: Tensor) -> Tensor:
        """The head's, for inputs that no earlier memory goes with."""
        return self.head(self.features(inputs)[0])

    def with_observation(self, features: Tensor, observation: Tensor) -> Tensor:
        """The features (N, feature_size) with a new observation (N, D) and the same history."""
        padded = nn.functional.pad(observation, (0, self.input_size - self.shape.observations))
        read = self._read(padded)
        seen = read.shape[1] - (self.input_size - self.shape.observations)
        return torch.cat([read[:, :seen], features[:, seen:]], -1)

    def notice(self, inputs: Tensor, where: Tensor) -> None:
        """Update the normaliser with those of the inputs (..., input_size) that `where` (...) marks."""
        self.normaliser.update(inputs[..., self._pixels :][where])

    def _read(self, inputs: Tensor) -> Tensor:
        rest = self.normaliser.clipped(inputs[..., self._pixels :])
        if self.eye is None:
            return rest
        assert self.shape.image
        images = inputs[..., : self._pixels].reshape(-1, *self.shape.image).permute(0, 3, 1, 2)
        return torch.cat([self.eye(images).reshape(*inputs.shape[:-1], -1), rest], -1)


def _eye(image: tuple[int, int, int], outputs: int) -> nn.Sequential:
    """(M, C, H, W) from 0 to 1 -> (M, outputs). Its first stride brings any image down to about 16 a side."""
    stride = max(min(image[:2]) // 16, 1)
    layers = nn.Sequential(nn.Conv2d(image[2], 16, stride, stride), nn.ReLU())
    layers.extend([nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU(), nn.Conv2d(32, 32, 3, 2, 1), nn.ReLU(), nn.Flatten()])
    flat = layers(torch.zeros(1, image[2], *image[:2])).shape[1]
    return layers.extend([nn.Linear(flat, outputs), nn.LayerNorm(outputs)])


def load_weights(network: nn.Module, arrays: dict[str, Array]) -> None:
    try:
        network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    except RuntimeError:
        raise InputError(MISFIT) from None
