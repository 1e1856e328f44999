"""Both engines against analytic answers."""

from contextlib import closing, contextmanager
from functools import cache

import mujoco
import numpy as np
import pybullet
import pytest
from arms import TILTED, inertial, joint, link, robot, turned
from conftest import make_world
from scipy.spatial.transform import Rotation

from curriculum.space import Space
from sim.description.loading import describe
from sim.description.settings import Robot
from sim.engines import ENGINES, make_engine
from sim.engines.bullet_world import ARM, OBJECT, TIMESTEP
from sim.engines.mujoco_model import build_spec
from sim.rig import CONTROL_PERIOD, Rig, arm_parameters
from sim.scene import Layout, Scene, Tool

IDEAL = {"arm.gain": 1, "arm.delay": 0, "arm.friction": 0, "arm.payload": 0}
ROW, ACTIVE = np.array([0]), np.array([True])
AWAY = np.array([[2.0, 2, 0]])
world_of = cache(make_world)

pytestmark = pytest.mark.parametrize("engine", ENGINES)


@contextmanager
def simulation(engine, rig, space, pins, before=None):
    """One arm at its start, with the object out of the way. It has had the draw `before`, if that is given."""
    values = IDEAL | pins
    space = space.with_ranges(
        {name: sorted((value, (before or values).get(name, value))) for name, value in values.items()}
    )
    with closing(make_engine(engine, rig, space, 1, CONTROL_PERIOD)) as running:
        for draw in filter(None, (before and values | before, values)):
            unit = [float(draw[p.name] == p.high) if p.name in draw else 0.5 for p in space.parameters]
            running.set_draws(space.at(np.array([unit])))
            running.reset(ROW, rig.home)
            running.place_object(ROW, AWAY)
            running.step(rig.home[None], ACTIVE)
        running.reset(ROW, rig.home)
        running.place_object(ROW, AWAY)
        yield running


def of_task(engine, task, pins, before=None):
    return simulation(engine, world_of(task).set_up()[1], world_of(task).space({}), pins, before)


def of_file(engine, folder, parts, home):
    """A small arm of the test's own, and what was noted of it."""
    (folder / "a.urdf").write_text(robot(*parts))
    described = describe(Robot(robot=str(folder / "a.urdf"), tip="tip"))
    scene = Scene(tool=Tool(size=(0.01,) * 3, offset=(0, 0, 0)), table={"height": -5})
    rig = Rig(described.arm, scene, Layout(), np.array(home, float))
    return simulation(engine, rig, Space(arm_parameters(Layout()), 2 * len(home)), {}), described.notes


def drive(running, commands, grip=0):
    """Joint positions after each of the commands."""
    path = []
    for command in commands:
        running.step(np.array([command]), ACTIVE, np.array([grip]))
        path.append(running.q[0].copy())
    return np.array(path)


def follow(engine, world, pins, commands):
    with of_task(engine, world.task, pins) as running:
        return drive(running, commands)


def ramp(rig, velocity, steps=30):
    return rig.home + np.outer(np.arange(1, steps + 1) * CONTROL_PERIOD, velocity)


@pytest.mark.parametrize(
    ("pins", "lag"),
    [
        ({}, 0.06),
        ({"arm.gain": 1.5}, 0.04),
        ({"arm.gain": 0.67}, 0.06 / 0.67),
        ({"arm.delay": 0.003}, 0.063),
        ({"arm.delay": 0.017}, 0.077),
        ({"arm.delay": 0.033}, 0.093),
        ({"arm.delay": 0.08}, 0.14),
        ({"arm.delay": 0.3}, 0.36),
    ],
)
def test_the_servo_trails_a_ramp_by_its_lag_and_delay(engine, world, rig, pins, lag):
    velocity = np.array([-0.5, 0, 0, 0, 0, 0, 0.5])
    commands = ramp(rig, velocity)
    behind = (commands[-1] - follow(engine, world, pins, commands)[-1])[[0, 6]] / velocity[[0, 6]]
    assert behind == pytest.approx([lag, lag], abs=0.001)


@pytest.mark.parametrize(("payload", "gain"), [(0, 1), (1, 1), (0.5, 1), (1, 1.5)])
def test_a_payload_sags_a_millimetre_a_kilogram(engine, world, rig, payload, gain):
    q = follow(engine, world, {"arm.payload": payload, "arm.gain": gain}, [rig.home] * 25)[-1]
    start, end = rig.chain.frames(np.array([rig.home, q]))[:, -1, 2, 3]
    assert start - end == pytest.approx(0.001 * payload / gain, abs=3e-5)


