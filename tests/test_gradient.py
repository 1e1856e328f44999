"""The inner loop and the learners around it, against answers worked out another way."""

from contextlib import closing

import numpy as np
import pytest
import torch
from conftest import POLICY, assert_refused, make_world, play
from torch.distributions import Normal, kl_divergence

import sealegs
from policies.gradient.adapter import GradientAdapter
from policies.gradient.inner import Batch, Rollouts, adapt, descend
from policies.gradient.network import Plan, Plastic
from policies.keeping import Careful
from policies.learners import learner_class
from policies.learners.maesn import from_prior
from policies.losses import evolution_gradient
from policies.trial import run_trial
from sealegs.run_folder import Stored

PLAN = {"observations": 1, "actions": 1, "width": 0, "steps": 1, "rollouts": 1000, "mirrored": False, "latent": False}
PLAN |= {"inner_rate": 1, "discount": 1, "noise_floor": 0}
SMALL = {"rollouts": 4, "mirrored": False, "width": 4, "earlier": 1, "spread": 0.6, "clip": 100}


@pytest.fixture
def env():
    world = make_world("navigation")
    with closing(world.make_env(world.space({}), 8)) as env:
        env.set_draws(env.space.sample(np.random.default_rng(0), 2).take(np.arange(8) // 4))
        yield env


@pytest.mark.parametrize(("first_order", "expected"), [(False, 0.81), (True, 0.9)])
def test_the_meta_gradient_passes_through_the_inner_step(first_order, expected):
    w = torch.tensor(1.0, requires_grad=True)
    (descend(lambda w: w**2 / 2, w, 0.1, first_order) ** 2 / 2).backward()
    assert w.grad.item() == pytest.approx(expected)


@pytest.mark.parametrize("algo", ["maml", "promp", "gmps", "maesn"])
def test_the_meta_gradient_equals_finite_differences(env, algo, request):
    torch.manual_seed(0)
    learner = learner_class(algo)(env, 9, SMALL)
    # Biases too, or the first step would sit on the kink in the slope of every ELU.
    for parameter in learner.policy.head.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    run_trial(env, adapter := learner.explorer(0), 3)
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    torch.set_default_dtype(torch.float64)
    stages = learner.double().stages(adapter.rollouts, np.arange(2))
    parameters = list(learner.policy.parameters())
    start, way = (
        torch.nn.utils.parameters_to_vector(parameters).detach(),
        torch.randn(sum(p.numel() for p in parameters)),
    )

    def loss(at):
        torch.nn.utils.vector_to_parameters(start + at * way, parameters)
        return learner.loss(stages, learner.readapt(stages))

    def slope():
        return float(
            torch.cat([each.flatten() for each in torch.autograd.grad(loss(0), parameters, materialize_grads=True)])
            @ way
        )

    difference = (loss(1e-6) - loss(-1e-6)).item() / 2e-6
    assert slope() == pytest.approx(difference, rel=1e-4)
    learner.settings = learner.settings.model_copy(update={"first_order": True})
    assert slope() != pytest.approx(difference, rel=1e-3)


def test_only_a_likelihood_ratio_credits_the_exploration():
    """For one action a ~ N(m, 1), the step is E[(a - m) A]. Its slope in m is E[((a - m)^2 - 1) A], or else E[-A]."""
    policy, action = Plastic(Plan(**PLAN)), np.random.default_rng(0).standard_normal((1, 1000, 1))
    reward = action[..., 0] ** 2
    batch = Batch.of(policy.plan, Rollouts(0 * action, 0 * action, action, reward, reward > -1))
    start, gain = torch.zeros(1, 2, 1), (reward - reward.mean()) / reward.std()
    for acted, slope in ((batch.log_prob(policy, start, 0).detach(), ((reward - 1) * gain).mean()), (None, 0)):
        step = adapt(policy, start, batch, 0, acted)[0, 0, 0]
        assert step.item() == pytest.approx((action[..., 0] * gain).mean(), abs=1e-5)
        assert torch.autograd.grad(step, policy.head.bias)[0].item() == pytest.approx(slope, abs=1e-4)


def test_a_latent_step_moves_toward_the_reward_and_narrows():
    policy, context = Plastic(Plan(**PLAN | {"latent": True})), np.random.default_rng(0).standard_normal((1, 1000, 1))
    context = context.repeat(3, 0)
    reward = -((context[..., 0] - 0.5) ** 2)
    batch = Batch.of(policy.plan, Rollouts(0 * context, context, context, reward, reward < 1))
    # The reward's spread is the root of 3. Its slope is 1 in the mean, and -2 in the log of the spread (halved).
    assert adapt(policy, torch.zeros(1, 2, 1), batch, 0).flatten().tolist() == pytest.approx(
        [3**-0.5, -(3**-0.5)], abs=0.08
    )


def test_the_divergence_from_the_prior_is_torchs():
    mean, log_spread = torch.randn(2, 5, 3)
    expected = kl_divergence(Normal(mean, log_spread.exp()), Normal(0, 0.6)).sum(-1)
    assert torch.allclose(from_prior(mean, log_spread, 0.6), expected, atol=1e-4)


def test_evolution_finds_the_gradient_of_a_quadratic():
    noise, at = torch.randn(20_000, 3, generator=torch.Generator().manual_seed(0)), torch.tensor([1.0, -2.0, 0.0])
    scores = torch.stack([-((at + way * 0.1 * noise) ** 2).sum(1) for way in (1, -1)], 1)
    assert torch.allclose(evolution_gradient(noise, scores, 0.1), -2 * at, atol=0.15)


def test_episodes_one_after_another_adapt_as_meta_training_differentiated(env):
    learner = learner_class("maml")(env, 5, SMALL)
    robot = learner.adapter()
    with closing(make_world("navigation").make_env(env.space, 1)) as single:
        single.set_draws(env.draws.take(slice(0, 1)))
        run_trial(single, robot, 4)
    longest = max(len(each.reward) for each in robot.rollouts)
    padded = [[np.pad(a, [(0, longest - len(a))] + [(0, 0)] * (a.ndim - 1)) for a in each] for each in robot.rollouts]
    together = Rollouts(*(np.concatenate(parts, 1) for parts in zip(*padded, strict=True)))
    trained = learner.readapt(learner.stages([together] * 2, np.arange(1)))[1]
    assert robot.state()["adapted"] == pytest.approx(trained.detach().numpy(), abs=1e-6) and trained.abs().max() > 0.01


def test_maml_learns_to_navigate_in_three_steps(tmp_path):
    sealegs.train(tmp_path, task="navigation", curriculum="uniform", steps=600_000, config={"slots": 120}, quiet=True)
    returns = sealegs.evaluate(tmp_path, trials=30, quiet=True).returns
    assert np.mean(returns[:20]) < -30 and returns[-1] > -12


def test_ten_shots_find_the_friction_and_exploring_is_never_rolled_back(tmp_path):
    stored = Stored.open(sealegs.train(tmp_path, algo="maml", steps=0, config={"slots": 4}, quiet=True).run)
    news, space = [], stored.world.space({}).pinned({"object.friction": 0.13})
    careful = Careful(stored.policy.adapter(alone=True), lambda: None, news.append)
    with closing(stored.world.make_env(space, 1)) as env:
        trial = run_trial(env, careful, 13, seed=0)
    assert (
        max(trial[0].error, trial[1].error) > 0.1
        and [episode.success[0] for episode in trial[10:]] == [1, 1, 1]
        and not news
    )
    assert np.ptp([episode.action[0, 0, 0] for episode in trial[10:]]) < 0.02 and not careful.exploring


@pytest.mark.parametrize("algo", ["maml", "guided"])
def test_a_frozen_policy_keeps_to_what_its_file_has_learned(tmp_path, algo):
    stored = Stored.open(POLICY if algo == "guided" else sealegs.train(tmp_path, algo=algo, steps=0, quiet=True).run)
    pins, adapter = {"object.friction": 0.13}, stored.policy.adapter()
    with closing(stored.world.make_env(stored.world.space({}).pinned(pins), 1)) as env:
        # For `maml`, in the middle of a round.
        run_trial(env, adapter, 9, seed=0)
    (tmp_path / "adapted").write_bytes(stored.policy.adapted(adapter.state(), 9).to_bytes())
    options = {"engine": "mujoco", "trials": 6, "episodes": 3, "set": pins, "frozen": True, "quiet": True}
    assert min(sealegs.evaluate(tmp_path / "adapted", **options).success) > 0.8
    assert max(sealegs.evaluate(stored.path, **options).success) == 0


def test_gmps_can_imitate_a_tasks_own_expert(world, tmp_path):
    with closing(world.make_env(world.space({}), 40)) as env:
        env.set_draws(env.space.sample(np.random.default_rng(0), 40))
        assert play(env, lambda _: env.expert(np.zeros((40, 13)), env.draws))[1]["success"].mean() > 0.8
    config = {"slots": 40, "learner": {"expert": "task"}}
    sealegs.train(tmp_path / "a", task="navigation", algo="gmps", curriculum="uniform", steps=150_000, config=config)
    assert np.mean(sealegs.evaluate(tmp_path / "a", trials=20, quiet=True).returns[-1]) > -12
    with pytest.raises(sealegs.InputError, match="no expert"):
        sealegs.train(tmp_path / "b", task="track", algo="gmps", config=config)


def test_one_lucky_outlier_does_not_make_a_latent_spread_run_away():
    policy, context = Plastic(Plan(**PLAN | {"latent": True, "rollouts": 2})), np.array([[[6.0], [0.0]]])
    batch = Batch.of(policy.plan, Rollouts(0 * context, context, context, context[..., 0], np.ones((1, 2), bool)))
    assert adapt(policy, torch.zeros(1, 2, 1), batch, 0)[0, 1, 0] == 0.5


def test_a_miss_starts_another_round_in_that_slot_alone(env):
    adapter = GradientAdapter(learner_class("maml")(env, 5, SMALL).policy)
    env.set_draws(env.space.at(np.array([(0.5, 0.5)] + [(1.0, 1.0)] * 7)))
    env.ARRIVED = 0.2
    last = run_trial(env, adapter, 5)[-1]
    assert last.success[0] and not last.success.all() and adapter.state()["stage"].tolist() == last.success.tolist()


@pytest.mark.parametrize(
    ("task", "goal", "action", "expected"),
    [
        ("navigation", (0.8, 0.5), (1, 0), -0.3),
        ("semicircle", (0.5,), (0, 0.34), 6.386),
        ("corners", (1, 0), (0.6, -0.6), 2.12),
    ],
)
def test_a_straight_line_earns_what_it_should(task, goal, action, expected):
    world = make_world(task)
    env, rewards = world.make_env(world.space({}), 1), []
    env.set_draws(env.space.at(np.array([goal])))
    step = env.step
    env.step = lambda given: (result := step(given), rewards.append(result[1][0]))[0]
    info = play(env, lambda _: np.array([action], float))[1]
    assert sum(rewards) == pytest.approx(expected, abs=0.01) and info["success"][0]


def test_a_task_of_choices_and_too_few_episodes_are_refused(cli, tmp_path):
    assert_refused(cli("train --out run --task bandit --algo maml"), "continuous", "rl2")
    (tmp_path / "c.yaml").write_text("episodes: 5")
    assert_refused(cli("train --out run --task navigation --config c.yaml"), "20 episodes", "episodes")
