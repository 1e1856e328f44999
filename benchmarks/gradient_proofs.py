"""The proofs of the learners that adapt by gradient steps. `benchmarks.proofs` runs them."""

from contextlib import closing
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import trials
from benchmarks.common import Contest, Result
from benchmarks.trials import trained
from curriculum.seeds import Stream, derive
from curriculum.space import Array
from policies.gradient.adapter import GradientAdapter
from policies.learners.maml import Promp
from policies.threads import one_torch_thread
from policies.trial import run_trial
from sealegs.run_folder import Stored

TASKS = 500
PUBLISHED = np.array([-40.4, -11.7, -3.3, -3.2])
"""MAML's returns on `navigation` after 0 to 3 steps. The mark is to be no more than 10% below each."""
SEMICIRCLE_GAP, CORNERS_GAP, HEADING_GAP = 22.0, 2.4, 1.27
"""An oracle's return, near enough: chance earns about nothing."""
TIMID = {"spread": 0.26, "shrink": 1, "spread_learning_rate": 0.08, "learning_rate": 5e-4, "rate_learning_rate": 0.015}
"""Exploration that begins so narrow that it seldom finds a reward, and that can be learned quickly."""


def returns(
    task: str,
    algo: str,
    seed: int,
    steps: int | None = None,
    slots: int | None = None,
    rate: float | None = None,
    **learner: Any,
) -> Array:
    """After 0 to 3 inner steps, exploring as the papers do. `rate` replaces the trained `inner_rate`."""
    return adapting(trained(task, algo, seed, steps, learner=learner, slots=slots), seed, rate)


def adapting(stored: Stored, seed: int, rate: float | None = None) -> Array:
    network = stored.policy.header.network | ({} if rate is None else {"inner_rate": rate})
    policy, space = GradientAdapter.restore(network, stored.policy.tensors).policy, stored.world.space({})
    rows = np.arange(TASKS * policy.plan.rollouts)
    with one_torch_thread(), closing(stored.world.make_env(space, len(rows))) as env:
        draws = space.sample(np.random.default_rng(derive(Stream.EVALUATION_DRAWS, seed)), TASKS)
        env.set_draws(draws.take(rows // policy.plan.rollouts))
        trial = run_trial(env, GradientAdapter(policy, derive(Stream.EVALUATION_EPISODES, seed), together=True), 4)
    return np.array([episode.reward.sum(0).mean() for episode in trial])


def as_published(scores: Array) -> Result:
    return f"returns {scores.astype(float).round(1).tolist()}", bool((scores >= 1.1 * PUBLISHED).all())


def maml(seed: int) -> tuple[Result, Result]:
    """The ablation trains one policy for all goals, and then fine-tunes it in the same way."""
    joint = returns("navigation", "maml", seed, rate=1.0, inner_rate=0.0)
    return as_published(returns("navigation", "maml", seed)), as_published(joint)


def es_maml(seed: int) -> tuple[float, ...]:
    """The ablation's queries change nothing, which is K = 0."""
    settings: dict[str, Any] = {"learning_rate": 0.05, "earlier": 1, "spread": 0.6}
    return tuple(
        returns("corners", "es-maml", seed, 6_000_000, 400, inner_rate=rate, **settings)[-1] for rate in (1, 0)
    )


def maesn(seed: int) -> tuple[float, ...]:
    """The ablation draws the context again at every step."""
    proof, act = returns("semicircle", "maesn", seed), GradientAdapter.act

    def restless(adapter: GradientAdapter, *heard: Array) -> Array:
        adapter._noise = adapter._draw()
        return act(adapter, *heard)

    with patch.object(GradientAdapter, "act", restless):
        return proof[-1], returns("semicircle", "maesn", seed)[-1]


def promp(seed: int) -> tuple[float, ...]:
    """The ablation has MAML's log-probabilities in its inner loss, which give exploring no credit."""
    settings: dict[str, Any] = TIMID | {"epochs": 2}
    proof = returns("corners", "promp", seed, **settings)
    with patch.object(Promp, "likelihood_ratio", False):
        return proof[-1], returns("corners", "promp", seed, **settings)[-1]


def gmps(seed: int) -> tuple[float, ...]:
    """The teacher's steps count. The ablation's inner rate is 0. The rival is MAML, with three times the steps."""
    own: dict[str, Any] = {"teacher_share": 0.15, "epochs": 3, "minibatches": 1, "learning_rate": 0.01, "earlier": 1}
    both = (
        returns("corners", "gmps", seed, 500_000, 40, inner_rate=rate, spread_learning_rate=0, **own)[-1]
        for rate in (1, 0)
    )
    return *both, returns("corners", "maml", seed, 1_500_000, 80)[-1]


def epg(seed: int) -> tuple[float, ...]:
    """A fresh policy's return after 5 steps on the loss alone. The ablation has the loss as it was before evolution."""
    return tuple(trials.returns(trained("heading", "epg", seed, steps), 500, 11, seed)[-1] for steps in (None, 0))


PROOFS = {"maml": maml}
CONTESTS = {
    "epg": Contest(epg, HEADING_GAP),
    "es-maml": Contest(es_maml, CORNERS_GAP),
    "gmps": Contest(gmps, CORNERS_GAP),
    "maesn": Contest(maesn, SEMICIRCLE_GAP),
    "promp": Contest(promp, CORNERS_GAP),
}
