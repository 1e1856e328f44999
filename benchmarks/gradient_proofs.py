"""The proofs of the learners that adapt by gradient steps. `benchmarks.proofs` runs them."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import sealegs
from benchmarks.common import Result
from curriculum.seeds import Stream, derive
from curriculum.space import Array
from policies.gradient.adapter import GradientAdapter
from policies.threads import one_torch_thread
from policies.trial import run_trial
from sealegs.run_folder import Stored

TASKS = 500
PUBLISHED = np.array([-40.4, -11.7, -3.3, -3.2])
"""MAML's returns on `navigation` after 0 to 3 steps. The mark is to be no more than 10% below each."""
SEMICIRCLE_MARK, CORNERS_MARK = 10.0, 1.0
"""A method must reach its mark. Its ablation must stay below that by a quarter of the gap from chance to an oracle."""
SEMICIRCLE_GAP, CORNERS_GAP = 22.0, 2.4
"""An oracle's return, near enough: chance earns about nothing."""


def returns(
    task: str, algo: str, seed: int, rate: float | None = None, steps: int | None = None, **learner: Any
) -> Array:
    """After 0 to 3 inner steps, exploring as the papers do. `rate` replaces the trained `inner_rate`."""
    with tempfile.TemporaryDirectory() as folder:
        options = {"task": task, "algo": algo, "curriculum": "uniform", "seed": seed, "steps": steps}
        stored = Stored.open(sealegs.train(Path(folder, "run"), config={"learner": learner}, quiet=True, **options).run)
    network = stored.policy.header.network | ({} if rate is None else {"inner_rate": rate})
    policy, space = GradientAdapter.restore(network, stored.policy.tensors).policy, stored.world.space({})
    slots = np.arange(TASKS * policy.plan.rollouts)
    with one_torch_thread(), closing(stored.world.make_env(space, len(slots))) as env:
        draws = space.sample(np.random.default_rng(derive(Stream.EVALUATION_DRAWS, seed)), TASKS)
        env.set_draws(draws.take(slots // policy.plan.rollouts))
        trial = run_trial(env, GradientAdapter(policy, derive(Stream.EVALUATION_EPISODES, seed), together=True), 4)
    return np.array([episode.reward.sum(0).mean() for episode in trial])


def as_published(scores: Array) -> Result:
    return f"returns {scores.astype(float).round(1).tolist()}", bool((scores >= 1.1 * PUBLISHED).all())


def apart(proof: Array, ablation: Array, mark: float, gap: float) -> tuple[Result, Result]:
    return (f"return {proof[-1]:.2f}", proof[-1] >= mark), (f"return {ablation[-1]:.2f}", ablation[-1] > mark - gap / 4)


def maml(seed: int) -> tuple[Result, Result]:
    """The ablation trains one policy for all goals, and then fine-tunes it in the same way."""
    joint = returns("navigation", "maml", seed, rate=1.0, inner_rate=0.0)
    return as_published(returns("navigation", "maml", seed)), as_published(joint)


def es_maml(seed: int) -> tuple[Result, Result]:
    """The ablation's queries change nothing, which is K = 0."""
    both = (
        returns("corners", "es-maml", seed, steps=6_000_000, learning_rate=0.05, inner_rate=rate) for rate in (1.0, 0.0)
    )
    return apart(*both, CORNERS_MARK, CORNERS_GAP)


def maesn(seed: int) -> tuple[Result, Result]:
    """The ablation draws the context again at every step."""
    proof, act = returns("semicircle", "maesn", seed), GradientAdapter.act

    def restless(adapter: GradientAdapter, *heard: Array) -> Array:
        adapter._noise = adapter._draw()
        return act(adapter, *heard)

    with patch.object(GradientAdapter, "act", restless):
        return apart(proof, returns("semicircle", "maesn", seed), SEMICIRCLE_MARK, SEMICIRCLE_GAP)


PROOFS = {"es-maml": es_maml, "maesn": maesn, "maml": maml}
