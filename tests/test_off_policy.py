from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import assert_refused, make_world
from scipy import stats

import sealegs
from curriculum.space import Parameter, Space
from policies.file import unpack
from policies.learners import learner_class
from policies.off_policy.actor_critic import ActorCritic, Replayed, ValuedForm
from policies.off_policy.episodic import Dictionaries, DictionaryForm, n_step_returns
from policies.off_policy.moves import moves_in
from policies.off_policy.planner import cross_entropy
from policies.off_policy.posterior import Inferring, posterior
from policies.off_policy.propensity import propensities
from policies.off_policy.replay import Replay
from policies.threads import one_torch_thread
from policies.trial import Episode, run_episode, run_trial
from sealegs.run_folder import RunFolder, Stored
from sealegs.runner import Runner
from sealegs.training import branch

FORM = ValuedForm(observations=1, actions=1, width=32, context=1, horizon=1, discount=0.5, spread=0.5, dither=0, span=1)
SPACE = Space((Parameter("x", 0, 1),))


@pytest.fixture(autouse=True)
def noise():
    torch.manual_seed(0)
    with one_torch_thread():
        yield torch.Generator().manual_seed(0)


def episode_of(rewards, deciding=None, terminated=True):
    """One slot for each row of rewards. An observation is its own time, and an action minus that."""
    reward = np.array(rewards, np.float32).T
    live, times = ~np.isnan(reward), np.arange(len(reward) + 1, dtype=np.float32)[:, None, None]
    observation, nothing = np.tile(times, (1, len(rewards), 1)), np.zeros(len(rewards))
    deciding = live if deciding is None else np.array(deciding, bool).T
    scores = np.broadcast_to(terminated, len(rewards)), nothing, nothing, nothing > 0, []
    return Episode(observation, -observation[:-1], np.nan_to_num(reward), live, deciding, *scores)


def learner_on(task, algo, slots, episodes, **settings):
    world = make_world(task)
    env = world.make_env(world.space({}), slots)
    env.set_draws(env.space.sample(np.random.default_rng(0), slots))
    return learner_class(algo)(env, episodes, settings)


def test_a_move_runs_from_one_decision_to_the_next():
    rewards, deciding = [[1, 2, 4, 8], [16, 32, np.nan, np.nan]], [[1, 0, 0, 1], [1, 0, 0, 0]]
    rows, real = moves_in(episode_of(rewards, deciding, [False, True]))
    assert real.tolist() == [[True, True], [True, False]]
    assert rows[real].tolist() == [[0, 0, 7, 3, 0], [3, -3, 8, 4, 0], [0, 0, 48, 2, 1]]


@pytest.mark.parametrize("task", ["slide", "gym:MountainCarContinuous-v0", "corners"])
def test_the_window_that_a_policy_runs_on_is_what_replay_trains_it_on(task, noise):
    learner = learner_on(task, "mql", 3, 2, history=3)
    with closing(learner.env) as env:
        if task.startswith("gym"):
            for limit, each in zip((2, 5, 7), env._envs, strict=True):
                each._max_episode_steps = limit
        trial = run_trial(env, adapter := learner.explorer(0, 0), 2, 0)
    learner.replay.add(trial, np.arange(3), np.ones(3, bool))
    places, spans = learner.replay.spans(3000, 2, 2, noise)
    last = spans[:, -1, -1] == 0
    assert set(places[last].tolist()) == {0, 1, 2}
    assert spans[last, :3] == pytest.approx(adapter.state()["window"][places[last]], abs=1e-5)


def test_the_pool_goes_back_to_old_draws_and_lets_the_oldest_go():
    replay, rng, offered = Replay(SPACE, 8, 2, 1, 1, 5), np.random.default_rng(0), []
    for turn in range(8):
        draws, places, given = replay.seat(fresh := SPACE.at(turn / 10 + np.arange(4)[:, None] / 100), rng)
        assert given.sum() == (2 if turn else 4) and len(set(places)) == 4
        assert np.array_equal(draws["x"][given], fresh["x"][: given.sum()]) and set(draws["x"][~given]) <= set(offered)
        offered += draws["x"][given].tolist()
        replay.add([episode_of(draws.values)], places, np.ones(4, bool))
    assert sorted(replay.draws[:, 0].tolist()) == offered[-8:]
    # Each trial's reward was its draw.
    kept = replay.ends[..., 0] > 0
    assert replay.rows[..., 0, 2][kept] == pytest.approx(replay.draws.expand(-1, 2)[kept]) and kept[:, 1].any()


