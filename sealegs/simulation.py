"""`sealegs simulate`."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from curriculum.errors import InputError, at_least, choose
from curriculum.settings import parse
from robot_bridge.findings import failures
from robot_bridge.processes import START_SECONDS, Child, require_ros
from robot_bridge.sim_arm.settings import Faults, SimArmSettings
from robot_bridge.wiring import SIM_NAMESPACE
from sealegs.aiming import aim
from sealegs.run_folder import Stored
from sim.engines import ENGINES


@dataclass(frozen=True)
class SimulatedArm:
    namespace: str
    _child: Child

    def inject(self, **faults: Any) -> None:
        """Change some of its faults, such as `delay=0.1` or `protective_stop=False`."""
        self._child.send(faults)
        self._child.receive(START_SECONDS)

    def wait(self) -> None:
        """Block for as long as the arm runs."""
        self._child.receive(None)


@contextmanager
def simulate(
    run: str | Path,
    *,
    engine: str = "pybullet",
    profile: str | Path = "sim",
    seed: int = 0,
    set: Mapping[str, float] | None = None,
    faults: Mapping[str, Any] | None = None,
    controllers: bool = True,
    tool_marker: bool = False,
    task: str | None = None,
) -> Iterator[SimulatedArm]:
    """Run the policy's arm and scene as a ROS 2 node, in real time, for the length of a `with` block.

    Its hidden parameters are drawn from the full ranges by `seed`, with those in `set` pinned. Without
    `controllers` it is only hardware, for a real ros2_control to drive. It has a camera where the policy or the
    profile uses one. With `tool_marker` it has one too, and bears the marker that `locate_camera` looks for.
    """
    stored = Stored.open(run, task)
    choose("engine", engine, ENGINES)
    at_least("seed", seed, 0)
    space, injected = stored.world.evaluation_space({}, set or {}), parse(Faults, dict(faults or {}), "--fault")
    target = aim(stored, profile, SIM_NAMESPACE)
    # A table or limits that differ are for `check` to find in the rehearsal.
    if problem := failures([finding for finding in target.findings if finding.name == "arm"]):
        raise InputError(problem)
    require_ros()
    wired, eye, camera = target.settings.profile, target.settings.eye, None
    if eye or tool_marker:
        from sealegs.seeing import simulated_camera

        camera = simulated_camera(stored, eye.vision if eye else "none", target.wiring, seed, tool_marker)
    settings = SimArmSettings(stored.world, wired, SIM_NAMESPACE, engine, space, seed, injected, controllers, camera)
    with simulated_arm(settings, None) as arm:
        yield arm


@contextmanager
def simulated_arm(settings: SimArmSettings, environment: Mapping[str, str] | None) -> Iterator[SimulatedArm]:
    with closing(Child("robot_bridge.sim_arm.node", settings, environment)) as child:
        child.receive(START_SECONDS)
        yield SimulatedArm(settings.namespace, child)
