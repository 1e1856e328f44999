"""`sealegs camera lens` and `sealegs camera locate`."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from curriculum.errors import InputError, RobotFault
from curriculum.space import Array
from robot_bridge.camera.images import decoded
from robot_bridge.camera.settings import CameraFile, Source
from robot_bridge.homing import raised
from robot_bridge.plant import LivePlant
from robot_bridge.processes import START_SECONDS, Child
from robot_bridge.profile import Frame, Profile, load_profile
from sealegs.aiming import Consent, aim, namespace_for
from sealegs.console import say
from sealegs.opening import open_plant
from sealegs.run_folder import Stored, output_path, write_whole
from sim.rig import CONTROL_PERIOD
from sim.vision import markers
from sim.vision.lens import Lens
from sim.vision.surveying import find_board, fit_lens, fit_pose

VIEWS, LENS_SECONDS, NOVEL = 24, 180.0, 0.06
"""Of the board; the time to show them in; and the share of the image by which each must differ from the others."""
STOPS, SPREAD, TILT, HEADROOM = 16, (0.1, 0.14, 0.04), 0.3, 0.05
"""Of the tool, as it shows its marker: metres each way, radians, and metres over the object's top."""
STILL_SECONDS = 0.8
"""Long enough for the arm to settle, and for a camera's queue to empty."""


@dataclass(frozen=True)
class Surveyed:
    file: Path
    views: int
    pixels: float
    """By which the fit misses, RMS."""
    lens: dict[str, object] | None
    pose: dict[str, object] | None
    doubt: float | None = None
    """Of a pose: metres at the work's centre, one standard deviation."""

    def table(self) -> str:
        lines = [f"{self.file} fits {self.views} views within {self.pixels:.2f} pixels."]
        if self.doubt is not None and self.pose:
            lines.append(
                f"The camera is at {self.pose['position']} m, and places the work to {self.doubt * 1000:.1f} mm."
            )
        return "\n".join(lines)


def calibrate_lens(
    *,
    out: str | Path | None = None,
    profile: str | Path | None = None,
    images: Sequence[str | Path] = (),
    quiet: bool = False,
) -> Surveyed:
    """Fit a lens to views of the printed board: image files, or what a profile's camera is shown.

    It goes into the file `out`, by default the profile's camera.calibration.
    """
    if not images and profile is None:
        raise InputError("There is nothing to calibrate from. Give --profile to use its camera, or --images.")
    loaded = None if profile is None else load_profile(profile)
    path, kept = _file(out, loaded)
    views, shapes = list[tuple[Array, Array]](), set[tuple[int, ...]]()
    for image in _read(images) if images or loaded is None else _filmed(loaded, views, quiet):
        shapes.add(image.shape)
        if (view := find_board(image)) and (images or _novel(view[1], views, image.shape[1])):
            views.append(view)
            say(f"View {len(views)}", quiet or bool(images))
    if len(shapes) > 1:
        raise InputError("The images are not all of one size. Give those of one camera, at one resolution.")
    height, width, _ = shapes.pop()
    lens, pixels = fit_lens(views, width, height)
    if kept.pose:
        say("The camera's pose was found with another lens. Run `sealegs camera locate` again.", quiet)
    return _saved(path, kept.model_copy(update={"lens": lens}), len(views), pixels)


