"""Physics engines behind one interface. Each is imported only when it is asked for."""

from importlib import import_module
from typing import Protocol

from curriculum.errors import choose
from curriculum.space import Array, Draws, Space
from sim.rig import Rig

ENGINES = {"mujoco": ("mujoco_batch", "MujocoEngine"), "pybullet": ("bullet", "BulletEngine")}


class Engine(Protocol):
    """N arms with position servos, each with an object on a table. It applies no limits and no noise."""

    period: float
    """Seconds that one `step` advances."""

    @property
    def q(self) -> Array:
        """(N, J) rad."""

    @property
    def object_pose(self) -> Array:
        """(N, 7): position in metres, then a quaternion x, y, z, w; root frame."""

    def set_draws(self, draws: Draws) -> None: ...

    def reset(self, rows: Array, q: Array) -> None:
        """For M row indices, put the arm at rest at q (J,). `place_object` must follow."""

    def place_object(self, rows: Array, position: Array) -> None:
        """For M row indices, stand the object at rest at position (M, 3)."""

    def step(self, command: Array, active: Array) -> Array:
        """Advance the active (N,) rows a period, as their commands ramp to command (N, J) rad.

        Returns (N,), true where the simulation blew up.
        """

    def close(self) -> None: ...


def make_engine(name: str, rig: Rig, space: Space, count: int, period: float | None = None) -> Engine:
    """Without a period, one step is one physics step."""
    module, kind = choose("engine", name, ENGINES)
    return getattr(import_module(f"{__name__}.{module}"), kind)(rig, space, count, period)
