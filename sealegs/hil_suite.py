"""`sealegs hil`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from curriculum.errors import RobotFault, choose
from curriculum.space import Array
from robot_bridge.hil.checks import Checks
from robot_bridge.hil.thresholds import UNITS, Figure
from robot_bridge.plant import LivePlant
from sealegs import preview
from sealegs.aiming import Consent, Target, aim, namespace_for
from sealegs.console import say
from sealegs.hil_report import HilReport, Row, earlier_figures
from sealegs.opening import Motions, open_plant, task_motions
from sealegs.run_folder import Stored, output_path, write_whole
from sealegs.scores import trial_length
from sealegs.session import Session
from sim.rig import CONTROL_PERIOD

CHECKS = ("state", "steps", "delay", "model", "watchdog", "stopping", "task")
"""In the order in which they run: the gentlest first."""


def hil(
    run: str | Path,
    *,
    profile: str | Path,
    sim: bool = False,
    only: str | Sequence[str] = CHECKS,
    baseline: str | Path | None = None,
    junit: str | Path | None = None,
    trials: int = 2,
    speed: float | None = None,
    task: str | None = None,
    algo: str | None = None,
    record: str | Path | None = None,
    yes: bool = False,
    enable_service: bool = False,
    quiet: bool = False,
) -> HilReport:
    """Test an arm with small moves and with its task. Thresholds are the profile's, or come from a `baseline`.

    An arm that cannot be reached or enabled gives errors, and not failures.
    """
    wanted = [
        choose("check", name, {each: each for each in CHECKS}) for name in ([only] if isinstance(only, str) else only)
    ]
    names = [name for name in CHECKS if name in (wanted or CHECKS)]
    stored = Stored.open(run, task, algo)
    if "task" in names:
        stored.own_adapter()
    episodes = trial_length(stored, trials, None, 0)
    target = aim(stored, profile, namespace_for(profile, sim), "drive", speed, record)
    earlier = earlier_figures(baseline) if baseline else {}
    junit = junit and output_path(junit, (".xml",))
    trained = stored.world.space(stored.policy.header.configured_ranges)

    def motions(target: Target) -> Motions:
        of_task = task_motions(target) if "task" in names else lambda plant: []

        def planned(plant: LivePlant) -> list[tuple[Array, float]]:
            checks = Checks(plant, trained)
            paths, perch = checks.paths(names), checks.moves.perch
            way = plant.mover.home(plant.start, perch) if paths else plant.start[None]
            return [(way, CONTROL_PERIOD), *(preview.limited(target, perch, path) for path in paths), *of_task(plant)]

        return planned

    def figures(plant: LivePlant, checks: Checks, name: str) -> Iterator[Figure]:
        if name != "task":
            return getattr(checks, name)()
        scores = Session(target, plant, quiet).measure(trials, episodes, 0).scores
        note = f"in the last episode of {trials} trials; mean error {(scores.error[-1] or 0) * 1000:.1f} mm"
        return iter([Figure("task_success", scores.success[-1] or 0, note=note)])

    consent = Consent(yes, enable_service)
    consent.require_possible(target)
    rows, recording, path = [], None, target.beside("hil", ".json")
    with ExitStack() as stack:
        try:
            plant = stack.enter_context(open_plant(target, consent, quiet, motions=motions))
        except RobotFault as fault:
            rows = [Row(name, name, "error", note=str(fault)) for name in names]
        else:
            checks, recording = Checks(plant, trained), str(plant.settings.recording)
            for name in names:
                if plant.sample.fault:
                    rows.append(Row(name, name, "skipped", note="The arm's fault is latched."))
                    continue
                say(f"Checking {name}", quiet)
                try:
                    rows += [_judged(name, figure, target, earlier) for figure in figures(plant, checks, name)]
                except RobotFault as fault:
                    rows.append(Row(name, name, "failed" if plant.sample.fault else "error", note=str(fault)))

    passed = all(row.outcome == "passed" for row in rows)
    report = HilReport(passed, f"{target.kind.lower()} arm, profile {profile}", rows, recording, str(path))
    if junit:
        write_whole(Path(junit), report.to_junit())
    write_whole(path, report.to_json())
    return report


def _judged(check: str, figure: Figure, target: Target, earlier: dict[str, float]) -> Row:
    limit, value = figure.limit(target.settings.profile.hil, earlier), float(figure.value)
    shown = value if math.isfinite(value) else None
    return Row(
        check,
        figure.name,
        "passed" if figure.meets(limit) else "failed",
        shown,
        limit,
        UNITS[figure.kind][0],
        figure.note,
    )
