"""What an operator is shown before the arm moves."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from curriculum.space import Array
from policies.trial import run_trial
from sealegs.aiming import Target
from sim.clearance import CLEARANCE
from sim.rig import CONTROL_PERIOD

TRIALS, STEPS = 8, 4000
"""Of the rehearsal, at the most."""


def rehearsal(target: Target) -> list[tuple[Array, float]]:
    """The policy's episodes on simulated arms: each one's joints (T, J), and the seconds from row to row."""
    world, policy, rng = target.stored.world, target.stored.policy, np.random.default_rng(0)
    space, adapter, paths = world.space({}), target.stored.adapter(alone=True), list[Array]()
    with closing(world.make_env(space, 1)) as env:
        policy.check_fit(env)
        # The ends of the ranges first, where the arm has to move fastest.
        for seed, unit in enumerate([np.ones(len(space)), np.zeros(len(space)), *rng.random((TRIALS - 2, len(space)))]):
            env.set_draws(space.at(unit[None]))
            for episode in run_trial(env, adapter, 1 if world.waypoints else policy.header.episodes, seed, True):
                paths.append(np.array([snapshot["q"][0] for snapshot in episode.snapshots]))
            if sum(map(len, paths)) > STEPS:
                break
    return [(path, CONTROL_PERIOD / (1 if world.task == "track" else world.pace)) for path in paths]


def limited(target: Target, start: Array, targets: Array) -> tuple[Array, float]:
    """Targets (T, J) as the limiter lets them through, in the form of `rehearsal`."""
    limiter, path = target.wiring.rig.limiter(1, target.settings.pace), [start]
    limiter.reset(np.array([0]), start)
    for row in targets:
        limiter.step(row[None], np.ones(1, bool))
        path.append(limiter.waypoint[0].copy())
    return np.array(path), CONTROL_PERIOD


def summary(target: Target, motions: Sequence[tuple[Array, float]]) -> str:
    wiring, pace = target.wiring, target.settings.pace
    rig, tool = wiring.rig, wiring.rig.scene.tool
    fastest = max(
        np.linalg.norm(np.diff(rig.chain.frames(path)[:, -1, :, 3], axis=0), axis=1).max(initial=0) / seconds
        for path, seconds in motions
    )
    gaps = rig.clearance.gaps(np.concatenate([path for path, _ in motions])).min(0) + CLEARANCE
    lowest = []
    for inward in (False, True):
        if len(checks := np.flatnonzero(np.equal(rig.clearance.inward, inward))):
            check = checks[gaps[checks].argmin()]
            lowest.append("{:.0f} mm from {} to {}".format(gaps[check] * 1000, *rig.clearance.names[check]))
    way = wiring.interface if ":" in wiring.interface else wiring.topic(wiring.profile.controller)
    size, offset = (" x ".join(f"{side * 100:.3g}" for side in tool.extent)), np.linalg.norm(tool.offset) * 100
    held = f"a {tool.shape} of {size} cm, {offset:.3g} cm from" if max(tool.extent) > 0.002 else "none; it ends at"
    return (
        f"This will move a {target.kind} arm: {rig.arm.name}, through {way}.\n"
        f"  Tool              {held} {rig.arm.tip}\n"
        f"  Peak speed        about {fastest:.2f} m/s at the tool, at speed {pace:g}\n"
        f"  Lowest clearance  {'; '.join(lowest) or 'nothing is near'}"
    )
