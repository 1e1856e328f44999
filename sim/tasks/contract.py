"""Load a user's own task, and try any task out before it meets an arm."""

import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from inspect import isabstract
from pathlib import Path

import numpy as np

from curriculum.errors import InputError, choose
from curriculum.space import Array
from sim.rig import TASK_PARAMETERS, Rig
from sim.tasks.base import Measured, Task

ROWS = 5


def own_task(name: str) -> tuple[Path, str] | None:
    """The file and the class of a name such as `my_task.py:MyTask`."""
    file, _, kind = name.rpartition(":")
    return (Path(file).expanduser(), kind) if file.endswith(".py") and not name.startswith("gym:") else None


def same_task(name: str, other: str) -> bool:
    """A user's own task goes by its class, because its file may have moved."""
    own, others = own_task(name), own_task(other)
    return own[1] == others[1] if own and others else name == other


def load_task(file: Path, name: str) -> type[Task]:
    """This runs the file."""
    if not file.is_file():
        raise InputError(f"There is no task file {file}. Check the path.")
    kind = choose(f"task in {file}", name, _tasks_in(file.resolve(), file.read_bytes()))
    if isabstract(kind):
        raise InputError(f"The task {name} must define {' and '.join(sorted(kind.__abstractmethods__))}. Add that.")
    for parameter in kind.ranges:
        choose(f"parameter in {name}.ranges", parameter, TASK_PARAMETERS)
    return kind


@cache
def _tasks_in(file: Path, contents: bytes) -> dict[str, type[Task]]:
    """`contents` is only there so that an edited file is run again."""
    with blamed(file.name):
        names = runpy.run_path(str(file), run_name=file.stem)
    return {k: v for k, v in names.items() if isinstance(v, type) and issubclass(v, Task) and v is not Task}


@contextmanager
def blamed(task: str) -> Iterator[None]:
    """Tell an error in a task's own code in one message, with its place."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not frame.filename.startswith(("<", str(Path(__file__).parents[1])))]
        own = [frame for frame in own if "site-packages" not in frame.filename and "contextlib" not in frame.filename]
        place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise InputError(f"The task {task} fails{place}: {type(error).__name__}: {error}. Mend it.") from error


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

    with blamed(name):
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