def test_joint_friction_costs_its_torque_over_the_stiffness(engine, world, rig):
    commands = ramp(rig, [-0.5, 0, 0, 0, 0, 0, 0])
    free, dragged = (follow(engine, world, {"arm.friction": share}, commands)[-1, 0] for share in (0, 0.02))
    assert dragged - free == pytest.approx(0.02 * 87 / rig.stiffness[0], rel=0.05)


def test_backlash_is_lost_at_each_reversal(engine):
    world = world_of("track")
    home = np.array(world.home)
    q = follow(engine, world, {"arm.backlash": 0.01}, [home + 0.02] * 25 + [home + 0.012] * 25 + [home] * 25)
    assert q[[24, 49, 74]] - home == pytest.approx(np.outer([0.015, 0.015, 0.005], np.ones(7)), abs=1e-4)


def test_two_kilograms_added_at_run_time_move_as_in_a_fresh_model(engine):
    rig = world_of("track").set_up()[1]
    commands = ramp(rig, [0.5, -0.3, 0, 0.4, 0, 0.5, 0], 15)
    paths = []
    for payload, before in ((2, {"arm.payload": 0}), (2, None), (0, None)):
        with of_task(
            engine, "track", {"arm.payload": payload, "arm.backlash": 0, "arm.delay": 0.02}, before
        ) as running:
            paths.append(drive(running, commands))
    assert paths[0] == pytest.approx(paths[1], abs=1e-9) and np.abs(paths[0] - paths[2]).max() > 2e-3

    # And as in a model that MuJoCo compiles with that mass, which no run-time change has touched.
    spec = build_spec(rig, world_of("track").space({}).pinned(IDEAL | {"arm.delay": 0.02}))
    spec.body("tool").mass, spec.body("tool").inertia = 2, [2 * 0.03**2] * 3
    for hinge in spec.joints:
        hinge.frictionloss = 0
    for servo in spec.actuators:
        servo.biasprm[2] += servo.gainprm[0] * spec.option.timestep / 2
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos, data.act, data.ctrl = rig.home, rig.home, (commands[1] - commands[0]) / CONTROL_PERIOD
    mujoco.mj_step(model, data, round(len(commands) * CONTROL_PERIOD / model.opt.timestep))
    assert paths[0][-1] == pytest.approx(data.qpos, abs=1e-6 if engine == "mujoco" else 3e-4)


def test_a_gain_of_1_1_is_still_that_after_100_resets(engine, rig):
    with of_task(engine, "slide", {"arm.gain": 1.1}) as running:
        draws = world_of("slide").space({}).pinned(IDEAL | {"arm.gain": 1.1}).nominal(1)
        for _ in range(100):
            running.set_draws(draws)
            running.reset(ROW, rig.home)
            running.place_object(ROW, AWAY)
        commands = ramp(rig, [-0.5, 0, 0, 0, 0, 0, 0])
        assert (commands - drive(running, commands))[-1, 0] / -0.5 == pytest.approx(0.06 / 1.1, abs=5e-4)


@pytest.mark.parametrize(
    ("task", "friction"), [("slide", 0.03), ("slide", 0.1), ("push", 0.1), ("push", 0.4), ("pick", 0.1)]
)
def test_an_object_slides_as_far_as_its_friction_says_in_any_direction(engine, task, friction):
    speed = np.sqrt(2 * friction * 9.81 * 0.6)
    with of_task(
        engine, task, {"object.friction": friction} | ({"object.com": 0} if task == "push" else {})
    ) as running:
        start = running.object_pose.copy()
        for bearing in (0, np.pi / 4, 2.0):
            way = np.array([np.cos(bearing), np.sin(bearing), 0])
            running.set_object(ROW, start, speed * way[None])
            drive(running, [running.rig.home] * 60)
            assert running.object_pose[0, :3] - start[0, :3] == pytest.approx(0.6 * way, abs=0.025)


@pytest.mark.parametrize(("size", "before"), [(0.03, 0.05), (0.05, 0.03)])
def test_a_resized_cube_rests_and_is_gripped_at_its_new_size(engine, size, before):
    with of_task(engine, "pick", {"object.size": size}, {"object.size": before}) as running:
        rig = running.rig
        drive(running, [rig.home] * 10)
        assert running.object_pose[0, 2] == pytest.approx(size / 2, abs=5e-4)
        pose = rig.chain.frames(rig.home[None])[:, -1]
        pose[0, 2, 3] = 0.015
        low = rig.chain.solve(rig.home[None], pose)[0]
        running.reset(ROW, low)
        # Off centre, so that only pads that are coupled bring it to the middle.
        running.place_object(ROW, np.array([[0.5, 0.008, 0]]))
        drive(running, [low] * 25, grip=1)
        assert running.opening[0] == pytest.approx(size, abs=1e-3)
        assert running.object_pose[0, 1] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(("com", "before", "topples"), [(0, 0.4, False), (0.4, 0, True)])
