"""The newest joint positions and object pose, and how old they are."""

import math
from collections.abc import Sequence

import numpy as np

from curriculum.space import Array


class Sensors:
    """Joints are matched by name. Age goes by arrival, because drivers' stamps cannot be trusted."""

    def __init__(self, joints: Sequence[str], frame: str) -> None:
        self._index, self._frame = {name: j for j, name in enumerate(joints)}, frame
        self.q = np.full(len(joints), np.nan)
        """(J,) rad."""
        self.arrived = np.full(len(joints), -math.inf)
        """(J,) s."""
        self.object_pose = np.full(7, np.nan)
        self.object_arrived = -math.inf
        self.problem: str | None = None
        """Something heard that the arm must not run on."""

    def hear_joints(self, names: Sequence[str], positions: Sequence[float], now: float) -> None:
        for name, position in zip(names, positions, strict=False):
            if name not in self._index:
                continue
            if math.isfinite(position):
                self.q[self._index[name]], self.arrived[self._index[name]] = position, now
            else:
                self.problem = f"The position of {name} is {position}. Check the arm's driver."

    def hear_object(self, frame: str, pose: Sequence[float], now: float) -> None:
        if frame.lstrip("/") != self._frame:
            self.problem = f"The object's pose is in the frame {frame!r}. Publish it in {self._frame!r}."
        elif all(map(math.isfinite, pose)):
            self.object_pose[:], self.object_arrived = pose, now

    def silent(self, since: float) -> list[str]:
        """The joints that have not been heard from since that time."""
        late: Array = self.arrived < since
        return [name for name, j in self._index.items() if late[j]]
