"""`sealegs excite`."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from curriculum.errors import InputError
from curriculum.space import Array
from robot_bridge.hil.moves import Moves
from robot_bridge.plant import SETTLE_SECONDS, LivePlant
from sealegs.aiming import Consent, aim, namespace_for
from sealegs.console import say
from sealegs.opening import open_plant
from sealegs.run_folder import Stored
from sim.rig import CONTROL_PERIOD

SHORTEST, LONGEST = 5.0, 600.0


@dataclass(frozen=True)
class Excited:
    recording: Path
    seconds: float


def excite(
    run: str | Path,
    *,
    profile: str | Path,
    out: str | Path,
    sim: bool = False,
    seconds: float = 30.0,
    task: str | None = None,
    yes: bool = False,
    enable_service: bool = False,
    quiet: bool = False,
) -> Excited:
    """Check an arm as `deploy` does, wave every joint slowly and a little, and record that to `out` for `calibrate`.

    The policy does not run, so a run of no steps will do.
    """
    if not SHORTEST <= seconds <= LONGEST:
        raise InputError(f"seconds is {seconds:g}. Give {SHORTEST:g} to {LONGEST:g}.")
    target = aim(Stored.open(run, task), profile, namespace_for(profile, sim), "drive", record=out, arm_alone=True)

    @cache
    def wave(plant: LivePlant) -> Array:
        return Moves(plant.mover).excitation(seconds)

    def motions(plant: LivePlant) -> list[tuple[Array, float]]:
        return [(path, CONTROL_PERIOD) for path in (plant.mover.home(plant.start, wave(plant)[0]), wave(plant))]

    with open_plant(target, Consent(yes, enable_service), quiet, motions=lambda _: motions) as plant:
        path = wave(plant)
        plant.run(plant.mover.home(plant.ask().sent, path[0]))
        say(f"Waving for {seconds:g} s", quiet)
        plant.run(path)
        plant.wait(SETTLE_SECONDS)
    return Excited(Path(out), seconds)