def test_a_box_on_its_edge_falls_to_the_side_of_its_centre_of_mass(engine, com, before, topples):
    """It balances at 45 degrees with the mass in its middle, and at 31 with it 40% of the way to the edge."""
    tilt = turned("y", np.radians(38))
    with of_task(engine, "push", {"object.com": com, "object.friction": 0.9}, {"object.com": before}) as running:
        centre = np.array([2, 2, 0]) + tilt @ (-0.04, 0, 0.04)
        running.set_object(ROW, np.array([[*centre, *Rotation.from_matrix(tilt).as_quat()]]))
        drive(running, [running.rig.home] * 40)
        pose = running.object_pose[0]
    assert Rotation.from_quat(pose[3:]).as_rotvec()[1] == pytest.approx(np.pi / 2 * topples, abs=0.02)
    assert pose[[0, 2]] == pytest.approx([2.04 if topples else 1.96, 0.04], abs=0.006)


def test_an_orientation_is_the_same_rotation_inside_the_engine_and_out(engine):
    with of_task(engine, "push", {"object.com": 0.4}) as running:
        running.set_object(ROW, np.array([[2, 2, 1, *Rotation.from_matrix(TILTED).as_quat()]]))
        drive(running, [running.rig.home])
        if engine == "mujoco":
            rotations = running.batch.bind("xmat")
            drive(running, [running.rig.home])
            inside = rotations[0, -1]
        else:
            inside = pybullet.getMatrixFromQuaternion(
                pybullet.getBasePositionAndOrientation(OBJECT, running.worlds[0])[1]
            )
        assert np.reshape(inside, (3, 3)) == pytest.approx(TILTED, abs=1e-6)
        assert Rotation.from_quat(running.object_pose[0, 3:]).as_matrix() == pytest.approx(TILTED, abs=1e-6)
        assert running.object_pose[0, :2] == pytest.approx([2, 2], abs=1e-6)


