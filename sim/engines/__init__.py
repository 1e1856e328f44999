"""Physics engines behind one interface. Each is imported only when it is asked for."""

from importlib import import_module

from curriculum.errors import choose
from curriculum.space import Space
from sim.engines.base import Engine
from sim.rig import Rig

ENGINES = {"mujoco": ("mujoco_batch", "MujocoEngine"), "pybullet": ("bullet", "BulletEngine")}


def make_engine(name: str, rig: Rig, space: Space, count: int, period: float | None = None) -> Engine:
    """Without a period, one step is one physics step."""
    module, kind = choose("engine", name, ENGINES)
    return getattr(import_module(f"{__name__}.{module}"), kind)(rig, space, count, period)
