"""`sealegs report`: one HTML file that needs nothing else to open."""

import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from curriculum.errors import InputError
from sealegs.evaluation import measure_in_simulation
from sealegs.reporting import plots
from sealegs.reporting.animation import animation_data
from sealegs.run_folder import Stored, write_whole
from sealegs.scores import Measurement

QUICK_TRIALS = 50


def report(run: str | Path, *, quiet: bool = False) -> Path:
    """Write RUN/report.html, or for a lone policy file NAME.html beside it, and return its path.

    It shows every result of `evaluate` and `deploy` for the policy as it now is. With none, it makes one.
    """
    stored = Stored.open(run, to_run=False)
    header, folder = stored.policy.header, stored.folder
    history = _read(folder.history) if folder and folder.history.is_file() else []
    kept = [_read(path) for path in sorted(folder.results.glob("*.json"))] if folder else []
    results = [Measurement.from_json(data) for data in kept if data["policy_steps"] == header.steps]
    if not results and not stored.world.runs_code:
        results = [measure_in_simulation(stored, "pybullet", QUICK_TRIALS, None, 0, {}, quiet)]
        results[0].keep(stored)

    templates = Environment(loader=PackageLoader(__name__, "."), autoescape=True, trim_blocks=True)
    page = templates.get_template("page.html").render(
        name=Path(run).resolve().name,
        header=header,
        world=stored.world,
        last=history[-1] if history else None,
        scores=[result.scores for result in results],
        success_plot=plots.success([result.scores for result in results]) if results else None,
        learning_plot=plots.learning(history) if history else None,
        ranges_plot=plots.ranges(history, header.configured_ranges) if history and header.configured_ranges else None,
        animation=animation_data(stored.world, results) if stored.world.arm else None,
    )
    path = folder.report if folder else Path(f"{run}.html")
    write_whole(path, page.encode())
    return path


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise InputError(f"{path} is damaged. Move it out of the run folder.") from None
