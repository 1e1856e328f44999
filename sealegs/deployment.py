"""`sealegs simulate` and `sealegs deploy`."""

import gc
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from curriculum.errors import InputError, at_least, choose
from policies.trial import Episode
from robot_bridge.link import SimArmSettings, StreamSettings
from robot_bridge.plant import RosPlant
from robot_bridge.processes import START_SECONDS, Child, require_ros
from robot_bridge.profile import PROFILES, SIM_NAMESPACE, Profile, load_profile
from sealegs.console import say
from sealegs.run_folder import Stored, WaypointSource
from sealegs.scores import RECORDED_TRIALS, Measurement, Scores, measure, trial_length
from sim.engines import ENGINES
from sim.envs.arm import ArmEnv
from sim.world import World

TABLE_TOLERANCE = 0.002
"""Metres by which a profile's table may differ from the policy's."""


@dataclass(frozen=True)
class SimulatedArm:
    namespace: str
    _child: Child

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
    task: str | None = None,
) -> Iterator[SimulatedArm]:
    """Run the policy's arm and scene as a ROS 2 node, in real time, for the length of a `with` block.

    Its hidden parameters are drawn from the full ranges by `seed`, with those in `set` pinned.
    """
    world = Stored.open(run, task).world
    choose("engine", engine, ENGINES)
    at_least("seed", seed, 0)
    settings = SimArmSettings(
        world, _profile_for(world, profile), SIM_NAMESPACE, engine, world.evaluation_space({}, set or {}), seed
    )
    require_ros()
    with simulated_arm(settings, None) as arm:
        yield arm


@contextmanager
def simulated_arm(settings: SimArmSettings, environment: Mapping[str, str] | None) -> Iterator[SimulatedArm]:
    with closing(Child("robot_bridge.sim_arm_node", settings, environment)) as child:
        child.receive(START_SECONDS)
        yield SimulatedArm(settings.namespace, child)


def deploy(
    run: str | Path,
    *,
    profile: str | Path,
    sim: bool = False,
    episodes: int | None = None,
    trials: int = 1,
    seed: int = 0,
    task: str | None = None,
    waypoints: WaypointSource = None,
    yes: bool = False,
    quiet: bool = False,
) -> Scores:
    """Run a policy on an arm through ROS 2. It adapts within each trial, and starts each afresh.

    `sim`, or the profile `sim`, aims at the simulated arm. Without `yes`, the operator is asked first.
    """
    stored = Stored.open(run, task).following(waypoints)
    length = trial_length(stored, trials, episodes, seed)
    simulated = sim or profile == "sim"
    settings = StreamSettings(stored.world, _profile_for(stored.world, profile), SIM_NAMESPACE if simulated else "")
    if stored.world.arm and stored.world.arm.guesses and not simulated:
        raise InputError(
            f"The description of {stored.world.arm.name} left some things to guesswork, so a real arm is not driven. "
            f"Set {' and '.join(stored.world.arm.guesses)} in a config, and train again."
        )
    require_ros()
    if not yes:
        _confirm(settings)
    measurement = measure_over_ros(stored, settings, None, trials, length, seed, quiet)
    measurement.keep(stored)
    return measurement.scores


def measure_over_ros(
    stored: Stored,
    settings: StreamSettings,
    environment: Mapping[str, str] | None,
    trials: int,
    episodes: int,
    seed: int,
    quiet: bool,
    record: int = RECORDED_TRIALS,
) -> Measurement:
    def on_episode(trial: int, index: int, episode: Episode) -> None:
        verdict = "hit " if episode.success[0] else "miss"
        say(f"Trial {trial + 1} of {trials}, episode {index + 1}: {verdict} {episode.error[0] * 100:5.1f} cm", quiet)

    adapter, (task, rig) = stored.policy.adapter(), stored.world.set_up()
    where = f"{'simulated' if settings.namespace else 'real'} arm, through ROS 2"
    where += ", through waypoints" * bool(stored.world.waypoints)
    # A full collection over torch's objects takes longer than a control period.
    gc.freeze()
    try:
        with closing(RosPlant(settings, environment, say)) as plant:
            env = ArmEnv(task, rig, stored.world.space({}), plant)
            stored.policy.check_fit(env)
            measurement = measure(env, adapter, where, trials, episodes, seed, on_episode, False, record)
    finally:
        gc.unfreeze()
    if plant.late:
        say(f"The policy's target came late in {plant.late} control periods, and the arm braked. Free up the CPU.")
    return measurement


def _profile_for(world: World, name: str | Path) -> Profile:
    profile, (_, rig) = load_profile(name), world.set_up()
    if rig.gripper:
        raise InputError(f"The ROS 2 bridge does not drive a gripper, which {world.task} needs. Use `sealegs eval`.")
    if profile is PROFILES["sim"]:
        # The simulated arm's table is the policy's own.
        return profile.model_copy(update={"table_height": rig.scene.table.height})
    if abs(profile.table_height - rig.scene.table.height) > TABLE_TOLERANCE:
        raise InputError(
            f"The profile's table_height is {profile.table_height:g} m, but the policy was trained for "
            f"{rig.scene.table.height:g} m. Mend the profile, or train with scene.table.height set."
        )
    if profile.joints and sorted(profile.joints) != sorted(rig.arm.joint_names):
        raise InputError(f"The profile's joints must be {rig.arm.joint_names}, in the controller's order.")
    return profile


def _confirm(settings: StreamSettings) -> None:
    kind = "SIMULATED" if settings.namespace else "REAL"
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError(f"This would move a {kind} arm, and there is no terminal to confirm on. Pass --yes.")
    size = " x ".join(f"{side * 100:g}" for side in settings.world.set_up()[1].scene.tool.extent)
    say(
        f"This will move a {kind} arm through {settings.profile.controller}, with a tool of {size} cm, "
        "at up to its joints' full speed and close to the table.\nType yes to go on:"
    )
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError("Not confirmed, so nothing moved. Answer yes, or pass --yes.")
