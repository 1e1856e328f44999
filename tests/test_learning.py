import json
from contextlib import closing

import gymnasium
import numpy as np
import pytest
import torch
from conftest import POLICY, make_world
from gymnasium import spaces

import sealegs
from curriculum.registry import CURRICULA
from policies.adapters import MemoryAdapter
from policies.learners import LEARNERS, learner_class
from policies.learners.base import Phase
from policies.learners.ppo import Rl2
from policies.losses import advantages, clipped_surrogate
from policies.memory import Shape
from policies.networks import Actor, Choices, Gaussian, Normaliser
from policies.sequences import Sequences
from policies.threads import one_torch_thread
from policies.trial import run_trial
from sealegs.learning import check_learner
from sealegs.run_folder import Stored


class Toy(gymnasium.Env):
    """Pays 1 a step for a valid action. With `fragile`, it now and then returns NaN."""

    observation_space = spaces.Dict({"count": spaces.Discrete(9), "level": spaces.Box(0, 9, (2, 2))})

    def __init__(self, actions=None, fragile=False):
        self.action_space, self.fragile, self.level = actions or spaces.Discrete(2), fragile, 5.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return {"count": 0, "level": np.full((2, 2), self.level)}, {}

    def step(self, action):
        assert self.action_space.contains(action)
        level = np.nan if self.fragile and self.np_random.random() < 0.05 else self.level
        return {"count": 1, "level": np.full((2, 2), level)}, 1.0, False, False, {"success": self.level < 6}


def register(name, steps=4, **options):
    gymnasium.register(name, Toy, max_episode_steps=steps, kwargs=options)
    return f"gym:{name}"


def column(*values):
    return np.array(values, float)[:, None]


@pytest.mark.parametrize(("after", "target"), [(10, 10), (0, 1)], ids=["truncated", "terminated"])
def test_the_value_after_the_end_is_discounted_in(after, target):
    gain = advantages(column(1), column(3), column(1) > 0, np.array([after], float), 0.9, 0.95)
    assert gain[0, 0] + 3 == pytest.approx(target)


def test_a_decision_earns_the_rewards_up_to_the_next():
    gain = advantages(column(1, 2, 4, 8), column(5, 99, 6, 99), column(1, 0, 1, 0) > 0, np.zeros(1), 0.5, 0.5)
    assert gain[:, 0] == pytest.approx([(3 + 0.5 * 6 - 5) + 0.25 * 6, 0, 12 - 6, 0])


@pytest.mark.parametrize(("ratio", "advantage", "slope"), [(1.1, 2, -2.2), (1.3, 2, 0), (0.7, -2, 0), (1.3, -2, 2.6)])
def test_the_surrogate_has_no_gradient_past_the_clip(ratio, advantage, slope):
    log_prob = torch.tensor([np.log(ratio)], requires_grad=True)
    clipped_surrogate(log_prob, torch.zeros(1), torch.tensor([advantage]), 0.2).backward()
    assert log_prob.grad.item() == pytest.approx(slope)


def test_the_normaliser_matches_the_statistics_of_all_that_it_saw():
    data, normaliser = np.random.default_rng(0).normal([5, 0], [0.01, 3], (1000, 2)), Normaliser(2)
    for part in np.split(data, [1, 300]):
        normaliser.update(torch.tensor(part, dtype=torch.float32))
    assert normaliser(torch.tensor(data)).numpy() == pytest.approx((data - data.mean(0)) / data.std(0), abs=2e-3)


def test_action_distributions_match_torchs():
    output, noise = torch.tensor([[0.3, -1.0, 0.5, 2.0, 0.0]]).expand(20000, -1), torch.Generator().manual_seed(0)
    gaussian, normal = Gaussian(5, 0.2), torch.distributions.Normal(output, 0.2)
    action = gaussian.choose(output, noise)
    assert action.std(0).tolist() == pytest.approx([0.2] * 5, rel=0.03)
    assert torch.allclose(gaussian.log_prob(output, action), normal.log_prob(action).sum(-1), atol=1e-4)
    assert torch.allclose(gaussian.entropy(output), normal.entropy().sum(-1), atol=1e-5)

    choices, parts = Choices((2, 3)), [torch.distributions.Categorical(logits=x) for x in output.split((2, 3), -1)]
    action = choices.choose(output, noise)
    assert (action[:, 1].long().bincount() / 20000).tolist() == pytest.approx(parts[1].probs[0].tolist(), abs=0.01)
    assert torch.allclose(choices.log_prob(output, action), sum(p.log_prob(action[:, i]) for i, p in enumerate(parts)))
    assert torch.allclose(choices.entropy(output), sum(part.entropy() for part in parts))


