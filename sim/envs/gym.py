"""Any Gymnasium environment as a `MetaEnv`. Its hidden parameters are attributes of the environment."""

import math
import numbers
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from pydantic import PositiveInt

from curriculum.errors import InputError, choose
from curriculum.meta_env import MetaEnv
from curriculum.settings import Settings
from curriculum.space import Array, Draws, Space

SMALLEST_IMAGE = 8
UNLIMITED_STEPS = 1000
"""The episode length for an environment that registers none."""


class GymSettings(Settings):
    max_steps: PositiveInt | None = None
    success_return: float | None = None
    """An episode with at least this return succeeds."""
    image_size: PositiveInt = 64
    """The most pixels along an image's longer side."""


class GymEnv(MetaEnv):
    def __init__(self, name: str, settings: GymSettings, space: Space, count: int) -> None:
        self._envs = [_make(name, settings) for _ in range(count)]
        first = self._envs[0]
        require_attributes(first, name, space)
        if _is_image(first.observation_space):
            self._envs = [_shrunk(env, settings.image_size) for env in self._envs]
            self.image = (first := self._envs[0]).observation_space.shape  # type: ignore[assignment]
        self._seen, self._acted = first.observation_space, first.action_space
        if not self._seen.is_np_flattenable:
            raise InputError(f"{name} observes {self._seen}. Wrap it to give observations of a fixed size.")
        super().__init__(space, count, spaces.flatdim(self._seen), _policy_actions(name, self._acted))
        self.horizon = (first.spec and first.spec.max_episode_steps) or UNLIMITED_STEPS
        self._threshold = success_threshold(first, settings.success_return)
        self._observation = np.zeros((count, spaces.flatdim(self._seen)), np.float32)
        self._return, self._reported = np.zeros(count), np.full(count, np.nan)

    def set_draws(self, draws: Draws) -> None:
        super().set_draws(draws)
        for row, env in enumerate(self._envs):
            set_attributes(env, draws.row(row))

    def close_extras(self, **kwargs: object) -> None:
        for env in self._envs:
            env.close()

    def _begin(self, rows: Array, seed: int | None) -> Array:
        for row in rows:
            observation, _ = self._envs[row].reset(seed=int(self.np_random.integers(2**31)))
            self._observation[row] = np.asarray(spaces.flatten(self._seen, observation))
        self._return[rows], self._reported[rows] = 0, np.nan
        return self._observation.copy()

    def _advance(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        reward = np.zeros(self.num_envs)
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        native = self._native(actions)
        for row in np.flatnonzero(self.live):
            observation, reward[row], terminated[row], truncated[row], info = self._envs[row].step(native[row])
            self._observation[row] = np.asarray(spaces.flatten(self._seen, observation))
            self._reported[row] = np.fmax(self._reported[row], reported_success(info))
        blown = ~(np.isfinite(self._observation).all(1) & np.isfinite(reward))
        self._observation[blown] = reward[blown] = 0
        self._return += reward
        over = terminated | truncated | blown
        success = self._reported if self._threshold is None else self._return >= self._threshold
        self.success[over], self.blown[over] = np.where(blown, 0, success)[over], blown[over]
        return self._observation.copy(), reward, terminated | blown, truncated

    def _native(self, actions: Array) -> Any:
        space: Any = self._acted
        actions = actions.reshape(len(actions), *space.shape)
        if isinstance(space, spaces.Box):
            if space.is_bounded():
                actions = space.low + (actions + 1) / 2 * (space.high - space.low)
            return np.clip(actions, space.low, space.high).astype(space.dtype)
        return (actions + getattr(space, "start", 0)).astype(space.dtype)


def require_attributes(env: gymnasium.Env[Any, Any], name: str, space: Space) -> None:
    attributes = {
        k: v for k, v in (vars(type(env.unwrapped)) | vars(env.unwrapped)).items() if isinstance(v, numbers.Real)
    }
    for parameter in space.names:
        choose(f"attribute of {name}", parameter, attributes)


def set_attributes(env: gymnasium.Env[Any, Any], values: dict[str, float]) -> None:
    for name, value in values.items():
        setattr(env.unwrapped, name, value)


def success_threshold(env: gymnasium.Env[Any, Any], given: float | None) -> float | None:
    return env.spec.reward_threshold if given is None and env.spec else given


def reported_success(info: dict[str, Any]) -> float:
    return info.get("success", info.get("is_success", np.nan))


def _make(name: str, settings: GymSettings) -> gymnasium.Env[Any, Any]:
    try:
        env = gymnasium.make(name, max_episode_steps=settings.max_steps, disable_env_checker=True)
    except (gymnasium.error.Error, ImportError, ValueError) as error:
        raise InputError(f"Gymnasium cannot make {name!r}. Check the name and its package. {error}") from None
    if env.spec is None or env.spec.max_episode_steps is None:
        return gymnasium.wrappers.TimeLimit(env, UNLIMITED_STEPS)
    return env


def _is_image(space: gymnasium.Space[Any]) -> bool:
    """Bytes, as height by width, or by up to four channels as well."""
    if not (isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) in (2, 3)):
        return False
    return min(space.shape[:2]) >= SMALLEST_IMAGE and math.prod(space.shape[2:]) <= 4


def _shrunk(env: gymnasium.Env[Any, Any], most: int) -> gymnasium.Env[Any, Any]:
    """Its images as (H, W, C), from 0 to 1."""
    # Only now, because it is slow to load.
    import cv2

    shape: Any = env.observation_space.shape
    height, width = (max(round(side * min(most / max(shape[:2]), 1)), 1) for side in shape[:2])
    space = spaces.Box(0, 1, (height, width, math.prod(shape[2:])))

    def shrink(image: Array) -> Array:
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA).reshape(space.shape) / np.float32(255)

    return gymnasium.wrappers.TransformObservation(env, shrink, space)


def _policy_actions(name: str, space: gymnasium.Space[Any]) -> spaces.Box | spaces.MultiDiscrete:
    match space:
        case spaces.Box():
            return spaces.Box(-1, 1, (spaces.flatdim(space),))
        case spaces.Discrete():
            return spaces.MultiDiscrete([int(space.n)])
        case spaces.MultiDiscrete():
            return spaces.MultiDiscrete(space.nvec.ravel())
        case spaces.MultiBinary():
            return spaces.MultiDiscrete([2] * spaces.flatdim(space))
    raise InputError(f"{name} acts in {space}. Wrap it to act in a Box or a discrete space.")
