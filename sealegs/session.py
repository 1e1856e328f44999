"""A policy at work on an arm that has been checked and enabled."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from curriculum.errors import InputError, RobotFault
from curriculum.space import Array
from policies.keeping import Careful, Frozen
from policies.trial import Episode, run_episode
from robot_bridge.plant import SETTLE_SECONDS, Cancelled, LivePlant
from robot_bridge.profile import STREAMS
from robot_bridge.recording import Trace
from sealegs.aiming import Consent, Target
from sealegs.console import say
from sealegs.opening import open_plant
from sealegs.run_folder import WaypointSource, read_waypoints, write_whole
from sealegs.scores import RECORDED_TRIALS, Measurement, measure
from sim.envs.arm import ArmEnv
from sim.tasks.track import Track


@dataclass(frozen=True)
class Result:
    status: str
    """`succeeded`, `missed` or `cancelled`."""
    success: bool
    error: float | None
    """Metres."""


class Session:
    """Only `cancel` and `stop` may be called from another thread. A fault raises `RobotFault`, until `reset`."""

    def __init__(self, target: Target, plant: LivePlant, quiet: bool, frozen: bool = False) -> None:
        self._target, self._plant, self._quiet, policy = target, plant, quiet, target.stored.policy
        self._env = ArmEnv(plant.task, plant.rig, target.stored.world.space({}), plant)
        policy.check_fit(self._env)
        adapter = target.stored.adapter(alone=True)
        self._adapter = Frozen(adapter) if frozen else Careful(adapter, plant.misleading, self._tell)
        self._adapter.reset(1)
        self._episodes: deque[Episode] = deque(maxlen=policy.header.episodes)
        self._left_at: Array | None = None
        self.joint_names = plant.rig.arm.joint_names
        self.recording = plant.settings.recording

    @property
    def state(self) -> str:
        """`holding`, or `stopped` after a fault."""
        return self._plant.look().state.value

    @property
    def fault(self) -> str | None:
        return self._plant.look().fault

    @property
    def joints(self) -> Array:
        """(J,) rad, measured, base to tip."""
        return self._plant.look().q

    @property
    def tool(self) -> Array:
        """(3,) m in the root frame, from the measured joints."""
        return self._plant.rig.chain.frames(self.joints[None])[0, -1, :, 3]

    def go(self, goal: Sequence[float]) -> Result:
        """Do the task with this goal: x, y and z in the root frame. One outside the trained region is refused."""
        return self.attempt(np.array(read_waypoints([goal])), path=False)

    def follow(self, waypoints: WaypointSource) -> Result:
        """For `track`: from where the tool is, through these points."""
        return self.attempt(np.array(read_waypoints(() if waypoints is None else waypoints)), path=True)

    def episode(self) -> Result:
        """Do the task with a goal like those of training."""
        return self.attempt(None, path=False)

    def move(self, joints: Sequence[float]) -> None:
        """Go slowly to these joint positions (J,), in a straight line. A way that touches anything is refused."""
        end = np.array(joints, float)
        if end.shape != (len(self.joint_names),) or not np.isfinite(end).all():
            raise InputError(f"A move needs one finite number for each of {', '.join(self.joint_names)}.")
        start = self._ready()
        try:
            path = self._plant.mover.through([start, np.clip(end, -1e3, 1e3)])
        except RobotFault as obstacle:
            raise InputError(f"That move is refused. {obstacle}") from None
        with self._guard():
            self._plant.run(path)
            self._plant.wait(SETTLE_SECONDS)

    def home(self) -> None:
        """Go slowly to the task's start pose."""
        self._ready()
        with self._guard():
            self._plant.go_home()

    def cancel(self) -> None:
        """Brake, and end the call that is moving the arm. There is no fault."""
        self._plant.tell("cancel")

    def stop(self) -> None:
        """Brake, and latch a fault."""
        self._plant.tell("stop", "The program stopped the arm.")

    def reset(self) -> None:
        """Clear a fault, and hold the arm where it now is. It is checked again first."""
        self._plant.look()
        self._plant.enable()

    def trace(self) -> Trace:
        """All that has been recorded so far."""
        return self._plant.trace()

    def save(self) -> Path | None:
        """Write the policy with what it has learned, as a new file beside the original. None if that is nothing."""
        if not self._adapter.learned:
            return None
        self._adapter.forget()
        stored = self._target.stored
        name = f"{stored.path.stem.partition('-adapted-')[0]}-adapted-{self._target.stamp}.safetensors"
        adapted = stored.policy.adapted(self._adapter.state(), self._adapter.learned)
        try:
            write_whole(stored.path.with_name(name), adapted.to_bytes())
        except OSError as error:
            say(f"The adapted policy is not kept: {error.strerror} in {stored.path.parent}.")
            return None
        return stored.path.with_name(name)

    def attempt(self, points: Array | None, path: bool, fresh: bool = True) -> Result:
        """One episode with the goal or waypoints (W, 3). Unless `fresh`, a cancel since the last sample ends it."""
        plant, task = self._plant, self._plant.task
        self._admit(points, path)
        sent = self._ready() if fresh else plant.sample.sent
        with self._guard():
            if isinstance(task, Track) and points is not None:
                # From where the last path ended, unless something else has moved the arm since.
                if self._left_at is None or not np.array_equal(sent, self._left_at):
                    plant.go_home()
                plant.in_place = True
                task.follow(points, self.tool)
            self._episodes.append(episode := run_episode(self._env, self._adapter))
            self._note(episode)
            self._adapter.update(list(self._episodes))
            hit = bool(episode.success[0])
            return Result("succeeded" if hit else "missed", hit, float(episode.error[0]))
        return Result("cancelled", False, None)

    def measure(self, trials: int, episodes: int, seed: int, record: int = RECORDED_TRIALS) -> Measurement:
        """Trials with goals like those of training. Each starts from what the policy file knows."""

        def on_episode(trial: int, index: int, episode: Episode) -> None:
            self._note(episode)
            verdict = f"{'hit ' if episode.success[0] else 'miss'} {episode.error[0] * 100:5.1f} cm"
            say(f"Trial {trial + 1} of {trials}, episode {index + 1}: {verdict}", self._quiet)

        world = self._target.stored.world
        way = "ROS 2" if self._target.wiring.interface in STREAMS else "its driver"
        where = f"{self._target.kind.lower()} arm, through {way}"
        where += ", through waypoints" * bool(world.waypoints) + f", at speed {world.pace:g}" * (world.pace < 1)
        where += f", as {eye.vision} sees it" if (eye := self._target.settings.eye) else ""
        where += ", frozen" * isinstance(self._adapter, Frozen)
        before = self._plant.sample.late
        with self._guard():
            measurement = measure(self._env, self._adapter, where, trials, episodes, seed, on_episode, False, record)
            self._plant.put_down()
            if late := self._plant.sample.late - before:
                say(f"The policy's target came late in {late} control periods, and the arm braked. Free up the CPU.")
            return replace(measurement, scores=replace(measurement.scores, recording=str(self.recording)))
        raise RobotFault("The trials were cancelled.")

    def _admit(self, points: Array | None, path: bool) -> None:
        task = self._plant.task
        if isinstance(task, Track):
            task.follow(points)
        elif path:
            raise InputError(
                f"Only `track` follows waypoints, and this policy is for {self._target.stored.world.task}."
            )
        else:
            task.goal = None if points is None else task.admit(points[0])
            lying = np.array([(*task.object_region().mean(0)[:2], 0, 0, 0, 0, 1)])
            if points is not None and not np.allclose(
                task.begin(lying, np.random.default_rng())["goal"][0, :2], points[0, :2]
            ):
                raise InputError(f"The task {type(task).__name__} takes no goals. Have its `begin` use `self.goal`.")

    def _ready(self) -> Array:
        """Cancellations from before now are void. Returns the last target."""
        self._plant.look()
        self._plant.acknowledge()
        return self._plant.ask().sent

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Whatever breaks a motion off, the arm comes to rest and nothing is learned from it."""
        plant = self._plant
        try:
            try:
                yield
            except Cancelled:
                plant.wait(SETTLE_SECONDS, cancellable=False)
        except RobotFault:
            raise
        except Exception as error:
            plant.fail(
                str(error) if isinstance(error, FloatingPointError | InputError) else f"The policy failed: {error!r}."
            )
        except BaseException:
            self.stop()
            raise
        finally:
            self._adapter.forget()
            self._left_at = plant.sample.sent if plant.in_place and not plant.sample.fault else None
            plant.in_place = False

    def _note(self, episode: Episode) -> None:
        self._plant.tell(
            "event", {"event": "episode", "success": bool(episode.success[0]), "error": float(episode.error[0])}
        )

    def _tell(self, news: str) -> None:
        say(news, self._quiet)
        self._plant.tell("event", {"event": "adaptation", "detail": news})


@contextmanager
def open_session(
    target: Target, consent: Consent, quiet: bool, environment: Mapping[str, str] | None = None, frozen: bool = False
) -> Iterator[Session]:
    with open_plant(target, consent, quiet, environment) as plant:
        yield Session(target, plant, quiet, frozen)
