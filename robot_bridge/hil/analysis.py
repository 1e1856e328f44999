"""Figures from a stretch of a recording. Seconds, radians and metres."""

import math

import numpy as np
from scipy.signal import lfilter

from curriculum.space import Array, Space
from robot_bridge.recording import Trace
from sim.replay import Clip, replay, resample, tool_distance
from sim.rig import Rig

GRID = 0.002
LONGEST_DELAY, LAGS = 0.6, np.geomspace(0.004, 0.4, 40)
BAND = 0.1
"""The share of a step within which a joint has settled."""
STANDSTILL = 0.001
"""Metres from where the tool ends up."""
DRAWS, ROUNDS = 128, 4
LEAD_IN = 1.0
"""Seconds of a replay that do not count: until a joint has moved, no one knows which side of its play it is on."""


def delay_and_lag(trace: Trace) -> tuple[float, float]:
    """The dead time and the first-order lag that best explain all joints' motion by their commands, from rest."""
    times = np.arange(trace.command_times[0] - LONGEST_DELAY, trace.state_times[-1], GRID)
    sent = resample(trace.command_times, trace.commands - trace.commands[0], times)
    shifts = round(LONGEST_DELAY / GRID)
    moved = resample(trace.state_times, trace.states, times[shifts:])
    moved -= moved.mean(0)
    explained = np.empty((len(LAGS), shifts))
    for row, lag in enumerate(LAGS):
        kept = math.exp(-GRID / lag)
        lagged = lfilter([1 - kept], [1, -kept], sent, axis=0)
        for shift in range(shifts):
            model = lagged[shifts - shift : len(lagged) - shift]
            # Each joint has a gain of its own, since friction and play take a little off every move.
            spread = ((model - model.mean(0)) ** 2).sum(0) + 1e-12
            explained[row, shift] = (np.maximum((model * moved).sum(0), 0) ** 2 / spread).sum()
    if explained.max() < 0.5 * (moved**2).sum():
        return math.inf, math.inf
    row, shift = divmod(int(explained.argmax()), shifts)
    return shift * GRID, float(LAGS[row])


def step_response(trace: Trace, joint: int) -> tuple[float, float, float]:
    """From the command's start until it stays near its end; its overshoot as a share; and how far short it ends."""
    sent, times = trace.commands[:, joint] - trace.commands[0, joint], trace.state_times
    began = trace.command_times[np.argmax(sent != 0)]
    start, end = trace.states[0, joint], trace.states[times >= times[-1] - 0.05, joint].mean()
    beyond = (trace.states[:, joint] - end) / sent[-1]
    outside = np.flatnonzero(np.abs(beyond) > BAND)
    arrived = abs(end - start) > abs(sent[-1]) / 2
    return times[outside[-1]] - began if arrived else math.inf, max(beyond.max(), 0), abs(end - start - sent[-1])


def slowdown(trace: Trace, since: float) -> float:
    """How long after `since` the commands begin to slow."""
    times, path = trace.command_times, np.abs(np.diff(trace.commands, axis=0)).sum(1).cumsum()
    speed = np.diff(path, prepend=0) / np.maximum(np.diff(times), 1e-6)
    cruise = np.median(speed[(times[1:] <= since) & (times[1:] > since - 0.15)])
    # The last moment at full speed: one late command on the way is no slowdown.
    fast = times[1:][speed > 0.98 * cruise]
    return max(fast[-1] - since, 0) if speed[-1] == 0 else math.inf


def stopping(rig: Rig, trace: Trace, since: float) -> tuple[float, float, float]:
    """The tool's speed when it was last commanded in full; and its time and travel from `since` until it stands."""
    tool = rig.chain.frames(trace.states)[:, -1, :, 3]
    sent = rig.chain.frames(resample(trace.command_times, trace.commands, since - np.array([0.1, 0])))[:, -1, :, 3]
    end = tool[trace.state_times >= trace.state_times[-1] - 0.05].mean(0)
    away = trace.state_times[np.linalg.norm(tool - end, axis=1) > STANDSTILL]
    travel = math.dist(resample(trace.state_times, tool, np.array([since]))[0], end)
    return math.dist(*sent) / 0.1, max(away[-1] - since, 0) if len(away) else 0, travel


def model_gap(rig: Rig, space: Space, trace: Trace) -> tuple[float, float]:
    """The tool's RMS distance from that of the nominal simulated arm, and from that of the nearest within `space`."""
    motion, start = trace.motion(), trace.command_times[0] + LEAD_IN
    clip = Clip(start, trace.state_times[-1] - start, LEAD_IN)
    rng, unit = np.random.default_rng(0), np.full((DRAWS, len(space)), 0.5)
    unit[1:] = rng.random(unit[1:].shape)
    rounds = []
    for _ in range(ROUNDS):
        ((q, _),) = replay(rig, space, space.at(unit), motion, [clip])
        rounds.append(np.sqrt(np.square(tool_distance(rig, q, motion.states.at(clip.times))).mean(0)))
        best: Array = unit[np.argsort(rounds[-1])[: DRAWS // 10]]
        unit = np.clip(best.mean(0) + best.std(0) * rng.standard_normal(unit.shape), 0, 1)
    return float(rounds[0][0]), float(np.min(rounds))
