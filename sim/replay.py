"""Play recorded commands to simulated arms, to see how far the real one is from its model."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from curriculum.space import Array, Draws, Space
from sim.engines import make_engine
from sim.rig import Rig

PERIOD = 0.02
"""Seconds between the rows of a replay."""
AWAY = (0, 0, 1e4, 0, 0, 0, 1)
"""An object that is not wanted falls from here, and costs no contacts."""


class Series(NamedTuple):
    times: Array
    """(T,) s, rising."""
    values: Array
    """(T, ...)."""

    def at(self, times: Array) -> Array:
        return resample(self.times, self.values, times)


@dataclass(frozen=True)
class Motion:
    """What was recorded of an arm. The last two may be empty."""

    states: Series
    """(S, J) rad."""
    commands: Series
    """(C, J) rad."""
    grips: Series
    """(G,) as commanded: 0 open, 1 closed."""
    poses: Series
    """(P, 7) of the object: its position in the root frame, then a quaternion x, y, z, w."""


@dataclass(frozen=True)
class Clip:
    """A stretch of a motion. Its simulation begins at rest where the arm was, `lead` seconds before what counts."""

    start: float
    seconds: float
    lead: float
    place: tuple[float, ...] | None = None
    """The object's x, y and yaw. Without them the arm is alone."""

    @property
    def times(self) -> Array:
        """(T,) of the rows that count."""
        return self.start + PERIOD * np.arange(1, round(self.seconds / PERIOD) + 1)


def replay(rig: Rig, space: Space, draws: Draws, motion: Motion, clips: Sequence[Clip]) -> list[tuple[Array, Array]]:
    """For each clip, every draw's joints (T, N, J) and object poses (T, N, 7). All run as one batch."""
    count, leads = len(draws), np.array([round(clip.lead / PERIOD) for clip in clips])
    ends = leads + [len(clip.times) for clip in clips]
    times = [clip.start for clip in clips] + PERIOD * (np.arange(ends.max() + 1)[:, None] - leads)
    commands = motion.commands.at(times.ravel()).reshape(*times.shape, -1)
    grips = motion.grips.at(times.ravel()).reshape(times.shape) if len(motion.grips.times) else 0 * times
    # An engine is built for the longest delay and the largest object.
    space = space.with_ranges({name: (draws[name].min(), draws[name].max()) for name in draws.names})
    q, pose = np.empty((ends.max(), len(clips) * count, len(rig.home))), np.empty((ends.max(), len(clips) * count, 7))
    with closing(make_engine("mujoco", rig, space, q.shape[1], PERIOD)) as engine:
        engine.set_draws(draws.take(np.tile(np.arange(count), len(clips))))
        blocks = np.arange(q.shape[1]).reshape(len(clips), count)
        for rows, clip, start in zip(blocks, clips, motion.states.at(times[0]), strict=True):
            engine.reset(rows, start)
            if clip.place:
                engine.place_object(rows, np.tile(clip.place, (count, 1)))
            elif rig.scene.object:
                engine.set_object(rows, np.tile(AWAY, (count, 1)))
        for step in range(ends.max()):
            active = (step < ends).repeat(count)
            engine.step(commands[step + 1].repeat(count, 0), active, grips[step + 1].repeat(count))
            q[step], pose[step] = engine.q, engine.object_pose
    return [(q[lead:end, rows], pose[lead:end, rows]) for rows, lead, end in zip(blocks, leads, ends, strict=True)]


def tool_distance(rig: Rig, q: Array, measured: Array) -> Array:
    """(T, N) m between the tools at joints q (T, N, J) and at measured (T, J)."""
    simulated = rig.chain.frames(q.reshape(-1, q.shape[2]))[:, -1, :, 3].reshape(*q.shape[:2], 3)
    return np.linalg.norm(simulated - rig.chain.frames(measured)[:, None, -1, :, 3], axis=2)


def resample(times: Array, values: Array, at: Array) -> Array:
    """values (T, ...) at times (T,) -> (S, ...) at `at` (S,): straight between them, and level beyond their ends."""
    place = np.interp(at, times, np.arange(len(times)))
    before = place.astype(int)
    share = (place - before).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] + share * (values[np.minimum(before + 1, len(times) - 1)] - values[before])