def locate_camera(
    run: str | Path,
    *,
    profile: str | Path,
    out: str | Path | None = None,
    sim: bool = False,
    task: str | None = None,
    yes: bool = False,
    enable_service: bool = False,
    quiet: bool = False,
) -> Surveyed:
    """Check an arm as `deploy` does, show the camera the marker on its tool from several poses, and fit where it is.

    That goes into the file `out`, by default the profile's camera.calibration.
    """
    target = aim(Stored.open(run, task), profile, namespace_for(profile, sim), "drive", arm_alone=True)
    wired, rig, namespace = target.settings.profile, target.settings.rig, target.settings.sim_namespace
    if namespace and out is None:
        raise InputError("A rehearsal must not replace the real camera's calibration. Give --out.")
    (path, kept), seen = _file(out, wired), list[tuple[Array, Array]]()
    tour = cache(_tour)
    with closing(Child("robot_bridge.camera.eye", Source.of(wired, namespace), None)) as eye:
        # Before the arm moves, so that a camera that is off costs no motion.
        lens = _frame(eye, wired, True)[1]

        def motions(plant: LivePlant) -> list[tuple[Array, float]]:
            return [(leg, CONTROL_PERIOD) for leg in tour(plant)]

        with open_plant(target, Consent(yes, enable_service), quiet, motions=lambda _: motions) as plant:
            for number, leg in enumerate(tour(plant), 1):
                plant.run(leg if number > 1 else plant.mover.home(plant.ask().sent, leg[-1]))
                plant.wait(STILL_SECONDS)
                image = _frame(eye, wired, False)[0]
                found = markers.detect(image).get(markers.TOOL_MARKER, [])
                seen += [
                    (rig.chain.frames(plant.ask().q[None])[0, -1], corners) for corners in found[: len(found) == 1]
                ]
                say(f"Pose {number} of {len(tour(plant))}: the marker is {'seen' if found else 'not seen'}", quiet)
    assert lens
    tools, corners = (np.array([each[column] for each in seen]) for column in range(2))
    side, centre = markers.TOOL_MARKER_SIDE * rig.layout.scale, target.task.at((0, 0, 0))
    pose, pixels, doubt = fit_pose(lens.sized(image.shape[1], image.shape[0]), tools, corners, side, centre)
    frame = Frame(
        position=pose[:3, 3].round(5).tolist(), rpy=Rotation.from_matrix(pose[:3, :3]).as_euler("xyz").round(6).tolist()
    )
    return _saved(path, kept.model_copy(update={"pose": frame}), len(seen), pixels, doubt)


def _tour(plant: LivePlant) -> list[Array]:
    """Slow moves (T, J) between poses over the work. Those that cannot be reached clear of everything are left out."""
    rig, rng, task = plant.rig, np.random.default_rng(0), plant.task
    first = raised(rig, rig.home, HEADROOM + SPREAD[2])
    legs, middle = [plant.mover.home(plant.start, first)], rig.chain.frames(first[None])[0, -1]
    for _ in range(10 * STOPS):
        pose = middle.copy()
        pose[:, 3] += task.at(rng.uniform(-1, 1, 3) * SPREAD) - task.at((0, 0, 0))
        pose[:, :3] = Rotation.from_rotvec(TILT * rng.uniform(-1, 1, 3)).as_matrix() @ middle[:, :3]
        stop = rig.chain.solve(first[None], pose[None], lean=0.005)
        if len(legs) < STOPS and rig.chain.misses(stop, pose[None])[0][0] < 0.01:
            with suppress(RobotFault):
                legs.append(plant.mover.through([legs[-1][-1], stop[0]]))
    return legs


def _frame(eye: Child, profile: Profile, with_lens: bool) -> tuple[Array, Lens | None]:
    eye.send((profile.connect_timeout, with_lens))
    return eye.receive(START_SECONDS + profile.connect_timeout)


def _filmed(profile: Profile, views: Sequence[object], quiet: bool) -> Iterator[Array]:
    with closing(Child("robot_bridge.camera.eye", Source.of(profile, ""), None)) as eye:
        yield _frame(eye, profile, False)[0]
        say(f"Move the board slowly about the whole image, near and far and tilted, for {VIEWS} views.", quiet)
        deadline = time.monotonic() + LENS_SECONDS
        while len(views) < VIEWS and time.monotonic() < deadline:
            yield _frame(eye, profile, False)[0]


def _novel(pixels: Array, views: Sequence[tuple[Array, Array]], width: int) -> bool:
    outlines = [np.array([*each.min(0), *each.max(0)]) for each in (pixels, *(view[1] for view in views))]
    return min((np.abs(each - outlines[0]).max() for each in outlines[1:]), default=math.inf) > NOVEL * width


def _read(files: Sequence[str | Path]) -> Iterator[Array]:
    for file in files:
        if not Path(file).is_file():
            raise InputError(f"There is no image file {file}. Check the path.")
        yield decoded(Path(file).read_bytes(), str(file))


def _file(out: str | Path | None, profile: Profile | None) -> tuple[Path, CameraFile]:
    """Where the result goes, and what is there already."""
    if (out := out or (profile.camera_file if profile else None)) is None:
        raise InputError("There is no file for the result. Set camera.calibration in the profile, or give --out.")
    return output_path(out, (".yaml", ".yml")), CameraFile.read(out)


def _saved(path: Path, file: CameraFile, views: int, pixels: float, doubt: float | None = None) -> Surveyed:
    data = file.model_dump(mode="json", exclude_none=True)
    write_whole(path, yaml.safe_dump(data, sort_keys=False, default_flow_style=None).encode())
    return Surveyed(path, views, pixels, data.get("lens"), data.get("pose"), doubt)