def test_a_context_is_recent_and_apart_from_its_batch(noise):
    replay = Replay(SPACE, 4, 2, 3, 1, 5)
    for visit in (10, 20):
        replay.add([episode_of([[visit + number]]) for number in (1, 2, 3)], np.array([2]), np.ones(1, bool))
    places, context, weight, batch = replay.apart(100, 8, 200, noise)
    splits = {
        (*c[w > 0, 1, 2].tolist(), 0, *b[:, 2].unique().tolist())
        for c, w, b in zip(context, weight, batch, strict=True)
    }
    assert places.unique().tolist() == [2]
    assert splits == {(21, 0, 11, 12, 13, 22, 23), (21, 22, 0, 11, 12, 13, 23), (21, 22, 23, 0, 11, 12, 13)}


def test_the_posterior_is_the_prior_times_each_moves_gaussian():
    network, rows, grid = Inferring(FORM), torch.randn(1, 4, 2, 5), np.linspace(-8, 8, 8001)
    density = stats.norm.pdf(grid)
    with torch.no_grad():
        for row in rows[0]:
            weighted, precision = network.evidence(row[None, None], torch.ones(1, 1)).flatten().tolist()
            density *= stats.norm.pdf(grid, weighted / precision, precision**-0.5)
        mean, variance = posterior(network.evidence(rows, torch.ones(1, 4)))
    assert mean.item() == pytest.approx(centre := np.average(grid, weights=density), abs=1e-4)
    assert variance.item() == pytest.approx(np.average((grid - centre) ** 2, weights=density), abs=1e-4)


def test_the_critics_train_pearls_encoder_and_the_actor_does_not(noise):
    learner = learner_on("corners", "pearl", 4, 2, updates=1)
    learner.iterate(learner.env.draws, 0, 0)
    for name, loss in learner.losses(1, 0, noise).items():
        weights = learner.network.encoder[0].weight, learner.network.brain.critic.weight0
        reached = [
            each is not None for each in torch.autograd.grad(loss, weights, retain_graph=True, allow_unused=True)
        ]
        assert reached == {"critic": [True, True], "actor": [False, False], "kl": [True, False]}[name]


def test_a_soft_actors_log_probability_matches_torchs(noise):
    action, log_prob = ActorCritic(FORM, soft=True).sample(torch.zeros(1, 50, 2), noise)
    normal = torch.distributions.Normal(0.0, FORM.spread)
    squashed = torch.distributions.TransformedDistribution(normal, torch.distributions.TanhTransform())
    assert log_prob.detach() == pytest.approx(squashed.log_prob(action).detach(), abs=1e-3)


@pytest.mark.parametrize("soft", [True, False])
def test_each_copy_of_the_actor_critic_finds_its_own_best_action_and_value(soft, noise):
    """A reward of 1 less the squared miss, for ever at discount 0.5, is worth 2."""
    brain, best, x = ActorCritic(FORM, soft, 2), torch.tensor([[[0.4]], [[-0.3]]]), torch.zeros(2, 64, 2)
    optimiser = torch.optim.Adam(brain.parameters(), 5e-3, fused=True)
    for _ in range(600):
        action = 2 * torch.rand(2, 64, 1) - 1
        batch = Replayed(x, action, 1 - (action - best) ** 2, x, torch.zeros(2, 64, 1))
        optimiser.zero_grad()
        (brain.critic_loss(batch, 0.005, noise) + brain.actor_loss(batch, 0.005, noise)).mean().backward()
        optimiser.step()
        brain.follow()
    with torch.no_grad():
        assert brain.best(x[:, :1]) == pytest.approx(best, abs=0.1)
        assert brain._values(brain.critic, x[:, :1], best) == pytest.approx(torch.full((2, 2, 1, 1), 2), abs=0.1)


