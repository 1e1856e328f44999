"""A whole calibration: fit, score on what was held out, and give ranges to train on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from curriculum.errors import InputError
from curriculum.space import Array, Draws, Ranges, Space
from sim.calibration.clips import arm_clips, held_out, shots
from sim.calibration.estimates import Estimate, values_at
from sim.calibration.objects import fit_object, object_distance
from sim.calibration.servos import Servos
from sim.replay import Clip, Motion, replay, tool_distance
from sim.rig import JOINT_SCATTER, Rig

MARGIN = 0.03
"""Of the task's range, on each side of an interval."""
OVERFITTED = 0.005
"""Metres by which the fitted object may do worse than the nominal one on held-out shots, and still be believed."""
UNEXPLAINED = 0.3
"""The share of the joints' motion that the best fit may miss, before the recording is taken to be of something else."""


@dataclass(frozen=True)
class Comparison:
    """One held-out clip. Along the second axis: the nominal model, the fitted one, and what was measured."""

    clip: Clip
    commands: Array
    """(T, J) rad."""
    q: Array
    """(T, 3, J) rad."""
    poses: Array
    """(T, 3, 7); for a clip with the object."""


@dataclass(frozen=True)
class Fit:
    parameters: dict[str, Estimate]
    joints: dict[str, dict[str, Estimate]]
    """By parameter, then by joint."""
    comparisons: list[Comparison]
    errors: dict[str, tuple[float, float]]
    """RMS metres on the held-out clips, nominal and fitted: of the `tool`, and of the `object` where it moved."""

    def ranges(self, space: Space) -> Ranges:
        """Each interval with a margin, and wide enough for training's scatter to reach every joint's value."""
        ranges = {}
        for name, estimate in self.parameters.items():
            joints = [each.value for each in self.joints.get(name, {}).values()]
            low = min([estimate.low, *(value / (1 - JOINT_SCATTER) for value in joints)])
            high = max([estimate.high, *(value / (1 + JOINT_SCATTER) for value in joints)])
            ends = space[name].position(np.array([low, high])) + estimate.determined * np.array([-MARGIN, MARGIN])
            low, high = (float(f"{end:.4g}") for end in values_at(space[name], ends))
            ranges[name] = low, high
        return ranges


def fit(rig: Rig, space: Space, motion: Motion, show: Callable[[float, str], None] = lambda *_: None) -> Fit:
    """`space` has the task's own ranges. `show` hears the progress."""
    (arm, arm_kept), (thing, thing_kept) = held_out(arm_clips(motion)), held_out(shots(rig, motion))
    show(0.1, "fitting the arm")
    best, parameters, joints = Servos(rig, space, motion, arm).fit()
    show(0.6, "fitting the object")
    best, more = fit_object(rig, space, best, motion, thing)
    nominal = space.nominal(1)
    pair = Draws(
        space.names, *(np.vstack([getattr(d, k) for d in (nominal, best)]) for k in ("values", "unit", "scatter"))
    )

    comparisons, distances, missed = [], dict[str, list[Array]](), []
    for clip, (q, poses) in zip(kept := arm_kept + thing_kept, replay(rig, space, pair, motion, kept), strict=True):
        measured = motion.states.at(clip.times)
        if clip.place:
            seen = motion.poses.at(clip.times)
            distances.setdefault("object", []).append(object_distance(rig, poses, seen))
            poses = np.concatenate([poses, seen[:, None]], 1)
        else:
            distances.setdefault("tool", []).append(tool_distance(rig, q, measured))
            missed.append(np.linalg.norm(q[:, 1] - measured) / np.linalg.norm(measured - measured.mean(0)))
        comparisons.append(Comparison(clip, motion.commands.at(clip.times), np.hstack([q, measured[:, None]]), poses))
    if np.median(missed) > UNEXPLAINED:
        raise InputError(
            f"The arm does not follow the recording's commands: the best fit misses {np.median(missed):.0%} of its "
            "motion. Check the joints' names, signs and offsets, and that both have one clock and unit."
        )
    errors = {name: tuple(np.sqrt(np.square(np.vstack(rows)).mean(0)).tolist()) for name, rows in distances.items()}
    before, after = errors.get("object", (0, 0))
    if after > before + OVERFITTED:
        more = {name: Estimate.unknown(space[name]) for name in more}
    return Fit(parameters | more, joints, comparisons, errors)
