"""Play recorded commands to simulated arms, to see how far the real one is from its model."""

from contextlib import closing

import numpy as np

from curriculum.space import Array, Draws, Space
from sim.engines import make_engine
from sim.rig import Rig

SETTLE_SECONDS = 0.6
"""For which the first command is held beforehand, so that the arms have sagged as the real one had."""


def replay(rig: Rig, space: Space, draws: Draws, times: Array, commands: Array, at: Array) -> Array:
    """(S, N, J): each draw's joints at the times `at` (S,), given commands (C, J) from rest at `times` (C,)."""
    count = len(draws)
    rows, every = np.arange(count), np.ones(count, bool)
    with closing(make_engine("mujoco", rig, space, count)) as engine:
        engine.set_draws(draws)
        engine.reset(rows, commands[0])
        # Out of the way: this is about the arm alone.
        engine.place_object(rows, np.tile((0.0, 100.0, 0.0), (count, 1)))
        ends = np.arange(times[0] - SETTLE_SECONDS, at[-1] + 2 * engine.period, engine.period)
        motion = np.empty((len(ends), count, commands.shape[1]))
        for step, command in enumerate(resample(times, commands, ends)):
            engine.step(np.tile(command, (count, 1)), every)
            motion[step] = engine.q
    return resample(ends, motion, at)


def resample(times: Array, values: Array, at: Array) -> Array:
    """values (T, ...) at times (T,) -> (S, ...) at `at` (S,): straight between them, and level beyond their ends."""
    place = np.interp(at, times, np.arange(len(times)))
    before = place.astype(int)
    share = (place - before).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] + share * (values[np.minimum(before + 1, len(times) - 1)] - values[before])
