"""Both engines against analytic answers."""

from contextlib import closing

import numpy as np
import pytest

from sim.engines import ENGINES, make_engine
from sim.rig import CONTROL_PERIOD
from sim.world import World

IDEAL = {"arm.gain": 1, "arm.delay": 0, "arm.friction": 0, "arm.payload": 0}
ROW, ACTIVE = np.array([0]), np.array([True])
PARAMETERS = World.create("slide").space({}).parameters

pytestmark = pytest.mark.parametrize("engine", ENGINES)


def follow(engine, world, pins, commands):
    """Joint positions after each of the commands, with the puck out of the way."""
    rig, space = world.set_up()[1], world.space({}).pinned(IDEAL | pins)
    with closing(make_engine(engine, rig, space, 1, CONTROL_PERIOD)) as simulation:
        simulation.set_draws(space.nominal(1))
        simulation.reset(ROW, rig.home)
        simulation.place_object(ROW, np.array([[2, 2, 0.02]]))
        path = []
        for command in commands:
            simulation.step(command[None], ACTIVE)
            path.append(simulation.q[0].copy())
    return np.array(path)


def shoot(engine, world, pins, action=(0, 0)):
    """The noiseless joints and puck position, (T, 9), through one shot."""
    space = world.space({}).pinned(pins)
    with closing(world.make_env(space, 1, engine)) as env:
        env.reset(seed=0)
        path = []
        while env.live.any():
            env.step(np.array([action], float))
            path.append([*env.plant.engine.q[0], *env.plant.engine.object_pose[0, :2]])
    return np.array(path)


@pytest.mark.parametrize(
    ("pins", "lag"),
    [
        ({}, 0.06),
        ({"arm.gain": 1.5}, 0.04),
        ({"arm.gain": 0.67}, 0.06 / 0.67),
        ({"arm.delay": 0.033}, 0.093),
        ({"arm.delay": 0.08}, 0.14),
        ({"arm.delay": 0.3}, 0.36),
    ],
)
def test_the_servo_trails_a_ramp_by_its_lag_and_delay(engine, world, rig, pins, lag):
    velocity = np.array([-0.5, 0, 0, 0, 0, 0, 0.5])
    commands = rig.home + np.outer(np.arange(1, 31) * CONTROL_PERIOD, velocity)
    behind = (commands[-1] - follow(engine, world, pins, commands)[-1])[[0, 6]] / velocity[[0, 6]]
    assert behind == pytest.approx([lag, lag], abs=0.001)


@pytest.mark.parametrize(("payload", "gain"), [(0, 1), (1, 1), (0.5, 1), (1, 1.5)])
def test_a_payload_sags_a_millimetre_a_kilogram(engine, world, rig, payload, gain):
    q = follow(engine, world, {"arm.payload": payload, "arm.gain": gain}, [rig.home] * 25)[-1]
    start, end = rig.chain.frames(np.array([rig.home, q]))[:, -1, 2, 3]
    assert start - end == pytest.approx(0.001 * payload / gain, abs=3e-5)


def test_joint_friction_costs_its_torque_over_the_stiffness(engine, world, rig):
    commands = rig.home + np.outer(np.arange(1, 31) * CONTROL_PERIOD, [-0.5, 0, 0, 0, 0, 0, 0])
    free, dragged = (follow(engine, world, {"arm.friction": share}, commands)[-1, 0] for share in (0, 0.02))
    assert dragged - free == pytest.approx(0.02 * 87 / rig.stiffness[0], rel=0.05)


@pytest.mark.parametrize(("friction", "speed"), [(0.03, -0.4), (0.15, 0.8)])
@pytest.mark.parametrize("aim", [-1, 1])
def test_the_puck_slows_at_mu_g(engine, world, friction, speed, aim):
    puck = shoot(engine, world, {"object.friction": friction}, (speed, aim))[:, 7:]
    speeds = np.linalg.norm(np.diff(puck, axis=0), axis=1) / CONTROL_PERIOD
    gliding = np.flatnonzero((np.arange(len(speeds)) > speeds.argmax()) & (puck[1:, 1] > 0.12) & (speeds > 0.1))
    assert -np.polyfit(gliding * CONTROL_PERIOD, speeds[gliding], 1)[0] == pytest.approx(friction * 9.81, rel=0.04)


@pytest.mark.parametrize("parameter", PARAMETERS, ids=lambda parameter: parameter.name)
def test_every_parameter_changes_the_shot(engine, world, parameter):
    low, high = (shoot(engine, world, {parameter.name: value})[:38] for value in (parameter.low, parameter.high))
    assert np.abs(low - high)[:, :7].max() > 1e-4 or np.abs(low - high)[:, 7:].max() > 0.01


def test_a_slot_forgets_its_earlier_draws_and_episodes(engine, world):
    space = world.space({})

    def last_shot(seeds):
        with closing(world.make_env(space, 2, engine)) as env:
            for seed in seeds:
                env.set_draws(space.sample(np.random.default_rng(seed), 2))
                env.reset(seed=seed)
                while env.live.any():
                    env.step(np.zeros((2, 2)))
            return env.error

    assert np.array_equal(last_shot([1, 2, 3]), last_shot([3]))
