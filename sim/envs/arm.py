"""An arm task on any plant. Everything between a sensor and a joint target happens here, once."""

from dataclasses import replace

import numpy as np
from gymnasium.spaces import Box

from curriculum.meta_env import MetaEnv
from curriculum.space import Array, Draws, Space
from sim.plant import Plant, Reading
from sim.rig import Rig
from sim.tasks.base import Measured, Task, Verdict
from sim.tasks.contract import observation_size

REVERSAL = 0.002
"""Radians of a joint's motion over which backlash is taken up, so that its target does not jump."""
FRESH = 0.1
"""Seconds. An older pose ends no episode: a hidden object would seem to be at rest."""


def onlooker(task: Task, rig: Rig, q: Array, sent: Array, places: Array, starts: Array) -> Array:
    """(M, 12), from joints and their targets (M, J), and where the object is and was at first (M, 3).

    At full scale in the work's frame: the tool, its target from there, the object, and its travel.
    """
    tool, aim = (task.within(rig.chain.frames(np.array(each))[:, -1, :, 3]) for each in (q, sent))
    place, start = task.within(places), task.within(starts)
    return np.hstack([tool, aim - tool, place, place - start]).astype(np.float32)


class ArmEnv(MetaEnv):
    shown_size = 12

    def __init__(self, task: Task, rig: Rig, space: Space, plant: Plant) -> None:
        super().__init__(space, plant.count, observation_size(task, rig), Box(-1, 1, (task.action_size,)))
        self.task, self.rig, self.plant = task, rig, plant
        self.exploration, self.discount = task.exploration, task.discount
        self.horizon = -(-task.horizon // task.decision_steps)
        self._step = np.zeros(plant.count, int)
        self._tool = np.zeros((plant.count, 3, 4))
        self._action = np.zeros((plant.count, task.action_size))
        self._target = np.tile(rig.home, (plant.count, 1))
        # For each joint: which side of its play it bears on, -1 to 1, and the radians added to its target for that.
        self._side, self._taken_up = np.zeros((2, *self._target.shape))
        self._notes = np.zeros(plant.count, task.notes)
        self._true_notes, self._starts = self._notes.copy(), np.zeros((plant.count, 3))

    def set_draws(self, draws: Draws) -> None:
        super().set_draws(draws)
        self.plant.set_draws(draws)

    def expert(self, observation: Array, draws: Draws) -> Array | None:
        return self.task.expert(observation, {name: draws[name] for name in draws.names})

    def action_set(self) -> Array:
        return np.array(self.task.action_set) if self.task.action_set else super().action_set()

    def shown(self, observation: Array) -> Array:
        reading = self._reading
        places = reading.object_pose[:, :3] if self.rig.scene.object else 0 * self._starts
        return onlooker(self.task, self.rig, reading.q, reading.sent, places, self._starts)

    def snapshot(self) -> dict[str, Array]:
        reading = self._reading
        return {
            "q": reading.q,
            "opening": reading.opening,
            "object": reading.object_pose if reading.truth is None else reading.truth,
            "goal": self._notes["goal"].copy(),
        }

    def close_extras(self, **kwargs: object) -> None:
        self.plant.close()

    def _deciding(self) -> Array:
        self._decides = self.live & (self._step % self.task.decision_steps == 0)
        return self._decides

    def _begin(self, rows: Array, seed: int | None) -> Array:
        self._measure(self.plant.reset(rows, seed))
        self._step[rows], self._side[rows], self._taken_up[rows] = 0, 0, 0
        self._target[rows] = self._reading.sent[rows]
        self._notes[rows] = self.task.begin(self._now.object_pose[rows], self.np_random)
        self._true_notes[rows] = self._notes[rows]
        if self.rig.scene.object:
            self._starts[rows] = self._now.object_pose[rows, :3]
        return self._observe()

    def _advance(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        if len(rows := self._decides.nonzero()[0]):
            self._action[rows] = np.clip(actions[rows], -1, 1)
        command = self.task.control(self._notes, self._now, self._action)
        moving = self.live if command.moving is None else command.moving & self.live
        # From the last command, not the encoders: their lag and noise would bend the path.
        start, target = self._reading.sent, self._target
        if command.slack is not None:
            start, before = start - self._taken_up, target.copy()
        self.rig.chain.toward(start, command.poses, moving, target, self.rig.home, self.task.lean)
        if command.slack is not None:
            self._side = np.clip(self._side + (target - before) / REVERSAL, -1, 1)
            self._taken_up = self._side * self.rig.turns * command.slack[:, None] / 2
            target = target + self._taken_up
        self._step += self.live
        self._measure(self.plant.step(target, self.live, command.grip))

        reading = self._reading
        true = None if reading.truth is None else self._judge_truth(reading.truth)
        verdict, failed = self.task.judge(self._notes, self._now), reading.blown
        over = verdict.over if reading.unseen is None else verdict.over & (reading.unseen < FRESH)
        if reading.lost is not None:
            failed = failed | reading.lost
        over = (over | failed | (self._step >= self.task.horizon)) & self.live
        if len(rows := over.nonzero()[0]):
            self.success[rows] = (true or verdict).success[rows] & ~failed[rows]
            self.error[rows], self.blown[rows] = (true or verdict).error[rows], reading.blown[rows]
            if true:
                self.sensed = np.full((2, len(over)), np.nan) if self.sensed is None else self.sensed.copy()
                self.sensed[:, rows] = verdict.success[rows] & ~failed[rows], verdict.error[rows]
            if len(rows) == np.count_nonzero(self.live):
                self.plant.rest()
        # The time limit is part of the job, so nothing is truncated.
        return self._observe(), verdict.reward, over, np.zeros(len(over), bool)

    def _judge_truth(self, pose: Array) -> Verdict:
        """On notes of its own, so that the true pose reaches no command."""
        notes, self._true_notes = self._true_notes, self._notes.copy()
        for name in self.task.watched:
            self._true_notes[name] = notes[name]
        return self.task.judge(self._true_notes, replace(self._now, object_pose=pose))

    def _observe(self) -> Array:
        return np.asarray(self.task.observe(self._notes, self._now), np.float32)

    def _measure(self, reading: Reading) -> None:
        self._reading = reading
        self.rig.chain.tool(reading.q, self.live, self._tool)
        self._now = Measured(
            self.live, self._step, self._tool, reading.object_pose, reading.q, reading.sent, reading.opening
        )