def test_propensities_recover_a_known_density_ratio():
    old, shifts = torch.randn(4000, 1), np.array([0, 0.5, 1.0])
    new, real = torch.randn(3, 3000, 1) + torch.tensor(shifts).float()[:, None, None], torch.ones(3, 3000)
    new[:, 2000:], real[:, 2000:] = 99, 0
    ratio, effective = propensities(old, new, real)
    true = stats.norm.pdf(old.T, shifts[:, None]) / stats.norm.pdf(old.T)
    assert np.abs(np.log(ratio.numpy() / true)).mean(1) == pytest.approx([0] * 3, abs=0.06)
    assert effective == pytest.approx(np.exp(-(shifts**2)), abs=0.06)


def test_mql_takes_gradient_steps_only_after_a_miss_and_its_state_stays_bounded():
    learner = learner_on("corners", "mql", 3, 2, updates=1, new_updates=1, old_updates=1)
    learner.iterate(learner.env.draws, 0, 0)
    (adapter := learner.adapter()).reset(3)
    before = adapter.state()
    for seed in range(10):
        adapter.update([replace(run_episode(learner.env, adapter, seed), success=np.array([1, 0, np.nan]))])
    after = adapter.state()
    for name in ("actor.weight0", "critic.weight0"):
        assert (after[name] != before[name]).any((1, 2, 3)).tolist() == [False, True, True]
    assert {name: each.shape for name, each in after.items()} == {name: each.shape for name, each in before.items()}


def test_the_planner_finds_each_slots_best_plan_within_the_limits(noise):
    best = torch.tensor([[[0.3, -0.5], [0.4, -0.2]], [[2.0, 0.0], [0.6, 0.1]]])
    plan = cross_entropy(lambda plans: -(plans - best[:, None]).square().sum((2, 3)), 0 * best, 256, 8, noise)
    assert plan == pytest.approx(best.clamp(-1, 1), abs=0.06)


def test_cadm_learns_from_its_context_where_a_step_will_pay(tmp_path):
    config = {
        "slots": 64,
        "episodes": 2,
        "learner": {"updates": 200, "batch": 256, "horizon": 2, "candidates": 32, "rounds": 2},
    }
    sealegs.train(tmp_path, task="heading", algo="cadm", steps=10_000, config=config, quiet=True)
    # A planner with no context earns nothing, and an oracle 1.27.
    assert sealegs.evaluate(tmp_path, trials=50, quiet=True).returns[-1] > 0.4


def test_n_step_returns_stop_at_n_at_an_end_and_at_a_time_limit():
    reward, ahead = torch.tensor([[1.0, 2, 4, 8], [1, 2, 0, 0]]), torch.tensor([[10.0, 20, 30, 40]] * 2)
    ended, real = torch.tensor([[0.0, 0, 0, 1], [0, 0, 0, 0]]), reward > 0
    returns = n_step_returns(reward, ended, ahead, real, 2, 0.5)
    assert returns[real].tolist() == [1 + 1 + 5, 2 + 2 + 7.5, 4 + 4, 8, 1 + 1 + 5, 2 + 10]


def dictionaries(entries):
    sizes = {"observations": 1, "actions": 1, "choices": 2, "width": 4, "key": 1, "lookahead": 1, "own_weight": 1}
    return Dictionaries(DictionaryForm(**sizes, entries=entries, neighbours=2, discount=1))


def write(memory, choice, pairs, rate=0.5):
    keys, returns = torch.tensor(pairs, dtype=torch.float32).T
    memory.write(keys[:, None], torch.full((len(keys),), choice), returns, rate)


