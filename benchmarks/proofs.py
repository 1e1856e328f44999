"""Each method's proof and its ablation, on three seeds. Exits 1 if a proof fails or an ablation passes.

python -m benchmarks.proofs [NAME ...]
"""

import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

import sealegs
from benchmarks import gradient_proofs
from curriculum.adr import Adr, AdrSettings
from curriculum.base import Curriculum, Outcomes
from curriculum.errors import choose
from curriculum.space import Array, Draws, Parameter, Space
from policies.adapters import MemoryAdapter
from policies.threads import one_torch_thread
from policies.trial import Episode
from sealegs.run_folder import Stored
from sealegs.scores import measure

SEEDS = (0, 1, 2)
Result = tuple[str, bool]
"""The figure, and whether it meets the mark."""

RL2_MARK = 6.5
"""Total reward of 10 pulls on 5 arms. Chance gives 5.0 and the optimum is 6.66."""
ADR_MARK = 0.1
"""How far a bound may be from the feasible interval's end, as a share of that end."""


class Forgetful(MemoryAdapter):
    def update(self, episodes: Sequence[Episode]) -> None:
        self.reset(len(episodes[-1].success))


def rl2(seed: int) -> tuple[Result, Result]:
    """The ablation clears the memory after each episode."""
    with tempfile.TemporaryDirectory() as folder:
        stored = Stored.open(
            sealegs.train(Path(folder, "run"), task="bandit", curriculum="uniform", seed=seed, quiet=True).run
        )

    def score(kind: type[MemoryAdapter]) -> Result:
        adapter = kind.restore(stored.policy.header.network, stored.policy.tensors)
        with one_torch_thread(), closing(stored.world.make_env(stored.world.space({}), 20_000)) as env:
            scores = measure(env, adapter, "bandit", 100_000, 10, seed, lambda *_: None).scores
        total = float(np.sum(np.array(scores.returns)))
        return f"total reward {total:.2f}", total >= RL2_MARK

    return score(MemoryAdapter), score(Forgetful)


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
    """Train a stand-in learner that succeeds 90% of the time inside `feasible` (2, P) and never outside.

    Returns the worst bound's miss over the last iterations, as a share of the end that it should be at.
    """
    misses = []
    for _ in range(150):
        draws: Draws = curriculum.sample(rng, 256)
        inside = ((feasible[0] <= draws.values) & (draws.values <= feasible[1])).all(1)
        success = (inside & (rng.random(len(draws)) < 0.9)).astype(float)
        curriculum.update(Outcomes(draws, success, draws.values, draws.values))
        misses.append(np.abs(np.transpose(list(curriculum.ranges().values())) / feasible - 1).max())
    return float(max(misses[-20:]))


def adr(seed: int) -> tuple[Result, Result]:
    """One easy and one hard parameter, whose feasible intervals then narrow."""
    space = Space((Parameter("easy", -1, 1), Parameter("hard", -1, 1)))
    wide, narrow = np.array([[-0.83, -0.37], [0.91, 0.43]]), np.array([[-0.57, -0.23], [0.61, 0.27]])

    def score(kind: Callable[[Space, AdrSettings], Curriculum]) -> Result:
        # A bound swings by one step, so the step must be finer than the mark.
        curriculum, rng = kind(space, AdrSettings(step=0.005)), np.random.default_rng(seed)
        first, second = settle(curriculum, wide, rng), settle(curriculum, narrow, rng)
        return f"worst bound {first:.0%} off, {second:.0%} after narrowing", max(first, second) <= ADR_MARK

    return score(Adr), score(OneLevel)


PROOFS = {"adr": adr, "rl2": rl2} | gradient_proofs.PROOFS


def main(names: Sequence[str]) -> int:
    sound = True
    for name in names or PROOFS:
        for seed in SEEDS:
            (proof, passed), (ablation, ablation_passed) = choose("proof", name, PROOFS)(seed)
            good = passed and not ablation_passed
            print(f"{name} seed {seed}: {proof}; ablation: {ablation}; {'ok' if good else 'WRONG'}", flush=True)
            sound = sound and good
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
