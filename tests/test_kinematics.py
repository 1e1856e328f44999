from pathlib import Path

import mujoco
import numpy as np
import pybullet
import pybullet_data
import pytest
from arms import inertial, joint, link, robot
from scipy.spatial.transform import Rotation

from sim.description.loading import describe
from sim.description.settings import Robot
from sim.engines.mujoco_model import build_spec
from sim.kinematics import Chain


def poses(rig, count):
    return np.random.default_rng(0).uniform(rig.arm.limit("lower"), rig.arm.limit("upper"), (count, 7))


def test_the_tip_is_where_pybullet_puts_it_from_the_urdf_itself(rig):
    client = {"physicsClientId": pybullet.connect(pybullet.DIRECT)}
    body = pybullet.loadURDF(str(Path(pybullet_data.getDataPath(), "franka_panda/panda.urdf")), **client)
    for q in poses(rig, 10):
        for index, value in enumerate(q):
            pybullet.resetJointState(body, index, value, **client)
        position, quaternion = pybullet.getLinkState(body, 11, computeForwardKinematics=True, **client)[4:6]
        ours = Chain(rig.arm).frames(q[None])[0, -1]
        assert ours[:, 3] == pytest.approx(position, abs=1e-6)
        assert ours[:, :3] == pytest.approx(Rotation.from_quat(quaternion).as_matrix(), abs=1e-6)
    pybullet.disconnect(**client)


def test_the_panda_has_its_published_limits_and_mass(rig):
    assert rig.arm.limit("upper")[[0, 3]].tolist() == [2.8973, -0.0698]
    assert rig.arm.limit("velocity").tolist() == [2.175] * 4 + [2.61] * 3
    assert sum(part.inertial.mass for part in rig.arm.links) == pytest.approx(14.5, abs=0.01)


def test_any_axis_behind_a_rotated_mount_matches_a_hand_calculation(tmp_path):
    parts = [link("base"), link("mount"), link("tip"), link("arm", inertial(2, xyz="0.5 0 0"))]
    parts += [joint("end", "arm", "tip", "fixed", "1 0 0"), joint("pitch", "mount", "arm", "continuous", axis="0 -1 0")]
    (tmp_path / "a.urdf").write_text(
        robot(*parts, joint("bolt", "base", "mount", "fixed", "0 0 2", f"0 0 {np.pi / 2}"))
    )
    chain, q = Chain(describe(Robot(robot=str(tmp_path / "a.urdf"))).arm), np.array([[np.pi / 6]])
    assert chain.frames(q)[0, -1, :, 3] == pytest.approx([0, np.sqrt(3) / 2, 2.5])
    assert chain.gravity_torque(q)[0, 0] == pytest.approx(2 * 9.81 * 0.5 * np.sqrt(3) / 2)


def test_gravity_torque_and_the_mass_matrix_match_mujoco(world, rig):
    spec = build_spec(rig, world.space({}))
    spec.body("tool").mass, spec.body("tool").inertia = 1e-12, [1e-14] * 3
    model = spec.compile()
    data, column = mujoco.MjData(model), np.empty(model.nv)
    for q in poses(rig, 5):
        data.qpos[:7] = q
        mujoco.mj_forward(model, data)
        mujoco.mj_mulM(model, data, column, np.r_[q, [0] * 6])
        assert rig.chain.gravity_torque(q[None])[0] == pytest.approx(data.qfrc_gravcomp[:7], abs=1e-9)
        assert rig.chain.mass_matrix(q) @ q == pytest.approx(column[:7], abs=1e-6)


def test_one_control_step_of_ik_reaches_a_nearby_pose(rig):
    goal = rig.chain.frames(rig.home + np.random.default_rng(0).uniform(-0.06, 0.06, (50, 7)))[:, -1].copy()
    out, active = np.zeros((50, 7)), np.arange(50) > 0
    rig.chain.toward(np.tile(rig.home, (50, 1)), goal, active, out, rig.home)
    assert np.abs(rig.chain.frames(out)[1:, -1] - goal[1:]).max() < 2e-4
    assert not out[0].any()


def test_a_leaning_tool_keeps_its_position_where_it_cannot_keep_its_orientation(rig):
    pose = rig.chain.frames(rig.home[None])[:, -1]
    pose[0, :, 3] = 0.85, 0, 0.3
    firm, leaning = (rig.chain.misses(rig.chain.solve(rig.home[None], pose, lean=lean), pose) for lean in (0, 0.3))
    assert firm[0][0] > 0.01 and leaning[0][0] < 5e-4 and leaning[1][0] > 0.3
