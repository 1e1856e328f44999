"""Load a user's own task, and try any task out before it meets an arm."""

from pathlib import Path

import numpy as np

from curriculum.errors import InputError, choose
from curriculum.own_code import blamed, load_class
from curriculum.space import Array
from sim.rig import TASK_PARAMETERS, Rig
from sim.tasks.base import Measured, Task

ROWS = 5


def load_task(file: Path, name: str) -> type[Task]:
    """This runs the file."""
    kind = load_class("task", Task, file, name)
    for parameter in kind.ranges:
        choose(f"parameter in {name}.ranges", parameter, TASK_PARAMETERS)
    return kind


def observation_size(task: Task, rig: Rig) -> int:
    """Found by one step on arms that stand at the start. It also checks the shapes of what the task returns."""
    name, q = type(task).__name__, np.tile(rig.home, (ROWS, 1))

    def check(what: str, value: Array, *shape: int) -> None:
        if np.shape(value) != (ROWS, *shape) or not np.isfinite(value).all():
            wanted = ", ".join(map(str, ("N", *shape)))
            raise InputError(
                f"In the task {name}, {what} must be finite and of shape ({wanted}). "
                f"For N = {ROWS} it has shape {np.shape(value)}."
            )

    with blamed(f"task {name}"):
        rng, pose = np.random.default_rng(0), np.tile([0, 0, rig.scene.table.height, 0, 0, 0, 1.0], (ROWS, 1))
        pose[:, :2] = task.place_object(rng, ROWS)[:, :2]
        tool = rig.chain.frames(q)[:, -1].copy()
        now = Measured(np.ones(ROWS, bool), np.zeros(ROWS, int), tool, pose, q, q, np.zeros(ROWS))
        notes = task.begin(pose, rng)
        check("the goal", notes["goal"], 3)
        observation = task.observe(notes, now)
        check("the observation", observation, np.shape(observation)[-1])
        check("the command's poses", task.control(notes, now, np.zeros((ROWS, task.action_size))).poses, 3, 4)
        verdict = task.judge(notes, now)
        for field, value in vars(verdict).items():
            check(f"the verdict's {field}", value)
        if verdict.over.dtype != bool or verdict.success.dtype != bool:
            raise InputError(f"In the task {name}, the verdict's `over` and `success` must be arrays of bool.")
    return int(observation.shape[1])
