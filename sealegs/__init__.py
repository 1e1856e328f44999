"""Train an arm policy in randomized simulation; let it find its feet on the arm in a few tries."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from curriculum.errors import InputError, RobotFault

if TYPE_CHECKING:
    from sealegs.catalogue import available
    from sealegs.deployment import deploy, simulate
    from sealegs.evaluation import evaluate
    from sealegs.inspection import Understood, robot
    from sealegs.reporting import report
    from sealegs.scores import Scores
    from sealegs.training import Trained, train
    from sealegs.walkthrough import demo
    from sim.tasks.base import Command, Measured, Task, Verdict

__version__ = "0.1.0"
__all__ = [
    "Command",
    "InputError",
    "Measured",
    "RobotFault",
    "Scores",
    "Task",
    "Trained",
    "Understood",
    "Verdict",
    "available",
    "demo",
    "deploy",
    "evaluate",
    "report",
    "robot",
    "simulate",
    "train",
]

# Loaded on first use, so that `sealegs --help` does not wait for torch and the engines.
_MODULES = {
    "sealegs.catalogue": ("available",),
    "sealegs.deployment": ("deploy", "simulate"),
    "sealegs.evaluation": ("evaluate",),
    "sealegs.inspection": ("Understood", "robot"),
    "sealegs.reporting": ("report",),
    "sealegs.scores": ("Scores",),
    "sealegs.training": ("Trained", "train"),
    "sealegs.walkthrough": ("demo",),
    "sim.tasks.base": ("Command", "Measured", "Task", "Verdict"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'sealegs' has no attribute {name!r}")


for _task in ("slide", "track", "push", "pick"):
    gymnasium.register(f"sealegs/{_task.title()}-v0", "sim.envs.single:SingleArmEnv", kwargs={"task": _task})
