"""One-shot imitation."""

import json
from contextlib import closing

import numpy as np
import pytest
import torch
from conftest import assert_refused

import sealegs
from benchmarks.recorded_arm import Recorded, write_csv
from policies.imitation.demos import demonstrate
from policies.imitation.network import Steps
from policies.learners.mil import Mil
from policies.threads import one_torch_thread
from policies.trial import run_episode
from sealegs.demonstrations import read_demos
from sealegs.run_folder import Stored
from sim.envs.arm import ArmEnv
from sim.envs.pointing import Pointing
from sim.replay import Motion, Series


@pytest.fixture
def pointing():
    env = Pointing(Pointing.SPACE, 40)
    env.set_draws(env.space.sample(np.random.default_rng(0), 40))
    return env


def test_the_expert_of_pointing_reaches_the_spot_of_the_hidden_hue(pointing):
    episode, _ = demonstrate(pointing, pointing.own_expert, 0)
    column, row = ((episode.final_observation[:, -2:] + 1) * 8).astype(int).T
    colours = episode.observation[0, :, :-2].reshape(40, 16, 16, 3)[range(40), row, column]
    hues = np.angle(colours @ np.exp(2j * np.pi * np.arange(3) / 3)) / (2 * np.pi)
    assert episode.success.all() and np.abs((hues - pointing.draws["target.hue"] + 0.5) % 1 - 0.5).max() < 0.02


@pytest.mark.parametrize("with_actions", [False, True])
def test_the_meta_gradient_passes_through_the_learned_loss_as_finite_differences_say(pointing, with_actions):
    torch.manual_seed(0)
    learner = Mil(pointing, 1, {"width": 6, "steps": 2, "with_actions": with_actions}).double()
    demo, other = (
        Steps(*(part[:3].double() for part in Steps.watched(demonstrate(pointing, pointing.own_expert, seed)[1])))
        for seed in (0, 1)
    )
    torch.set_default_dtype(torch.float64)
    try:
        for weights in (learner.policy.judge[0].weight, learner.policy.start, learner.policy.log_rate):
            (gradient,), way = torch.autograd.grad(learner.loss(demo, other), weights), torch.randn_like(weights)
            ends = []
            for shift in (1e-6, -2e-6, 1e-6):
                weights.data += shift * way
                ends.append(learner.loss(demo, other).item())
            assert (gradient * way).sum().item() == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-3) != 0
        silent = demo._replace(action=0 * demo.action)
        assert torch.equal(learner.policy.adapt([demo]), learner.policy.adapt([silent])) != with_actions
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_recording_shows_the_policy_what_training_would_have(tmp_path, cli):
    stored = Stored.open(sealegs.train(tmp_path / "mil", algo="mil", steps=1500, config={"slots": 4}, quiet=True).run)
    space = stored.world.space({})
    with closing(plant := Recorded(stored.world, space, "mujoco")), one_torch_thread():
        env = ArmEnv(plant.task, plant.rig, space, plant)
        env.set_draws(space.nominal(1))
        _, live = demonstrate(env, env.own_expert, 0)
        times, *columns = map(np.array, zip(*plant.rows[79:], strict=True))
        csv = write_csv(tmp_path / "demo.csv", plant.rig, Motion(*(Series(times, values) for values in columns)))
        (recorded,), adapter, actions = read_demos(stored.world, csv), stored.policy.adapter(), []
        for demos in ([live], [recorded], []):
            adapter.reset(1, demos)
            actions.append(run_episode(env, adapter, 1).action[0])
    assert recorded.observation[:40] == pytest.approx(live.observation[:40], abs=0.008)
    assert np.abs(actions[0] - actions[1]).max() < 0.2 * np.abs(actions[0] - actions[2]).max()

    status, out, _ = cli("eval mil --engine mujoco --trials 2 --episodes 1 --demo demo.csv")
    assert status == 0 and "shown a recording" in out
    assert_refused(cli("eval POLICY --demo demo.csv"), "takes no demonstration")
    assert_refused(cli("eval mil --demo absent.mcap"), "no recording")

    options = {"algo": "pemirl", "steps": 500, "config": {"slots": 4, "learner": {"practice": 0}}, "quiet": True}
    taught = Stored.open(sealegs.train("pemirl", demos=[csv], **options).run).policy
    # It has seen its own steps and the recording's, once for each pair of slots, and no expert's.
    iterations = len(json.loads((tmp_path / "pemirl" / "history.json").read_text()))
    assert taught.tensors["normaliser.count"] == taught.header.steps + len(recorded.live) * 2 * iterations
    assert "shown a recording" in cli("eval pemirl --engine mujoco --trials 2 --episodes 1 --demo demo.csv")[1]
