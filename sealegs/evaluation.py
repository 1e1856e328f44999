"""`sealegs eval`."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from curriculum.errors import InputError, choose
from policies.keeping import Frozen
from policies.threads import one_torch_thread
from policies.trial import Episode
from sealegs.console import progress
from sealegs.demonstrations import showing, shown
from sealegs.run_folder import Stored, WaypointSource, output_path
from sealegs.scores import RECORDED_TRIALS, Measurement, Scores, measure, trial_length
from sealegs.sweep import Grid
from sim.engines import ENGINES
from sim.vision.settings import Vision
from sim.world import World, entry

VIDEOS, PLOTS = (".mp4",), (".png", ".svg", ".pdf")
TRIALS, CAMERA_TRIALS = 200, 20
SLOTS = {"mujoco": 500, "pybullet": 25}
"""Trials at once. Each PyBullet slot is a physics client of its own, and costs memory."""


def evaluate(
    run: str | Path,
    *,
    engine: str = "pybullet",
    trials: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    set: Mapping[str, float] | None = None,
    task: str | None = None,
    algo: str | None = None,
    waypoints: WaypointSource = None,
    frozen: bool = False,
    vision: str | None = None,
    demo: str | Path | None = None,
    video: str | Path | None = None,
    sweep: str | Sequence[str] = (),
    plot: str | Path | None = None,
    quiet: bool = False,
) -> Scores:
    """Score a policy on draws from its task's full ranges, with the parameters in `set` pinned.

    A trial is `episodes` episodes on one draw. A run folder keeps the result for its report.
    A `frozen` policy keeps to what its file has learned, and neither explores nor adapts.
    A policy that was trained for a camera is scored on a simulated one, unless `vision` names another way to see.
    A `mil` or `pemirl` policy is shown the recording `demo`, or else the task's expert on each trial's draw.
    There are 200 `trials` by default, or with a camera 20. Meta-World has its published numbers.
    `video` shows the first trials. `sweep` has one or two of `NAME` or `NAME=LOW:HIGH`: the trials are
    then spread over a grid of their values, and `plot` shows where the policy fails.
    """
    stored = Stored.open(run, task, algo).following(waypoints)
    seeing = stored.vision(vision)
    stored.own_adapter()
    if protocol := entry(stored.world.task).protocol:
        episodes, trials = protocol[0] if episodes is None else episodes, protocol[1] if trials is None else trials
    if trials is None:
        trials = TRIALS if seeing == "none" else CAMERA_TRIALS
    grid = Grid.parse([sweep] if isinstance(sweep, str) else sweep, set or {})
    # Before the trials, so that a wrong name does not cost them.
    if video is not None:
        if stored.world.arm is None:
            raise InputError(f"The task {stored.world.task} has no arm to film. Leave --video out.")
        video = output_path(video, VIDEOS)
    if grid:
        plot = output_path(plot or f"{Path(run, 'sweep') if stored.folder else run}.png", PLOTS)
    elif plot is not None:
        raise InputError("A plot shows a sweep. Give --sweep NAME, or leave --plot out.")

    measurement = measure_in_simulation(
        showing(stored, demo), engine, trials, episodes, seed, set or {}, quiet, grid=grid, frozen=frozen, vision=seeing
    )
    if measurement.scores.sweep:
        from sealegs.reporting.plots import save_sweep

        measurement.scores.sweep["plot"] = str(plot)
        save_sweep(measurement.scores, Path(plot or ""))
    measurement.keep(stored)
    if video is not None:
        from sealegs.drawing.video import save_video

        save_video(stored.world, measurement.recorded, Path(video))
    return measurement.scores


def batch_size(world: World, engine: str, trials: int, most: int | None = None) -> int:
    """Trials at once, so that the batches are even."""
    return math.ceil(trials / math.ceil(trials / (most or (SLOTS[engine] if world.arm else entry(world.task).slots))))


@one_torch_thread()
def measure_in_simulation(
    stored: Stored,
    engine: str,
    trials: int,
    episodes: int | None,
    seed: int,
    pins: Mapping[str, float],
    quiet: bool,
    slots: int | None = None,
    record: int = RECORDED_TRIALS,
    grid: Grid | None = None,
    frozen: bool = False,
    vision: Vision = "none",
) -> Measurement:
    choose("engine", engine, ENGINES)
    length, world = trial_length(stored, trials, episodes, seed), stored.world
    space = world.evaluation_space(stored.policy.header.configured_ranges, pins, grid.ranges if grid else ())
    if grid:
        space, trials = grid.widen(space), grid.whole(trials)
    count = batch_size(world, engine, trials, slots)
    where = f"{engine}, in process" if world.arm else world.task
    where += ", through waypoints" * bool(world.waypoints) + ", frozen" * frozen
    watcher = None
    if vision != "none":
        from sealegs.seeing import watcher_of

        watcher, where = watcher_of(stored, vision, seed), f"{where}, by {vision} on a simulated camera"
    with closing(world.make_env(space, count, engine, watcher)) as env, progress("Evaluating", quiet) as show:

        def on_episode(done: int, index: int, episode: Episode) -> None:
            show((done + min(count, trials - done) * (index + 1) / length) / trials, where)

        stored.policy.check_fit(env)
        adapter, what = shown(stored, env, seed)
        return measure(
            env,
            Frozen(adapter) if frozen else adapter,
            where + what,
            trials,
            length,
            seed,
            on_episode,
            record=record,
            grid=grid,
        )
