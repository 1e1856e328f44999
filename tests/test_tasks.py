"""`track`, `push`, `pick` and a user's own task."""

import json
import shutil
from contextlib import closing
from functools import cache
from pathlib import Path

import cv2
import gymnasium
import numpy as np
import pytest
from arms import write_arm
from conftest import POLICY, ROOT, assert_refused, make_world, play
from gymnasium.utils.env_checker import check_env
from scipy.spatial.transform import Rotation

import sealegs
from sim.engines import ENGINES
from sim.tasks.base import Measured
from sim.tasks.track import NOMINAL, SPAN

TASKS = ("track", "push", "pick")
world_of = cache(make_world)
REACH = (ROOT / "examples/reach.py").read_text()


def test_the_ranges_are_the_published_ones_and_scale_with_the_arm():
    own = {task: dict(list(world_of(task).space({}).ranges().items())[4:]) for task in TASKS}
    assert own == {
        "track": {"arm.backlash": (0, 0.01)},
        "push": {"object.friction": (0.1, 0.9), "object.mass": (0.07, 1), "object.com": (0, 0.4)},
        "pick": {"object.friction": (0.4, 1.2), "object.mass": (0.05, 0.5), "object.size": (0.03, 0.05)},
    }
    small = make_world("pick", layout={"scale": 0.5, "mass_scale": 0.1}).space({}).ranges()
    assert [small[name] for name in ("arm.payload", "object.mass", "object.size")] == [
        (0, 0.1),
        (0.005, 0.05),
        (0.015, 0.025),
    ]


def test_paths_start_at_rest_and_peak_at_half_a_metre_a_second():
    task = world_of("track").set_up()[0]
    paths = task.sprints()[0][..., 3]
    speeds = np.linalg.norm(np.diff(paths, axis=0), axis=2) / 0.04
    assert speeds.max() <= 0.5 and np.median(speeds.max(0)) > 0.48 and speeds[0].max() < 0.01
    assert (
        paths[0] == pytest.approx(np.tile([0.5, 0, 0.2], (32, 1)), abs=1e-4) and np.ptp(paths, axis=(0, 1)).min() > 0.15
    )


def test_starts_and_goals_fill_their_regions():
    rng = np.random.default_rng(0)
    push, pick = (world_of(task).set_up()[0] for task in ("push", "pick"))
    assert np.ptp(pick.place_object(rng, 5000), axis=0) == pytest.approx([0.25, 0.25, 2 * np.pi], abs=0.01)
    box = np.tile([0.5, 0, 0.04, 0, 0, 0, 1], (5000, 1))
    travel = push.goals(box, rng) - box[:, :3]
    assert np.quantile(np.linalg.norm(travel, axis=1), (0, 1)) == pytest.approx((0.1, 0.2), abs=1e-3)
    assert np.histogram(np.arctan2(travel[:, 1], travel[:, 0]), 8)[0].min() > 500
    assert push.scene.object.size == (0.08,) * 3 and pick.goals(box, rng)[:, 2].min() >= 0.1


@pytest.mark.parametrize(
    ("name", "tolerance", "steps"), [("track", 0.005, 100), ("push", 0.02, 150), ("pick", 0.03, 150)]
)
def test_success_is_the_published_tolerance_at_the_published_time(name, tolerance, steps):
    task, live = world_of(name).set_up()[0], np.ones(2, bool)
    thing = np.tile([0.5, 0, 0.02, 0, 0, 0, 1], (2, 1))
    notes, miss = task.begin(thing, np.random.default_rng(0)), np.outer((0.98, 1.02), (0.6, 0.8, 0)) * tolerance
    for step in range(1, 200):
        # A copy is judged first, to learn where a moving goal is.
        ahead, tool = notes.copy(), np.zeros((2, 3, 4))
        task.judge(ahead, Measured(live, np.full(2, step), tool, thing, *[None] * 3))
        tool[:, :, 3] = thing[:, :3] = ahead["goal"] + miss
        verdict = task.judge(notes, Measured(live, np.full(2, step), tool, thing, *[None] * 3))
        if verdict.over.any():
            break
    assert (step, verdict.success.tolist()) == (steps, [True, False])


