"""`sealegs report` on several runs: how fast each learned and how well, on the same evaluation draws."""

import csv
import io
import json
import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from curriculum.errors import InputError, at_least, choose
from curriculum.settings import read_yaml
from sealegs.console import progress
from sealegs.reporting import plots, render
from sealegs.reporting.curves import Curve, Estimate, estimate, scored_snapshots, space_of
from sealegs.run_folder import Stored, runs_in, write_whole
from sealegs.scores import aligned
from sim.engines import ENGINES

THRESHOLD = 0.8


@dataclass(frozen=True)
class Standing:
    """Of runs that differ only in their seeds. Steps that were never enough are None."""

    name: str
    seeds: int
    to_threshold: tuple[float | None, ...]
    """The median steps over the seeds; and the least and most that any seed can have needed."""
    at_equal_steps: Estimate
    final: Estimate
    final_steps: int


@dataclass(frozen=True)
class Comparison:
    folder: Path
    where: str
    score: str
    """`success` or `return`."""
    threshold: float
    equal_steps: int
    standings: list[Standing]

    def rows(self) -> list[list[str]]:
        style = ".1%" if self.score == "success" else ".3g"

        def score(estimate: Estimate) -> str:
            return "{} ({} to {})".format(*(format(each, style) for each in estimate))

        def steps(estimate: Sequence[float | None]) -> str:
            value, low, high = ("never" if each is None else f"{each:,.0f}" for each in estimate)
            return value if value == high == "never" else f"{value} ({low} to {high})"

        heads = f"steps to {self.threshold:{style}}", f"{self.score} at {self.equal_steps:,}", f"final {self.score}"
        return [["runs", "seeds", *heads, "final steps"]] + [
            [s.name, str(s.seeds), steps(s.to_threshold), score(s.at_equal_steps), score(s.final), f"{s.final_steps:,}"]
            for s in self.standings
        ]

    def table(self) -> str:
        return "\n".join([self.where, *aligned(self.rows()), f"The plots and CSV files are in {self.folder}"])


def compare(
    *runs: str | Path,
    out: str | Path | None = None,
    threshold: float | None = None,
    engine: str = "mujoco",
    trials: int = 200,
    episodes: int | None = None,
    quiet: bool = False,
) -> Comparison:
    """Score each run's snapshots on the same draws, and write a page, a plot and CSV files to the folder `out`.

    A folder of seeds stands for its runs. The `threshold` is by default a success of 0.8; or for a task that has
    only returns, 0.8 of the way from the worst score to the best. The last of `episodes` episodes is scored.
    """
    choose("engine", engine, ENGINES)
    at_least("trials", trials, 2)
    at_least("episodes", 1 if episodes is None else episodes, 1)
    if not math.isfinite(threshold or 0):
        raise InputError(f"threshold is {threshold}. Give a finite number.")
    paths = list(dict.fromkeys(each.resolve() for run in runs for each in runs_in(run)))
    stored = [Stored.open(path, to_run=False) for path in paths]
    if obstacle := incomparable(stored):
        raise InputError(obstacle)
    home = Path(os.path.commonpath([path.parent for path in paths]))
    folder = home / "comparison" if out is None else Path(out)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make {folder}: {error.strerror}. Choose another --out.") from None

    groups, curves, kind = dict[str, list[int]](), list[Curve](), "success"
    with progress("Comparing", quiet) as show:
        for number, each in enumerate(stored):
            show(number / len(stored), paths[number].name)
            steps, outcomes = scored_snapshots(each, engine, trials, episodes or each.policy.header.episodes)
            kind = "return" if np.isnan(outcomes[:, 0]).any() else "success"
            curves.append(Curve(steps, outcomes[:, int(kind == "return")]))
            groups.setdefault(_settings(each), []).append(number)
    named = {
        _name([paths[n].relative_to(home) for n in members], stored[members[0]]): [curves[n] for n in members]
        for members in groups.values()
    }
    if threshold is None:
        means = np.concatenate([curve.scores.mean(1) for curve in curves])
        threshold = THRESHOLD if kind == "success" else float(means.min() + THRESHOLD * np.ptp(means))
    equal = int(min(curve.steps[-1] for curve in curves))
    standings = [_standing(name, group, kind, threshold, equal) for name, group in named.items()]
    world = stored[0].world
    where = f"{world.task}{f' in {engine}' * bool(world.arm)}: the last episode of the same {trials} trials"
    _write(result := Comparison(folder, where, kind, threshold, equal, standings), named)
    return result


