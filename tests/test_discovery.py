"""The learners that make their own rewards or losses, and the one that is told nothing of the truth."""

import numpy as np
import pytest
import torch
from conftest import make_world
from scipy import stats

import sealegs
from curriculum.meta_env import MetaEnv
from policies.gradient.evolved import EvolvedAdapter
from policies.learners import learner_class
from policies.learners.pemirl import identified, information_surrogate
from policies.mixture import Mixture
from policies.threads import one_torch_thread
from policies.trial import run_trial
from sealegs.run_folder import Stored
from sim.envs.points import Navigation
from sim.world import World


def policy_of(folder, task, algo, steps, **learner):
    config = {"slots": 16, "learner": learner}
    run = sealegs.train(folder, task=task, algo=algo, steps=steps, config=config, quiet=True).run
    return Stored.open(run).policy.to_bytes()


@pytest.mark.parametrize(
    ("algo", "learner", "deaf"),
    [("carml", {"discovery_share": 1}, True), ("carml", {}, False), ("pemirl", {"updates": 2}, True)],
)
def test_the_tasks_reward_is_not_heard_before_fine_tuning(algo, learner, deaf, tmp_path, monkeypatch):
    usual = policy_of(tmp_path / "a", "room", algo, 3000, **learner)
    monkeypatch.setattr(Navigation, "_reward", lambda env, distance, before: distance**2)
    assert (policy_of(tmp_path / "b", "room", algo, 3000, **learner) == usual) == deaf


@pytest.mark.parametrize(("algo", "blind"), [("lstm-a2c", True), ("pemirl", True), ("rl2", False)])
def test_the_true_parameters_are_not_used(algo, blind, tmp_path, monkeypatch):
    usual = policy_of(tmp_path / "a", "room", algo, 2000)
    monkeypatch.setattr(MetaEnv, "hidden", property(lambda env: np.ones((env.num_envs, 2), np.float32)))
    assert (policy_of(tmp_path / "b", "room", algo, 2000) == usual) == blind


def test_a2c_follows_the_advantage_however_far_the_policy_has_moved():
    learner = learner_class("lstm-a2c")(make_world("bandit").make_env(make_world("bandit").space({}), 1), 2, {})
    log_prob = torch.tensor([-0.1, -5.0], requires_grad=True)
    learner.policy_loss(log_prob, torch.full((2,), -1.0), torch.tensor([3.0, -1.0])).backward()
    assert log_prob.grad.tolist() == [-1.5, 0.5]


def test_the_mixture_recovers_its_trajectories_clusters_and_pays_for_keeping_to_one():
    centres, noise = torch.tensor([[-2.0, 0], [2, 0], [0, 4]]), torch.Generator().manual_seed(0)
    states = centres.repeat(50, 1)[:, None] + 2 * torch.randn(150, 100, 2, generator=noise)
    (mixture := Mixture(3, 2)).fit(states.mean(1), states.var(1), noise)
    order = torch.cdist(centres, mixture.mean).argmin(1)
    assert mixture.mean[order] == pytest.approx(centres, abs=0.1)
    assert mixture.variance == pytest.approx(torch.full((3, 2), 4), rel=0.1)
    true = stats.multivariate_normal(mixture.mean[1], mixture.variance[1].diag()).logpdf(states[0])
    assert mixture.log_density(states[0])[:, 1] == pytest.approx(true, abs=1e-4)
    paid = torch.stack([mixture.reward(centres, each.expand(3), 0.8) for each in order])
    assert paid.argmax(1).tolist() == [0, 1, 2]


def test_the_information_gradient_reaches_the_reward_as_it_should():
    """Against the exact gradient, where there are only four paths."""
    returns, score = torch.tensor([0.0, 1, -1, 0.5], requires_grad=True), torch.tensor([1.0, -2, 0, 3])
    (exact,) = torch.autograd.grad(returns.softmax(0) @ score, returns)
    pairs = torch.multinomial(returns.softmax(0), 200_000, True, generator=torch.Generator().manual_seed(0)).view(-1, 2)
    (estimate,) = torch.autograd.grad(information_surrogate(score[pairs], returns[pairs]), returns)
    assert estimate == pytest.approx(exact, abs=0.02)


def test_the_information_bound_runs_from_nothing_to_all():
    contexts = torch.eye(8)
    assert identified(contexts, 0 * contexts).mean() == pytest.approx(-np.log(8))
    assert identified(contexts, contexts).mean() == pytest.approx(0, abs=1e-6)


def test_pemirl_retrains_on_its_own_ranges_and_never_on_the_pinned_truth(tmp_path, monkeypatch):
    policy_of(tmp_path, "maze", "pemirl", 1000, practice=1, practice_ranges={"gap": (-1, -1)})
    spaces, make = [], World.make_env
    monkeypatch.setattr(World, "make_env", lambda w, space, *rest: spaces.append(space) or make(w, space, *rest))
    sealegs.evaluate(tmp_path, trials=2, set={"goal.x": 0.1}, quiet=True)
    scored, practised = (space.ranges() for space in spaces)
    assert (scored["goal.x"], practised["goal.x"], practised["gap"]) == ((0.1, 0.1), (-0.8, 0.8), (-1, -1))


@one_torch_thread()
def test_epgs_helper_is_a_policy_gradient_and_then_gives_way_to_the_loss():
    world = make_world("heading")
    env = world.make_env(world.space({"goal.angle": (0, 0)}), 200)
    learner = learner_class("epg")(env, 201, {"rollouts": 100, "mirrored": False})
    learner.policy.genes.data.zero_()
    steps = []
    for progress in (0, 0.15, 0.3):
        adapter = learner.population(0, torch.zeros(2, len(learner.policy.genes)), progress)
        run_trial(env, adapter, 1, 0)
        steps.append(adapter.state()["weights"][0, -1])
    assert isinstance(adapter, EvolvedAdapter) and steps[0][0] > 5 * abs(steps[0][1])
    assert steps[1] == pytest.approx(steps[0] / 2) and not steps[2].any()


def test_an_evolved_loss_alone_trains_a_fresh_policy(tmp_path):
    sealegs.train(tmp_path, task="heading", steps=1_500_000, quiet=True)
    returns = sealegs.evaluate(tmp_path, quiet=True).returns
    assert abs(returns[0]) < 0.1 and returns[-1] > 0.6
