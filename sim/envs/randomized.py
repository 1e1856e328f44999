"""The curricula for people with an environment and a trainer of their own."""

from collections.abc import Callable, Mapping
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from curriculum.base import Outcomes
from curriculum.errors import at_least
from curriculum.registry import CurriculumSettings, make_curriculum
from curriculum.settings import parse
from curriculum.space import Array, Draws, Parameter, Ranges, Space
from sim.envs.gym import reported_success, require_attributes, set_attributes, success_threshold

Env = gymnasium.Env[Any, Any]


class _ScheduleSettings(CurriculumSettings):
    ranges: Ranges


class Schedule:
    """A curriculum over named ranges. Environments in one process may share it, and then pool their evidence."""

    def __init__(
        self,
        ranges: Mapping[str, tuple[float, float]],
        curriculum: str = "adr",
        *,
        episodes: int = 1,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        """A draw holds for `episodes` episodes. `settings` are a config's `adr`, `doraemon` and `meta_adr`."""
        at_least("episodes", episodes, 1)
        at_least("seed", seed, 0)
        given = parse(_ScheduleSettings, settings | {"ranges": dict(ranges), "curriculum": curriculum}, "")
        self.space = Space(tuple(Parameter(name, *ends) for name, ends in given.ranges.items()))
        self.episodes, self._rng = episodes, np.random.default_rng(seed)
        self._curriculum = make_curriculum(self.space, given, adapts=episodes > 1)

    def ranges(self) -> Ranges:
        """As they now are."""
        return self._curriculum.ranges()

    def metrics(self) -> dict[str, float]:
        """`entropy` and `width`, which are 0 and 1 at the full ranges."""
        return self._curriculum.metrics()

    def state(self) -> dict[str, Any]:
        """Plain JSON data, to keep with a checkpoint."""
        return {"curriculum": self._curriculum.state(), "random": self._rng.bit_generator.state}

    def load_state(self, state: dict[str, Any]) -> None:
        self._curriculum.load_state(state["curriculum"])
        self._rng.bit_generator.state = state["random"]

    def _draw(self, own: np.random.Generator) -> Draws:
        # With the environment's own stream, or copies in other processes would all draw the same.
        return self._curriculum.sample(np.random.default_rng([self._rng.integers(2**63), own.integers(2**63)]), 1)

    def _hear(self, draw: Draws, success: float, first: Array, last: Array) -> None:
        self._curriculum.update(Outcomes(draw, np.array([success], float), first[None], last[None]))


class Randomized(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Draws an environment's parameters from a `Schedule` before each trial, and tells it how the trial went.

    `apply(env, values)` sets them; by default they are attributes of the unwrapped environment. An episode succeeds
    with a return of `success_return` or the registered threshold, or else if `info` has `success` or `is_success`.
    """

    def __init__(
        self,
        env: Env,
        schedule: Schedule,
        apply: Callable[[Env, dict[str, float]], None] | None = None,
        success_return: float | None = None,
    ) -> None:
        super().__init__(env)
        if apply is None:
            require_attributes(env, type(env.unwrapped).__name__, schedule.space)
        self.schedule, self._apply = schedule, apply or set_attributes
        self._threshold, self._summaries = success_threshold(env, success_return), list[Array]()
        self._own = np.random.default_rng()
        self.parameters: dict[str, float] = {}
        """Those of the present trial."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._own, self._summaries = np.random.default_rng(seed), []
        if not self._summaries:
            self._draw = self.schedule._draw(self._own)
            self.parameters = self._draw.row(0)
        self._apply(self.env, self.parameters)
        self._return, self._length, self._reported = 0.0, 0, np.nan
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = result = self.env.step(action)
        self._return, self._length = self._return + float(reward), self._length + 1
        self._reported = np.fmax(self._reported, reported_success(info))
        if terminated or truncated:
            seen = np.asarray(gymnasium.spaces.flatten(self.observation_space, observation), float)
            self._summaries.append(np.append(seen, (self._return, self._length)))
            if len(self._summaries) == self.schedule.episodes:
                success = self._reported if self._threshold is None else self._return >= self._threshold
                self.schedule._hear(self._draw, success, self._summaries[0], self._summaries[-1])
                self._summaries = []
        return result
