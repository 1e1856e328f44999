"""Meta active domain randomization (Mehta et al., 2020): propose the draws on which adapting changes the most.

Particles lie where each parameter's range is a standard normal. With nothing to choose between draws, they are even.
"""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy.special import log_expit, ndtr, ndtri, softmax

from curriculum.base import Buffer, Curriculum, Outcomes
from curriculum.logistic import log_odds
from curriculum.settings import Settings
from curriculum.space import Array, Draws, Space

SCATTER = 0.25
"""Of a particle's proposals about it."""
RIDGE = 1.0


class MetaAdrSettings(Settings):
    particles: Annotated[int, Field(ge=4, le=256)] = 32
    temperature: PositiveFloat = 0.3
    """In standard deviations of the reward. A lower one gathers the proposals more closely."""
    repulsion: NonNegativeFloat = 1.0
    step: Annotated[float, Field(gt=0, le=1)] = 0.15
    """At twice this, noise throws particles from one region into another."""
    buffer: Annotated[int, Field(ge=16, le=16384)] = 256
    """Trials for each step."""


def distinctness(first: Array, last: Array) -> Array:
    """(N,): the log-probability with which a discriminator tells each trial's trajectories (N, F) apart."""
    features = np.vstack([first, last])
    features = np.clip((features - features.mean(0)) / (features.std(0) + 1e-9), -4, 4)
    # With squares, because adapting often leaves the mean where it was and narrows the spread.
    odds = log_odds(np.hstack([features, features**2]), np.repeat([False, True], len(first)), 1.0, RIDGE)
    return log_expit(odds.reshape(2, -1) * [[-1], [1]]).mean(0)


def stein_direction(particles: Array, gradient: Array, repulsion: float = 1.0) -> Array:
    """(M, P) toward a density whose logarithm has this gradient at each. One kernel a parameter keeps them spread."""
    apart = particles[:, None] - particles
    width = np.median(apart**2, axis=(0, 1)) / np.log(len(particles)) * 2 + 1e-6
    kernel = np.exp(-(apart**2) / width)
    return (kernel * (gradient + repulsion * 2 * apart / width)).mean(1)


class MetaAdr(Curriculum):
    needs_adaptation = True

    def __init__(self, space: Space, settings: MetaAdrSettings) -> None:
        super().__init__(space)
        self.settings, self._buffer = settings, Buffer(settings.buffer)
        even = ndtri((np.arange(settings.particles) + 0.5) / settings.particles) * np.sqrt(1 - SCATTER**2)
        self.particles = np.random.default_rng(0).permuted(np.tile(even[:, None], space.movable.sum()), axis=0)
        """(M, P) of the movable parameters."""

    def sample(self, rng: np.random.Generator, count: int) -> Draws:
        full, chosen = self.space.sample(rng, count), self.particles[rng.integers(len(self.particles), size=count)]
        full.unit[:, self.space.movable] = ndtr(chosen + SCATTER * rng.standard_normal(chosen.shape))
        return self.space.at(full.unit, full.scatter)

    def _hear(self, outcomes: Outcomes) -> None:
        # A teacher's trials have one episode.
        if np.array_equal(outcomes.first, outcomes.last):
            return
        if not (full := self._buffer.add(outcomes.draws.unit[:, self.space.movable], outcomes.first, outcomes.last)):
            return
        s, (unit, first, last) = self.settings, full
        reward = distinctness(first, last)
        reward = (reward - reward.mean()) / (reward.std() + 1e-9)
        # Each particle's policy gradient, from all proposals by how likely it was to have made them.
        noise = (ndtri(np.clip(unit, 1e-12, 1 - 1e-12)) - self.particles[:, None]) / SCATTER
        likelihood = -(noise**2).sum(2) / 2
        share = softmax(likelihood - np.logaddexp.reduce(likelihood, 0), 1)
        ascent = np.einsum("mn,mnp->mp", share * (reward - (share @ reward)[:, None]), noise) / SCATTER
        gradient = ascent / s.temperature - self.particles / (1 - SCATTER**2)
        self.particles += s.step * np.clip(stein_direction(self.particles, gradient, s.repulsion), -1, 1)

    def entropies(self) -> Array:
        grid = np.linspace(-5, 5, 201)
        density = softmax(np.logaddexp.reduce(-(((grid - self.particles[..., None]) / SCATTER) ** 2) / 2, 0), 1)
        return -(density * np.log(density / softmax(-(grid**2) / 2) + 1e-300)).sum(1)

    def state(self) -> dict[str, Any]:
        return {"particles": self.particles.tolist(), "buffer": self._buffer.state()}

    def load_state(self, state: dict[str, Any]) -> None:
        self.particles = np.array(state["particles"], float)
        self._buffer.load_state(state["buffer"])
