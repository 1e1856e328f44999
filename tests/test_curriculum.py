import json
import math
import runpy
import sys

import gymnasium
import numpy as np
import pytest
from conftest import ROOT, assert_refused
from scipy import stats

import sealegs
from benchmarks import curriculum_proofs as proofs
from curriculum.adr import Adr, AdrSettings
from curriculum.base import Outcomes
from curriculum.doraemon import divergence, success_under
from curriculum.errors import InputError
from curriculum.meta_adr import stein_direction
from curriculum.registry import CURRICULA, CurriculumSettings
from curriculum.seeds import Stream, derive
from curriculum.space import Parameter, Space
from policies.threads import one_torch_thread

SPACE = Space((Parameter("delay", 0, 0.08), Parameter("mass", 0.1, 10, valid=(0.001, 50))), scatter=3)
SETTINGS = CurriculumSettings(adr={"buffer": 40}, doraemon={"buffer": 300}, meta_adr={"buffer": 300})


def hear(curriculum, draws, success):
    curriculum.update(Outcomes(draws, np.asarray(success, float), draws.values, draws.values**2))


def test_ranges_with_zero_are_uniform_and_the_others_log_uniform():
    draws = SPACE.sample(np.random.default_rng(0), 5000)
    assert stats.kstest(draws["delay"], stats.uniform(0, 0.08).cdf).pvalue > 0.01
    assert stats.kstest(draws["mass"], stats.loguniform(0.1, 10).cdf).pvalue > 0.01
    assert SPACE.nominal(1).row(0) == pytest.approx({"delay": 0.04, "mass": 1})


def test_draws_do_not_depend_on_the_batch_size():
    rng = np.random.default_rng(0)
    singly = [SPACE.sample(rng, 1) for _ in range(4)]
    together = SPACE.sample(np.random.default_rng(0), 4)
    assert np.array_equal(np.concatenate([draw.scatter for draw in singly]), together.scatter)
    assert np.allclose(np.concatenate([draw.values for draw in singly]), together.values, rtol=1e-14)


def test_a_parameter_can_be_pinned_outside_its_range():
    assert (SPACE.pinned({"mass": 20}).sample(np.random.default_rng(0), 5)["mass"] == 20).all()


@pytest.mark.parametrize("ends", [(2, 1), (-1, 1), (1, math.inf), (math.nan, 1)])
def test_impossible_ranges_are_refused(ends):
    with pytest.raises(InputError, match="mass"):
        SPACE.with_ranges({"mass": ends})


def test_evaluation_never_shares_a_seed_with_training():
    training = {derive(Stream.TRAINING, seed, index) for seed in range(10) for index in range(100)}
    assert len(training) == 1000
    assert {seed % 4 for seed in training}.isdisjoint({derive(Stream.EVALUATION_EPISODES, 0) % 4})


@pytest.mark.parametrize("name", CURRICULA)
def test_every_curriculum_stays_in_range_and_resumes_from_json(name):
    first, second = (CURRICULA[name](SPACE, SETTINGS) for _ in range(2))
    for index in range(25):
        if index == 7:
            second.load_state(json.loads(json.dumps(first.state())))
        for curriculum in (first, second):
            draws = curriculum.sample(np.random.default_rng(index), 64)
            hear(curriculum, draws, draws["mass"] < 4)
            assert ((draws.values >= (0, 0.1)) & (draws.values <= (0.08, 10))).all()
        assert index < 7 or first.state() == second.state()


def test_none_is_nominal_and_uniform_is_full():
    assert CURRICULA["none"](SPACE, SETTINGS).ranges()["mass"] == pytest.approx((1, 1))
    assert CURRICULA["uniform"](SPACE, SETTINGS).ranges() == {"delay": (0, 0.08), "mass": (0.1, 10)}


