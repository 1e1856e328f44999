"""Train an arm policy in randomized simulation; let it find its feet on the arm in a few tries."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from curriculum.errors import InputError, RobotFault

if TYPE_CHECKING:
    from sealegs.calibration import Calibrated, calibrate
    from sealegs.cameras.calibrating import Surveyed, calibrate_lens, locate_camera
    from sealegs.cameras.sheets import print_markers
    from sealegs.catalogue import available
    from sealegs.checking import Checked, check
    from sealegs.deployment import connect, deploy
    from sealegs.evaluation import evaluate
    from sealegs.excitation import Excited, excite
    from sealegs.exporting import Exported, export
    from sealegs.hil_suite import HilReport, hil
    from sealegs.inspection import Understood, robot
    from sealegs.jogging import jog
    from sealegs.reporting import report
    from sealegs.reporting.comparison import Comparison, compare
    from sealegs.scores import Scores
    from sealegs.session import Result, Session
    from sealegs.several_seeds import train_seeds
    from sealegs.simulation import SimulatedArm, simulate
    from sealegs.training import Trained, train
    from sealegs.walkthrough import demo
    from sim.envs.randomized import Randomized, Schedule
    from sim.tasks.base import Command, Measured, Task, Verdict

__version__ = "0.1.0"
__all__ = [
    "Calibrated",
    "Checked",
    "Command",
    "Comparison",
    "Excited",
    "Exported",
    "HilReport",
    "InputError",
    "Measured",
    "Randomized",
    "Result",
    "RobotFault",
    "Schedule",
    "Scores",
    "Session",
    "SimulatedArm",
    "Surveyed",
    "Task",
    "Trained",
    "Understood",
    "Verdict",
    "available",
    "calibrate",
    "calibrate_lens",
    "check",
    "compare",
    "connect",
    "demo",
    "deploy",
    "evaluate",
    "excite",
    "export",
    "hil",
    "jog",
    "locate_camera",
    "print_markers",
    "report",
    "robot",
    "simulate",
    "train",
    "train_seeds",
]

# Loaded on first use, so that `sealegs --help` does not wait for torch and the engines.
_MODULES = {
    "sealegs.calibration": ("Calibrated", "calibrate"),
    "sealegs.cameras.calibrating": ("Surveyed", "calibrate_lens", "locate_camera"),
    "sealegs.cameras.sheets": ("print_markers",),
    "sealegs.catalogue": ("available",),
    "sealegs.checking": ("Checked", "check"),
    "sealegs.deployment": ("connect", "deploy"),
    "sealegs.evaluation": ("evaluate",),
    "sealegs.excitation": ("Excited", "excite"),
    "sealegs.exporting": ("Exported", "export"),
    "sealegs.hil_suite": ("HilReport", "hil"),
    "sealegs.inspection": ("Understood", "robot"),
    "sealegs.jogging": ("jog",),
    "sealegs.reporting": ("report",),
    "sealegs.reporting.comparison": ("Comparison", "compare"),
    "sealegs.scores": ("Scores",),
    "sealegs.session": ("Result", "Session"),
    "sealegs.several_seeds": ("train_seeds",),
    "sealegs.simulation": ("SimulatedArm", "simulate"),
    "sealegs.training": ("Trained", "train"),
    "sealegs.walkthrough": ("demo",),
    "sim.envs.randomized": ("Randomized", "Schedule"),
    "sim.tasks.base": ("Command", "Measured", "Task", "Verdict"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'sealegs' has no attribute {name!r}")


for _task in ("slide", "track", "push", "pick"):
    gymnasium.register(f"sealegs/{_task.title()}-v0", "sim.envs.single:SingleArmEnv", kwargs={"task": _task})
