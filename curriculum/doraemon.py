"""DORAEMON (Tiboni et al., 2024): the widest distribution on which the policy still succeeds often enough."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveFloat
from scipy.optimize import minimize
from scipy.special import betaincinv, betaln, digamma, softmax

from curriculum.base import Buffer, Curriculum, Outcomes
from curriculum.settings import Settings, Share
from curriculum.space import Array, Draws, Space

NARROWEST = 1000.0
"""The largest that a Beta distribution's two numbers may get. At 1 and 1 it is even."""
EDGE = 1e-9
TAIL = 0.025


class DoraemonSettings(Settings):
    success: Share = 0.5
    """The rate to keep."""
    step: PositiveFloat = 0.1
    """The most KL divergence from one distribution to the next."""
    buffer: Annotated[int, Field(ge=16, le=16384)] = 256
    """Trials for each step."""
    start: Annotated[float, Field(ge=1, le=NARROWEST)] = 100.0
    """Both numbers of each Beta distribution at first."""


def divergence(new: Array, old: Array) -> float:
    """KL from products of Beta distributions, each (2, P). From the even one, it is minus the entropy."""
    expected_logs = digamma(new) - digamma(new.sum(0))
    return float((betaln(*old) - betaln(*new)).sum() + ((new - old) * expected_logs).sum())


def success_under(new: Array, old: Array, unit: Array, success: Array) -> float:
    """The rate that Betas `new` (2, P) would have had, from trials (N,) on draws (N, P) of `old`."""
    logs = np.log(np.clip(np.hstack([unit, 1 - unit]), EDGE, 1))
    return float(softmax(logs @ (new - old).ravel()) @ success)


class Doraemon(Curriculum):
    needs_success = True

    def __init__(self, space: Space, settings: DoraemonSettings) -> None:
        super().__init__(space)
        self.settings, self._buffer = settings, Buffer(settings.buffer)
        self._move(np.full((2, space.movable.sum()), settings.start))

    def sample(self, rng: np.random.Generator, count: int) -> Draws:
        full = self.space.sample(rng, count)
        full.unit[:, self.space.movable] = betaincinv(*self.shapes, full.unit[:, self.space.movable])
        return self.space.at(full.unit, full.scatter)

    def _hear(self, outcomes: Outcomes) -> None:
        if not (full := self._buffer.add(outcomes.draws.unit[:, self.space.movable], outcomes.success)):
            return
        old, s = self.shapes, self.settings

        def shapes(logs: Array) -> Array:
            return np.exp(logs).reshape(old.shape)

        def spare(logs: Array) -> float:
            return success_under(shapes(logs), old, *full) - s.success

        def near(logs: Array) -> float:
            return 1 - divergence(shapes(logs), old) / s.step

        def best(loss: Any, start: Array, *limits: Any) -> Array:
            constraints = [{"type": "ineq", "fun": limit} for limit in limits]
            bounds = [(0, np.log(NARROWEST))] * len(start)
            found = minimize(loss, start, method="SLSQP", bounds=bounds, constraints=constraints).x
            return found if all(limit(found) > -1e-3 for limit in limits) else start

        logs = np.log(old).ravel()
        if spare(logs) < 0:
            # Back toward where it does succeed, and wider only from there.
            logs = best(lambda logs: -spare(logs), logs, near)
        if spare(logs) >= 0:
            logs = best(lambda logs: divergence(shapes(logs), np.ones(old.shape)), logs, near, spare)
        self._move(shapes(logs))

    def entropies(self) -> Array:
        return np.array([-divergence(pair[:, None], np.ones((2, 1))) for pair in self.shapes.T])

    def state(self) -> dict[str, Any]:
        return {"shapes": self.shapes.tolist(), "buffer": self._buffer.state()}

    def load_state(self, state: dict[str, Any]) -> None:
        self._move(np.array(state["shapes"], float))
        self._buffer.load_state(state["buffer"])

    def _move(self, shapes: Array) -> None:
        self.shapes = shapes
        """(2, P) of the movable parameters, each over its range as 0 to 1."""
        # The middle 95%, stretched so that an even distribution gives the whole range.
        ends = betaincinv(*shapes, np.array([[TAIL], [1 - TAIL]]))
        stretched = ends.mean(0) + (ends - ends.mean(0)) / (1 - 2 * TAIL)
        self.bounds[:, self.space.movable] = np.clip(stretched.round(6), 0, 1)