@pytest.mark.parametrize("engine", ENGINES)
def test_tracking_needs_the_right_look_ahead_and_backlash(engine):
    world = world_of("track")
    space = world.space({}).pinned({"arm.gain": 1, "arm.delay": 0.08, "arm.backlash": 0.01})
    settings = np.array([(0.16, 0.06, 0.01, 0.0005), (0.16, 0.06, 0, 0.0005), NOMINAL, (0, 0, 0, 0)])
    with closing(world.make_env(space, 4, engine)) as env:
        right, loose, nominal, plain = play(env, lambda step: (settings - NOMINAL) / SPAN)[1]["error"]
    assert right < 0.002 and loose > 0.004 and 0.008 < nominal < 0.02 < plain


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["push", "pick"])
def test_the_object_really_gets_to_the_goal(engine, name):
    world = world_of(name)
    with closing(world.make_env(world.space({}), 4, engine)) as env:
        env.set_draws(env.space.sample(np.random.default_rng(0), 4))
        play(env)
        pose, goal = env.plant.engine.object_pose, env.snapshot()["goal"]
    assert np.linalg.norm(pose[:, :3] - goal, axis=1).max() < 0.02
    assert Rotation.from_quat(pose[:, 3:]).as_matrix()[:, 2, 2].min() > 0.95


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("friction", "held"), [(0.09, False), (0.22, True)])
def test_a_grasp_holds_by_friction_alone(engine, friction, held):
    """Two pads at 20 N hold 0.5 kg from a friction of 0.12."""
    world = world_of("pick")
    with closing(
        world.make_env(world.space({}).pinned({"object.mass": 0.5, "object.friction": friction}), 1, engine)
    ) as env:
        assert play(env)[1]["success"][0] == held


@pytest.mark.parametrize("name", TASKS)
def test_the_commands_are_those_that_stored_policies_were_trained_on(name):
    """If this must change, raise the task's revision, and keep the old revision for stored policies."""
    golden, world = json.loads((ROOT / f"tests/data/{name}-revision-1.json").read_text()), world_of(name)
    with closing(world.make_env(world.space({}), 1)) as env:
        env.reset(seed=0)
        for expected in golden["sent"]:
            for _ in range(golden["every"]):
                observation = env.step(np.array([golden["action"]]))[0]
            assert env.plant._limiter.waypoint[0] == pytest.approx(expected, abs=2e-3)
    assert world.revision == 1 and observation[0] == pytest.approx(golden["observation"], abs=0.05)


@pytest.mark.filterwarnings("ignore:.*Box observation space")
@pytest.mark.parametrize("name", TASKS)
def test_each_is_a_gymnasium_environment_on_a_users_arm(name, tmp_path):
    arm = {} if name == "pick" else {"robot": str(write_arm(tmp_path))}
    with gymnasium.make(f"sealegs/{name.title()}-v0", **arm) as env:
        check_env(env.unwrapped)


def test_a_slow_arm_gets_slower_paths_and_is_told(cli):
    Path("c.yaml").write_text("task: track\narm: {joints: {all: {velocity: 0.6}}}")
    shown = json.loads(cli("robot panda --config c.yaml --json")[1])
    assert shown["fit"]["layout"]["speed"] < 0.7 and "as fast" in shown["notes"][0]


def test_the_work_turns_or_shrinks_only_as_far_as_it_must_and_says_so():
    turned = sealegs.robot(
        task="track", config={"arm": {"joints": {"panda_joint1": {"lower": 1}, "panda_joint3": {"locked": 0}}}}
    )
    assert turned.fit["layout"]["heading"] == pytest.approx(np.pi / 2) and "layout.heading" in turned.notes[0]
    walls = [{"centre": [0.5, side * 0.3, 0.3], "size": [0.6, 0.02, 0.6]} for side in (-1, 1)]
    shrunk = sealegs.robot(task="track", config={"scene": {"keep_out": walls}})
    assert shrunk.fit["layout"]["scale"] < 1 and shrunk.fit["layout"]["heading"] == 0 and "keep-out" in shrunk.notes[0]


def test_the_work_moves_to_where_the_table_is():
    world = make_world("push", scene={"table": {"centre": [0, 0.55], "size": [1, 0.7], "height": 0.1}})
    assert world.layout.centre == (0, 0.5)
    with closing(world.make_env(world.space({}), 8)) as env:
        assert play(env)[1]["success"].all()


def test_the_example_config_pushes_its_own_box_on_a_users_arm(tmp_path):
    run = sealegs.train(
        tmp_path / "run", robot=write_arm(tmp_path), config=ROOT / "examples/own_arm.yaml", steps=0, quiet=True
    ).run
    assert sealegs.evaluate(run, trials=5, episodes=1, quiet=True).success[0] >= 0.8


def test_track_passes_through_the_users_waypoints(cli):
    waypoints = [[0.6, 0.1, 0.25], [0.6, -0.15, 0.1], [0.6, -0.15, 0.1], [0.4, 0, 0.3]]
    Path("w.yaml").write_text(f"waypoints: {waypoints}")
    cli("train --out made --task track --steps 0")
    cli("eval made --trials 1 --episodes 1 --waypoints w.yaml --set arm.gain=1 arm.delay=0.04")
    (result,) = Path("made/results").iterdir()
    q = np.array(json.loads(result.read_text())["recorded"][0]["episodes"][0]["q"])
    tool = world_of("track").set_up()[1].chain.frames(q)[:, -1, :, 3]
    distances = np.linalg.norm(tool[:, None] - waypoints, axis=2)
    assert distances.min(0).max() < 0.006 and (np.diff(distances.argmin(0)) >= 0).all() and distances[-1, -1] < 0.003
    Path("w.yaml").write_text("waypoints: [[0.5, 0, 0.2], [0.9, 0, 0.2]]")
    assert_refused(cli("eval made --waypoints w.yaml"), "Waypoint 2", "0.65")
    assert_refused(cli("eval POLICY --waypoints w.yaml"), "Only `track`")


