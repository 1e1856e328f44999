"""Which arm a command is for, and who says that it may move."""

import os
import select
import sys
import time
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from curriculum.errors import InputError, RobotFault
from robot_bridge.findings import Finding
from robot_bridge.fit import against_profile
from robot_bridge.link import Role, StreamSettings
from robot_bridge.plant import LivePlant
from robot_bridge.profile import Profile, load_profile
from robot_bridge.wiring import SIM_NAMESPACE, Wiring
from sealegs.console import say
from sealegs.demonstrations import showing
from sealegs.run_folder import Stored, output_path
from sim.tasks.base import Task
from sim.vision.settings import Vision

FIRST_PACE = 0.25
"""Of `track` on a real arm."""
SLOWEST = 0.05


@dataclass(frozen=True)
class Target:
    stored: Stored
    task: Task
    settings: StreamSettings
    wiring: Wiring
    findings: list[Finding]
    """What can be told without the arm."""
    stamp: str
    """The time, for the names of the files that it leaves."""

    @property
    def kind(self) -> str:
        return "SIMULATED" if self.settings.sim_namespace else "REAL"

    def showing(self, demo: str | Path | None) -> "Target":
        return replace(self, stored=showing(self.stored, demo, self.settings.profile))

    def beside(self, folder: str, suffix: str) -> Path:
        """A new file's place: in that folder of the run, or in one named after a lone policy file."""
        path = self.stored.path
        home = path.with_name(folder if self.stored.folder else f"{path.stem}-{folder}")
        try:
            home.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make {home}: {error.strerror}. Copy the policy to a folder of yours.") from None
        return home / f"{self.stamp}{suffix}"

    def recorded(self) -> StreamSettings:
        """The settings, with a place for the recording where one is needed."""
        if self.settings.recording or self.settings.role == "look":
            return self.settings
        return replace(self.settings, recording=self.beside("recordings", ".mcap").absolute())


def namespace_for(profile: str | Path, sim: bool) -> str:
    return SIM_NAMESPACE if sim or profile == "sim" else ""


def vision_on(stored: Stored, profile: Profile) -> Vision:
    scene = stored.world.scene
    if not (scene and scene.object):
        return "none"
    return stored.vision(profile.vision or ("markers" if profile.camera and stored.world.vision == "none" else None))


def aim(
    stored: Stored,
    profile: str | Path,
    sim_namespace: str,
    role: Role = "look",
    speed: float | None = None,
    record: str | Path | None = None,
    arm_alone: bool = False,
) -> Target:
    """All that can be wrong with the input shows here, before anything is started. `arm_alone` needs no object."""
    if speed is None:
        speed = FIRST_PACE if stored.world.task == "track" and not sim_namespace else 1.0
    if not SLOWEST <= speed <= 1:
        raise InputError(f"speed is {speed:g}. Give a share of full speed, from {SLOWEST:g} to 1.")
    stored = replace(stored, world=stored.world.model_copy(update={"pace": speed}))
    task, rig = stored.world.set_up()
    wiring = Wiring(load_profile(profile, rig.scene.table.height), rig, sim_namespace)
    findings = list(against_profile(wiring))
    file = None if record is None else output_path(record, (".mcap",)).absolute()
    if file and file.exists():
        raise InputError(f"{record} already exists, and is never overwritten. Choose another name.")
    eye = None
    if not arm_alone and (vision := vision_on(stored, wiring.profile)) != "none":
        # Only now, because OpenCV is slow to load.
        from sealegs.seeing import eye_of

        findings.append((eye := eye_of(stored, vision, wiring)).finding())
    settings = StreamSettings(rig, stored.world.task, speed, wiring.profile, sim_namespace, role, file, arm_alone, eye)
    return Target(stored, task, settings, wiring, findings, f"{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3])


@dataclass(frozen=True)
class Consent:
    """By default the operator is asked on the terminal."""

    yes: bool = False
    service: bool = False

    def require_possible(self, target: Target) -> None:
        if self.yes and self.service:
            raise InputError("--yes would not wait for the enable service. Give one of them.")
        if not (self.yes or self.service or (sys.stdin and sys.stdin.isatty())):
            raise InputError(
                f"This would move a {target.kind} arm, and there is no terminal to confirm on. "
                "Pass --yes or --enable-service."
            )

    def obtain(self, target: Target, plant: LivePlant) -> None:
        patience = target.settings.profile.confirm_timeout
        if self.service:
            deadline = time.monotonic() + patience
            plant.ask(errand="await_enable")
            say(f"To go on: ros2 service call {target.wiring.topic('sealegs/enable')} std_srvs/srv/Trigger")
            while not plant.ask().permitted:
                if time.monotonic() > deadline:
                    raise RobotFault(f"The arm was not enabled within {patience:g} s, so nothing moved.")
        elif not self.yes and answer("Type yes to go on:", patience) not in ("y", "yes"):
            raise InputError("Not confirmed, so nothing moved. Answer yes, or pass --yes.")


def answer(question: str, seconds: float) -> str:
    """A line from the terminal, in lower case. Empty if none comes in time."""
    say(question)
    # Unbuffered, because lines that Python had read ahead would be hidden from `select`.
    ready = select.select([sys.stdin], [], [], seconds)[0]
    return os.read(sys.stdin.fileno(), 4096).decode(errors="replace").strip().lower() if ready else ""
