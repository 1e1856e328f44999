"""The proofs of the curricula, on stand-in learners whose limits are known. `benchmarks.proofs` runs them."""

from collections.abc import Callable

import numpy as np

from benchmarks.common import Result
from curriculum.adr import Adr, AdrSettings
from curriculum.base import Curriculum, Outcomes
from curriculum.doraemon import Doraemon, DoraemonSettings
from curriculum.meta_adr import MetaAdr, MetaAdrSettings
from curriculum.space import Array, Draws, Parameter, Space

SPACE = Space((Parameter("easy", -1, 1), Parameter("hard", -1, 1)))
WIDE, NARROW = np.array([[-0.83, -0.37], [0.91, 0.43]]), np.array([[-0.57, -0.23], [0.61, 0.27]])
"""Feasible intervals, (2, P)."""
ADR_MARK = 0.1
"""How far a bound may be from the feasible interval's end, as a share of that end."""
SUCCESS_MARK, ENTROPY_MARK = 0.05, 1.0
"""How far the success rate may be from its target, and the least nats a parameter that the entropy must rise."""
GATHERED_MARK, SPREAD_MARK = 1.5, 0.7
"""Against even draws: the proposals in the emptier of two bands, and their spread where nothing matters."""


def attempt(curriculum: Curriculum, feasible: Array, rng: np.random.Generator) -> float:
    """One batch of a learner that succeeds 90% of the time inside `feasible` and never outside. Gives that rate."""
    draws: Draws = curriculum.sample(rng, 256)
    inside = ((feasible[0] <= draws.values) & (draws.values <= feasible[1])).all(1)
    success = (inside & (rng.random(len(draws)) < 0.9)).astype(float)
    curriculum.update(Outcomes(draws, success, draws.values, draws.values))
    return float(success.mean())


class OneLevel(Curriculum):
    """The ablation of ADR: one difficulty for all parameters, judged and moved by the same rule."""

    def __init__(self, space: Space, settings: AdrSettings) -> None:
        super().__init__(space)
        self._settings, self._half = settings, 0.0
        self.bounds[:] = 0.5

    def update(self, outcomes: Outcomes) -> None:
        rate, settings = outcomes.success.mean(), self._settings
        move = int(rate >= settings.widen_above) - int(rate <= settings.shrink_below)
        self._half = min(max(self._half + move * settings.step, 0), 0.5)
        self.bounds[0], self.bounds[1] = 0.5 - self._half, 0.5 + self._half


def settle(curriculum: Curriculum, feasible: Array, rng: np.random.Generator) -> float:
    """The worst bound's miss over the last iterations, as a share of the end that it should be at."""
    misses = []
    for _ in range(150):
        attempt(curriculum, feasible, rng)
        misses.append(np.abs(np.transpose(list(curriculum.ranges().values())) / feasible - 1).max())
    return float(max(misses[-20:]))


def adr(seed: int) -> tuple[Result, Result]:
    """One easy and one hard parameter, whose feasible intervals then narrow."""

    def score(kind: Callable[[Space, AdrSettings], Curriculum]) -> Result:
        # A bound swings by one step, so the step must be finer than the mark.
        curriculum, rng = kind(SPACE, AdrSettings(step=0.005)), np.random.default_rng(seed)
        first, second = settle(curriculum, WIDE, rng), settle(curriculum, NARROW, rng)
        return f"worst bound {first:.0%} off, {second:.0%} after narrowing", max(first, second) <= ADR_MARK

    return score(Adr), score(OneLevel)


def doraemon(seed: int) -> tuple[Result, Result]:
    """The same problem. The ablation keeps no success rate."""

    def score(kept: float) -> Result:
        curriculum, rng = Doraemon(SPACE, DoraemonSettings(success=kept)), np.random.default_rng(seed)
        start, rates = curriculum.metrics()["entropy"], []
        for feasible in (WIDE, NARROW):
            rates.append(np.mean([attempt(curriculum, feasible, rng) for _ in range(35)][-10:]))
            if feasible is WIDE:
                rise = curriculum.metrics()["entropy"] - start
        held = np.abs(np.subtract(rates, 0.5)).max() <= SUCCESS_MARK
        figure = f"entropy up {rise:.2f}, success {rates[0]:.0%}, {rates[1]:.0%} after narrowing"
        return figure, held and rise >= ENTROPY_MARK

    return score(0.5), score(0.0)


def meta_adr(seed: int) -> tuple[Result, ...]:
    """Adapting changes the behaviour only in two bands of `hard`. The ablations shuffle labels, and do not repel."""

    def bands(draws: Draws) -> Array:
        return np.abs(draws["hard"][:, None] - (-0.55, 0.55)) < 0.2

    def score(shuffled: bool = False, repulsion: float = 1.0) -> Result:
        curriculum, rng = MetaAdr(SPACE, MetaAdrSettings(repulsion=repulsion)), np.random.default_rng(seed)
        for _ in range(150):
            draws, features = curriculum.sample(rng, 256), rng.standard_normal((2, 256, 3))
            features[1, :, 0] += 4 * bands(draws).any(1)
            first, last = rng.permutation(features.reshape(-1, 3)).reshape(features.shape) if shuffled else features
            curriculum.update(Outcomes(draws, np.ones(256), first, last))
        draws = curriculum.sample(rng, 20_000)
        gathered, spread = bands(draws).mean(0).min() / 0.2, draws["easy"].std() * 3**0.5
        return f"gathered {gathered:.2f}, spread {spread:.2f}", gathered >= GATHERED_MARK and spread >= SPREAD_MARK

    return score(), score(shuffled=True), score(repulsion=0.0)


PROOFS = {"adr": adr, "doraemon": doraemon, "meta-adr": meta_adr}
