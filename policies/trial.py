"""The trial loop, through which training, evaluation and deployment all run an adapter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from curriculum.meta_env import MetaEnv
from curriculum.space import Array, Ranges

Simulator = Callable[[Ranges, int], MetaEnv]
"""Makes so many slots of the training engine, with these ranges laid over the trained ones."""
PENDING = "pending/"
"""Begins the names of those parts of an adapter's state that a saved policy leaves out: work that is under way."""


@dataclass(frozen=True)
class Episode:
    """One episode in each of N slots, padded to the longest, T steps."""

    observation: Array
    """(T + 1, N, D)."""
    action: Array
    """(T, N, A)."""
    reward: Array
    """(T, N), zero after a slot's end."""
    live: Array
    """(T, N) true for the steps that were really run."""
    deciding: Array
    """(T, N) true where the action had an effect."""
    terminated: Array
    """(N,) false where a time limit cut the episode short."""
    success: Array
    """(N,) 0 or 1; NaN where the task has no such notion."""
    error: Array
    """(N,) metres, or NaN."""
    blown: Array
    """(N,) true where the simulation diverged."""
    snapshots: list[dict[str, Array]]
    """T + 1 of them, where they were asked for."""
    sensed: Array | None = None
    """(2, N): `success` and `error` as the arm's own sensors tell them, where they may be mistaken."""

    def as_sensed(self) -> "Episode":
        """All that an adapter may know of it."""
        return (
            self if self.sensed is None else replace(self, success=self.sensed[0], error=self.sensed[1], snapshots=[])
        )

    @property
    def length(self) -> Array:
        return self.live.sum(0)

    @property
    def final_observation(self) -> Array:
        """(N, D)."""
        return self.observation[self.length, np.arange(len(self.success))]

    def summary(self) -> Array:
        """(N, D + 2) features of each trajectory: where it ended, its return and its length."""
        return np.column_stack([self.final_observation, self.reward.sum(0), self.length])


def unblown(trial: Sequence[Episode]) -> Array:
    """(N,) the slots whose simulation held together throughout."""
    return ~np.any([episode.blown for episode in trial], 0)


class Acting(Protocol):
    def act(self, observation: Array, reward: Array, live: Array, deciding: Array) -> Array:
        """(N, A) actions, given (N, D) observations and the (N,) rewards of the step before."""


class Adapter(Acting, Protocol):
    """A trained policy with its means of adapting, running N trials at once."""

    @property
    def exploring(self) -> bool:
        """Whether the next episode is for finding out, and so is no measure of what has been learned."""

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        """Forget everything, and begin `count` trials."""

    def update(self, episodes: Sequence[Episode]) -> None:
        """Adapt between episodes, given all of the trial so far."""

    def settle(self) -> None:
        """Break off any exploring: the next episode is the best that what has been learned allows."""

    def state(self) -> dict[str, Array]:
        """A copy of all that has been learned since `reset`."""

    def load_state(self, state: dict[str, Array]) -> None:
        """After `reset`. The state of one trial serves for any number."""


class StorableAdapter(Adapter, Protocol):
    kind: str
    """Its name in `policies.file.ADAPTERS`."""

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The JSON settings and the tensors from which its class can `restore` it."""


def run_trial(
    env: MetaEnv,
    adapter: Adapter,
    episodes: int,
    seed: int | None = None,
    record: bool = False,
    on_episode: Callable[[int, Episode], None] | None = None,
) -> list[Episode]:
    """Run `episodes` episodes on the draws that the environment holds, adapting after each."""
    adapter.reset(env.num_envs)
    trial: list[Episode] = []
    for index in range(episodes):
        trial.append(run_episode(env, adapter, None if trial else seed, record))
        adapter.update([episode.as_sensed() for episode in trial])
        if on_episode:
            on_episode(index, trial[-1])
    return trial


def run_episode(env: MetaEnv, adapter: Acting, seed: int | None = None, record: bool = False) -> Episode:
    """The adapter has yet to be updated with it."""
    observation, info = env.reset(seed=seed)
    reward = np.zeros(env.num_envs)
    live, terminated = np.ones(env.num_envs, bool), np.zeros(env.num_envs, bool)
    observations, steps = [observation], []
    snapshots = [env.snapshot()] if record else []
    while live.any():
        deciding = info["deciding"]
        action = adapter.act(observation, reward, live, deciding)
        observation, reward, ended, truncated, info = env.step(action)
        observations.append(observation)
        steps.append((action, reward.astype(np.float32), live, deciding))
        live, terminated = live & ~(ended | truncated), terminated | ended
        if record:
            snapshots.append(env.snapshot())
    actions, rewards, lives, decisions = map(np.stack, zip(*steps, strict=True))
    scores = info["success"], info["error"], info["blown"], snapshots, info.get("sensed")
    return Episode(np.stack(observations), actions, rewards, lives, decisions, terminated, *scores)
