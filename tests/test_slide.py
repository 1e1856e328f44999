import json
from contextlib import closing
from itertools import product

import gymnasium
import numpy as np
import pytest
from conftest import ROOT, make_world, play
from gymnasium.utils.env_checker import check_env

import sealegs  # noqa: F401  (registers the environments)
from sim.engines import ENGINES
from sim.tasks.base import Measured
from sim.tasks.slide import Slide


def corners(space):
    return space.at(np.array(list(product((0.0, 1.0), repeat=len(space)))))


def test_the_ranges_are_the_published_ones(world):
    assert world.space({}).ranges() == {
        "arm.gain": (0.67, 1.5),
        "arm.delay": (0, 0.08),
        "arm.friction": (0, 0.02),
        "arm.payload": (0, 1),
        "object.friction": (0.03, 0.15),
        "object.mass": (0.07, 0.6),
    }


def test_goals_fill_their_region(world):
    notes = world.set_up()[0].begin(np.tile([0.5, -0.1, 0.02, 0, 0, 0, 1], (5000, 1)), np.random.default_rng(0))
    assert notes["goal"].min(0)[:2] == pytest.approx([0.42, 0.3], abs=1e-3)
    assert notes["goal"].max(0)[:2] == pytest.approx([0.58, 0.45], abs=1e-3)


@pytest.mark.parametrize(
    ("miss", "speed", "tool_y", "success"),
    [(0.049, 0, 0, True), (0.051, 0, 0, False), (0, 0.05, 0, False), (0, 0, 0.089, True), (0, 0, 0.091, False)],
)
def test_success_is_at_rest_within_5_cm_with_the_tool_behind_the_line(world, miss, speed, tool_y, success):
    task = world.set_up()[0]
    notes = task.begin(np.array([[0.5, -0.1, 0.02, 0, 0, 0, 1]]), np.random.default_rng(0))
    tool = np.column_stack([np.diag([1, -1, -1]), (0.5, tool_y, 0.02)])[None]
    for step in range(1, 101):
        x, y = notes["goal"][0, :2] + (miss, speed * 0.04 * (step - 100))
        verdict = task.judge(
            notes, Measured(np.ones(1, bool), np.array([step]), tool, np.array([[x, y, 0.02]]), *[None] * 3)
        )
        if verdict.over[0]:
            break
    assert verdict.over[0] and verdict.success[0] == success


def test_only_the_first_action_counts_so_there_is_one_stroke(world):
    noise = np.random.default_rng(0).uniform(-1, 1, (101, 4, 2))
    with closing(world.make_env(world.space({}), 4)) as env:
        steady, _ = play(env, lambda step: noise[0])
        jittery, _ = play(env, lambda step: noise[step])
    assert np.array_equal(steady, jittery)


@pytest.mark.parametrize("action", list(product((-1, 0.5, 1), (-1, 1))))
def test_no_action_takes_the_tool_over_the_line_or_launches_the_puck(world, action):
    space = world.space({})
    with closing(world.make_env(space, 64)) as env:
        env.set_draws(corners(space))
        env.reset(seed=0)
        line = env.plant.engine.object_pose[:, 1] + 0.2
        while env.live.any():
            before = env.plant.engine.object_pose
            env.step(np.tile(action, (64, 1)))
            tool, puck = env.rig.chain.frames(env.plant.engine.q.copy())[:, -1], env.plant.engine.object_pose
            assert (tool[:, 1, 3] + np.abs(tool[:, 1, :3]) @ (0.04, 0.01, 0.01) < line).all()
            assert (puck[:, 2] < 0.03).all()
            assert np.linalg.norm((puck - before)[:, :2], axis=1).max() < 1.9 * 0.04


def test_the_engines_agree_on_where_the_puck_stops(world):
    space, ends = world.space({}), []
    draws = space.sample(np.random.default_rng(0), 16)
    action = np.column_stack([np.log(draws["object.friction"] / 0.067) / 1.3, np.zeros(16)])
    for engine in ENGINES:
        with closing(world.make_env(space, 16, engine)) as env:
            env.set_draws(draws)
            play(env, lambda step: action)
            ends.append(env.plant.engine.object_pose[:, :2].copy())
    assert np.median(np.linalg.norm(ends[0] - ends[1], axis=1)) < 0.015


def test_a_raised_table_and_a_small_puck_give_much_the_same_shot(world):
    other = make_world("slide", scene={"table": {"height": 0.1}, "object": {"radius": 0.02, "height": 0.03}})
    errors = []
    for each in (world, other):
        with closing(each.make_env(each.space({}), 8)) as env:
            errors.append(play(env, lambda step: np.zeros((8, 2)))[1]["error"])
    assert errors[1] == pytest.approx(errors[0], abs=0.03)


def test_a_shot_turned_about_the_base_or_at_another_scale_misses_in_proportion(world):
    turned = make_world("slide", layout={"heading": 1.0}, scene={"tool": {"yaw": 0}})
    small = make_world("slide", layout={"scale": 0.8}, arm={"joints": {"all": {"acceleration": 25, "velocity": 4}}})
    errors = []
    for each in (world, turned, small):
        with closing(each.make_env(each.space({}).pinned({"object.friction": 0.14}), 8)) as env:
            errors.append(play(env)[1]["error"].mean())
    assert errors[1:] == pytest.approx([errors[0], 0.8 * errors[0]], abs=0.015)


def test_a_slot_that_blows_up_is_reset_and_counted_and_spoils_no_other(world):
    def action(step):
        if sabotage and step == 12:
            env.plant.engine.batch.bind("qvel")[1] = 1e30
        return np.zeros((3, 2))

    with closing(world.make_env(world.space({}), 3)) as env:
        sabotage = False
        _, clean = play(env, action)
        sabotage = True
        observations, info = play(env, action)
    assert info["blown"].tolist() == [False, True, False] and info["success"][1] == 0
    assert np.isfinite(observations).all()
    assert info["error"][[0, 2]] == pytest.approx(clean["error"][[0, 2]], abs=0.006)


def test_a_masked_reset_leaves_the_other_slots_running(world):
    with closing(world.make_env(world.space({}), 2)) as env:
        env.reset(seed=0)
        for _ in range(35):
            env.step(np.zeros((2, 2)))
        observation, info = env.reset(options={"reset_mask": np.array([True, False])})
    assert info["deciding"].tolist() == [True, False]
    assert abs(observation[0, 3]) < 0.01 and observation[1, 3] > 0.1


def test_the_commands_are_those_that_stored_policies_were_trained_on(world):
    """If this must change, raise `Slide.revision`, and keep the old revision for stored policies."""
    golden = json.loads((ROOT / "tests/data/slide-revision-1.json").read_text())
    assert Slide.revision == 1
    with closing(world.make_env(world.space({}), 1)) as env:
        env.reset(seed=0)
        for expected in golden["sent"]:
            observation = env.step(np.array([golden["action"]]))[0]
            assert env.plant._limiter.waypoint[0] == pytest.approx(expected, abs=1e-5)
    assert observation[0] == pytest.approx(golden["observation"], abs=0.01)


@pytest.mark.filterwarnings("ignore:.*Box observation space")
@pytest.mark.parametrize("engine", ENGINES)
def test_the_single_environment_passes_gymnasiums_checker(engine):
    with gymnasium.make("sealegs/Slide-v0", engine=engine) as env:
        check_env(env.unwrapped)
        env.reset(seed=0)
        over = False
        while not over:
            _, reward, over, _, info = env.step(np.zeros(2, np.float32))
    assert reward == pytest.approx(0.5 * info["is_success"] - np.log1p(info["error"] / 0.05))
