"""All that a learner sees of a task. It lives here because `sim` makes them and `policies` uses them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from curriculum.errors import InputError
from curriculum.space import Array, Draws, Space

Info = dict[str, Any]
FARTHEST = 5.0
MOST_CHOICES = 256


class MetaEnv(VectorEnv[Array, Array, Array], ABC):
    """A Gymnasium vector environment whose slots each hold a draw of hidden parameters.

    Nothing resets by itself. A slot whose episode has ended is parked: it costs no simulation and
    earns nothing until `reset`, for all slots or with `options={"reset_mask": mask}`.

    Observations are (N, D) float32. Actions are (N, A): -1 to 1, or integer choices. `info` holds
    (N,) arrays: `deciding`, where the next action will have an effect; and, as of each slot's last
    finished episode, `success` and `error` (NaN where the task has none) and `blown`.
    """

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}  # noqa: RUF012
    single_action_space: Box | MultiDiscrete
    exploration = 0.5
    """A sensible first standard deviation for continuous actions."""
    discount = 0.99
    """A sensible discount from one decision to the next."""
    horizon = 1
    """The most decisions that an episode can have."""
    demos: Sequence[Any] = ()
    """Episodes from the user's recordings, as `shown` gives them."""
    inherited: Space | None = None
    """The ranges that `hidden` goes by, for networks that were trained on others than this space's."""

    image: tuple[int, int, int] | None = None
    """The height, width and channels of an image with which each observation begins."""
    shown_size: int | None = None
    """That of what `shown` gives, where it is not the observation."""
    sensed: Array | None = None
    """(2, N): `success` and `error` as the arm's own sensors tell them, where they may be mistaken."""

    def __init__(self, space: Space, count: int, observation_size: int, actions: Box | MultiDiscrete) -> None:
        self.space, self.num_envs = space, count
        self.single_observation_space = Box(-np.inf, np.inf, (observation_size,), np.float32)
        self.single_action_space = actions
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(actions, count)
        self.draws = space.nominal(count)
        self.live = np.zeros(count, bool)
        self.success, self.error = np.full(count, np.nan), np.full(count, np.nan)
        self.blown = np.zeros(count, bool)

    @property
    def hidden(self) -> Array:
        """(N, P) true parameters, -1 to 1 over their ranges. For critics and teachers only."""
        unit = self.draws.unit
        if self.inherited:
            unit = np.column_stack([each.position(self.draws[each.name]) for each in self.inherited.parameters])
        return np.clip(2 * unit - 1, -FARTHEST, FARTHEST).astype(np.float32)

    @property
    def signature(self) -> tuple[int, ...]:
        """What a policy must fit: the sizes of an observation and an action, then each choice's options."""
        seen, acted = self.single_observation_space.shape, self.single_action_space
        assert seen and acted.shape
        return seen[0], acted.shape[0], *(acted.nvec.tolist() if isinstance(acted, MultiDiscrete) else ())

    def set_draws(self, draws: Draws) -> None:
        """One draw a slot. They hold until replaced."""
        if len(draws) != self.num_envs:
            raise ValueError(f"There are {self.num_envs} slots, but {len(draws)} draws.")
        self.draws = draws

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        mask = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        self.live = self.live | mask
        observation = self._begin(np.flatnonzero(mask), seed)
        return observation, self._info()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        if np.shape(actions) != self.action_space.shape:
            raise ValueError(f"Actions must have the shape {self.action_space.shape}, not {np.shape(actions)}.")
        if not np.isfinite(actions).all():
            raise FloatingPointError("The policy returned an action that is not a finite number.")
        live = self.live
        observation, reward, terminated, truncated = self._advance(actions)
        terminated, truncated = terminated & live, truncated & live
        self.live = live & ~(terminated | truncated)
        return observation, np.where(live, reward, 0.0), terminated, truncated, self._info()

    def expert(self, observation: Array, draws: Draws) -> Array | None:
        """(M, A): good actions for observations (M, D), given their true parameters. None where there is no expert."""
        return None

    @property
    def has_expert(self) -> bool:
        return self.expert(np.zeros((self.num_envs, self.signature[0])), self.draws) is not None

    def own_expert(self, observation: Array, slots: Array) -> Array:
        """`expert`, for observations (M, D) in M of the slots."""
        return np.asarray(self.expert(observation, self.draws.take(slots)))

    def action_set(self) -> Array:
        """(M, A): a few actions, for a learner that can only choose. Continuous ones move one axis at a time."""
        _, size, *options = self.signature
        if math.prod(options) > MOST_CHOICES:
            raise InputError(f"This learner takes up to {MOST_CHOICES} different actions. Use `rl2` for this task.")
        if options:
            return np.indices(options).reshape(size, -1).T
        return np.vstack([np.zeros(size), *(np.eye(size) * side * min(2 * self.exploration, 1) for side in (1, -1))])

    def shown(self, observation: Array) -> Array:
        """(N, S): what an onlooker sees of this moment, and a recording would hold."""
        return observation

    def snapshot(self) -> dict[str, Array]:
        """Named (N, ...) arrays from which a report can draw this moment."""
        return {}

    def _info(self) -> Info:
        return {
            "deciding": self._deciding(),
            "success": self.success.copy(),
            "error": self.error.copy(),
            "blown": self.blown.copy(),
        } | ({} if self.sensed is None else {"sensed": self.sensed})

    def _deciding(self) -> Array:
        return self.live

    @abstractmethod
    def _begin(self, rows: Array, seed: int | None) -> Array:
        """Start an episode in the given slots, and return every slot's observation."""

    @abstractmethod
    def _advance(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        """Step the live slots: observation, reward, terminated, truncated. Score those that end."""
