"""Choose the stretches of a recording that have most to tell, and hold some of them out."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d
from scipy.spatial.transform import Rotation

from curriculum.errors import InputError
from curriculum.space import Array
from sim.replay import PERIOD, Clip, Motion, Series
from sim.rig import Rig

LEAD, ARM_SECONDS, SHORTEST = 1.0, 2.5, 3.0
"""Seconds in which a servo forgets how its replay began; of a clip of the arm; and of the shortest recording."""
MOST_CLIPS, MOST_SHOTS = 16, 6
MOVED = 0.02
"""Radians, or metres if it slides. Until a joint has gone this far, no one knows which side of its play it is on."""
LONGEST_GAP = 0.25
"""Seconds between two readings inside a clip."""
REST_SECONDS, REST_TRAVEL, LEAP = 0.3, 0.008, 0.1
"""An object is at rest while it stays within these metres for this long. No real motion has a LEAP in one row."""
SHOT_SECONDS = 6.0


def arm_clips(motion: Motion) -> list[Clip]:
    """In order of time."""
    states, commands = motion.states, motion.commands
    first, last = max(states.times[0], commands.times[0]), states.times[-1]
    if last - first < SHORTEST:
        raise InputError(f"The recording has states and commands together for under {SHORTEST:g} s. Record for longer.")
    seconds, scored = min(ARM_SECONDS, (last - first - LEAD) // (4 * PERIOD) * PERIOD), []
    # From the readings' own times, which pass over the gaps in a long recording.
    for number in np.unique((states.times[states.times >= first + LEAD] - first - LEAD) // seconds):
        clip = Clip(first + LEAD + number * seconds, seconds, LEAD)
        sent, seen = commands.at(clip.times), states.at(clip.times)
        if _whole(states.times, clip) and min(np.ptp(sent, axis=0).max(), np.ptp(seen, axis=0).max()) > MOVED:
            # Changes of speed are what tell a delay from a lag.
            scored.append((np.abs(np.diff(sent[::5], 2, axis=0)).sum(), clip))
    if len(scored) < 2:
        raise InputError(
            f"The arm stands still for all or nearly all of the recording: its joints must follow commands of over "
            f"{MOVED:g} rad for a few seconds. Record it in motion, such as with `sealegs excite`."
        )
    best = sorted(scored, key=lambda pair: -pair[0])[:MOST_CLIPS]
    return sorted((clip for _, clip in best), key=lambda clip: clip.start)


def shots(rig: Rig, motion: Motion) -> list[Clip]:
    """The last few in which the tool sets the object going from rest on the table. What a hand does is left out."""
    thing, poses, found = rig.scene.object, motion.poses, list[Clip]()
    if thing is None or len(poses.times) < 2:
        return []
    rest = round(REST_SECONDS / PERIOD)
    for part in np.split(poses.times, np.flatnonzero(np.diff(poses.times) > LONGEST_GAP) + 1):
        times = np.arange(part[0], part[-1], PERIOD)
        if len(times) <= 2 * rest:
            continue
        pose, moving = poses.at(times), _moving(poses.at(times)[:, :3], rest)
        near, leaps = _near(rig, motion, times), np.linalg.norm(np.diff(pose[:, :3], axis=0), axis=1) > LEAP
        for onset in np.flatnonzero(moving[1:] & ~moving[:-1]) + 1:
            over = np.flatnonzero(~moving[onset:-1] | leaps[onset:] | np.roll(leaps, -1)[onset:])
            length = min(over[0] if len(over) else len(times) - onset - 1, round(SHOT_SECONDS / PERIOD))
            still = pose[max(onset - rest, 0) : onset - rest // 3]
            if onset < rest or length < rest or not near[onset] or _lifted(rig, still).any():
                continue
            yaw = 0.0 if thing.round else Rotation.from_quat(still[:, 3:]).mean().as_euler("zyx")[0]
            clip = Clip(times[onset - rest], (length + rest) * PERIOD, LEAD, (*still[:, :2].mean(0), yaw))
            if _whole(motion.states.times, clip) and np.ptp(motion.commands.at(clip.times), axis=0).max() > MOVED:
                found.append(clip)
    return found[-MOST_SHOTS:]


def coasting(rig: Rig, motion: Motion, clip: Clip) -> Series:
    """The metres that the object has yet to go, at each reading after it has left the tool and before it stops."""
    times, poses = (each[slice(*np.searchsorted(motion.poses.times, clip.times[[0, -1]]))] for each in motion.poses)
    left = np.linalg.norm(poses[:, :2] - poses[-5:, :2].mean(0), axis=1)
    apart = np.linalg.norm(rig.chain.frames(motion.states.at(times))[:, -1, :2, 3] - poses[:, :2], axis=1)
    # An object that stops beside the tool was pushed all the way.
    touching = (apart < apart.min() + 2 * REST_TRAVEL) | _near(rig, motion, times[-1:])
    rows = ~np.logical_or.accumulate(touching[::-1])[::-1] & (left > REST_TRAVEL)
    return Series(times[rows], left[rows])


def held_out(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Those to fit, and every fourth from the last, which the fit never sees. A lone clip is fitted."""
    kept = list(clips[::-4][::-1]) if len(clips) > 1 else []
    return [clip for clip in clips if clip not in kept], kept


def telling(rig: Rig, motion: Motion, clip: Clip) -> Array:
    """(T, J): where a clip of the arm alone can be trusted. A joint must have moved, and bear no object."""
    lead = round(clip.lead / PERIOD)
    times = clip.start + PERIOD * np.arange(1 - lead, len(clip.times) + 1)
    sent = motion.commands.at(times)
    moved = np.maximum.accumulate(sent) - np.minimum.accumulate(sent) > MOVED
    return (moved & ~_laden(rig, motion, times)[:, None])[lead:]


def _laden(rig: Rig, motion: Motion, times: Array) -> Array:
    """(T,): where the tool is, or has just been, pushing or holding the object."""
    if rig.scene.object is None or not len(motion.poses.times):
        return np.zeros(len(times), bool)
    pose, rest = motion.poses.at(times), round(REST_SECONDS / PERIOD)
    return _near(rig, motion, times) & (_moving(pose[:, :3], rest) | _lifted(rig, pose))


def _moving(position: Array, rows: int) -> Array:
    """(T,): whether it has moved in the last `rows` rows of (T, 3)."""
    window = {"size": rows, "axis": 0, "origin": (rows - 1) // 2, "mode": "nearest"}
    return (maximum_filter1d(position, **window) - minimum_filter1d(position, **window)).max(1) > REST_TRAVEL


def _near(rig: Rig, motion: Motion, times: Array) -> Array:
    assert rig.scene.object
    tool = rig.chain.frames(motion.states.at(times))[:, -1, :, 3]
    touching = (np.linalg.norm(rig.scene.tool.extent) + np.linalg.norm(rig.scene.object.extent)) / 2
    return np.linalg.norm(tool - motion.poses.at(times)[:, :3], axis=1) < touching


def _lifted(rig: Rig, pose: Array) -> Array:
    assert rig.scene.object
    return pose[:, 2] > rig.scene.table.height + rig.scene.object.extent[2] + REST_TRAVEL


def _whole(times: Array, clip: Clip) -> bool:
    """Whether readings came all through a clip and its lead."""
    ends = clip.start - clip.lead, clip.start + clip.seconds
    inside = times[slice(*np.searchsorted(times, ends))]
    return bool(np.diff([max(ends[0], times[0]), *inside, ends[1]]).max() <= LONGEST_GAP)
