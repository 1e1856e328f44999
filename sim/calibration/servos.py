"""Fit the arm's own parameters: least squares on its joints, with each Jacobian from one batch of simulations."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares

from curriculum.space import Array, Draws, Space
from sim.calibration.clips import telling
from sim.calibration.estimates import LEVEL, Estimate, searched, values_at
from sim.plant import ENCODER_NOISE
from sim.replay import Clip, Motion, replay
from sim.rig import JOINT_SCATTER, Rig

PER_JOINT = ("arm.gain", "arm.friction")
"""In the order of a draw's scatter."""
NUDGE = 0.02
"""Of a range, for finite differences. A finer one would see only the steps of dry friction."""
BLOCK = 25
"""Rows over which errors are taken to hang together."""
MODEL_ERROR = 0.03
"""Of each range, one standard deviation: what timestamps and the physics step leave open however long the recording."""


class Servos:
    """Its unknowns are each parameter's position in its range, then the logarithm of each joint's factor on two."""

    def __init__(self, rig: Rig, space: Space, motion: Motion, clips: Sequence[Clip]) -> None:
        self._rig, self._space, self._motion, self._clips = rig, space, motion, clips
        self._own = [each for each in space.parameters if each.name.startswith("arm.")]
        self._measured = np.array([motion.states.at(clip.times) for clip in clips])
        self._telling = np.array([telling(rig, motion, clip) for clip in clips])
        own, factors = len(self._own), len(PER_JOINT) * len(rig.home)
        # What is believed beforehand: loosely the task's ranges, and joints that differ as they do in training.
        self._centre = np.repeat([0.5, 0], [own, factors])
        self._spread = np.repeat([0.5, JOINT_SCATTER / 3**0.5], [own, factors])
        self._bounds = np.transpose([*map(searched, self._own), *[(-2, 2)] * factors])

    def fit(self) -> tuple[Draws, dict[str, Estimate], dict[str, dict[str, Estimate]]]:
        """The best draw; the parameters; and those of `PER_JOINT` by joint."""
        best, noise = self._roughly(), np.array(10 * ENCODER_NOISE)
        for tolerance in (0.03, 0.003):
            found = least_squares(
                lambda x, noise: self._residuals(x[None], noise)[0],
                best,
                self._jacobian,
                self._bounds,
                args=(noise,),
                ftol=tolerance,
                max_nfev=12,
            )
            best, noise = found.x, self._noise(self._errors(found.x[None])[0])
        jacobian, rng, own = self._jacobian(best, noise), np.random.default_rng(0), len(self._own)
        likely = rng.multivariate_normal(best, np.linalg.inv(jacobian.T @ jacobian), 4000, method="eigh")
        likely[:, :own] += MODEL_ERROR * rng.standard_normal((len(likely), own))
        draws = self.draws(np.vstack([best, np.clip(likely, *self._bounds)]))

        def estimate(name: str, values: Array) -> Estimate:
            ends = np.quantile(values[1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
            return Estimate.of(np.array([values[0], *ends]), self._space[name])

        factors = 1 + JOINT_SCATTER * draws.scatter[:, : len(best) - own].T.reshape(len(PER_JOINT), -1, len(draws))
        names, joints = self._rig.arm.joint_names, {}
        for name, rows in zip(PER_JOINT, factors, strict=True):
            joints[name] = {joint: estimate(name, draws[name] * row) for joint, row in zip(names, rows, strict=True)}
        return draws.take(slice(1)), {each.name: estimate(each.name, draws[each.name]) for each in self._own}, joints

    def draws(self, unknowns: Array) -> Draws:
        """For (N, U). The object's parameters are nominal."""
        draws, own = self._space.nominal(len(unknowns)), len(self._own)
        for parameter, position in zip(self._own, unknowns.T, strict=False):
            draws[parameter.name][:] = values_at(parameter, position)
        draws.scatter[:, : unknowns.shape[1] - own] = np.expm1(unknowns[:, own:]) / JOINT_SCATTER
        return draws

    def _roughly(self) -> Array:
        """The best of a grid over gain and delay, because a delay of a whole period of the motion fits locally too."""
        gains, delays = np.linspace(self._bounds[0, :2], self._bounds[1, :2], 13).T
        grid = np.meshgrid(gains[2::3], delays[:-1])
        unknowns = np.tile(self._centre, (grid[0].size, 1))
        unknowns[:, :2] = np.reshape(grid, (2, -1)).T
        return unknowns[np.abs(self._errors(unknowns)).sum((1, 2, 3)).argmin()]

    def _errors(self, unknowns: Array) -> Array:
        """(N, clips, T, J) rad; zero where a clip tells nothing."""
        replayed = replay(self._rig, self._space, self.draws(unknowns), self._motion, self._clips)
        return (np.moveaxis(np.array([q for q, _ in replayed]), 2, 0) - self._measured) * self._telling

    def _noise(self, errors: Array) -> Array:
        """(clips, 1, J): that of independent errors which would mislead as much. A spoilt clip thus counts little."""
        counts = np.maximum(self._telling.sum(1), 1)
        blocks = np.add.reduceat(errors, np.arange(0, errors.shape[1], BLOCK), 1)
        variance = np.maximum(np.square(errors).sum(1), np.square(blocks).sum(1)) / counts
        typical = np.ma.median(np.ma.masked_equal(variance, 0), 0).filled(0)
        return np.sqrt(np.maximum(np.maximum(variance, typical), ENCODER_NOISE**2))[:, None]

    def _residuals(self, unknowns: Array, noise: Array) -> Array:
        errors = (self._errors(unknowns) / noise).reshape(len(unknowns), -1)
        return np.hstack([errors, (unknowns - self._centre) / self._spread])

    def _jacobian(self, unknowns: Array, noise: Array) -> Array:
        nudges = np.where(unknowns + NUDGE > self._bounds[1], -NUDGE, NUDGE)
        residuals = self._residuals(np.vstack([unknowns, unknowns + np.diag(nudges)]), noise)
        return (residuals[1:] - residuals[0]).T / nudges
