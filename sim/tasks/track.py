"""Follow a smooth 3-D path, with nothing but the encoders.

A servo that is sent the path arrives late. The nominal controller sends it the path ahead of time, by the
nominal arm's delay and lag. The action corrects that look-ahead, and takes up backlash and sag.
"""

import math
from typing import Any, ClassVar

import numpy as np
from numba import njit

from curriculum.errors import InputError
from curriculum.space import Array
from sim.rig import CONTROL_PERIOD
from sim.scene import Layout, Scene
from sim.tasks import paths
from sim.tasks.base import Command, Measured, Task, Verdict
from sim.tasks.motion import box_corners

# The job, at full scale. Metres from the work's centre, and seconds.
LOW, HIGH = (-0.15, -0.2, 0.08), (0.15, 0.2, 0.32)
SPEED = 0.5
ACCELERATION = 2.4
"""What the Panda's second joint allows, reaching out."""
TOLERANCE = 0.005
WAYPOINT_ACCELERATION = 1.0
MAX_WAYPOINTS, MAX_SECONDS = 1000, 600

# Each action's nominal value and its span: the look-ahead (s), the servo's lag (s), backlash (rad) and sag (m).
NOMINAL = np.array([0.12, 0.06, 0.005, 0.0005])
SPAN = np.array([0.15, 0.06, 0.015, 0.003])
EASING = 0.4
"""The share of a change in the action that each step takes in, so that the target does not jump."""


class Track(Task):
    ranges: ClassVar = {"arm.backlash": (0.0, 0.01)}
    action_size = 4
    exploration = 0.12
    discount = 0.8
    decision_steps = 5
    tolerance = TOLERANCE
    notes = np.dtype(
        [
            ("goal", float, 3),
            ("points", float, (paths.POINTS, 3)),
            ("interval", float),
            ("settings", float, 4),
            ("squares", float),
        ],
        align=True,
    )

    def __init__(self, scene: Scene, layout: Layout, pace: float = 1.0) -> None:
        """With `pace` below 1, the same paths are followed at that share of their speed."""
        super().__init__(scene, layout)
        self.speed, self._pace = SPEED * layout.scale * layout.speed, pace
        self.follow(None)

    def follow(self, waypoints: Array | None, start: Array | None = None) -> None:
        """Replace the random paths by one through waypoints (W, 3), as long as that takes. None brings them back.

        The path begins at start (3,), or else at the start pose.
        """
        if waypoints is None:
            # Beside the notes and not in them: Numba would compile anew for each length of path.
            self._own_path, self.seconds = np.empty((0, 3)), Track.seconds / self._pace
            return
        if not 1 <= len(waypoints) <= MAX_WAYPOINTS:
            raise InputError(f"There are {len(waypoints)} waypoints. Give 1 to {MAX_WAYPOINTS}.")
        for number, point in enumerate(waypoints, 1):
            self.admit(point, f"Waypoint {number}")
        stops = np.vstack([self.start_pose()[:, 3] if start is None else start, waypoints])
        stops = stops[np.r_[True, np.linalg.norm(np.diff(stops, axis=0), axis=1) > 1e-6]]
        acceleration = WAYPOINT_ACCELERATION * self.scale * (self.layout.speed * self._pace) ** 2
        path, seconds = paths.through(stops, self.speed * self._pace, acceleration)
        if seconds > MAX_SECONDS:
            raise InputError(f"The waypoints take {seconds:.0f} s to follow. Keep them within {MAX_SECONDS} s.")
        self._own_path, self.seconds = path, seconds

    def goal_region(self) -> Array:
        return np.array([LOW, HIGH])

    def reach(self) -> Array:
        # A path's control points may lie in the corners, but the path itself cuts them.
        centre = np.add(LOW, HIGH) / 2
        return self.down(self.at(centre + 0.9 * (box_corners(LOW, HIGH) - centre)))

    def sprints(self) -> tuple[Array, float]:
        notes = self.begin(np.zeros((32, 7)), np.random.default_rng(0))
        times = CONTROL_PERIOD * np.arange(1, self.horizon + 1)
        return self.down(_positions(notes, times)), TOLERANCE

    def begin(self, object_pose: Array, rng: np.random.Generator) -> Array:
        notes = np.zeros(len(object_pose), self.notes)
        notes["goal"], notes["settings"] = self.start_pose()[:, 3], NOMINAL
        if len(self._own_path):
            notes["goal"] = self._own_path[0]
            return notes
        # Drawn at full scale and speed, so that every arm meets the same shapes.
        drawn = [paths.draw(rng, np.array(LOW), np.array(HIGH), Track.seconds, SPEED, ACCELERATION) for _ in notes]
        points, intervals = map(np.array, zip(*drawn, strict=True)) if drawn else (notes["points"], notes["interval"])
        notes["points"], notes["interval"] = self.at(points), intervals / (self.layout.speed * self._pace)
        return notes

    def control(self, notes: Array, now: Measured, action: Array) -> Command:
        aim = _aim(notes, self._own_path, now.step, NOMINAL + SPAN * action)
        return Command(self.down(aim), slack=notes["settings"][:, 2])

    def judge(self, notes: Array, now: Measured) -> Verdict:
        reward = _judge(notes, self._own_path, now.live, now.step, now.tool)
        error = np.sqrt(notes["squares"] / np.maximum(now.step, 1))
        return Verdict(reward, now.step >= self.horizon, error < TOLERANCE, error)

    def observe(self, notes: Array, now: Measured) -> Array:
        return _observe(notes, self._own_path, now.live, now.step, now.tool, self.speed)