def test_a_free_pendulum_has_the_period_of_the_files_inertia_and_does_not_slow(engine, tmp_path):
    parts = [link("base"), link("bob", inertial(2, (0.3, 0.25, 0.1), "0 0 -0.5")), link("tip")]
    parts += [joint("j", "base", "bob", axis="0 1 0"), joint("end", "bob", "tip", "fixed", "0.1 0 -0.5")]
    with of_file(engine, tmp_path, parts, [0.1])[0] as running:
        if engine == "mujoco":
            for field in ("actuator_gainprm", "actuator_biasprm", "body_gravcomp"):
                running.batch.expand(field)[:] = 0
            period, swing = CONTROL_PERIOD, drive(running, [[0.1]] * 250)[:, 0]
        else:
            (client,), period, swing = running.worlds, TIMESTEP, []
            pybullet.setJointMotorControl2(ARM, 0, pybullet.VELOCITY_CONTROL, force=0, physicsClientId=client)
            for _ in range(2500):
                pybullet.stepSimulation(client)
                swing.append(pybullet.getJointState(ARM, 0, client)[0])
    crossings = np.flatnonzero(np.diff(np.sign(swing))) * period
    assert 2 * np.diff(crossings).mean() == pytest.approx(
        2 * np.pi * np.sqrt((0.25 + 2 * 0.25) / (2 * 9.81 * 0.5)), rel=0.006
    )
    assert max(swing[-len(swing) // 4 :]) == pytest.approx(0.1, rel=0.01)


def test_a_mimic_joint_declared_before_its_driver_is_coupled_exactly_once(engine, tmp_path):
    mimic = '<mimic joint="drive" multiplier="-1" offset="0.02"/>'
    parts = [
        joint("follow", "a", "b", xyz="0.4 0 0", axis="0 1 0", extra=mimic),
        joint("drive", "rail", "a", axis="0 1 0"),
    ]
    parts += [joint("slide", "base", "rail", "prismatic", ends=(0, 1)), joint("end", "b", "tip", "fixed", "0.3 0 0")]
    parts += [
        link("base"),
        link("tip"),
        *(link(name, inertial(1 + i, xyz="0.1 0 0")) for i, name in enumerate(("rail", "a", "b"))),
    ]
    with of_file(engine, tmp_path, parts, [0.1, 0])[0] as running:
        places = running.batch.bind("xpos") if engine == "mujoco" else None
        q = drive(running, np.linspace([0.1, 0], [0.3, 0.5], 25).tolist() + [[0.3, 0.5]] * 25)[-1]
        tip = places[0, -1] if engine == "mujoco" else pybullet.getLinkState(ARM, 3, 0, 1, running.worlds[0])[4]
        assert running.rig.arm.joint_names == ["slide", "drive"] and q == pytest.approx([0.3, 0.5], abs=1e-4)
        by_hand = (0, 0, 0.3) + turned("y", 0.5) @ (0.4, 0, 0) + turned("y", 0.02) @ (0.3, 0, 0)
        assert np.array(tip) == pytest.approx(by_hand, abs=1e-4)
        assert running.rig.chain.frames(q[None])[0, -1, :, 3] == pytest.approx(by_hand, abs=1e-4)


def test_repaired_links_have_the_same_mass_and_gravity_torque_and_are_named(engine, tmp_path):
    parts = [link("base"), link("bare"), link("odd", inertial(0.5, (3e-4, 1e-4, 1e-4), "0.2 0 0")), link("tip")]
    parts += [joint("a", "base", "bare", axis="0 1 0"), joint("b", "bare", "odd", xyz="0.4 0 0", axis="0 1 0")]
    context, notes = of_file(engine, tmp_path, [*parts, joint("end", "odd", "tip", "fixed", "0.3 0 0")], [0, 0])
    assert any("odd" in note and "no body can have" in note for note in notes)
    assert any("bare" in note and "no mass" in note for note in notes)
    with context as running:
        bare = running.rig.arm.links[0].inertial.mass
        if engine == "mujoco":
            masses, torque = running.batch.model.body_mass[1:3], running.batch.bind("qfrc_bias")
            drive(running, [[0, 0]])
        else:
            masses = [pybullet.getDynamicsInfo(ARM, index, running.worlds[0])[0] for index in range(2)]
            torque = [pybullet.calculateInverseDynamics(ARM, [0, 0], [0, 0], [0, 0], physicsClientId=running.worlds[0])]
        assert 0.1 < bare < 2 and list(masses) == pytest.approx([bare, 0.5])
        assert np.array(torque)[0] == pytest.approx(-9.81 * np.array([bare * 0.2 + 0.5 * 0.6, 0.5 * 0.2]), abs=1e-3)


@pytest.mark.parametrize("task", ["slide", "track", "push", "pick"])
def test_every_parameter_at_each_end_changes_the_trajectory(engine, task):
    world = world_of(task)
    space, commands = world.space({}), []
    with closing(world.make_env(space, 1)) as env:
        env.reset(seed=0)
        start, step = env.plant.engine.object_pose.copy(), env.plant.engine.step
        env.plant.engine.step = lambda *given: commands.append(given) or step(*given)
        while env.live.any() and len(commands) < 85:
            env.step(np.zeros(env.action_space.shape))
    # The same commands on the nominal draw twice, then with each parameter at its low and its high end.
    unit = 0.5 + np.vstack([np.zeros((2, len(space))), np.eye(len(space)) / 2, -np.eye(len(space)) / 2])
    rows, path = np.arange(len(unit)), []
    with closing(make_engine(engine, env.rig, space, len(unit), CONTROL_PERIOD)) as running:
        running.set_draws(space.at(unit))
        running.reset(rows, env.rig.home)
        running.place_object(rows, np.tile([*start[0, :2], 2 * np.arctan2(*start[0, 5:])], (len(unit), 1)))
        for command, _, grip in commands:
            running.step(
                np.tile(command, (len(unit), 1)), rows >= 0, grip if grip is None else np.full(len(unit), grip[0])
            )
            path.append(np.hstack([running.q, running.object_pose]))
    change = np.abs(path - np.array(path)[:, :1]).max((0, 2))
    assert change[1] < 1e-9 and change[2:].min() > 2e-5, change


@pytest.mark.parametrize("task", ["slide", "push"])
def test_a_slot_forgets_its_earlier_draws_and_episodes(engine, task):
    world = world_of(task)
    space = world.space({})

    def last_shot(seeds):
        with closing(world.make_env(space, 2, engine)) as env:
            for seed in seeds:
                env.set_draws(space.sample(np.random.default_rng(seed), 2))
                env.reset(seed=seed)
                while env.live.any():
                    env.step(np.zeros(env.action_space.shape))
            return env.error

    assert np.array_equal(last_shot([1, 2, 3]), last_shot([3]))