def incomparable(runs: Sequence[Stored]) -> str | None:
    """Why these cannot meet the same trials, if they cannot."""
    if len(runs) < 2:
        return "A comparison needs two or more runs. Give several, or a folder of seeds."
    for each in runs:
        if not each.runnable:
            return f"{each.path} runs code of your own, so it is not compared. Score it with `sealegs eval`."
        if (each.world, space_of(each)) != (runs[0].world, space_of(runs[0])):
            return f"{runs[0].path} and {each.path} differ in their task, arm or scene. Compare runs that share those."
    return None


def _settings(stored: Stored) -> str:
    if stored.folder is None or not stored.folder.config.is_file():
        return str(stored.path)
    return json.dumps(read_yaml(stored.folder.config) | {"seed": None}, sort_keys=True)


def _name(paths: Sequence[Path], stored: Stored) -> str:
    algo, shared = stored.policy.header.algo, os.path.commonpath(paths)
    names = shared or ", ".join(map(str, paths))
    return algo if names == algo else f"{names} ({algo})"


def _standing(name: str, curves: Sequence[Curve], kind: str, threshold: float, equal: int) -> Standing:
    steps, low, high = np.transpose([curve.reaching(threshold) for curve in curves])
    reached = tuple(None if math.isinf(each) else float(each) for each in (np.median(steps), low.min(), high.max()))
    scores = (estimate(np.array([curve.at(when) for curve in curves]), kind) for when in (equal, math.inf))
    final_steps = round(np.mean([curve.steps[-1] for curve in curves]))
    return Standing(name, len(curves), reached, next(scores), next(scores), final_steps)


def _write(result: Comparison, groups: dict[str, list[Curve]]) -> None:
    lines = {}
    for name, curves in groups.items():
        # The seeds' snapshots are at like shares of one budget, but a few steps apart.
        steps = np.max([np.interp(range(len(curves[0].steps)), range(len(c.steps)), c.steps) for c in curves], 0)
        lines[name] = np.array(
            [(when, *estimate(np.array([c.at(when) for c in curves]), result.score)) for when in steps]
        )
    plot = plots.comparison(lines, result.score, result.threshold, result.folder / "comparison.png")
    page = render("comparison.html", name="Comparison", result=result, plot=plot)
    write_whole(result.folder / "comparison.html", page.encode())
    summary = [_flat(asdict(standing)) for standing in result.standings]
    _write_csv(result.folder / "comparison.csv", [list(summary[0]), *(list(row.values()) for row in summary)])
    points = [[name, int(steps), *score] for name, line in lines.items() for steps, *score in line.tolist()]
    _write_csv(result.folder / "curves.csv", [["name", "steps", result.score, "low", "high"], *points])


def _flat(standing: dict[str, Any]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for key, value in standing.items():
        parts = zip(("", "_low", "_high"), value, strict=True) if isinstance(value, tuple) else [("", value)]
        columns |= {key + suffix: part for suffix, part in parts}
    return columns


def _write_csv(path: Path, rows: list[list[Any]]) -> None:
    # A spreadsheet would run a name that begins like a formula.
    guarded = [[f"'{name}" if name.startswith(tuple("=+-@")) else name, *rest] for name, *rest in rows]
    csv.writer(text := io.StringIO()).writerows(guarded)
    write_whole(path, text.getvalue().encode())
