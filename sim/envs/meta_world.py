"""Meta-World's ML1, ML10 and ML45, through its official package and with its split of goals and tasks."""

import os
import pickle
import signal
from functools import cache, partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AsyncVectorEnv, AutoresetMode

from curriculum.errors import InputError, choose
from curriculum.meta_env import MetaEnv
from curriculum.space import Array, Draws, Parameter, Space

TEST_GOALS = 40
"""Of each held-out task."""
OBSERVATIONS, ACTIONS, PLACES = 39, 4, 6
"""The last is the most numbers that place a task's objects and goal."""


@cache
def benchmark(name: str) -> Any:
    """`ml10`, `ml45` or `ml1:TASK`. Every run has the same goals."""
    try:
        import metaworld
    except ImportError:
        raise InputError("This task needs Meta-World: pip install --no-deps metaworld==3.1.2 imageio") from None
    if name.startswith("ml1:"):
        tasks = {each.removesuffix("-v3"): each for each in metaworld.ML1.ENV_NAMES}
        return metaworld.ML1(choose("Meta-World task", name[4:].removesuffix("-v3"), tasks), seed=0)
    return getattr(metaworld, name.upper())(seed=0)


class _Slot(gymnasium.Env[Array, Array]):
    """One process's environment, which can turn into any of the benchmark's."""

    observation_space = Box(-np.inf, np.inf, (OBSERVATIONS,), np.float64)
    action_space = Box(-1, 1, (ACTIONS,))
    task: Any = None
    _env: Any = None

    def __init__(self, parent: int) -> None:
        # Only the parent answers Ctrl-C. It then ends the others, which must go without a traceback.
        if os.getpid() != parent:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        # The package pickles its own tasks, in this process's parent. No file is read.
        if type(self._env) is not (kind := pickle.loads(self.task.data)["env_cls"]):
            self._env = kind()
        self._env.set_task(self.task)
        return self._env.reset()

    def step(self, action: Array) -> Any:
        *outcome, info = self._env.step(action)
        return *outcome, {"success": float(info["success"])}


class MetaWorld(MetaEnv):
    """`goal` chooses among the training tasks and goals. With no parameter, trials take the held-out ones in turn."""

    SPACE = Space((Parameter("goal", 0, 1, valid=(0, 1)),))
    horizon, discount = 500, 0.95

    def __init__(self, name: str, space: Space, count: int) -> None:
        super().__init__(space, count, OBSERVATIONS, Box(-1, 1, (ACTIONS,)))
        chosen = benchmark(name)
        tasks, kinds = (chosen.train_tasks, chosen.train_classes) if space else (chosen.test_tasks, chosen.test_classes)
        by_kind = [[task for task in tasks if task.env_name == kind][: None if space else TEST_GOALS] for kind in kinds]
        # The kinds take turns, so that any number of trials has about as many of each.
        self._tasks = [task for group in zip(*by_kind, strict=True) for task in group]
        self._truth, self._taken = _truth(self._tasks, len(kinds)), 0
        self._slots = AsyncVectorEnv([partial(_Slot, os.getpid())] * count, autoreset_mode=AutoresetMode.DISABLED)
        self._assign(np.zeros(count, int))

    @property
    def hidden(self) -> Array:
        return self._truth[self._chosen]

    def set_draws(self, draws: Draws) -> None:
        super().set_draws(draws)
        total, turn = len(self._tasks), self._taken + np.arange(self.num_envs)
        self._assign(np.minimum(draws["goal"] * total, total - 1).astype(int) if self.space else turn % total)
        self._taken += self.num_envs

    def close_extras(self, **kwargs: object) -> None:
        self._slots.close(terminate=True)

    def _assign(self, chosen: Array) -> None:
        self._chosen = chosen
        self._slots.set_attr("task", [self._tasks[index] for index in chosen])

    def _begin(self, rows: Array, seed: int | None) -> Array:
        # All episodes are as long, so all slots begin together.
        self.success[:] = 0
        return self._slots.reset()[0].astype(np.float32)

    def _advance(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        observation, reward, terminated, truncated, info = self._slots.step(np.clip(actions, -1, 1, dtype=np.float32))
        self.success = np.maximum(self.success, info["success"])
        return observation.astype(np.float32), reward, terminated, truncated


def _truth(tasks: list[Any], kinds: int) -> Array:
    """(tasks, P): where each has its objects and goal, -1 to 1 within its kind; and which kind it is."""
    places = [pickle.loads(task.data)["rand_vec"] for task in tasks]
    padded = np.array([np.pad(each, (0, PLACES - len(each))) for each in places]).reshape(-1, kinds, PLACES)
    scaled = (2 * padded - padded.min(0) - padded.max(0)) / np.maximum(np.ptp(padded, 0), 1e-3)
    kind = np.tile(np.eye(kinds)[:, : kinds * (kinds > 1)], (len(padded), 1))
    return np.hstack([scaled.reshape(-1, PLACES), kind]).astype(np.float32)
