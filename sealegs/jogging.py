"""`sealegs jog`. No reading reveals a joint that turns the wrong way, so the operator's eyes must."""

import sys
from pathlib import Path

import numpy as np

from curriculum.errors import InputError
from curriculum.space import Array
from robot_bridge.findings import Finding
from robot_bridge.hil.moves import Moves
from robot_bridge.plant import LivePlant
from sealegs.aiming import Consent, Target, aim, answer, namespace_for
from sealegs.checking import Checked
from sealegs.console import say
from sealegs.opening import open_plant
from sealegs.run_folder import Stored
from sim.rig import CONTROL_PERIOD, Rig

SIDES = ("in front (+x)", "the left (+y)", "above")
WAYS = (("back (-x)", "forward (+x)"), ("to the right (-y)", "to the left (+y)"), ("down", "up"))


def jog(run: str | Path, *, profile: str | Path, sim: bool = False, task: str | None = None) -> Checked:
    """Turn each joint a little and back, and ask on the terminal whether it went the way that was announced."""
    target = aim(Stored.open(run, task), profile, namespace_for(profile, sim), "drive", arm_alone=True)
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError("A jog needs someone who watches the arm. Run it in a terminal.")

    def nudges(plant: LivePlant) -> list[tuple[Array, float]]:
        ends = [Moves(plant.mover).nudge(plant.start, joint) for joint in range(len(plant.start))]
        return [(plant.mover.through([plant.start, end]), CONTROL_PERIOD) for end in ends]

    with open_plant(target, Consent(), False, motions=lambda _: nudges, excused="homing") as plant:
        return Checked.of([_watch(target, plant, joint) for joint in range(len(plant.start))])


def _watch(target: Target, plant: LivePlant, joint: int) -> Finding:
    start, name = plant.ask().sent, plant.rig.arm.joint_names[joint]
    end = Moves(plant.mover).nudge(start, joint)
    patience, expected = target.settings.profile.confirm_timeout, _expected(plant.rig, start, end, joint)
    if answer(f"{name} should {expected}. Type go to move it:", patience) != "go":
        raise InputError("The jog was ended. Answer go to move a joint.")
    plant.run(plant.mover.through([start, end]))
    verdict = answer("Did it go that way? Type yes or no:", patience)
    if verdict not in ("y", "yes", "n", "no"):
        raise InputError("The jog was ended. Answer yes or no.")
    say("It goes back.")
    plant.run(plant.mover.through([end, start]))
    if verdict.startswith("y"):
        return Finding(name, "It moves as its description has it.")
    remedy = (
        f"Set `sign: {{{name}: {-target.wiring.sign[joint]:.0f}}}` in the profile, check its offset, and jog again."
    )
    return Finding(name, f"It did not {expected}.", remedy)


def _expected(rig: Rig, start: Array, end: Array, joint: int) -> str:
    linear, angular = np.split(rig.chain.jacobian(start)[:, joint] * (end - start)[joint], 2)
    way, side, parts = np.abs(linear).argmax(), np.abs(angular).argmax(), []
    if angular.any():
        sense = "anticlockwise" if angular[side] > 0 else "clockwise"
        parts.append(f"turn {np.degrees(np.linalg.norm(angular)):.0f} degrees {sense}, seen from {SIDES[side]}")
    if np.linalg.norm(linear) > 0.005 or not parts:
        parts.append(f"take the tool {np.linalg.norm(linear) * 100:.1f} cm {WAYS[way][int(linear[way] > 0)]}")
    return ", and ".join(parts)
