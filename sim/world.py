"""A task and all that it runs in, as plain data from which its environments are built."""

from collections.abc import Mapping
from dataclasses import dataclass

from curriculum.errors import InputError, choose
from curriculum.meta_env import MetaEnv
from curriculum.settings import Settings
from curriculum.space import Parameter, Ranges, Space
from sim.arm import Arm
from sim.envs import bandit
from sim.envs.arm import ArmEnv
from sim.envs.gym import GymEnv, GymSettings
from sim.plant import SimulatedPlant
from sim.rig import ARM_PARAMETERS, CONTROL_PERIOD, Rig
from sim.robots import load_arm
from sim.scene import Scene
from sim.tasks.base import Task
from sim.tasks.slide import Slide

GYM = "gym:"


@dataclass(frozen=True)
class Entry:
    """A task's defaults for training."""

    algo: str
    episodes: int
    slots: int
    steps: int
    arm_task: type[Task] | None = None


TASKS = {
    "slide": Entry("guided", episodes=3, slots=256, steps=7_000_000, arm_task=Slide),
    "bandit": Entry("rl2", episodes=10, slots=1024, steps=4_000_000),
}
GYM_ENTRY = Entry("rl2", episodes=2, slots=16, steps=500_000)


def entry(task: str) -> Entry:
    return GYM_ENTRY if task.startswith(GYM) else choose("task", task, TASKS, also=f"{GYM}ID")


class World(Settings):
    task: str
    revision: int = 1
    arm: Arm | None = None
    scene: Scene = Scene()
    control_period: float | None = None
    gym: GymSettings = GymSettings()

    @classmethod
    def create(
        cls, task: str, robot: str = "panda", scene: Scene | None = None, gym: GymSettings | None = None
    ) -> "World":
        arm, kind = load_arm(robot), entry(task).arm_task
        if kind is None:
            return cls(task=task, gym=gym or GymSettings())
        return cls(task=task, revision=kind.revision, arm=arm, scene=scene or Scene(), control_period=CONTROL_PERIOD)

    def space(self, ranges: Mapping[str, tuple[float, float]]) -> Space:
        """The task's full ranges, with `ranges` laid over them."""
        if self.task.startswith(GYM):
            return Space(tuple(Parameter(name, *ends) for name, ends in ranges.items()))
        if self.arm is None:
            return bandit.SPACE.with_ranges(ranges)
        scatter = 2 * len(self.arm.joints)
        return Space(ARM_PARAMETERS + self._task().parameters, scatter).with_ranges(ranges)

    def evaluation_space(self, configured: Ranges, pins: Mapping[str, float]) -> Space:
        """The task's own full ranges, whatever training used. A Gymnasium task has only the configured ones."""
        if self.task.startswith(GYM):
            return self.space(configured | {name: (value, value) for name, value in pins.items()})
        return self.space({}).pinned(pins)

    @property
    def imports_module(self) -> bool:
        """Gymnasium reads an ID of the form `module:name` as an import."""
        return ":" in self.task.removeprefix(GYM)

    def set_up(self) -> tuple[Task, Rig]:
        if self.arm is None:
            raise InputError(f"The task {self.task} has no arm. Use `sealegs eval`, or train on an arm task.")
        task = self._task()
        return task, Rig(self.arm, self.scene, task.start_pose())

    def make_env(self, space: Space, count: int, engine: str = "mujoco") -> MetaEnv:
        """`count` slots. Tasks without an arm bring their own physics, whatever the engine."""
        if self.task.startswith(GYM):
            return GymEnv(self.task.removeprefix(GYM), self.gym, space, count)
        if entry(self.task).arm_task is None:
            return bandit.Bandit(space, count)
        task, rig = self.set_up()
        return ArmEnv(task, rig, space, SimulatedPlant(engine, rig, task, space, count))

    def _task(self) -> Task:
        kind = entry(self.task).arm_task
        if kind is None or (kind.revision, CONTROL_PERIOD) != (self.revision, self.control_period):
            raise InputError(
                f"The policy was trained on revision {self.revision} of {self.task}, which this release "
                "does not have. Upgrade sealegs, or train again."
            )
        return kind(self.scene)
