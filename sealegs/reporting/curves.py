"""A run's score against its steps, from its snapshots."""

import math
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

from curriculum.space import Array
from policies.file import Policy
from policies.threads import one_torch_thread
from sealegs.demonstrations import shown
from sealegs.evaluation import batch_size
from sealegs.run_folder import Stored
from sealegs.scores import evaluation_trials, wilson

Estimate = tuple[float, float, float]
"""A value, and the ends of its interval."""


@dataclass(frozen=True)
class Curve:
    """One run's snapshots, oldest first."""

    steps: Array
    scores: Array
    """(snapshots, trials): the last episode's success; or its return, where the task has no success."""

    def at(self, steps: float) -> Array:
        """(trials,) of the latest snapshot that had no more steps; or else of the first."""
        return self.scores[max(int((self.steps <= steps).sum()) - 1, 0)]

    def reaching(self, threshold: float) -> Estimate:
        """The steps of the first snapshot that scores so well. The crossing lies between it and the one before."""
        if not (good := self.scores.mean(1) >= threshold).any():
            return math.inf, self.steps[-1], math.inf
        return self.steps[first := good.argmax()], self.steps[first - 1] if first else 0, self.steps[first]


def estimate(scores: Array, kind: str) -> Estimate:
    """The mean of (seeds, trials), with the wider of two 95% intervals: over the trials, and over the seeds."""

    def student(samples: Array) -> tuple[float, float]:
        reach = stats.t.ppf(0.975, len(samples) - 1) * stats.sem(samples) if len(samples) > 1 else 0
        return mean - reach, mean + reach

    mean = float(scores.mean())
    ends = np.array(
        [student(scores.mean(1)), wilson(mean, scores.shape[1]) if kind == "success" else student(scores.mean(0))]
    )
    ends = ends.clip(0, 1) if kind == "success" else ends
    return mean, float(ends.min()), float(ends.max())


def space_of(stored: Stored) -> Any:
    return stored.world.evaluation_space(stored.policy.header.configured_ranges, {})


@one_torch_thread()
def scored_snapshots(stored: Stored, engine: str, trials: int, episodes: int) -> tuple[Array, Array]:
    """The steps (S,) of a run's snapshots and policy, and their last episodes' success and return (S, 2, trials)."""
    files = stored.folder.snapshots.glob("*.safetensors") if stored.folder else ()
    earlier = [policy for policy in map(Policy.load, files) if policy.header.steps < stored.policy.header.steps]
    policies, outcomes = [*sorted(earlier, key=lambda policy: policy.header.steps), stored.policy], []
    with closing(stored.world.make_env(space_of(stored), batch_size(stored.world, engine, trials), engine)) as env:
        for policy in policies:
            policy.check_fit(env)
            batches = evaluation_trials(env, shown(replace(stored, policy=policy), env, 0)[0], trials, episodes, 0)
            outcomes.append(np.hstack([(t[-1].success, t[-1].reward.sum(0)) for _, t in batches])[:, :trials])
    return np.array([policy.header.steps for policy in policies]), np.array(outcomes)
