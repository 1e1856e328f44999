import json
import math

import numpy as np
import pytest
from scipy import stats

from benchmarks import proofs
from curriculum.adr import Adr, AdrSettings
from curriculum.base import Outcomes
from curriculum.errors import InputError
from curriculum.registry import CURRICULA
from curriculum.seeds import Stream, derive
from curriculum.space import Parameter, Space

SPACE = Space((Parameter("delay", 0, 0.08), Parameter("mass", 0.1, 10, valid=(0.001, 50))), scatter=3)


def hear(curriculum, draws, success):
    curriculum.update(Outcomes(draws, np.asarray(success, float), draws.values, draws.values))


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
    first, second = (CURRICULA[name](SPACE, AdrSettings(buffer=40)) for _ in range(2))
    for index in range(60):
        if index == 7:
            second.load_state(json.loads(json.dumps(first.state())))
        for curriculum in (first, second):
            draws = curriculum.sample(np.random.default_rng(index), 64)
            hear(curriculum, draws, draws["mass"] < 4)
            assert ((draws.values >= (0, 0.1)) & (draws.values <= (0.08, 10))).all()
        assert index < 7 or first.state() == second.state()


def test_none_is_nominal_and_uniform_is_full():
    assert CURRICULA["none"](SPACE, AdrSettings()).ranges()["mass"] == pytest.approx((1, 1))
    assert CURRICULA["uniform"](SPACE, AdrSettings()).ranges() == {"delay": (0, 0.08), "mass": (0.1, 10)}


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


def test_adr_finds_a_feasible_interval_and_one_level_does_not():
    (_, proof), (_, ablation) = proofs.adr(seed=0)
    assert proof and not ablation
