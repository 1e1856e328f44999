"""Images, markers and a camera's calibration. The pictures here are made by OpenCV from geometry, or by PyBullet."""

from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import yaml
from conftest import PICKER, assert_refused, make_world
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from pictures import BARREL, CAMERA, PINHOLE, lying, photograph, puck_label
from scipy.spatial.transform import Rotation

import sealegs
from robot_bridge.camera.images import from_compressed, from_raw, lens_of
from sealegs.aiming import aim
from sealegs.cameras import sheets
from sealegs.run_folder import Stored
from sealegs.seeing import watcher_of
from sim.arm import transform
from sim.vision import markers
from sim.vision.lens import Camera, Lens
from sim.vision.surveying import board, fit_pose

RGB = np.random.default_rng(0).integers(256, size=(3, 5, 3), dtype=np.uint8)


def raw(pixels, encoding, step=None):
    height, width = pixels.shape[:2]
    rows = pixels.reshape(height, -1)
    padded = np.pad(rows, ((0, 0), (0, max((step or 0) - rows.shape[1], 0))), constant_values=7)
    return SimpleNamespace(
        width=width, height=height, encoding=encoding, step=step or rows.shape[1], data=padded.tobytes()
    )


def test_images_are_read_pixel_for_pixel():
    png = cv2.imencode(".png", RGB[..., ::-1])[1].tobytes()
    alpha = np.dstack([RGB[..., ::-1], RGB[..., 0]])
    for image in (raw(RGB[..., ::-1], "bgr8", 16), raw(RGB, "rgb8"), raw(RGB, "rgb8", 32), raw(alpha, "bgra8")):
        assert np.array_equal(from_raw(image), RGB)
    assert np.array_equal(from_compressed(SimpleNamespace(format="rgb8; png compressed bgr8", data=png)), RGB)
    assert np.array_equal(from_raw(raw(RGB[..., 0], "mono8", 8)), RGB[..., :1].repeat(3, 2))
    # Pure red: BT.601's bytes in either order, and a mosaic whose first pixel is red.
    red = {"yuv422_yuy2": np.tile([81, 90, 81, 240], (4, 2)), "yuv422": np.tile([90, 81, 240, 81], (4, 2))}
    for encoding, rows in (*red.items(), ("bayer_rggb8", np.tile([[255, 0], [0, 0]], (2, 2)))):
        assert from_raw(raw(rows.astype(np.uint8).reshape(4, 4, -1), encoding))[1, 1] == pytest.approx(
            [255, 0, 0], abs=2
        )


@given(
    st.integers(0, 9),
    st.integers(0, 9),
    st.integers(0, 40),
    st.integers(0, 300),
    st.sampled_from(["bgr8", "yuyv", "32FC1"]),
)
def test_an_image_that_its_bytes_cannot_be_is_refused(width, height, step, size, encoding):
    depth = {"bgr8": 3, "yuyv": 2}.get(encoding)
    message = SimpleNamespace(width=width, height=height, step=step, data=bytes(size), encoding=encoding)
    if (
        depth
        and min(width, height) > 1
        and step >= depth * width
        and size >= step * height
        and (depth == 3 or width % 2 == 0)
    ):
        assert from_raw(message).shape == (height, width, 3)
    else:
        with pytest.raises(sealegs.InputError):
            from_raw(message)


def test_a_step_too_small_a_torn_jpeg_and_a_camera_info_of_zeros_are_refused():
    with pytest.raises(sealegs.InputError, match="14 bytes a row"):
        from_raw(raw(RGB, "bgr8", 14))
    with pytest.raises(sealegs.InputError, match="cannot be decoded"):
        from_compressed(SimpleNamespace(format="jpeg", data=b"\xff\xd8\xff"))
    with pytest.raises(sealegs.InputError, match="all zeros"):
        lens_of(SimpleNamespace(k=np.zeros(9), p=np.zeros(12)), rectified=False)


