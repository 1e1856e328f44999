"""What a policy keeps of its learning on an arm, and the compiled adapter that runs there."""

import itertools
from contextlib import closing

import numpy as np
import pytest
import torch
from conftest import POLICY

import sealegs
from policies.adapters import MemoryAdapter
from policies.alone import LoneMemoryAdapter
from policies.keeping import Careful, Wrapped
from policies.memory import Shape
from policies.networks import Actor
from policies.trial import run_episode, run_trial
from sealegs.run_folder import Stored

YES = np.ones(1, bool)


@pytest.fixture
def env(world):
    with closing(world.make_env(world.space({}).pinned({"object.friction": 0.13}), 1)) as env:
        yield env


@pytest.fixture(scope="module")
def policy():
    return Stored.open(POLICY).policy


@pytest.mark.parametrize("memory", [0, 8])
def test_the_compiled_adapter_acts_as_torch_does(memory):
    torch.manual_seed(0)
    rng, actor = np.random.default_rng(0), Actor(Shape(observations=5, actions=3, width=16, memory=memory))
    for parameter in actor.parameters():
        torch.nn.init.normal_(parameter, std=0.6)
    actor.normaliser.update(5 + torch.randn(100, actor.input_size) * torch.rand(actor.input_size))
    adapters = [many := MemoryAdapter(actor), LoneMemoryAdapter.restore(*many.export())]
    many.reset(1)
    adapters[1].reset(1)
    for step in range(60):
        heard = rng.normal(5, 2, (1, 5)).astype(np.float32), rng.normal(size=1), YES, np.array([step % 3 == 0])
        theirs, ours = (adapter.act(*heard) for adapter in adapters)
        assert ours == pytest.approx(theirs, abs=2e-4, rel=2e-4) and np.abs(ours).max() > 0.01


def test_the_compiled_adapter_runs_a_trial_as_torch_does(env, policy):
    errors = [[e.error[0] for e in run_trial(env, policy.adapter(alone), 3, seed=1)] for alone in (False, True)]
    assert errors[1] == pytest.approx(errors[0], abs=1e-3) and errors[1][0] > 0.1 > 3 * errors[1][2]


def test_the_compiled_adapter_passes_a_nan_on_and_refuses_weights_that_do_not_fit(policy):
    adapter = policy.adapter(alone=True)
    adapter.reset(1)
    assert np.isnan(adapter.act(np.full((1, 13), np.nan, np.float32), np.zeros(1), YES, YES)).all()
    with pytest.raises(sealegs.InputError, match="do not fit"):
        LoneMemoryAdapter.restore(policy.header.network, policy.tensors | {"head.2.bias": np.zeros(3)})


def test_an_adapted_policy_hits_with_its_first_shot_in_any_number_of_slots(env, policy, tmp_path):
    run_trial(env, adapter := policy.adapter(alone=True), 2, seed=1)
    (tmp_path / "adapted").write_bytes(policy.adapted(adapter.state(), 2).to_bytes())
    options = {"engine": "mujoco", "trials": 10, "episodes": 1, "set": {"object.friction": 0.13}, "quiet": True}
    assert sealegs.evaluate(tmp_path / "adapted", **options).success[0] >= 0.8
    assert sealegs.evaluate(POLICY, **options).success[0] == 0


class Harmful(Wrapped):
    """From its second update on, each makes the swing faster."""

    def reset(self, count, demos=()):
        super().reset(count)
        self.updates = 0

    def act(self, *heard):
        return super().act(*heard) + np.array([0.3 * max(self.updates - 1, 0), 0])

    def update(self, episodes):
        super().update(episodes)
        self.updates += 1

    def state(self):
        return super().state() | {"updates": np.array(self.updates)}

    def load_state(self, state):
        self.updates = int(state["updates"])
        super().load_state({name: array for name, array in state.items() if name != "updates"})


def test_adapting_that_does_harm_is_noticed_and_rolled_back(env, policy):
    news = []
    careful = Careful(Harmful(policy.adapter(alone=True)), lambda: None, news.append)
    assert [e.success[0] for e in run_trial(env, careful, 7, seed=1)] == [0, 1, 0, 1, 1, 1, 1]
    assert len(news) == 1 and "Rolling back" in news[0] and careful.learned == 1
    assert [e.success[0] for e in run_trial(env, careful.inner, 7, seed=1)] == [0, 1, 0, 0, 0, 0, 0]


def test_a_world_that_changes_is_learned_again_after_a_rollback(world, policy):
    careful, space = Careful(policy.adapter(alone=True), lambda: None, lambda _: None), world.space({})
    with closing(world.make_env(space, 1)) as env:
        careful.reset(1)
        hits = []
        for friction in [0.07] * 3 + [0.11] * 8:
            env.set_draws(space.pinned({"object.friction": friction}).nominal(1))
            careful.update([episode := run_episode(env, careful, len(hits))])
            hits.append(episode.success[0])
    assert hits[2] and not hits[3] and all(hits[-3:])


def test_a_misleading_episode_leaves_no_trace(env, policy):
    reasons = itertools.chain(["it was slowed"], itertools.repeat(None))
    careful = Careful(policy.adapter(alone=True), lambda: next(reasons), lambda _: None)
    assert [e.success[0] for e in run_trial(env, careful, 3, seed=1)] == [0, 0, 1] and careful.learned == 2