def test_a_lookup_weighs_the_nearest_entries_of_its_own_action_and_trains_them():
    memory, key = dictionaries(16), torch.tensor([[1.0]], requires_grad=True)
    write(memory, 0, [(0, 10), (3, 15), (3, 25), (9, 1000)])
    write(memory, 1, [(1, -5)])
    value, (total, weight) = memory.value(key, torch.tensor([0])), memory.sums(key.detach())
    assert [value.item(), *(total / weight)[0].tolist()] == pytest.approx([12, 12, -5], abs=0.01)
    value.backward()
    assert memory.values.grad[0, :3] == pytest.approx([0.8, 0.2, 0], abs=1e-3)
    assert key.grad.item() == pytest.approx(4.8, abs=0.02) and memory.keys.grad.sum() == pytest.approx(-4.8, abs=0.02)


def test_a_known_key_is_updated_and_a_new_one_evicts_the_least_used():
    memory = dictionaries(4)
    for key in range(4):
        write(memory, 0, [(key, 10)])
    write(memory, 0, [(0, 20)])
    write(memory, 0, [(7, 1)])
    assert dict(zip(memory.keys[0, :, 0].tolist(), memory.values[0].tolist(), strict=True)) == {
        0: 15,
        7: 1,
        2: 10,
        3: 10,
    }


def test_nec_finds_the_paying_end_of_the_chain_within_a_trial(tmp_path):
    sealegs.train(tmp_path, task="chain", steps=20_000, quiet=True)
    success = sealegs.evaluate(tmp_path, episodes=4, quiet=True).success
    assert success[0] < 0.6 and success[-1] > 0.95


@pytest.mark.parametrize("algo", ["pearl", "mql", "cadm", "nec", "carml", "pemirl", "epg"])
def test_a_broken_run_resumes_to_the_same_policy(algo, tmp_path, monkeypatch):
    learner = {"updates": 3} if "updates" in learner_class(algo).settings_class.model_fields else {}
    config = {"slots": 8, "episodes": 3, "learner": learner}
    options = {"task": "heading", "algo": algo, "steps": 1200, "config": config, "quiet": True}
    whole, save = sealegs.train(tmp_path / "whole", **options).run, Runner.save

    def interrupting(runner):
        save(runner)
        if len(runner.history) == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("sealegs.runner.CHECKPOINT_SECONDS", 0)
        patch.setattr(Runner, "save", interrupting)
        sealegs.train(tmp_path / "broken", **options)
    resumed = sealegs.train(tmp_path / "broken", resume=True, quiet=True).run
    assert Stored.open(resumed).policy.to_bytes() == Stored.open(whole).policy.to_bytes()


@pytest.mark.parametrize(
    ("flags", "config", "words"),
    [
        ("--algo pearl --task bandit", "{}", "continuous actions"),
        ("--algo pearl", "episodes: 1", "2 or more"),
        ("--algo mql", "learner: {capacity: 1000000000000}", "over 2 GB"),
        ("--algo cadm", "learner: {candidates: 2}", "candidates"),
        ("--algo pemirl --task push", "{}", "no expert"),
        ("--algo pemirl", "learner: {practice_ranges: {nope: [0, 1]}}", "nope"),
        ("--algo rl2 --demos a.csv", "{}", "does not train on recordings"),
    ],
)
def test_a_learner_says_what_it_lacks_before_training(flags, config, words, cli, tmp_path):
    (tmp_path / "c.yaml").write_text(config)
    assert_refused(cli(f"train --out run --config c.yaml {flags}"), words)


def test_a_run_that_goes_on_with_other_ranges_keeps_its_weights_and_drops_its_replay(tmp_path):
    config = {"slots": 4, "learner": {"updates": 2}}
    old = Stored.open(
        sealegs.train(tmp_path / "old", task="room", algo="pearl", steps=500, config=config, quiet=True).run
    )
    branch(old, new := RunFolder(tmp_path / "new"), {"goal.x": (0.5, 0.6)})
    before, after = (unpack("checkpoint", folder.checkpoint)[1] for folder in (old.folder, new))
    assert before["learner/replay.ends"].any() and not after["learner/replay.ends"].any()
    assert np.array_equal(before["learner/network.encoder.0.weight"], after["learner/network.encoder.0.weight"])
    assert sealegs.train(new.path, resume=True, steps=500, quiet=True).ranges["goal.x"] == (0.5, 0.6)
