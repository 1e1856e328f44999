"""A task and all that it runs in, as plain data from which its environments are built."""

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from curriculum.errors import InputError, choose
from curriculum.meta_env import MetaEnv
from curriculum.own_code import blamed, own_class
from curriculum.settings import Settings
from curriculum.space import Parameter, Ranges, Space
from sim.arm import Arm, Vector
from sim.defaults import GYM_ENTRY, ML1_ENTRY, OWN_ENTRY, TASKS, Entry
from sim.description.settings import Robot
from sim.envs.arm import ArmEnv
from sim.envs.coinrun import CoinRun
from sim.envs.gym import GymEnv, GymSettings
from sim.envs.meta_world import MetaWorld
from sim.planning import plan
from sim.plant import SimulatedPlant
from sim.rig import CONTROL_PERIOD, TASK_PARAMETERS, Rig, arm_parameters
from sim.scene import Layout, Scene, SceneSettings
from sim.tasks.base import Task
from sim.tasks.contract import load_task
from sim.tasks.track import Track
from sim.vision.settings import POSE_PARAMETERS, CameraSettings, Vision, require_suitable
from sim.vision.sight import Watcher

if TYPE_CHECKING:
    from sim.vision.framing import Framing

GYM, ML1 = "gym:", "ml1:"


def entry(task: str) -> Entry:
    if task.startswith(GYM):
        return GYM_ENTRY
    if task.startswith(ML1):
        return ML1_ENTRY
    return OWN_ENTRY if own_class(task) else choose("task", task, TASKS, also=f"{ML1}TASK, {GYM}ID, FILE.py:CLASS")


def task_class(task: str) -> type[Task] | None:
    """None for a task without an arm. For a user's own task, this runs its file."""
    own = own_class(task)
    return load_task(*own) if own else entry(task).arm_task


class WorldSettings(Robot):
    """What the user says of it."""

    task: str | None = None
    scene: SceneSettings = SceneSettings()
    layout: dict[str, Any] = Field(default_factory=dict)
    """Keys of `Layout`."""
    gym: GymSettings = GymSettings()
    vision: Vision = "none"
    camera: CameraSettings = CameraSettings()

    @property
    def chosen_task(self) -> str:
        """A strike is beyond many arms, and following a path is the first thing to run on any."""
        return self.task or ("slide" if self.robot == "panda" else "track")