@pytest.mark.parametrize("task", ["slide", "bandit", "gym:CartPole-v1"])
def test_training_replays_exactly_what_the_adapter_did(task):
    world = make_world(task)
    with closing(world.make_env(world.space({}), 6)) as env:
        env.set_draws(env.space.sample(np.random.default_rng(0), 6))
        torch.manual_seed(0)
        actor = Actor(Shape.of(env, 16, 8))
        torch.nn.init.normal_(actor.head[-1].weight, std=0.3)
        trial = run_trial(env, MemoryAdapter(actor), 3, seed=0)
    steps = Sequences(trial, actor)
    replayed = actor.actions.choose(actor.head(actor.features(steps.inputs)[0]), None)
    assert torch.allclose(replayed[steps.deciding], steps.action[steps.deciding], atol=1e-5)


def test_a_time_limit_does_not_look_like_an_ending(tmp_path):
    """Reward 1 for ever at discount 0.9 is worth 10, though every episode is cut after 4 steps."""
    world = make_world(register("Endless-v0"))
    with one_torch_thread(), closing(world.make_env(world.space({}), 16)) as env:
        torch.manual_seed(0)
        learner = learner_class("dr")(env, 1, {"discount": 0.9, "learning_rate": 0.01})
        for seed in range(40):
            trial = learner.iterate(env.draws, seed, 0).trial
    features = learner.actor.features(torch.from_numpy(trial[0].observation[:1]))[0][0]
    assert learner._value(features, torch.zeros(16, 1))[:, 0].mean().item() == pytest.approx(10, abs=0.5)


def test_an_adapters_state_carries_what_it_learned_and_it_never_reads_the_truth(monkeypatch):
    stored = Stored.open(POLICY)
    space = stored.world.space({}).pinned({"object.friction": 0.13})
    with closing(stored.world.make_env(space, 8)) as env:
        monkeypatch.setattr(env, "draws", None)
        adapter, other = stored.policy.adapter(), stored.policy.adapter()
        assert run_trial(env, adapter, 1, seed=0)[0].success.sum() == 0
        other.reset(env.num_envs)
        monkeypatch.setattr(other, "reset", lambda count: other.load_state(adapter.state()))
        assert run_trial(env, other, 1, seed=1)[0].success.sum() == 8


def briefly(algo):
    """Settings with which it does a little of everything."""
    fields = learner_class(algo).settings_class.model_fields
    return {key: value for key, value in {"updates": 4, "practice": 1, "old_updates": 2}.items() if key in fields}


@pytest.mark.parametrize("algos", [list(LEARNERS)[::2], list(LEARNERS)[1::2]], ids=["even", "odd"])
def test_every_learner_keeps_the_contract(algos):
    configs = {algo: {"learner": briefly(algo)} for algo in algos}
    check_learner(*algos, steps=1000, configs=configs)


@pytest.mark.parametrize(
    ("algo", "curriculum"), [(a, c) for a in LEARNERS for c in CURRICULA if c != "meta-adr" or learner_class(a).adapts]
)
def test_every_learner_trains_under_every_curriculum(algo, curriculum, tmp_path):
    task, name, ends = (
        ("corners", "corner.x", (-1, 1)) if learner_class(algo).continuous else ("bandit", "payout.0", (0, 1))
    )
    config = {"slots": 80, "doraemon": {"buffer": 16, "success": 0, "step": 0.01}, "meta_adr": {"buffer": 16}}
    config["learner"] = briefly(algo)
    # Two iterations or more, so that a teacher's pupil has its turn.
    steps = 9000 if algo in ("gmps", "mil") else 2000
    done = sealegs.train(tmp_path, task=task, algo=algo, curriculum=curriculum, steps=steps, config=config, quiet=True)
    low, high = done.ranges[name]
    assert done.steps >= steps
    inside = ends[0] < low <= high < ends[1]
    assert {"none": low == high, "adr": inside, "doraemon": inside}.get(curriculum, (low, high) == ends)


def test_rl2_learns_to_adapt_on_the_bandit(tmp_path):
    sealegs.train(tmp_path, task="bandit", curriculum="uniform", steps=400_000, quiet=True)
    success = sealegs.evaluate(tmp_path, trials=4000, quiet=True).success
    assert success[0] == pytest.approx(0.5, abs=0.03) and success[-1] > 0.63


