"""The proofs of the learners that adapt in their memory. `benchmarks.proofs` runs them."""

from collections.abc import Sequence
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.common import Contest, Result
from benchmarks.trials import returns, trained
from policies.adapters import MemoryAdapter
from policies.learners.base import Iteration
from policies.learners.carml import Carml
from policies.networks import Actor
from policies.trial import Episode

RL2_MARK = 6.5
"""Total reward of 10 pulls on 5 arms. Chance gives 5.0 and the optimum is 6.66."""
A2C_MARK = 18.0
"""Total reward of 5 pulls on 11 arms. The optimum is 20.55."""
ROOM_GAP, COVERAGE_GAP = 12.7, 0.7
"""From chance to an oracle: a return of -15.3 to -2.6; and 0.3 of the room to all of it."""
DISCOVERY, FINE_TUNING = 1_500_000, 40_000


class Forgetful(MemoryAdapter):
    def update(self, episodes: Sequence[Episode]) -> None:
        self.reset(len(episodes[-1].success))


def total(scores: np.ndarray, mark: float) -> Result:
    return f"total reward {scores.sum():.2f}", scores.sum() >= mark


def rl2(seed: int) -> tuple[Result, ...]:
    """The ablation clears the memory after each episode."""
    stored = trained("bandit", "rl2", seed)
    adapters = (
        kind.restore(stored.policy.header.network, stored.policy.tensors) for kind in (MemoryAdapter, Forgetful)
    )
    return tuple(total(returns(stored, 100_000, 10, seed, adapter), RL2_MARK) for adapter in adapters)


def lstm_a2c(seed: int) -> tuple[Result, Result]:
    """The ablation is trained and scored without hearing a payout, as its reward or as its observation."""
    inputs = Actor.inputs

    def deaf(actor: Actor, observation: torch.Tensor, action: torch.Tensor, reward: torch.Tensor, first: Any) -> Any:
        return inputs(actor, 0 * observation, action, 0 * reward, first)

    def score() -> Result:
        return total(returns(trained("informative", "lstm-a2c", seed), 10_000, 1, seed), A2C_MARK)

    proof = score()
    with patch.object(Actor, "inputs", deaf):
        return proof, score()


@cache
def _room(seed: int, discovery: int, frozen: bool = False) -> tuple[float, list[float]]:
    """The second episode's return after a little fine-tuning; and by round, the share of the room that was visited."""
    discover, refit, visited = Carml.discover, Carml.refit, dict[int, list[float]]()

    def watched(learner: Carml, *given: Any) -> Iteration:
        iteration = discover(learner, *given)
        points = np.concatenate([episode.observation[1:] for episode in iteration.trial]).reshape(-1, 2)
        cells = np.histogram2d(*points.T, 10, [(-1, 1)] * 2)[0]
        visited.setdefault(int(learner.counts[1]), []).append((cells >= 5).mean())
        return iteration

    def refit_once(learner: Carml, noise: torch.Generator) -> None:
        if not learner.counts[1]:
            refit(learner, noise)

    steps = discovery + FINE_TUNING
    with patch.object(Carml, "discover", watched), patch.object(Carml, "refit", refit_once if frozen else refit):
        stored = trained("room", "carml", seed, steps, learner={"discovery_share": discovery / steps})
    rounds = [round(float(np.mean(shares)), 2) for shares in visited.values()]
    print(f"carml seed {seed}{', frozen' * frozen}: coverage by round {rounds}", flush=True)
    return returns(stored, 500, 2, seed)[-1], rounds


def carml(seed: int) -> tuple[float, ...]:
    """The ablations keep the first mixture, and fine-tune from scratch."""
    return _room(seed, DISCOVERY)[0], _room(seed, DISCOVERY, True)[0], _room(seed, 0)[0]


def coverage(seed: int) -> tuple[float, ...]:
    """The last round, against the last with the first mixture kept, and against its own first."""
    rounds = _room(seed, DISCOVERY)[1]
    return rounds[-1], _room(seed, DISCOVERY, True)[1][-1], rounds[1]


PROOFS = {"rl2": rl2, "lstm-a2c": lstm_a2c}
CONTESTS = {"carml": Contest(carml, ROOM_GAP, 2), "carml-coverage": Contest(coverage, COVERAGE_GAP, 2)}
