"""Fit the object's parameters. Contact is too rough for gradients, so the search and its intervals use none."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import differential_evolution
from scipy.stats import norm, t

from curriculum.space import Array, Draws, Space
from sim.calibration.clips import coasting
from sim.calibration.estimates import LEVEL, Estimate, searched, values_at
from sim.kinematics import GRAVITY
from sim.plant import ENCODER_NOISE, POSE_NOISE
from sim.replay import Clip, Motion, replay
from sim.rig import Rig

POPULATION, GENERATIONS = 32, 14
EVIDENCE = 3
"""How many independent errors one shot is worth, since those along it all come from the same few causes."""
MODEL_ERROR = 0.015
"""Of each range, one standard deviation: what the contact model and the arm's own fit leave open."""
COASTING_ROWS, COASTING_DOUBT = 8, 0.1
"""The fewest readings of a free slide, and the widest relative interval at which it is believed."""


def fit_object(
    rig: Rig, space: Space, arm: Draws, motion: Motion, clips: Sequence[Clip]
) -> tuple[Draws, dict[str, Estimate]]:
    """The draw `arm`, with the object that best explains the clips; and the object's parameters."""
    own = [each for each in space.parameters if each.name.startswith("object.")]
    if not (own and clips):
        return arm, {each.name: Estimate.unknown(each) for each in own}
    # An offset centre of mass also has a bearing, which is the last of a draw's scatter.
    bounds = [*map(searched, own), *[np.array([-1, 1])] * ("object.com" in space.names)]
    tried: list[Array] = []
    # A replayed strike leaves the tool a few percent too fast or slow, and its friction would make up for that.
    if "object.friction" in space.names and (coasted := _coasted(rig, motion, clips)):
        index = own.index(friction := space["object.friction"])
        bounds[index] = np.clip(friction.position(np.array(coasted)), *bounds[index]) + np.array([0, 1e-9])

    def draws_at(unknowns: Array) -> Draws:
        draws = arm.take(np.zeros(unknowns.shape[1], int))
        for parameter, position in zip(own, unknowns, strict=False):
            draws[parameter.name][:] = values_at(parameter, position)
        if len(unknowns) > len(own):
            draws.scatter[:, -1] = unknowns[-1]
        return draws

    def misfit(unknowns: Array) -> Array:
        """(N,) for (U, N). The joints count too, because they give way to the object's weight and drag."""
        replayed = list(zip(clips, replay(rig, space, draws_at(unknowns), motion, clips), strict=True))
        off = np.vstack([object_distance(rig, pose, motion.poses.at(clip.times)) for clip, (_, pose) in replayed])
        bent = np.vstack([q - motion.states.at(clip.times)[:, None] for clip, (q, _) in replayed])
        cost = np.log(np.square(off).mean(0) + POSE_NOISE**2) + np.log(np.square(bent).mean((0, 2)) + ENCODER_NOISE**2)
        tried.append(np.vstack([unknowns, cost]))
        return cost

    search = {"maxiter": GENERATIONS, "popsize": math.ceil(POPULATION / len(bounds)), "init": "sobol", "tol": 0}
    best = differential_evolution(
        misfit, bounds, polish=False, vectorized=True, updating="deferred", seed=0, **search
    ).x
    # Along each parameter alone as well, since a search that has converged says little of what else would fit.
    for index, ends in enumerate(bounds[: len(own)]):
        line = np.tile(best[:, None], 24)
        line[index] = np.clip(best[index] + np.outer((-1, 1), np.geomspace(0.01, 2, 12)).ravel(), *ends)
        misfit(line)
    *unknowns, cost = np.hstack(tried)
    # An F test, on as many errors as the unknowns have left over.
    spare = max(EVIDENCE * len(clips) - len(bounds), 0.5)
    plausible = np.array(unknowns)[:, cost <= cost.min() + math.log1p(t.ppf((1 + LEVEL) / 2, spare) ** 2 / spare)]
    floor, estimates = MODEL_ERROR * norm.ppf((1 + LEVEL) / 2), {}
    for parameter, value, row in zip(own, best, plausible, strict=False):
        positions = np.clip([value, row.min() - floor, row.max() + floor], *searched(parameter))
        estimates[parameter.name] = Estimate.of(values_at(parameter, positions), parameter)
    return draws_at(best[:, None]), estimates


def _coasted(rig: Rig, motion: Motion, clips: Sequence[Clip]) -> tuple[float, float] | None:
    """The interval of the friction that the object's own slowing shows, if it slid free for long enough."""
    slides = [slide for clip in clips if len((slide := coasting(rig, motion, clip)).times) >= COASTING_ROWS]
    if not slides:
        return None
    # left = friction * g * (time to go)^2 / 2, so its root is a straight line.
    fits = [np.polyfit(times - times[0], left**0.5, 1, w=left**0.5, cov=True) for times, left in slides]
    slopes, variances = np.array([(fit[0], covariance[0, 0]) for fit, covariance in fits]).T
    frictions, weights = 2 * slopes**2 / GRAVITY, (GRAVITY / 4 / slopes) ** 2 / variances
    mean = np.average(frictions, weights=weights)
    reach = norm.ppf((1 + LEVEL) / 2) * math.sqrt(1 / weights.sum() + np.var(frictions) / len(fits))
    return (mean - reach, mean + reach) if reach < COASTING_DOUBT * mean else None


def object_distance(rig: Rig, pose: Array, measured: Array) -> Array:
    """(T, N) m between poses (T, N, 7) and measured (T, 7). A box's turn counts as the way that its edges go."""
    assert rig.scene.object
    apart = np.linalg.norm(pose[..., :3] - measured[:, None, :3], axis=2)
    if rig.scene.object.round:
        return apart
    turn = measured[:, None, 3:] / np.linalg.norm(measured[:, None, 3:], axis=2, keepdims=True)
    angle = 2 * np.arccos(np.minimum(np.abs((pose[..., 3:] * turn).sum(2)), 1))
    return np.hypot(apart, angle * rig.scene.object.extent[0] / 2)
