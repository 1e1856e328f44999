"""Paired frames, the networks that read them, and what a policy with a camera may know."""

import shutil
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import PICKER, assert_refused, make_world, play
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import sealegs
from policies.file import SEEING, under
from policies.trial import run_episode, run_trial
from policies.vision.rcan import Rcan, RcanSettings
from sealegs import vision_stage
from sealegs.run_folder import RunFolder, Stored
from sealegs.seeing import parts_of, studio_of, watcher_of
from sealegs.training import branch
from sim import plant
from sim.arm import transform
from sim.raster import fill
from sim.vision.framing import Warp
from sim.vision.looks import lean_parts, placed
from sim.vision.sight import PATIENCE, upright
from sim.vision.stand_in import Set, StandIn
from sim.vision.studio import LOOKS
from sim.vision.trackers import Steady
from sim.vision.watching import mounted, stand_in_lens


@pytest.fixture(scope="module")
def studio():
    return studio_of(world := make_world("pick"), parts_of(world, None), {}, 64, 0, 4)


def in_the_open(studio, count):
    """States whose cubes lie between the camera and the arm."""
    rng, states = np.random.default_rng(0), studio.states.take(np.zeros(count, int))
    states.poses[:] = upright(rng.uniform((0.56, -0.12, 0, -3), (0.62, 0.12, 0, 3), (count, 4)))
    states.poses[:, 2] = states.half[:, 2]
    return states


def centroid(weights):
    """-1 to 1: right, then down."""
    return (np.indices(weights.shape)[::-1] + 0.5).reshape(2, -1) @ weights.ravel() / weights.sum() / 32 - 1


@given(st.integers(0, 10_000))
def test_a_triangle_covers_the_samples_inside_it_at_its_own_depth(seed):
    triangle = np.random.default_rng(seed).uniform((-5, -5, 1), (17, 17, 2), (1, 3, 3))
    image, depth = np.zeros((12, 12), np.int32), np.zeros((12, 12), np.float32)
    fill(triangle, np.ones(1, np.int32), image, depth)
    y, x = np.indices((12, 12)).reshape(2, -1)
    shares = np.linalg.solve(np.vstack([triangle[0, :, :2].T, np.ones(3)]), np.array([x, y, np.ones(144)]))
    inside = (shares > 0).all(0)
    assert np.array_equal(image.ravel(), inside)
    assert depth.ravel() == pytest.approx(inside * (triangle[0, :, 2] @ shares), abs=1e-5)


def test_training_and_pybullet_draw_the_cube_in_the_same_place_and_at_its_true_depth(studio):
    rng, framing, states = np.random.default_rng(1), studio.framing, in_the_open(studio, 3)
    cameras = [mounted(framing, stand_in_lens("rcan"), rng) for _ in range(3)]
    positions = np.array([camera.pose[:3, 3] for camera in cameras])
    frames = studio.render(states, studio.seen_from(positions), rng)
    with closing(StandIn(framing, [], marked=False)) as stand_in:
        scene = Set.draw(framing, rng)
        for n, (camera, *state) in enumerate(zip(cameras, *states, strict=True)):
            red, blue = (
                Warp(framing, camera, 64)(stand_in.render(camera, Set(**vars(scene) | {"paint": paint}), *state))
                for paint in ((1, 0, 0), (0, 0, 1))
            )
            theirs, ours = np.clip((red[..., 0] * 1.0 - blue[..., 0] - 8) / 50, 0, 1), frames.mask[n, ..., 2] / 255
            assert centroid(theirs) == pytest.approx(centroid(ours), abs=0.01)
            assert centroid(ours) == pytest.approx(frames.truth.pixel[n], abs=0.01)
            ahead = (framing.centre - positions[n]) / np.sum((framing.centre - positions[n]) ** 2)
            assert frames.depth[n][ours == 1].mean() == pytest.approx((state[2][:3] - positions[n]) @ ahead, abs=0.035)


@pytest.mark.parametrize("name", LOOKS.names)
def test_each_visual_parameter_changes_the_image_and_only_the_camera_changes_the_canonical_one(studio, name):
    low, high = (studio.space.pinned({name: LOOKS[name].value(np.array(end))}).nominal(4) for end in (0.1, 0.7))
    a, b = (studio.render(in_the_open(studio, 4), draws, np.random.default_rng(0)) for draws in (low, high))
    assert np.abs(a.randomized * 1.0 - b.randomized).mean() > 0.2
    assert np.array_equal(a.canonical, b.canonical) != name.startswith("camera.")


