"""Train an arm policy in randomized simulation; let it find its feet on the arm in a few tries."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from curriculum.errors import InputError, RobotFault

if TYPE_CHECKING:
    from sealegs.catalogue import available
    from sealegs.deployment import deploy, simulate
    from sealegs.evaluation import evaluate
    from sealegs.reporting import report
    from sealegs.scores import Scores
    from sealegs.training import Trained, train
    from sealegs.walkthrough import demo

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "RobotFault",
    "Scores",
    "Trained",
    "available",
    "demo",
    "deploy",
    "evaluate",
    "report",
    "simulate",
    "train",
]

# Loaded on first use, so that `sealegs --help` does not wait for torch and the engines.
_MODULES = {
    "available": "catalogue",
    "deploy": "deployment",
    "simulate": "deployment",
    "evaluate": "evaluation",
    "report": "reporting",
    "Scores": "scores",
    "Trained": "training",
    "train": "training",
    "demo": "walkthrough",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sealegs' has no attribute {name!r}")
    return getattr(import_module(f"sealegs.{_MODULES[name]}"), name)


gymnasium.register("sealegs/Slide-v0", "sim.envs.single:SingleArmEnv", kwargs={"task": "slide"})
