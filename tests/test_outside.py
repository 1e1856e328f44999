"""Other people's environments, against their own packages. `make outside` installs those."""

import json
import pickle
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from conftest import assert_refused, make_world

import sealegs
from sim.world import World


def test_a_meta_world_name_cannot_hide_a_file_to_run():
    assert World(task="ml1:trap.py:Task").runs_code and not World(task="ml1:reach").runs_code


def test_meta_world_is_scored_on_forty_held_out_goals_and_success_at_any_step(cli):
    official, world = pytest.importorskip("metaworld").ML1("reach-v3", seed=0), make_world("ml1:reach")
    with closing(world.make_env(world.evaluation_space({}, {}), 2)) as env:
        met = []
        for _ in range(20):
            env.set_draws(env.space.nominal(2))
            met += [task.data for task in env._slots.get_attr("task")]
        assert met == [task.data for task in official.test_tasks[:40]]
        assert not set(met) & {task.data for task in official.train_tasks}

        own = official.test_classes["reach-v3"]()
        own.set_task(official.test_tasks[38])
        goal, observation, expected = pickle.loads(met[38])["rand_vec"][3:], env.reset(seed=0)[0], own.reset()[0]
        for step in range(500):
            assert observation[0] == pytest.approx(expected, abs=1e-6) and not observation[:, -3:].any()
            # To the goal, and then away from it. The other slot stays where it is.
            action = np.append(np.clip(10 * (goal - expected[:3]), -1, 1) if step < 200 else (0, -1, 1), 0).astype("f")
            observation, reward, _, _, info = env.step(np.array([action, 0 * action]))
            expected, earned, _, _, last = own.step(action)
            assert reward[0] == pytest.approx(earned)
        assert info["success"].tolist() == [1, 0] and not last["success"] and not env.live.any()
    assert_refused(cli("train --out run --task ml1:nope"), "nope", "reach")


def test_meta_world_trains_and_is_scored(cli, tmp_path):
    pytest.importorskip("metaworld")
    config = {"slots": 2, "episodes": 1, "learner": {"updates": 2}}
    assert sealegs.train("run", task="ml1:reach", steps=1, config=config, quiet=True).steps == 1000
    status, out, err = cli("eval run --trials 2 --episodes 1 --json")
    assert status == 0 and json.loads(out)["returns"][0] > 0 and "Traceback" not in err


@pytest.mark.parametrize(("task", "pin"), [("direction", -0.1), ("direction", 0.7), ("velocity", 1.5)])
def test_the_cheetahs_reward_is_what_gymnasiums_own_cheetah_earns(task, pin):
    pytest.importorskip("envpool")
    world, own = make_world(f"cheetah-{task}"), gymnasium.make("HalfCheetah-v5").unwrapped
    with closing(world.make_env(world.space({task: (pin, pin)}), 1)) as env:
        first, action = env.reset(seed=3)[0], np.linspace(-1, 1, 6)
        assert np.array_equal(first, env.reset(seed=3)[0])
        own.set_state(np.append(0, first[0, :8]), first[0, 8:])
        speed = own.step(action)[4]["x_velocity"]
        earned = np.sign(pin) * speed if task == "direction" else -abs(speed - pin)
        assert env.step(action[None])[1][0] == pytest.approx(earned - 0.05 * action @ action, abs=1e-3)


def test_the_cheetah_trains_under_a_gradient_learner(cli, tmp_path):
    pytest.importorskip("envpool")
    (tmp_path / "c.yaml").write_text("slots: 4\nepisodes: 3\nlearner: {rollouts: 2}")
    done = json.loads(cli("train --out run --task cheetah-direction --algo maml --steps 1 --config c.yaml --json")[1])
    assert done["steps"] == 4 * 2 * 200


def test_coinrun_repeats_a_trials_level_and_is_scored_on_others(tmp_path):
    pytest.importorskip("envpool.procgen.procgen_envpool", exc_type=ImportError, reason="It needs EnvPool and Qt 5.")
    world = make_world("coinrun")
    trained, scored = world.space({})["level"], world.evaluation_space({}, {})["level"]
    assert trained.high < scored.low
    with closing(world.make_env(space := world.space({}), 12)) as env:
        env.set_draws(space.at(np.arange(12)[:, None] // 2 / 6))
        first = env.reset(seed=0)[0]
        assert len(np.unique(first, axis=0)) == 6 and np.array_equal(first[::2], first[1::2])
        earned, rng = 0, np.random.default_rng(0)
        while env.live.any():
            # To the right, jumping now and then.
            _, reward, _, _, info = env.step(rng.choice([7, 8], (12, 1)))
            earned += reward
        assert np.array_equal(earned, 10 * info["success"]) and 0 < info["success"].sum() < 12
        assert np.array_equal(env.reset()[0], first)