def test_a_true_sighting_gives_the_pose_back_and_one_beyond_the_work_gives_none(studio):
    rng, framing = np.random.default_rng(0), studio.framing
    states, views = studio.sample(rng, 50), framing.views(framing.positions(LOOKS.sample(rng, 50).values[:, :3]))
    states.poses[0, :2] = 0.5, 0.21
    tool = framing.rig.chain.frames(states.q)[:, -1]
    found = views.poses(views.sighting(states.poses, tool, states.half[:, 2]), tool)
    yaw = Rotation.from_quat(states.poses[:, 3:]).as_euler("ZYX")[:, 0]
    assert np.isnan(found[0]).all() and (states.poses[:, 2] > 0.05).any()
    assert found[1:, :3] == pytest.approx(states.poses[1:, :3], abs=0.006)
    assert np.exp(4j * found[1:, 3]) == pytest.approx(np.exp(4j * yaw[1:]))


def test_the_meshes_and_the_lean_boxes_both_put_the_fingers_on_the_cube(studio):
    rig, opening = studio.framing.rig, np.array([0.04])
    tool = np.vstack([rig.chain.frames(rig.home[None])[0, -1], (0, 0, 0, 1)])
    for parts in (parts_of(make_world("pick"), None), lean_parts(rig)):
        poses = np.linalg.inv(tool) @ placed(rig, parts, rig.home[None], opening)[0]
        points = np.vstack(
            [part.vertices @ pose[:3, :3].T + pose[:3, 3] for part, pose in zip(parts, poses, strict=True)]
        )
        tips = points[(np.abs(points[:, 2]) < 0.012) & (np.abs(points[:, :2]).max(1) < 0.05), 1]
        assert (tips[tips > 0].min(), tips[tips < 0].max()) == pytest.approx((0.02, -0.02), abs=0.002)


def test_the_head_teaches_the_generator_nothing_and_the_adversary_does(studio):
    def after(**settings):
        torch.manual_seed(0)
        learner = Rcan(studio, RcanSettings(width=4, adversarial=settings.get("adversarial", 0)))
        learner.eyes.head.read[1].weight.data *= settings.get("head", 1)
        learner.iterate(studio.space.nominal(8), 0, 0.3)
        return torch.nn.utils.parameters_to_vector(learner.eyes.generator.parameters())

    assert torch.equal(after(), after(head=-3)) and not torch.equal(after(), after(adversarial=1))


def test_commands_come_from_the_image_alone(monkeypatch):
    stored, images = Stored.open(PICKER), []
    watcher, space = watcher_of(stored, "rcan", 0), stored.world.space({})
    render, sense = watcher.image, plant.sense

    with closing(stored.world.make_env(space, 1, "mujoco", watcher)) as env:

        def run(image):
            monkeypatch.setattr(watcher, "image", image)
            sent, step = [], env.plant.step
            with monkeypatch.context() as patch:
                patch.setattr(
                    env.plant,
                    "step",
                    lambda *commands: (sent.append(np.hstack([commands[0][0], commands[2]])), step(*commands))[1],
                )
                return run_episode(env, (adapter := stored.policy.adapter(), adapter.reset(1))[0], 0), np.array(sent)

        seen, commands = run(lambda *state: (images.append(render(*state)), images[-1])[1])
        blind, _ = run(lambda *state: 0 * images[0])
        monkeypatch.setattr(plant, "sense", lambda *state: (lambda q, pose: (q, pose + 0.3))(*sense(*state)))
        replay = iter(images)
        corrupted, again = run(lambda *state: next(replay))
    assert seen.success[0] and not blind.success[0] and blind.length[0] == int(PATIENCE / 0.04)
    assert np.array_equal(commands, again) and np.array_equal(seen.reward, corrupted.reward)
    # The score does go by the true pose, and is kept from the adapter.
    assert corrupted.error[0] > 0.4 and corrupted.as_sensed().error[0] == seen.as_sensed().error[0] < 0.03


def test_a_lone_leap_is_not_believed_but_a_carried_or_a_moved_object_is():
    # Along x: where the tracker puts the object, and where the tool is.
    steps = [
        (0, 0.3),
        (0.2, 0.3),
        (0.01, 0.3),
        (0.11, 0.4),
        (0.3, 0.4),
        (0.3, 0.4),
        (0.3, 0.4),
        (0.3, 0.4),
        (0.31, 0.4),
    ]
    steady = Steady(SimpleNamespace(locate=lambda camera, x, *_: np.array([x, 0, 0, 0.0])), 0.04)
    believed = [steady.locate(None, x, transform((tool, 0, 0))[:3], 0)[0] for x, tool in steps]
    assert believed == pytest.approx([0, np.nan, 0.01, 0.11, np.nan, np.nan, np.nan, 0.3, 0.31], nan_ok=True)