def test_the_example_task_is_learned_and_never_runs_unless_it_is_named(cli):
    Path("mine.py").write_text(REACH + "\nopen('ran', 'w').close()\n")
    Path("c.yaml").write_text("algo: dr\nslots: 64")
    assert cli("train --out made --task mine.py:Reach --steps 6e4 --config c.yaml")[0] == 0
    Path("ran").unlink()
    Path("mine.py").write_text(Path("mine.py").read_text() + "# edited\n")
    for line in ("eval made", "simulate made", "deploy made --profile sim --yes", "train --out made --resume"):
        assert_refused(cli(line), "--task", "mine.py:Reach")
    assert cli("report made")[0] == 0 and not Path("ran").exists()
    shutil.move("mine.py", "moved.py")
    assert json.loads(cli("eval made --task moved.py:Reach --trials 20 --episodes 1 --json")[1])["success"][0] >= 0.9
    assert Path("ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("class Reach", "class Other", ["'Reach'", "Other"]),
        ("def judge", "def judged", ["must define judge"]),
        ("import sealegs", "import sealegs(", ["SyntaxError", "mine.py"]),
        ("reward=-error", "reward=-eror", ["NameError", "mine.py, line"]),
        ("reward=-error", "reward=-error[:, None]", ["reward", "(N)"]),
        ("np.hstack(", "np.vstack(", ["observation", "(N, 3)"]),
        ("seconds = 1.6", "ranges = {'object.colour': (0, 1)}", ["object.colour", "object.mass"]),
        ("seconds = 1.6", "ranges = {'object.mass': (0.1, 1)}", ["object.mass", "no object"]),
    ],
)
def test_a_faulty_task_gets_one_message(cli, old, new, words):
    Path("mine.py").write_text(REACH.replace(old, new))
    assert_refused(cli("train --out run --task mine.py:Reach --steps 0"), *words)


def test_a_sweep_shows_where_the_policy_fails(tmp_path):
    options = {"engine": "mujoco", "trials": 100, "quiet": True}
    sweep = sealegs.evaluate(POLICY, sweep="object.friction=0.025:0.4", plot=tmp_path / "one.png", **options).sweep
    assert (
        sweep["values"]["object.friction"][::2] == pytest.approx([0.025, 0.05, 0.1, 0.2, 0.4]) and sweep["trials"] == 12
    )
    assert min(sweep["success"][1:5]) > 0.8 and max(sweep["success"][-2:]) < 0.2
    assert cv2.imread(str(tmp_path / "one.png")).std() > 10
    grid = sealegs.evaluate(
        POLICY, sweep=["arm.delay", "object.friction=0.05:0.4"], plot=tmp_path / "two.svg", **options
    )
    assert np.array(grid.sweep["success"]).mean(0)[[0, -1]] == pytest.approx([1, 0], abs=0.1)
    assert "arm.delay" in (tmp_path / "two.svg").read_text()


def test_a_video_shows_the_puck_slide(tmp_path):
    sealegs.evaluate(POLICY, trials=1, episodes=1, video=tmp_path / "é 100%d.mp4", quiet=True)
    video, places = cv2.VideoCapture(str(shutil.copy(tmp_path / "é 100%d.mp4", tmp_path / "a.mp4"))), []
    while (frame := video.read()[1]) is not None:
        orange = np.argwhere(frame[..., 2].astype(int) - frame[..., 0] > 100)
        places += [orange.mean(0)] if len(orange) else []
    assert video.get(cv2.CAP_PROP_FPS) == 25 and len(places) > 40 and np.linalg.norm(places[-1] - places[0]) > 80


def test_the_picture_of_an_arm_has_its_scene_in_it(cli):
    write_arm(".")
    Path("c.yaml").write_text("task: push\nscene: {keep_out: [{centre: [0, 0.5, 0.1], size: [0.2, 0.2, 0.2]}]}")
    status, out, _ = cli("robot arm.urdf --config c.yaml --draw a.png")
    blue, green, red = np.moveaxis(cv2.imread("a.png").astype(int), -1, 0)
    assert status == 0 and "5 joints from base to the tip, tcp" in out and "layout: {centre:" in out
    assert ((red - green > 60) & (green == blue)).sum() > 3000 and (blue - red > 100).sum() > 100