@pytest.mark.parametrize("width", [640, 1280])
def test_a_marker_a_metre_away_is_placed_within_3_mm_through_a_distorting_lens(rig, width):
    rng, tracker, lens = np.random.default_rng(0), markers.MarkerTracker(rig.scene), BARREL.sized(width, width * 3 // 4)
    for place in rng.uniform((0.4, -0.25, 0.04, -3), (0.6, 0.25, 0.04, 3), (3, 4)):
        image = photograph(Camera(lens, CAMERA), *puck_label(), lying(*place))
        found = tracker.locate(Camera(lens, CAMERA), image, None, 0)
        assert np.linalg.norm(found[:3] - (*place[:2], 0.02)) < 0.003 and found[3] == pytest.approx(place[3], abs=0.06)
    assert np.isnan(tracker.locate(Camera(lens, CAMERA), 0 * image + 90, None, 0)).all()
    with pytest.raises(sealegs.InputError, match="another shape"):
        lens.sized(1280, 720)


def test_a_spare_label_of_the_wrong_size_is_not_taken_for_the_object(rig):
    camera, (label, side) = Camera(PINHOLE, CAMERA), puck_label()
    both = np.minimum(
        *(photograph(camera, label, k * side, lying(0.5, y, 0.04, 0), 255) for k, y in ((1, 0.1), (2, -0.1)))
    )
    assert markers.MarkerTracker(rig.scene).locate(camera, both, None, 0)[:2] == pytest.approx((0.5, 0.1), abs=0.003)


def test_a_hidden_marker_is_bridged_and_then_ends_the_episode(untrained):
    stored = Stored.open(untrained("push"))
    watcher = watcher_of(stored, "markers", 0)
    with closing(stored.world.make_env(stored.world.space({}), 1, "mujoco", watcher)) as env:
        env.reset(seed=0)
        pose, steps = env.plant.sight.pose.copy(), 0
        assert pose[0, :2] == pytest.approx(env.plant.engine.object_pose[0, :2], abs=0.005)
        watcher.image = lambda *_: np.zeros((480, 640, 3), np.uint8)
        while env.live[0]:
            info, steps = env.step(np.zeros((1, 3)))[-1], steps + 1
            assert np.array_equal(env.plant.sight.pose, pose)
    assert steps == 13 and not info["success"][0]


def test_a_policy_without_the_networks_is_refused_rcan(cli, untrained):
    assert_refused(cli(f"eval {untrained('push')} --vision rcan"), "no networks")


def test_the_printed_markers_have_their_true_sizes(cli, tmp_path, untrained):
    assert cli(f"camera print {untrained('push')} --out sheet.pdf")[0] == 0
    assert (tmp_path / "sheet.pdf").read_bytes().startswith(b"%PDF")
    sides = {}
    for page in sheets.sheets(list(sheets._labels(make_world("push").set_up()[1]))):
        page.set_dpi(127)
        (canvas := FigureCanvasAgg(page)).draw()
        for number, (corners,) in markers.detect(np.array(canvas.buffer_rgba())[..., :3].copy()).items():
            sides[number] = np.linalg.norm(corners - np.roll(corners, 1, 0), axis=1).mean() / 5
    assert sides == pytest.approx(dict.fromkeys(range(20), 32.0) | {49: 60.0}, abs=0.3)


def board_pictures(folder, tilt, count):
    rng, paper = (
        np.random.default_rng(0),
        np.pad(board().generateImage((420, 540)), ((30, 30), (90, 90)), constant_values=255),
    )
    for number in range(count):
        turn = Rotation.from_rotvec(rng.uniform(-1, 1, 3) * (tilt, tilt, 1)).as_matrix() * (1, -1, -1)
        pose = transform(rng.uniform((-0.12, -0.06, 0.36), (0.12, 0.06, 0.45)), turn)
        cv2.imwrite(str(folder / f"{number}.png"), photograph(Camera(BARREL, np.eye(4)), paper, 0.25, pose))
    return " ".join(f"{number}.png" for number in range(count))


def test_a_lens_is_found_from_pictures_of_the_board_and_the_files_pose_is_kept(cli, tmp_path):
    (file := tmp_path / "camera.yaml").write_text("pose: {position: [1, 0, 0.5]}")
    assert cli(f"camera lens --out camera.yaml --images {board_pictures(tmp_path, 0.6, 12)}")[0] == 0
    saved = yaml.safe_load(file.read_text())
    lens, points = Lens(**saved["lens"]), np.array([(0.3, 0.2, 1), (-0.3, 0.1, 1), (0, 0, 1.0)])
    assert lens.focal == pytest.approx(BARREL.focal, rel=0.005) and saved["pose"]["position"] == [1, 0, 0.5]
    assert lens.project(points) == pytest.approx(BARREL.project(points), abs=2)

    assert_refused(cli("camera lens --out camera.yaml --images 0.png 1.png"), "2 views")
    assert_refused(cli(f"camera lens --out camera.yaml --images {' '.join(['0.png'] * 9)}"), "views")
    assert_refused(cli(f"camera lens --out camera.yaml --images {board_pictures(tmp_path, 0, 9)}"), "do not settle")
    assert_refused(cli("camera lens --out camera.yaml --images camera.yaml"), "cannot be decoded")
    assert yaml.safe_load(file.read_text()) == saved


def test_a_cameras_pose_is_found_from_a_marker_anywhere_on_the_tool_unless_that_slips():
    rng, camera, centre = np.random.default_rng(0), Camera(BARREL, CAMERA), np.array([0.5, 0, 0])
    turns = Rotation.from_rotvec(rng.uniform(-0.3, 0.3, (12, 3))).as_matrix()
    tools = np.array([transform(centre + rng.uniform((-0.1, -0.14, 0.15), (0.1, 0.14, 0.25)), turn) for turn in turns])
    marker = 0.059 * markers.SQUARE @ Rotation.from_euler("y", 1.2).as_matrix().T + (0.04, 0.02, 0.08)

    def seen(slip):
        moved = [(marker + rng.normal(0, slip, 3)) @ tool[:3, :3].T + tool[:3, 3] for tool in tools]
        return np.array([camera.project(each) for each in moved]) + rng.normal(0, 0.2, (12, 4, 2))

    (corners := seen(0))[3, 1] += 7
    pose, pixels, doubt = fit_pose(BARREL, tools[:, :3], corners, 0.06, centre)
    miss = np.linalg.norm(Camera(BARREL, pose).on_planes(camera.project(centre[None]), centre[2:]) - centre)
    assert miss < 3 * doubt < 0.009 and pixels < 0.4
    with pytest.raises(sealegs.InputError, match="firmly"):
        fit_pose(BARREL, tools[:, :3], seen(0.01), 0.06, centre)


def test_a_real_arm_needs_its_camera_placed_and_where_training_had_it(tmp_path):
    (profile := tmp_path / "arm.yaml").write_text("{extends: sim, camera: {calibration: camera.yaml}}")
    with pytest.raises(sealegs.InputError, match="camera locate"):
        aim(Stored.open(PICKER), profile, "")
    for position, passes in (([1.2, 0.1, 0.6], True), ([0.5, 0.8, 0.6], False)):
        (tmp_path / "camera.yaml").write_text(f"pose: {{position: {position}}}")
        finding = aim(Stored.open(PICKER), profile, "").findings[-1]
        assert (finding.name, finding.passed) == ("viewpoint", passes)
    assert "camera.bearing" in finding.detail and "[0.5, 0.8, 0.6]" in finding.remedy