def test_guided_teaches_a_student_what_its_teacher_is_told(tmp_path):
    sealegs.train(tmp_path, task="bandit", algo="guided", curriculum="uniform", steps=400_000, quiet=True)
    teacher = [row for row in json.loads((tmp_path / "history.json").read_text()) if "success/teacher" in row]
    success = sealegs.evaluate(tmp_path, trials=4000, quiet=True).success
    # The best of five uniform chances is 5/6 on average.
    assert teacher[-1]["success/teacher"] == pytest.approx(5 / 6, abs=0.05)
    assert success[0] == pytest.approx(0.5, abs=0.03) and success[-1] > 0.63


def test_cartpole_is_learned(tmp_path):
    sealegs.train(tmp_path, task="gym:CartPole-v1", algo="dr", steps=40_000, quiet=True)
    assert sealegs.evaluate(tmp_path, trials=8, episodes=1, quiet=True).returns[0] > 200


@pytest.mark.parametrize(
    "actions",
    [
        spaces.Box(2, 3, (2, 2)),
        spaces.Box(-np.inf, np.inf, (1,)),
        spaces.Box(0, np.inf, ()),
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([[2, 3], [4, 5]]),
        spaces.MultiBinary(3),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:.*Overriding environment", "ignore:.*Casting input", "ignore:.*Getting the length")
def test_any_action_space_gets_valid_actions(actions, tmp_path):
    sealegs.train(tmp_path, task=register("Spaces-v0", actions=actions), steps=200, quiet=True)
    assert sealegs.evaluate(tmp_path, trials=2, quiet=True).returns == [4, 4]


class Sides(gymnasium.Env):
    """Pays for naming the side of a noisy picture on which a bright square lies."""

    action_space = spaces.Discrete(2)

    def __init__(self, shape):
        self.observation_space = spaces.Box(0, 255, shape, np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.image = self.np_random.integers(60, size=self.observation_space.shape, dtype=np.uint8)
        self.side, top, left = self.np_random.integers([2, 25, 20])
        self.image[top : top + 15, 50 * self.side + left :][:, :15] = 255
        return self.image, {}

    def step(self, action):
        return self.image, float(action == self.side), True, False, {}


@pytest.mark.parametrize(("shape", "algo"), [((40, 90, 3), "dr"), ((40, 90), "rl2")])
def test_a_policy_learns_from_a_gymnasium_environments_images(shape, algo, tmp_path):
    gymnasium.register(f"Sides{algo}-v0", Sides, max_episode_steps=1, kwargs={"shape": shape})
    config = {"slots": 64, "gym": {"image_size": 45}, "learner": {"learning_rate": 0.001}}
    sealegs.train(tmp_path, task=f"gym:Sides{algo}-v0", algo=algo, steps=1500, config=config, quiet=True)
    assert Stored.open(tmp_path).policy.header.network["image"] == [20, 45, 3 if algo == "dr" else 1]
    assert sealegs.evaluate(tmp_path, trials=50, quiet=True).returns[-1] > 0.95


def test_adr_moves_an_attribute_of_a_gymnasium_environment(tmp_path):
    config = {"ranges": {"level": [0, 9]}, "slots": 64}
    done = sealegs.train(tmp_path, task=register("Level-v0", 1), steps=4000, config=config, quiet=True)
    assert done.ranges["level"] == pytest.approx((0, 6), abs=0.5)
    assert sealegs.evaluate(tmp_path, trials=3, set={"level": 7}, quiet=True).success == [0, 0]


def test_blow_ups_are_counted_and_not_learned_from(tmp_path):
    done = sealegs.train(tmp_path, task=register("Fragile-v0", fragile=True), steps=1500, quiet=True)
    history = json.loads((tmp_path / "history.json").read_text())
    assert done.blown > 20
    assert {row["return/1"] for row in history} == {4}


def test_the_runner_shares_the_budget_between_a_recipes_phases(tmp_path, monkeypatch):
    calls = []

    def recipe(learner):
        def phase(name, share):
            return Phase(name, share, lambda *args: calls.append((name, args[2])) or learner.iterate(*args))

        return [phase("teacher", 0.25), phase("student", 0.75)]

    monkeypatch.setattr(Rl2, "recipe", recipe)
    sealegs.train(tmp_path, task="bandit", steps=400, config={"slots": 10}, quiet=True)
    assert calls == [("teacher", 0), ("student", 0), ("student", 1 / 3), ("student", 2 / 3)]
