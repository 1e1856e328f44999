"""The figures of the learners that adapt by gradient steps, on `slide` in PyBullet. Runs that exist are reused.

python -m benchmarks.gradient [--out runs/gradient] [train] [scores] [outside] [rollback]
"""

from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.common import DEFAULT_SLIDE, pool, run_parts, train_one
from curriculum.space import Array
from policies.keeping import Adapted, Careful, Frozen, lasting
from policies.threads import one_torch_thread
from policies.trial import run_episode, run_trial
from sealegs.evaluation import measure_in_simulation
from sealegs.run_folder import Stored
from sealegs.scores import Scores

MINUTES = {"maml": 20, "gmps": 20, "promp": 5, "maesn": 5, "es-maml": 5}
LONG, JUDGED = 30, 25
"""The episodes of a long trial, and those on which a state is judged."""


def train(out: Path) -> None:
    train_one(out / "untrained", "--algo", "maml", "--steps", 0)
    for algo, minutes in MINUTES.items():
        train_one(out / algo, "--algo", algo, "--minutes", minutes)


def _score(run: Path, trials: int, episodes: int, pins: dict[str, float]) -> Scores:
    return measure_in_simulation(Stored.open(run), "pybullet", trials, episodes, 0, pins, True, record=0).scores


def scores(out: Path) -> None:
    with pool() as workers:
        futures = {run.name: workers.submit(_score, run, 200, 11, {}) for run in sorted(out.iterdir()) if run.is_dir()}
        for name, future in futures.items():
            print(name, future.result().table(), sep="\n", flush=True)


def outside(out: Path) -> None:
    cases = [(run, friction) for run in (out / "maml", DEFAULT_SLIDE) for friction in (0.02, 0.19)]
    with pool() as workers:
        futures = [workers.submit(_score, run, 30, LONG, {"object.friction": friction}) for run, friction in cases]
        for (run, _), future in zip(cases, futures, strict=True):
            print(run.name, future.result().table(), sep="\n", flush=True)


@one_torch_thread()
def _alarms(run: Path, trials: int, pins: dict[str, float]) -> tuple[int, list[Array]]:
    """How many episodes were judged. For each rollback, the errors (2, JUDGED) of what it dropped and what it kept."""
    stored, rng, news, judged, alarms = Stored.open(run), np.random.default_rng(0), list[str](), 0, []
    space, careful = (
        stored.world.space({}).pinned(pins),
        Careful(stored.policy.adapter(alone=True), lambda: None, news.append),
    )
    with (
        closing(stored.world.make_env(space, 1, "pybullet")) as arm,
        closing(stored.world.make_env(space, JUDGED, "pybullet")) as copies,
    ):
        for trial in range(trials):
            arm.set_draws(space.sample(rng, 1))
            careful.reset(1)
            for index in range(LONG):
                before, judged = lasting(careful.state()), judged + (not careful.exploring)
                careful.update([run_episode(arm, careful, None if index else trial)])
                if news and news.pop():
                    copies.set_draws(arm.draws.take(np.zeros(JUDGED, int)))
                    pair = [Frozen(Adapted(stored.policy.adapter(), s)) for s in (before, lasting(careful.state()))]
                    alarms.append(np.array([run_trial(copies, each, 1, trial)[0].error for each in pair]))
    return judged, alarms


def rollback(out: Path) -> None:
    """An alarm is false unless the dropped state really is the worse, at 95%, on the same fresh episodes."""
    cases = [
        (run, *case) for case in ((50, {}), (10, {"object.friction": 0.19})) for run in (out / "maml", DEFAULT_SLIDE)
    ]
    with pool() as workers:
        futures = {f"{case[0].name} {case[2]}": workers.submit(_alarms, *case) for case in cases}
        for name, future in futures.items():
            judged, alarms = future.result()
            gaps = [dropped - kept for dropped, kept in alarms]
            false = sum(gap.mean() <= 1.71 * gap.std(ddof=1) / JUDGED**0.5 for gap in gaps)
            print(f"{name}: {judged} episodes judged, {len(alarms)} rollbacks, {false} of them false", flush=True)


if __name__ == "__main__":
    run_parts([train, scores, outside, rollback], "runs/gradient")
