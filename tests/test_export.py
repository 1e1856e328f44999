from contextlib import closing

import numpy as np
import onnxruntime
import pytest
import torch
from conftest import POLICY, ROOT, assert_refused

import sealegs
from policies.file import Policy
from policies.keeping import Frozen
from policies.trial import run_trial
from sealegs.run_folder import Stored


def adapted(run, folder):
    """With random weights, and with what a trial has taught it."""
    stored, rng = Stored.open(run), np.random.default_rng(0)
    shaken = {
        k: (v + 0.4 * rng.standard_normal(v.shape)).astype(v.dtype)
        for k, v in stored.policy.tensors.items()
        if "weight" in k or "bias" in k
    }
    adapter = (policy := Policy(stored.policy.header, stored.policy.tensors | shaken)).adapter()
    with closing(stored.world.make_env(stored.world.space({}), 1)) as env:
        run_trial(env, adapter, 2, 0)
    (folder / "adapted").write_bytes(policy.adapted(adapter.state(), 2).to_bytes())
    return folder / "adapted"


def assert_same_actions(run, folder):
    exported, stored = sealegs.export(run, onnx=folder / "policy.onnx"), Stored.open(run)
    session, remembers = onnxruntime.InferenceSession(exported.file), "memory" in exported.inputs
    with closing(stored.world.make_env(stored.world.space({}), 3)) as env:
        env.set_draws(env.space.sample(np.random.default_rng(0), 3))
        trial = run_trial(env, stored.adapter() if remembers else Frozen(stored.adapter()), 3, 1)
    for slot in range(3):
        fed = {name: np.zeros((1, *shape), np.float32) for name, shape in exported.inputs.items()}
        for episode in trial:
            for time in range(episode.length[slot]):
                fed["observation"][0] = episode.observation[time, slot]
                if remembers:
                    fed["first"][0] = time == 0
                action, *memory = session.run(None, fed)
                if episode.deciding[time, slot]:
                    held = action
                    assert action[0] == pytest.approx(episode.action[time, slot], abs=1e-3)
                if remembers:
                    fed["memory"], fed["last_action"], fed["last_reward"][0] = *memory, held, episode.reward[time, slot]
    assert np.ptp(np.concatenate([episode.action for episode in trial])) > 1e-3
    assert str(ROOT).encode() not in exported.file.read_bytes()
    assert len(session.run(None, {name: each.repeat(5, 0) for name, each in fed.items()})[0]) == 5


def test_onnxruntime_adapts_as_the_default_policy_does(tmp_path):
    assert_same_actions(POLICY, tmp_path)


@pytest.mark.parametrize(
    ("algo", "task"),
    [("rl2", "gym:CartPole-v1"), *((algo, "room") for algo in ("dr", "maml", "epg", "mil", "pemirl", "pearl"))],
)
def test_onnxruntime_acts_as_an_adapted_policy_does(algo, task, tmp_path):
    torch.manual_seed(0)
    run = sealegs.train(tmp_path / "run", task=task, algo=algo, steps=0, config={"slots": 4}, quiet=True).run
    assert_same_actions(adapted(run, tmp_path), tmp_path)


@pytest.mark.parametrize(("algo", "why"), [("cadm", "searches"), ("mql", "gradient steps"), ("nec", "dictionaries")])
def test_a_method_that_cannot_be_exported_says_why(algo, why, cli):
    sealegs.train("other", task="room", algo=algo, steps=0, quiet=True)
    assert_refused(cli("export other --onnx policy.onnx"), "cannot be exported", why)