def test_adr_starts_closed_and_opens_only_with_success():
    adr, rng = Adr(SPACE, AdrSettings()), np.random.default_rng(0)
    for _ in range(5):
        hear(adr, adr.sample(rng, 256), np.zeros(256))
    assert adr.ranges()["delay"] == (0.04, 0.04)
    for _ in range(15):
        hear(adr, adr.sample(rng, 256), np.ones(256))
    assert adr.ranges() == SPACE.ranges()
    assert adr.metrics()["entropy"] == 0
    assert np.isin(adr.sample(rng, 4000).unit, (0, 1)).any(1).mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("name", proofs.PROOFS)
def test_each_proof_passes_and_its_ablations_fail(name):
    (figure, passed), *ablations = proofs.PROOFS[name](0)
    assert passed and not any(met for _, met in ablations), (figure, ablations)


def test_doraemons_entropy_divergence_and_importance_weights_are_scipys():
    new, old, even = np.array([[3.0], [2.0]]), np.array([[2.0], [2.5]]), np.ones((2, 1))
    assert divergence(new, even) == pytest.approx(-stats.beta(3, 2).entropy())
    expected = stats.beta(3, 2).expect(lambda x: stats.beta(3, 2).logpdf(x) - stats.beta(2, 2.5).logpdf(x))
    assert divergence(new, old) == pytest.approx(expected)
    unit = np.random.default_rng(0).beta(2, 2.5, (50_000, 1))
    assert success_under(new, old, unit, unit[:, 0] < 0.6) == pytest.approx(stats.beta(3, 2).cdf(0.6), abs=0.01)


def test_stein_particles_come_to_rest_on_their_density():
    particles = np.random.default_rng(0).random((32, 1))
    for _ in range(600):
        particles += 0.2 * stein_direction(particles, -(particles - 2) / 0.25)
    assert (particles.mean(), particles.std()) == pytest.approx((2, 0.5), abs=0.04)


def test_meta_adr_is_refused_where_nothing_adapts(cli):
    assert_refused(cli("train --out run --task bandit --algo dr --curriculum meta-adr"), "meta-adr", "`adr`")
    with pytest.raises(InputError, match="two or more episodes"):
        sealegs.Schedule({"x": (0, 1)}, "meta-adr")


def test_the_report_names_the_parameter_that_holds_training_back(tmp_path):
    """Four of the arms never pay, so success is the fifth's chance."""
    ranges = {f"payout.{arm}": [0, 0.001] for arm in range(4)}
    config = {"ranges": ranges, "doraemon": {"start": 2, "success": 0}}
    sealegs.train(tmp_path, task="bandit", curriculum="doraemon", steps=40_000, config=config, quiet=True)
    assert "The low end of payout.4 holds training back" in sealegs.report(tmp_path, quiet=True).read_text()


class Ledge(gymnasium.Env):
    """One step, which succeeds while `height` is under 0.7."""

    observation_space = action_space = gymnasium.spaces.Discrete(2)
    height = 0.0

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 1, 0.0, True, False, {"is_success": self.height < 0.7}


def test_the_wrapper_holds_a_draw_for_a_trial_and_finds_the_limit_of_anyones_environment():
    schedule = sealegs.Schedule({"height": (0, 1)}, episodes=2, adr={"buffer": 2})
    envs, seen = [sealegs.Randomized(Ledge(), schedule) for _ in range(2)], []
    for episode in range(300):
        for number, env in enumerate(envs):
            env.reset(seed=None if episode else number)
            env.step(0)
        seen.append(envs[0].unwrapped.height)
    assert seen[::2] == seen[1::2] and len(set(seen)) > 50
    assert schedule.ranges()["height"] == pytest.approx((0, 0.675), abs=0.03)
    (again := sealegs.Schedule({"height": (0, 1)})).load_state(json.loads(json.dumps(schedule.state())))
    assert again.ranges() == schedule.ranges()
    with pytest.raises(InputError, match="hieght"):
        sealegs.Randomized(Ledge(), sealegs.Schedule({"hieght": (0, 1)}))


def test_the_stable_baselines_example_widens_its_ranges(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", "8000"])
    with one_torch_thread():
        low, high = runpy.run_path(ROOT / "examples/stable_baselines.py")["schedule"].ranges()["gravity"]
    assert high > 1.1 * low
