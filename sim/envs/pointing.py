"""Reach one of three coloured spots, seen from above: the task on which one-shot imitation is proved."""

import numpy as np
from gymnasium.spaces import Box

from curriculum.meta_env import MetaEnv
from curriculum.space import Array, Draws, Parameter, Space

SIDE, SPOTS, HORIZON = 16, 3, 8
STRIDE, RADIUS, NEAR = 0.3, 0.13, 0.15
"""The longest step along each axis, a spot's size, and the distance that counts as a success. The image is -1 to 1."""


class Pointing(MetaEnv):
    """The target's hue is hidden. Each episode has new places, and distractors of new hues.

    An observation is the image, and then the point's own position.
    """

    SPACE = Space((Parameter("target.hue", 0, 1),))
    image = (SIDE, SIDE, 3)
    exploration, discount, horizon = 0.1, 0.8, HORIZON

    def __init__(self, space: Space, count: int) -> None:
        super().__init__(space, count, 3 * SIDE**2 + 2, Box(-1, 1, (2,)))
        self._seen, self._step = np.zeros((count, 3 * SIDE**2 + 2), np.float32), np.zeros(count, int)
        self._position, self._target = self._seen[:, -2:], np.zeros((count, 2))
        across = (np.arange(SIDE) + 0.5) * 2 / SIDE - 1
        self._pixels = np.stack(np.meshgrid(across, across), -1).reshape(-1, 2).astype(np.float32)

    def expert(self, observation: Array, draws: Draws) -> Array:
        """It goes by the image, since the true parameters do not say where the target is."""
        image = observation[:, :-2].reshape(len(observation), -1, 3)
        alike = image / (image.max(2, keepdims=True) + 1e-6) - _colours(draws["target.hue"])[:, None]
        weights = image.max(2) * (np.abs(alike).max(2) < 0.1)
        target = weights @ self._pixels / np.maximum(weights.sum(1, keepdims=True), 1e-6)
        return np.clip((target - observation[:, -2:]) / STRIDE, -1, 1)

    def _begin(self, rows: Array, seed: int | None) -> Array:
        rng, shape = self.np_random, (len(rows), SPOTS)
        # Each in a third of a ring, and of the hues, so that no two are alike.
        thirds = rng.permuted(np.tile(np.arange(SPOTS), (len(rows), 1)), axis=1)
        angle = 2 * np.pi * (rng.random((len(rows), 1)) + (thirds + rng.uniform(-0.25, 0.25, shape)) / SPOTS)
        places = rng.uniform(0.5, 0.8, (*shape, 1)) * np.stack([np.cos(angle), np.sin(angle)], -1)
        hues = (
            self.draws["target.hue"][rows, None]
            + (np.arange(SPOTS) + rng.uniform(-0.25, 0.25, shape) * (0, 1, 1)) / SPOTS
        )
        apart = np.linalg.norm(self._pixels[:, None] - places[:, None], axis=3)
        self._seen[rows, :-2] = (np.clip((RADIUS - apart) * SIDE / 2 + 0.5, 0, 1) @ _colours(hues)).reshape(
            len(rows), -1
        )
        self._position[rows], self._target[rows], self._step[rows] = (
            rng.uniform(-0.3, 0.3, (len(rows), 2)),
            places[:, 0],
            0,
        )
        return self._seen.copy()

    def _advance(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        self._position += STRIDE * np.clip(actions, -1, 1) * self.live[:, None]
        self._step += self.live
        distance, over = np.linalg.norm(self._position - self._target, axis=1), self.live & (self._step >= HORIZON)
        self.success[over], self.error[over] = distance[over] < NEAR, distance[over]
        return self._seen.copy(), -distance, np.zeros_like(over), over


def _colours(hues: Array) -> Array:
    """(..., 3), at full saturation."""
    return np.clip(np.abs((6 * hues[..., None] + (0, 4, 2)) % 6 - 3) - 1, 0, 1)