@njit(cache=True, inline="always")
def _path(run: Any, own: Array, time: float, axis: int) -> tuple[float, float, float]:
    if len(own):
        return paths.evaluate(own, paths.WAYPOINT_KNOTS, time, axis)
    return paths.evaluate(run.points, run.interval, time, axis)


@njit(cache=True)
def _positions(notes: Array, times: Array) -> Array:
    positions = np.empty((len(times), len(notes), 3))
    for step, n, axis in np.ndindex(positions.shape):
        run: Any = notes[n]
        positions[step, n, axis] = paths.evaluate(run.points, run.interval, times[step], axis)[0]
    return positions


@njit(cache=True)
def _aim(notes: Array, own: Array, step: Array, wanted: Array) -> Array:
    aim = np.empty((len(notes), 3))
    for n, run in enumerate(notes):
        for index in range(4):
            run.settings[index] += (EASING if step[n] else 1.0) * (wanted[n, index] - run.settings[index])
        ahead, lag, _, sag = run.settings
        time = (step[n] + 1) * CONTROL_PERIOD + ahead - lag
        for axis in range(3):
            # The inverse of a delay followed by a first-order lag.
            position, velocity, _ = _path(run, own, time, axis)
            aim[n, axis] = position + lag * velocity + sag * (axis == 2)
    return aim


@njit(cache=True)
def _judge(notes: Array, own: Array, live: Array, step: Array, tool: Array) -> Array:
    reward = np.zeros(len(notes))
    for n in np.flatnonzero(live):
        run, square = notes[n], 0.0
        for axis in range(3):
            run.goal[axis] = _path(run, own, step[n] * CONTROL_PERIOD, axis)[0]
            square += (tool[n, axis, 3] - run.goal[axis]) ** 2
        run.squares += square
        reward[n] = -math.log1p(math.sqrt(square) / TOLERANCE) * CONTROL_PERIOD
    return reward


@njit(cache=True)
def _observe(notes: Array, own: Array, live: Array, step: Array, tool: Array, speed: float) -> Array:
    out = np.zeros((len(notes), 9), np.float32)
    for n in np.flatnonzero(live):
        run, square, pace, along, hardness, turning, gaining = notes[n], 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for axis in range(3):
            position, velocity, acceleration = _path(run, own, step[n] * CONTROL_PERIOD, axis)
            error, velocity, acceleration = (
                (tool[n, axis, 3] - position) / TOLERANCE,
                velocity / speed,
                acceleration / speed,
            )
            square, pace, hardness = square + error**2, pace + velocity**2, hardness + acceleration**2
            along, turning, gaining = (
                along + error * velocity,
                turning + error * acceleration,
                gaining + velocity * acceleration,
            )
        pace, hardness = math.sqrt(pace), math.sqrt(hardness)
        # The error in the path's own terms, which mean the same anywhere on any arm. Large ones are compressed.
        out[n, 0], out[n, 1] = math.asinh(along / (pace + 0.05)), math.asinh(turning / (hardness + 0.2))
        out[n, 2], out[n, 3] = math.asinh(error), math.asinh(math.sqrt(square))
        out[n, 4], out[n, 5], out[n, 6] = pace, hardness, gaining / (pace + 0.05)
        out[n, 7], out[n, 8] = velocity, out[n, 0] * pace
    return out
