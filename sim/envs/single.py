"""An arm task as one ordinary Gymnasium environment, for other people's trainers."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from curriculum.meta_env import Info
from curriculum.settings import parse
from curriculum.space import Array
from sim.world import World, WorldSettings


class SingleArmEnv(gymnasium.Env[Array, Array]):
    """Each reset draws new hidden parameters over the full ranges, unless `options={"keep_draw": True}`."""

    def __init__(
        self,
        task: str,
        engine: str = "mujoco",
        ranges: Mapping[str, tuple[float, float]] | None = None,
        **settings: Any,
    ) -> None:
        """`settings` are a config's keys for the arm and the scene."""
        world = World.create(parse(WorldSettings, settings | {"task": task}, ""))
        self._env = world.make_env(world.space(ranges or {}), 1, engine)
        self.observation_space = self._env.single_observation_space
        self.action_space = self._env.single_action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        if not (options or {}).get("keep_draw"):
            self._env.set_draws(self._env.space.sample(self.np_random, 1))
        observation, info = self._env.reset(seed=int(self.np_random.integers(2**63)))
        return observation[0], {"deciding": bool(info["deciding"][0])}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, Info]:
        observation, reward, _, _, batch = self._env.step(np.asarray(action)[None])
        over = not self._env.live[0]
        info: Info = {"deciding": bool(batch["deciding"][0])}
        if over:
            info |= {"is_success": bool(batch["success"][0]), "error": float(batch["error"][0])}
        return observation[0], float(reward[0]), over, False, info

    def close(self) -> None:
        self._env.close()