def test_an_adapter_hears_the_score_that_the_sensors_give(world):
    heard, adapter = [], Stored.open(PICKER.with_name("slide-v1.safetensors")).policy.adapter()
    adapter.update = heard.extend
    with closing(world.make_env(space := world.space({"pose.bias": (0.08, 0.08)}), 8)) as env:
        env.set_draws(space.sample(np.random.default_rng(0), 8))
        (episode,) = run_trial(env, adapter, 1, 0, record=True)
    goal, puck = (episode.snapshots[-1][name][:, :2] for name in ("goal", "object"))
    assert episode.error == pytest.approx(np.linalg.norm(goal - puck, axis=1), abs=0.005)
    assert np.abs(heard[0].error - episode.error).max() > 0.03 and not heard[0].snapshots


def test_a_pose_can_be_late_biased_and_missing():
    world = make_world("push")

    def poses(**pins):
        space, rows = world.space({f"pose.{name}": (value, value) for name, value in pins.items()}), []
        with closing(world.make_env(space, 24)) as env:
            env.set_draws(space.sample(np.random.default_rng(0), 24))
            step = env.plant.step
            env.plant.step = lambda *commands: (rows.append(reading := step(*commands)), reading)[1]
            play(env)
        return (np.array([getattr(row, name) for row in rows[:50]]) for name in ("object_pose", "truth", "unseen"))

    told, true, _ = poses(delay=0.1)
    assert told[3:, :, :3] == pytest.approx((true[1:-2] + true[:-3])[..., :3] / 2, abs=1e-9)
    told, true, _ = poses(bias=0.01)
    assert np.linalg.norm(told - true, axis=2) == pytest.approx(0.01) and np.ptp(told - true, axis=0).max() < 1e-9
    told, _, unseen = poses(dropout=0.3)
    assert (unseen > 0).mean() == pytest.approx(0.3, abs=0.04)
    assert np.array_equal((told[1:] == told[:-1]).all(2), unseen[1:] > 0)


def test_one_command_trains_it_all_and_the_run_resumes_reports_and_branches(tmp_path, monkeypatch):
    monkeypatch.setattr(vision_stage, "studio_of", partial(studio_of, episodes=2))
    monkeypatch.setattr(vision_stage, "FRAMES", 32)
    config = {"slots": 2, "episodes": 1, "rcan": {"frames": 96, "width": 4, "size": 32}}
    options = {"task": "push", "vision": "rcan", "steps": 300, "config": config, "quiet": True}
    whole = sealegs.train(tmp_path / "whole", **options)

    iterate, calls = vision_stage.VisionStage.iterate, []
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("sealegs.runner.CHECKPOINT_SECONDS", 0)
        patch.setattr(
            vision_stage.VisionStage, "iterate", lambda *a: (calls.append(1 / (2 - len(calls))), iterate(*a))[1]
        )
        sealegs.train(tmp_path / "cut", **options)
    sealegs.train(tmp_path / "cut", resume=True, quiet=True)
    stored = Stored.open(whole.run)
    assert (tmp_path / "cut/policy.safetensors").read_bytes() == stored.path.read_bytes()
    assert "pose.delay" in whole.ranges and stored.policy.header.vision.ranges.keys() == set(LOOKS.names)

    sealegs.evaluate(whole.run, vision="none", engine="mujoco", trials=1, quiet=True)
    assert "Camera, generated and canonical" in sealegs.report(whole.run).read_text()

    lone = Stored.open(shutil.copy(stored.path, tmp_path / "lone.safetensors"))
    branch(lone, RunFolder(tmp_path / "tuned"), {"arm.delay": (0.01, 0.02)})
    sealegs.train(tmp_path / "tuned", resume=True, steps=100, quiet=True)
    before, after = (under(SEEING, each.policy.tensors) for each in (stored, Stored.open(tmp_path / "tuned")))
    assert before and all(np.array_equal(before[name], after[name]) for name in before)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train --out run --task track --vision rcan", ["no object"]),
        ("train --out run --task bandit --vision markers", ["no object"]),
        ("train --out run --task pick --vision markers", ["lifts", "rcan"]),
        ("train --out run --vision lidar", ["vision", "rcan"]),
        ("train --out run --vision rcan", ["struck", "markers"]),
        ("eval POLICY --set pose.delay=-1", ["pose.delay"]),
    ],
)
def test_a_way_to_see_that_cannot_work_is_refused(cli, line, words):
    assert_refused(cli(line), *words)
