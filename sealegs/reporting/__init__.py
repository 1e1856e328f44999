"""`sealegs report`: one HTML file that needs nothing else to open."""

import base64
import json
from pathlib import Path
from statistics import fmean, median
from typing import Any

from jinja2 import Environment, PackageLoader

from curriculum.errors import InputError
from curriculum.space import Ranges
from sealegs.calibration import Calibrated
from sealegs.evaluation import measure_in_simulation
from sealegs.reporting import plots
from sealegs.reporting.animation import animation_data
from sealegs.run_folder import RunFolder, Stored, write_whole
from sealegs.scores import Measurement

QUICK_TRIALS, CAMERA_TRIALS = 50, 2
HINDERING = 0.05
"""How much lower than usual the success must be at one end of a range, for that to be named."""


def report(run: str | Path, *, quiet: bool = False) -> Path:
    """Write RUN/report.html, or for a lone policy file NAME.html beside it, and return its path.

    It shows every result of `evaluate` and `deploy` for the policy as it now is. With none, it makes one.
    """
    stored = Stored.open(run, to_run=False)
    header, folder = stored.policy.header, stored.folder
    history = _read(folder.history) if folder and folder.history.is_file() else []
    seeing, history = (
        [row for row in history if "vision/found" in row],
        [row for row in history if "vision/found" not in row],
    )
    kept = [_read(path) for path in sorted(folder.results.glob("*.json"))] if folder else []
    results = [Measurement.from_json(data) for data in kept if data["policy_steps"] == header.steps]
    if not results and stored.runnable:
        vision = stored.world.vision
        trials = QUICK_TRIALS if vision == "none" else CAMERA_TRIALS
        results = [measure_in_simulation(stored, "pybullet", trials, None, 0, {}, quiet, vision=vision)]
        results[0].keep(stored)

    page = render(
        "page.html",
        name=Path(run).resolve().name,
        header=header,
        world=stored.world,
        last=max([*seeing, *history], key=lambda row: row["seconds"], default=None),
        scores=[result.scores for result in results],
        success_plot=plots.success([result.scores for result in results]) if results else None,
        learning_plot=plots.learning(history) if history else None,
        ranges_plot=plots.ranges(history, header.configured_ranges) if history and header.configured_ranges else None,
        ends=(ends := _success_at_ends(history, header.configured_ranges)),
        hindrance=_hindrance(ends),
        calibration=_calibration(folder) if folder and folder.calibration.is_file() else None,
        frames=_frames(stored) if header.vision and not stored.world.runs_code else None,
        vision_plot=plots.vision(seeing) if seeing else None,
        animation=animation_data(stored.world, results) if stored.world.arm else None,
    )
    path = folder.report if folder else Path(f"{run}.html")
    write_whole(path, page.encode())
    return path


def render(template: str, **values: Any) -> str:
    templates = Environment(loader=PackageLoader(__name__, "."), autoescape=True, trim_blocks=True)
    return templates.get_template(template).render(**values)


def _success_at_ends(history: plots.History, ranges: Ranges) -> dict[str, list[float]]:
    """For each parameter, at its low and its high end, over the last fifth of training."""
    rows = history[len(history) * 4 // 5 :]
    rates = {n: [[row[key] for row in rows if key in row] for key in (f"low_end/{n}", f"high_end/{n}")] for n in ranges}
    return {name: [fmean(each) for each in pair] for name, pair in rates.items() if all(pair)}


def _hindrance(ends: dict[str, list[float]]) -> tuple[str, str, float, float] | None:
    """The parameter and the end at which success is lowest, that rate, and the usual one; if they differ much."""
    cases = [(rate, name, side) for name in ends for side, rate in zip(("low", "high"), ends[name], strict=True)]
    if not cases:
        return None
    (rate, name, side), usual = min(cases), median(case[0] for case in cases)
    return (name, side, rate, usual) if usual - rate >= HINDERING else None


def _frames(stored: Stored) -> str:
    # Only now, because it loads the renderers.
    from sealegs.reporting.frames import side_by_side

    return _png_url(side_by_side(stored))


def _png_url(picture: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(picture).decode()}"


def _calibration(folder: RunFolder) -> dict[str, Any]:
    data, picture = _read(folder.calibration), folder.calibration.with_suffix(".png")
    result = Calibrated(**{key: value for key, value in data.items() if key != "version"})
    plot = _png_url(picture.read_bytes()) if picture.is_file() else None
    return {"rows": result.rows(), "remarks": result.remarks(), "plot": plot}


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise InputError(f"{path} is damaged. Move it out of the run folder.") from None
