"""Measure a policy over many trials, in simulation or on an arm, and keep the result."""

import json
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from curriculum.errors import at_least
from curriculum.meta_env import MetaEnv
from curriculum.seeds import Stream, derive
from curriculum.space import Array, Ranges
from policies.trial import Adapter, Episode, run_trial
from sealegs.console import say
from sealegs.run_folder import Stored, write_whole
from sealegs.sweep import Grid

RECORDED_TRIALS = 6
"""How many trials a result keeps step by step, for the report's animation."""


@dataclass(frozen=True)
class Scores:
    """Each list has one entry an episode: the mean over trials, or None where the task has no such score."""

    where: str
    trials: int
    success: list[float | None]
    interval: list[tuple[float, float] | None]
    """Wilson's 95% interval of `success`."""
    error: list[float | None]
    """Metres."""
    returns: list[float | None]
    blown: int
    """Episodes whose simulation diverged. They count as failures."""
    seed: int
    ranges: Ranges
    """What the hidden parameters were drawn from; empty where the arm has its own."""
    sweep: dict[str, Any] | None = None
    """Of a sweep: each parameter's `values`, and over their grid the last episode's `success` and `error`."""
    recording: str | None = None
    """Of a deployment: its MCAP file."""
    adapted: str | None = None
    """Of a deployment: the policy file with what the last trial learned."""

    def rows(self) -> list[list[str]]:
        """A heading, then one row an episode, without the columns that the task does not have."""
        columns = {
            "episode": [str(number + 1) for number in range(len(self.success))],
            "success": [f"{share:.1%}" for share in self.success if share is not None],
            "95% interval": [f"{ends[0]:.1%} to {ends[1]:.1%}" for ends in self.interval if ends],
            "mean error": [f"{error * 100:.2f} cm" for error in self.error if error is not None],
            "mean return": [f"{value:.3f}" for value in self.returns if value is not None],
        }
        whole = [[name, *cells] for name, cells in columns.items() if len(cells) == len(self.success)]
        return [list(row) for row in zip(*whole, strict=True)]

    def title(self) -> str:
        notes = [f"{name} = {low:g}" for name, (low, high) in self.ranges.items() if low == high]
        notes += [f"a sweep of {' and '.join(self.sweep['values'])}"] if self.sweep else []
        notes += [f"{self.blown} episodes blew up"] if self.blown else []
        return "; ".join([f"{self.where}: {self.trials} trial{'s' * (self.trials > 1)}", *notes])

    def table(self) -> str:
        lines = [self.title(), *aligned(self.rows())]
        files = {"sweep's plot": self.sweep and self.sweep["plot"], "recording": self.recording}
        files["adapted policy"] = self.adapted
        return "\n".join(lines + [f"The {name} is {path}" for name, path in files.items() if path])


@dataclass(frozen=True)
class Measurement:
    scores: Scores
    recorded: list[dict[str, Any]]
    """For the first trials: `hidden` parameters where known, and `episodes` step by step."""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Measurement":
        return cls(Scores(**data["scores"]), data["recorded"])

    def keep(self, stored: Stored) -> None:
        """Add this to the run folder, if there is one."""
        folder = stored.folder
        if folder is None:
            return
        data = {"version": 1, "policy_steps": stored.policy.header.steps} | asdict(self)
        try:
            write_whole(folder.results / f"{time.time_ns()}.json", json.dumps(data).encode())
        except OSError as error:
            # The scores are still returned, and a run may well be read-only.
            say(f"This result is not kept for the report: {error.strerror} in {folder.results}.")


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in rows]


def wilson(share: float, count: int, z: float = 1.959964) -> tuple[float, float]:
    centre, scale = share + z**2 / (2 * count), 1 + z**2 / count
    reach = z * math.sqrt(share * (1 - share) / count + z**2 / (4 * count**2))
    return max((centre - reach) / scale, 0.0), min((centre + reach) / scale, 1.0)


def trial_length(stored: Stored, trials: int, episodes: int | None, seed: int) -> int:
    """Check a measurement's numbers, and return its episodes a trial."""
    episodes = stored.policy.header.episodes if episodes is None else episodes
    at_least("trials", trials, 1)
    at_least("episodes", episodes, 1)
    at_least("seed", seed, 0)
    return episodes


def evaluation_trials(
    env: MetaEnv,
    adapter: Adapter,
    trials: int,
    episodes: int,
    seed: int,
    record: int = 0,
    on_episode: Callable[[int, int, Episode], None] = lambda *_: None,
    grid: Grid | None = None,
) -> Iterator[tuple[int, list[Episode]]]:
    """Run the trials that `seed` stands for. Yields each batch, with the number of trials before it."""
    rng = np.random.default_rng(derive(Stream.EVALUATION_DRAWS, seed))
    for done in range(0, trials, env.num_envs):
        draws = env.space.sample(rng, env.num_envs)
        env.set_draws(grid.pin(env.space, draws, done) if grid else draws)
        start = None if done else derive(Stream.EVALUATION_EPISODES, seed)
        yield done, run_trial(env, adapter, episodes, start, done < record, partial(on_episode, done))


def measure(
    env: MetaEnv,
    adapter: Adapter,
    where: str,
    trials: int,
    episodes: int,
    seed: int,
    on_episode: Callable[[int, int, Episode], None],
    draws_apply: bool = True,
    record: int = RECORDED_TRIALS,
    grid: Grid | None = None,
) -> Measurement:
    """Run the trials, as many at once as `env` has slots. `on_episode` hears (first trial, episode, its data)."""
    batches, recorded = [], []
    for done, trial in evaluation_trials(env, adapter, trials, episodes, seed, record, on_episode, grid):
        batches.append([(e.success, e.error, e.reward.sum(0), e.blown) for e in trial])
        for slot in range(min(env.num_envs, min(record, trials) - done) if env.snapshot() else 0):
            hidden = env.draws.row(slot) if draws_apply else {}
            recorded.append({"hidden": hidden, "episodes": [_steps(episode, slot) for episode in trial]})

    success, error, returns, blown = np.concatenate(batches, -1)[..., :trials].swapaxes(0, 1)
    shares = _means(success)
    scores = Scores(
        where=where,
        trials=trials,
        success=shares,
        interval=[None if share is None else wilson(share, trials) for share in shares],
        error=_means(error),
        returns=_means(returns),
        blown=int(blown.sum()),
        seed=seed,
        ranges=env.space.ranges() if draws_apply else {},
        sweep=grid.summary(env.space, success[-1], error[-1]) if grid else None,
    )
    return Measurement(scores, recorded)


def _means(values: Array) -> list[float | None]:
    return [None if math.isnan(mean) else mean for mean in values.mean(1).tolist()]


def _steps(episode: Episode, slot: int) -> dict[str, Any]:
    snapshots = episode.snapshots[: episode.length[slot] + 1]
    paths = {name: np.round([s[name][slot] for s in snapshots], 4).tolist() for name in snapshots[0]}
    return paths | {"success": bool(episode.success[slot]), "error": float(episode.error[slot])}
