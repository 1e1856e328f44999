"""`sealegs calibrate`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from curriculum.space import Ranges, Space
from robot_bridge.motions import read_motion
from robot_bridge.profile import load_profile
from robot_bridge.wiring import Wiring
from sealegs.console import progress
from sealegs.run_folder import RunFolder, Stored, write_whole
from sim.calibration.fit import Fit, fit
from sim.rig import JOINT_SCATTER


@dataclass(frozen=True)
class Calibrated:
    run: Path
    parameters: dict[str, dict[str, Any]]
    """Each has its `value`, the `low` and `high` of its 90% interval, its `unit`, and whether it is `determined`."""
    joints: dict[str, dict[str, dict[str, Any]]]
    """The same by joint, for the parameters that differ between joints."""
    undetermined: list[str]
    outside: list[str]
    """The parameters in which the arm lies outside what the policy trained on."""
    held_out: dict[str, dict[str, float]]
    """RMS metres, `nominal` and `fitted`: of the `tool`, and of the `object` where it was moved more than once."""
    trained_ranges: Ranges
    ranges: Ranges
    """Of the new run."""
    plot: Path

    def rows(self) -> list[list[str]]:
        """A heading, then one row a parameter."""
        rows = [["parameter", "value", "90% interval", "trained on", ""]]
        for name, found in self.parameters.items():
            note = "not determined" * (name in self.undetermined) or "outside training" * (name in self.outside)
            rows.append([name, *_cells(found), "{:.3g} to {:.3g}".format(*self.trained_ranges[name]), note])
            known = {joint: each for joint, each in self.joints.get(name, {}).items() if each["determined"]}
            rows += [[f"  {joint}", *_cells(each), "", ""] for joint, each in known.items()]
        return rows

    def remarks(self) -> list[str]:
        lines = [
            f"On the held-out part, the {what} is off by {error['fitted'] * 1000:.2f} mm, "
            f"against {error['nominal'] * 1000:.2f} mm in the nominal model."
            for what, error in self.held_out.items()
        ]
        if self.undetermined:
            lines.append(f"The recording cannot determine {', '.join(self.undetermined)}: the whole range is kept.")
        if self.outside:
            lines.append(f"The arm lies outside what the policy trained on in {', '.join(self.outside)}.")
        return lines

    def table(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows(), strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in self.rows()]
        ending = [f"The plot is {self.plot}", f"To fine-tune for this arm: sealegs train --out {self.run} --resume"]
        return "\n".join(lines + self.remarks() + ending)


def calibrate(
    run: str | Path,
    recording: str | Path,
    *,
    out: str | Path,
    profile: str | Path | None = None,
    states: str | None = None,
    commands: str | None = None,
    task: str | None = None,
    algo: str | None = None,
    quiet: bool = False,
) -> Calibrated:
    """Fit the task's parameters to a recording, and make the new run `out`, which `train` can resume for this arm.

    For a bag or a CSV file of another's making, `profile` gives the driver's names, signs and offsets, and `states`
    and `commands` choose among a bag's topics.
    """
    stored, folder = Stored.open(run, task, algo), RunFolder(out)
    folder.refuse_if_used()
    stored.named_algo()
    (_, rig), space, header = stored.world.set_up(), stored.world.space({}), stored.policy.header
    wiring = Wiring(load_profile(profile or "sim", rig.scene.table.height), rig, "")
    with progress("Calibrating", quiet) as show:
        motion = read_motion(Path(recording), wiring, states, commands)
        found = fit(rig, space, motion, show)

    def described(name: str, estimate: Any) -> dict[str, Any]:
        return asdict(estimate) | {"unit": space[name].unit}

    result = Calibrated(
        run=folder.path,
        parameters={name: described(name, each) for name, each in found.parameters.items()},
        joints={
            name: {j: described(name, each) for j, each in joints.items()} for name, joints in found.joints.items()
        },
        undetermined=[name for name, each in found.parameters.items() if not each.determined],
        outside=_outside(found, header.trained_ranges) if header.steps else [],
        held_out={name: {"nominal": before, "fitted": after} for name, (before, after) in found.errors.items()},
        trained_ranges=header.trained_ranges if header.steps else header.configured_ranges,
        ranges=_ranges(found, space, header.configured_ranges),
        plot=folder.calibration.with_suffix(".png"),
    )
    # Only now, because they load torch and matplotlib, which a refusal should not wait for.
    from sealegs.reporting.plots import replay_picture
    from sealegs.training import branch

    picture = replay_picture(found.comparisons, rig.arm.joint_names)
    branch(stored, folder, result.ranges)
    write_whole(result.plot, picture)
    write_whole(folder.calibration, json.dumps({"version": 1} | asdict(result), default=str).encode())
    return result


def _cells(found: dict[str, Any]) -> list[str]:
    value = f"{found['value']:.3g} {found['unit']}".strip() if found["determined"] else "?"
    return [value, f"{found['low']:.3g} to {found['high']:.3g}"]


def _outside(found: Fit, trained: Ranges) -> list[str]:
    """Those whose whole interval is, for the arm or for one of its joints."""
    names = []
    for name, estimate in found.parameters.items():
        low, high = trained[name]
        cases = [(estimate, 0.0), *((each, JOINT_SCATTER) for each in found.joints.get(name, {}).values())]
        names += [name] * any(e.high < low * (1 - slack) or e.low > high * (1 + slack) for e, slack in cases)
    return names


def _ranges(found: Fit, space: Space, configured: Ranges) -> Ranges:
    """What the recording says nothing of stays as the user had it."""
    fitted = found.ranges(space)
    return {name: fitted[name] if each.determined else configured[name] for name, each in found.parameters.items()}
