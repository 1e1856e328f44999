"""`sealegs deploy`, and `connect` for a program that gives the goals itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from curriculum.errors import InputError
from robot_bridge.link import Role
from sealegs import serving
from sealegs.aiming import Consent, Target, aim, namespace_for
from sealegs.console import say
from sealegs.opening import open_plant
from sealegs.run_folder import Stored, WaypointSource
from sealegs.scores import Measurement, Scores, trial_length
from sealegs.session import Session, open_session


def deploy(
    run: str | Path,
    *,
    profile: str | Path,
    sim: bool = False,
    episodes: int | None = None,
    trials: int | None = None,
    seed: int = 0,
    task: str | None = None,
    algo: str | None = None,
    waypoints: WaypointSource = None,
    speed: float | None = None,
    serve: bool = False,
    dry_run: bool = False,
    frozen: bool = False,
    demo: str | Path | None = None,
    record: str | Path | None = None,
    yes: bool = False,
    enable_service: bool = False,
    quiet: bool = False,
) -> Scores:
    """Check an arm, and run a policy on it. It adapts within each trial (one by default), and starts each afresh.

    `sim`, or the profile `sim`, aims at the simulated arm. Without `yes` or `enable_service`, the operator is
    asked first. With `serve` the goals come from ROS topics, until the call is interrupted. A `frozen` policy
    keeps to what its file has learned, and neither explores nor adapts. A `mil` or `pemirl` policy imitates the
    recording `demo`.
    """
    if serve and any(option is not None for option in (episodes, trials, waypoints)):
        raise InputError("With --serve the goals come from topics. Leave out --episodes, --trials and --waypoints.")
    stored, trials = Stored.open(run, task, algo).following(waypoints), 1 if trials is None else trials
    stored.own_adapter()
    length = trial_length(stored, trials, episodes, seed)
    role: Role = "look" if dry_run else "serve" if serve else "drive"
    target = aim(stored, profile, namespace_for(profile, sim), role, speed, record).showing(demo)
    if dry_run:
        return _dry_run(target, trials, length, seed, frozen, quiet)
    with open_plant(target, Consent(yes, enable_service), quiet) as plant:
        session = Session(target, plant, quiet, frozen)
        try:
            if serve:
                measurement = Measurement(serving.serve(target, plant, session, quiet), [])
            else:
                measurement = session.measure(trials, length, seed)
        finally:
            adapted = session.save()
    measurement = replace(measurement, scores=replace(measurement.scores, adapted=str(adapted) if adapted else None))
    if not serve:
        measurement.keep(stored)
    return measurement.scores


@contextmanager
def connect(
    run: str | Path,
    *,
    profile: str | Path,
    sim: bool = False,
    task: str | None = None,
    algo: str | None = None,
    speed: float | None = None,
    frozen: bool = False,
    demo: str | Path | None = None,
    record: str | Path | None = None,
    yes: bool = False,
    enable_service: bool = False,
    quiet: bool = False,
) -> Iterator[Session]:
    """Check an arm as `deploy` does, and hold it still for a `with` block. What it learns there is saved."""
    stored = Stored.open(run, task, algo)
    stored.own_adapter()
    target = aim(stored, profile, namespace_for(profile, sim), "drive", speed, record).showing(demo)
    with open_session(target, Consent(yes, enable_service), quiet, frozen=frozen) as session:
        try:
            yield session
        finally:
            session.save()


def _dry_run(target: Target, trials: int, episodes: int, seed: int, frozen: bool, quiet: bool) -> Scores:
    # Only now, because it loads torch.
    from sealegs.evaluation import measure_in_simulation

    with open_plant(target, None, quiet):
        say("It is a dry run, so nothing was published. These scores are from simulation.", quiet)
    scores = measure_in_simulation(target.stored, "mujoco", trials, episodes, seed, {}, True, frozen=frozen).scores
    return replace(scores, where=f"dry run: {scores.where}")
