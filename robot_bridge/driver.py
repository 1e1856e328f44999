"""What carries states and commands: ros2_control, or a class of the user's own."""

import runpy
import sys
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from curriculum.errors import InputError, RobotFault, choose
from curriculum.own_code import own_class
from robot_bridge.findings import Finding
from robot_bridge.grip import Grip
from robot_bridge.sensors import Sensors
from robot_bridge.wiring import Wiring

METHODS = ("connect", "read", "write", "close")
OBJECT = "object"
"""In what `read` returns: the object's pose."""


class Driver(Protocol):
    source: str
    """Where states come from, to end a sentence."""

    def advice(self) -> str:
        """What to do when none come."""

    def findings(self, now: float) -> Iterator[Finding]:
        """About the way that commands take."""

    def poll(self, now: float) -> None:
        """Give the sensors what has come. Raises `RobotFault` if the arm must stop."""

    def engage(self) -> bool:
        """Open the way for commands. Call it until it is true."""

    def write(self, positions: Mapping[str, float], grip: Grip) -> None:
        """The arm's positions, by the driver's names and in its values."""

    def close(self) -> None: ...


class OwnDriver:
    """`interface: FILE.py:CLASS`. One thread makes all calls, so they may share a serial port."""

    def __init__(self, wiring: Wiring, sensors: Sensors) -> None:
        """This runs the file."""
        own = own_class(wiring.interface)
        assert own
        file, name = own
        self._wiring, self._sensors, self._name, self.source = wiring, sensors, name, f"from {name}.read"
        if not file.is_file():
            raise InputError(f"There is no driver file {file}. Check `interface` in the profile.")
        # As for a script, so that it can import what lies beside it. Last, so that nothing there shadows us.
        sys.path.append(str(file.parent))
        try:
            names = runpy.run_path(str(file), run_name=file.stem)
        except Exception as error:
            raise InputError(f"The driver file {file} fails: {type(error).__name__}: {error}. Mend it.") from None
        kind = choose(f"class in {file}", name, {key: each for key, each in names.items() if isinstance(each, type)})
        if absent := [method for method in METHODS if not callable(getattr(kind, method, None))]:
            raise InputError(f"The driver {name} must define {' and '.join(absent)}. Add that.")
        self._arm = self._call("__init__", kind)
        self._call("connect", self._arm.connect)

    def advice(self) -> str:
        return "Have it return each joint's position, by name."

    def findings(self, now: float) -> Iterator[Finding]:
        yield Finding("controller", f"Commands go to {self._name}.write.")

    def poll(self, now: float) -> None:
        def read() -> tuple[dict[str, float], list[float] | None]:
            positions = dict(self._arm.read() or {})
            pose = positions.pop(OBJECT, None)
            if pose is not None and len(pose) != 7:
                raise ValueError(f"{OBJECT!r} needs 7 numbers: a position, then a quaternion x, y, z, w")
            joints = {name: float(value) for name, value in positions.items()}
            return joints, None if pose is None else [float(value) for value in pose]

        joints, pose = self._call("read", read)
        self._sensors.hear_joints(list(joints), list(joints.values()), now)
        if pose:
            self._sensors.hear_object(self._wiring.rig.arm.root, pose, now)

    def engage(self) -> bool:
        return True

    def write(self, positions: Mapping[str, float], grip: Grip) -> None:
        fingers = {name: grip.positions[name] for name in self._wiring.fingers if name in self._sensors.others}
        self._call("write", self._arm.write, {**positions, **fingers})

    def close(self) -> None:
        self._call("close", self._arm.close)

    def _call(self, method: str, function: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            raise RobotFault(f"{self._name}.{method} failed: {type(error).__name__}: {error}.") from None
