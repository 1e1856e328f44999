"""The proofs of the learners that replay or look up their decisions. `benchmarks.proofs` runs them."""

from contextlib import closing
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

from benchmarks.common import Contest
from benchmarks.gradient_proofs import HEADING_GAP, SEMICIRCLE_GAP
from benchmarks.trials import returns, trained
from policies.imitation.demos import demonstrate
from policies.off_policy import posterior
from policies.off_policy.episodic import EpisodicAdapter
from policies.off_policy.planner import Model, PlanningAdapter
from policies.off_policy.propensity import PropensityAdapter
from policies.trial import run_episode
from sealegs.evaluation import measure_in_simulation
from sealegs.run_folder import Stored

SLIDE_GAP = 0.8
"""From the success of the task's own controller, to all."""


def pearl(seed: int) -> tuple[float, float]:
    """The thirtieth episode. The ablation is trained and scored with its context at the posterior's mean."""

    def score(**learner: float) -> float:
        scores = returns(trained("semicircle", "pearl", seed, learner=learner), 500, 30, seed)
        print(f"pearl seed {seed}: returns by episode {scores.round(1).tolist()}", flush=True)
        return scores[-1]

    def certain(evidence: Tensor, noise: Tensor) -> Tensor:
        return posterior.posterior(evidence)[0]

    proof = score()
    with patch.object(posterior, "drawn", certain):
        return proof, score(kl_weight=0)


def mql(seed: int) -> tuple[float, ...]:
    """The sixth episode, far outside training. The ablations weigh old moves evenly, and take no gradient step."""
    stored = trained("heading", "mql", seed, ranges={"goal.angle": (-0.8, 0.8)})

    def score() -> float:
        return returns(stored, 50, 6, seed, ranges={"goal.angle": (2.2, 3.1)})[-1]

    def even(adapter: PropensityAdapter, new: Tensor) -> tuple[Tensor, Tensor]:
        return torch.ones(len(new), len(adapter.network.sample)), torch.ones(len(new))

    proof = score()
    with patch.object(PropensityAdapter, "weigh", even):
        uniform = score()
    with patch.object(PropensityAdapter, "_adapt", lambda *_: None):
        return proof, uniform, score()


def cadm(seed: int) -> tuple[float, ...]:
    """The third shot's success in PyBullet. The ablations shuffle the contexts between arms, and train with none."""

    def score(stored: Stored) -> float:
        return measure_in_simulation(stored, "pybullet", 100, 3, seed, {}, True, record=0).scores.success[-1] or 0

    def train() -> Stored:
        return trained("slide", "cadm", seed, 300_000, slots=32, learner={"updates": 150})

    proof, context = score(stored := train()), PlanningAdapter.context
    with patch.object(PlanningAdapter, "context", lambda *given: context(*given).roll(1, 0)):
        shuffled = score(stored)
    with patch.object(Model, "context", lambda model, window: torch.zeros(len(window), model.form.context)):
        return proof, shuffled, score(train())


def pendulum(seed: int = 0) -> None:
    """The paper's problem, on which the context gains too little for a proof."""

    def score() -> list[int]:
        ranges = {"m": (0.75, 1.25), "l": (0.75, 1.25)}
        stored = trained("gym:Pendulum-v1", "cadm", seed, 30_000, slots=8, episodes=1, ranges=ranges)
        sizes = (0.5, 0.7, 1.3, 1.5)
        return [round(returns(stored, 16, 1, seed, ranges=dict.fromkeys("ml", (v, v)))[0]) for v in sizes]

    print("With a context:", score(), flush=True)
    with patch.object(Model, "context", lambda model, window: torch.zeros(len(window), model.form.context)):
        print("Without:", score())


def nec(seed: int) -> tuple[float, float]:
    """Where the greedy path was wrong, its success after one rewarded episode. The ablation writes nothing."""
    stored = trained("chain", "nec", seed)

    def score() -> float:
        adapter, space = stored.adapter(), stored.world.space({})
        with closing(stored.world.make_env(space, 200)) as env:
            env.set_draws(space.sample(np.random.default_rng(seed), 200))
            adapter.reset(200)
            wrong = run_episode(env, adapter, seed).success == 0
            adapter.update([demonstrate(env, env.own_expert, seed, slip=0)[0]])
            return float(run_episode(env, adapter).success[wrong].mean())

    proof = score()
    with patch.object(EpisodicAdapter, "learn", lambda *_: None):
        return proof, score()


CONTESTS = {
    "pearl": Contest(pearl, SEMICIRCLE_GAP),
    "mql": Contest(mql, HEADING_GAP, 2),
    "cadm": Contest(cadm, SLIDE_GAP, 2),
    "nec": Contest(nec, 1.0),
}

if __name__ == "__main__":
    pendulum()
