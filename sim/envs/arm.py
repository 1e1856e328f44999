"""An arm task on any plant. Everything between a sensor and a joint target happens here, once."""

import numpy as np
from gymnasium.spaces import Box

from curriculum.meta_env import MetaEnv
from curriculum.space import Array, Draws, Space
from sim.plant import Plant, Reading
from sim.rig import Rig
from sim.tasks.base import Measured, Task


class ArmEnv(MetaEnv):
    def __init__(self, task: Task, rig: Rig, space: Space, plant: Plant) -> None:
        super().__init__(space, plant.count, task.observation_size, Box(-1, 1, (task.action_size,)))
        self.task, self.rig, self.plant = task, rig, plant
        self.exploration = task.exploration
        self._step = np.zeros(plant.count, int)
        self._tool = np.zeros((plant.count, 3, 4))
        self._target = np.tile(rig.home, (plant.count, 1))
        self._notes = np.zeros(plant.count, task.notes)

    def set_draws(self, draws: Draws) -> None:
        super().set_draws(draws)
        self.plant.set_draws(draws)

    def snapshot(self) -> dict[str, Array]:
        return {"q": self._reading.q, "object": self._reading.object_pose, "goal": self._notes["goal"].copy()}

    def close_extras(self, **kwargs: object) -> None:
        self.plant.close()

    def _deciding(self) -> Array:
        return self.live & self.task.deciding(self._step)

    def _begin(self, rows: Array, seed: int | None) -> Array:
        self._step[rows], self._target[rows] = 0, self.rig.home
        self._measure(self.plant.reset(rows, seed))
        self._notes[rows] = self.task.begin(self._now.object_pose[rows], self.np_random)
        return self.task.observe(self._notes, self._now)

    def _advance(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        poses, moving = self.task.control(self._notes, self._now, np.minimum(np.maximum(actions, -1.0, dtype=float), 1))
        moving = moving & self.live
        # From the last command, not the encoders: their lag and noise would bend the path.
        self.rig.chain.toward(self._reading.sent, poses, moving, self._target)
        self._step += self.live
        self._measure(self.plant.step(self._target, self.live))

        verdict, blown = self.task.judge(self._notes, self._now), self._reading.blown
        over = (verdict.over | blown) & self.live
        if over.any():
            self.success[over] = (verdict.success & ~blown)[over]
            self.error[over], self.blown[over] = verdict.error[over], blown[over]
        # The time limit is part of the job and of the observation, so nothing is truncated.
        return self.task.observe(self._notes, self._now), verdict.reward, over, np.zeros_like(over)

    def _measure(self, reading: Reading) -> None:
        self._reading = reading
        self.rig.chain.tool(reading.q, self.live, self._tool)
        self._now = Measured(self.live, self._step, self._tool, reading.object_pose)