class World(Settings):
    task: str
    revision: int = 1
    arm: Arm | None = None
    scene: Scene | None = None
    layout: Layout = Layout()
    home: tuple[float, ...] = ()
    """The joints' positions at the start of an episode."""
    control_period: float | None = None
    gym: GymSettings = GymSettings()
    vision: Vision = "none"
    camera: CameraSettings = CameraSettings()
    waypoints: tuple[Vector, ...] = ()
    """In place of `track`'s random paths. No policy file has them."""
    pace: float = 1.0
    """The share of its speed at which an arm is to do the task. In a policy file it is 1."""

    @classmethod
    def create(
        cls, settings: WorldSettings, tell: Callable[[str], None] = lambda note: None, text: str | None = None
    ) -> "World":
        """`tell` hears what was assumed, repaired or made smaller. `text` is a description from a topic."""
        # Only now, because the mesh library is slow to load and a stored policy never needs it.
        from sim.description.loading import describe

        if task_class(settings.chosen_task) is None:
            if settings.robot != "panda":
                raise InputError(f"The task {settings.task} has no arm. Leave --robot out, or choose an arm task.")
            require_suitable(settings.vision, None)
            return cls(task=settings.chosen_task, gym=settings.gym)
        described = describe(settings, text)
        for note in described.notes:
            tell(note)
        return cls.around(described.arm, settings, tell)

    @classmethod
    def around(cls, arm: Arm, settings: WorldSettings, tell: Callable[[str], None]) -> "World":
        name, kind = settings.chosen_task, task_class(settings.chosen_task)
        if kind is None:
            raise InputError(f"The task {name} has no arm. Choose an arm task.")
        with blamed(f"task {name}"):
            fitted = plan(kind, name, arm, settings.scene, settings.layout)
        for note in fitted.notes:
            tell(note)
        fields = {"scene": fitted.scene, "layout": fitted.layout, "home": fitted.home}
        fields |= {"vision": settings.vision, "camera": settings.camera}
        world = cls(task=name, revision=kind.revision, arm=arm, control_period=CONTROL_PERIOD, **fields)
        if settings.vision != "none":
            require_suitable(settings.vision, world.set_up()[1])
            world.framing()
        return world

    def space(self, ranges: Mapping[str, tuple[float, float]]) -> Space:
        """The task's full ranges, with `ranges` laid over them."""
        if self.task.startswith(GYM):
            return Space(tuple(Parameter(name, *ends) for name, ends in ranges.items()))
        if self.meta_world:
            return MetaWorld.SPACE.with_ranges(ranges)
        if self.arm is None:
            return entry(self.task).env.SPACE.with_ranges(ranges)
        factors, own = {"object.mass": self.layout.mass_scale, "object.size": self.layout.scale}, []
        task_ranges = self._kind().ranges
        for name, ends in task_ranges.items():
            low, high = (round(end * factors.get(name, 1), 9) for end in ends)
            own.append(Parameter(name, low, high, *TASK_PARAMETERS[name]))
        if self.scene and self.scene.object:
            own += [each for each in POSE_PARAMETERS if each.name in ranges]
        # Two for each joint, and the bearings of a pose's bias and of an offset centre of mass.
        scatter = 2 * len(self.arm.joints) + sum(each.name in ("pose.bias", "object.com") for each in own)
        return Space((*arm_parameters(self.layout), *own), scatter).with_ranges(ranges)

    def evaluation_space(self, configured: Ranges, pins: Mapping[str, float], swept: Collection[str] = ()) -> Space:
        """The task's own full ranges, whatever training used. A Gymnasium task has only the configured ones."""
        pinned = {name: (value, value) for name, value in pins.items()}
        if self.meta_world:
            return Space().with_ranges(pinned)
        if self.task == "coinrun":
            return CoinRun.HELD_OUT.with_ranges(pinned)
        faults = {each.name: (each.low, each.high) for each in POSE_PARAMETERS if each.name in swept}
        return self.space((configured if self.task.startswith(GYM) else faults) | pinned)

    @property
    def meta_world(self) -> bool:
        """Such a task is scored on goals or tasks that training never meets."""
        return self.task in ("ml10", "ml45") or self.task.startswith(ML1)

    @property
    def runs_code(self) -> bool:
        """A user's own task is a Python file, and Gymnasium reads an ID of the form `module:name` as an import."""
        return ":" in self.task.removeprefix(GYM) if self.task.startswith(GYM) else bool(own_class(self.task))

    def require_inert(self) -> None:
        if self.runs_code:
            raise InputError(f"This policy's task runs Python code. If you trust it, name it again: --task {self.task}")

    def set_up(self) -> tuple[Task, Rig]:
        if self.arm is None or self.scene is None:
            raise InputError(f"The task {self.task} has no arm. Use `sealegs eval`, or train on an arm task.")
        kind = self._kind()
        task = Track(self.scene, self.layout, self.pace) if kind is Track else kind(self.scene, self.layout)
        if self.waypoints:
            if not isinstance(task, Track):
                raise InputError(f"Only `track` follows waypoints, and this policy is for {self.task}. Leave them out.")
            task.follow(np.array(self.waypoints))
        return task, Rig(self.arm, self.scene, self.layout, np.array(self.home), task.contact)

    def framing(self) -> "Framing":
        # Only now, because OpenCV is slow to load.
        from sim.vision.framing import Framing

        task, rig = self.set_up()
        if rig.scene.object is None:
            raise InputError(f"The task {self.task} has no object for a camera to find. Use a policy for one that has.")
        return Framing(task, rig, self.camera.position)

    def make_env(self, space: Space, count: int, engine: str = "mujoco", watcher: Watcher | None = None) -> MetaEnv:
        """`count` slots. Tasks without an arm bring their own physics, whatever the engine."""
        if self.task.startswith(GYM):
            return GymEnv(self.task.removeprefix(GYM), self.gym, space, count)
        if self.meta_world:
            return MetaWorld(self.task, space, count)
        if self.arm is None:
            return entry(self.task).env(space, count)
        task, rig = self.set_up()
        if rig.gripper and "object.size" in space.names and space["object.size"].high > 0.9 * rig.gripper.opening:
            raise InputError(
                f"The gripper opens {rig.gripper.opening:.3g} m, too little for an object of "
                f"{space['object.size'].high:.3g} m. "
                "Set a smaller layout.scale or object.size, or mend arm.gripper.opening."
            )
        return ArmEnv(task, rig, space, SimulatedPlant(engine, rig, task, space, count, watcher))

    def _kind(self) -> type[Task]:
        kind = task_class(self.task)
        if kind is None or (kind.revision, CONTROL_PERIOD) != (self.revision, self.control_period):
            raise InputError(
                f"The policy was trained on revision {self.revision} of {self.task}, which is not the one at hand. "
                "Upgrade sealegs or restore the task, or else train again."
            )
        return kind
