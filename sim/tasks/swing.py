"""The nominal controller of `slide`: one swing of a flat paddle, at a chosen speed and heading.

Metres and seconds at full scale, in the work's own frame. A heading is in radians to the left of +y.
"""

import math

from numba import njit

from curriculum.space import Array

LINE_UP = 0.32
"""Seconds to move from the start pose to the head of the run-up."""
RUN_UP = 0.24
"""The servos lag, so they need this much path to reach speed before the puck."""
ACCELERATION, BRAKING = 7.0, 11.5
SLOWEST, FASTEST = 0.25, 1.35
LEFTMOST = 0.2
"""The widest heading. Further left, a fast swing outruns the joints' limits and leaves its path."""
CURVATURE = 2.0
"""1/m. The run-up bends about the arm's base, the direction in which an arm is quickest."""
TURN = 0.9
"""rad/m that the paddle turns. Held square, it would need more speed than the last joint has."""


@njit(cache=True)
def longest_follow_through(reach: float, radius: float, half_width: float, heading: float) -> float:
    """How far the paddle may go on after meeting the puck, to end with no corner over `reach` past its centre."""
    corner = half_width * abs(math.sin(heading + TURN * (radius + reach)))
    return radius + (reach - corner) / math.cos(heading)


@njit(cache=True)
def duration(speed: float, follow_through: float) -> float:
    """Of a swing that goes on for `follow_through` after it meets the puck."""
    return LINE_UP + (RUN_UP + follow_through) / speed + (speed / ACCELERATION + speed / BRAKING) / 2


@njit(cache=True)
def progress(time: float, speed: float, follow_through: float) -> tuple[float, float]:
    """How far the paddle has lined up, 0 to 1, and how far it is past the point where it meets the puck."""
    lined_up = math.sin(min(time / LINE_UP, 1) * math.pi / 2) ** 2
    left = max(duration(speed, follow_through) - time, 0)
    if left < speed / BRAKING:
        return lined_up, follow_through - BRAKING * left**2 / 2
    rising = min(max(time - LINE_UP, 0), speed / ACCELERATION)
    return lined_up, ACCELERATION * rising**2 / 2 + speed * max(time - LINE_UP - rising, 0) - RUN_UP


@njit(cache=True)
def paddle_pose(puck: tuple[float, float, float], gap: float, heading: float, along: float, pose: Array) -> None:
    """Fill pose (3, 4), tool down, `along` the path that meets the puck when their centres are `gap` apart."""
    ahead, left = along - gap, CURVATURE * min(along, 0) ** 2 / 2
    sin, cos, yaw = math.sin(heading), math.cos(heading), heading + TURN * along
    pose[:] = 0
    pose[0, 3] = puck[0] - ahead * sin - left * cos
    pose[1, 3] = puck[1] + ahead * cos - left * sin
    pose[2, 3] = puck[2]
    pose[0, 0], pose[0, 1] = math.cos(yaw), math.sin(yaw)
    pose[1, 0], pose[1, 1] = pose[0, 1], -pose[0, 0]
    pose[2, 2] = -1
