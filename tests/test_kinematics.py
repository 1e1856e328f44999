from pathlib import Path

import mujoco
import numpy as np
import pybullet
import pybullet_data
import pytest
from scipy.spatial.transform import Rotation

from curriculum.errors import InputError
from sim.engines.mujoco_model import build_model
from sim.kinematics import Chain
from sim.urdf import load_urdf

TILTED = """<robot name="tilted">
  <link name="base"/><link name="mount"/><link name="tip"/>
  <link name="arm"><inertial><origin xyz="0.5 0 0"/><mass value="2"/>
    <inertia ixx="0.1" iyy="0.1" izz="0.1"/></inertial></link>
  <joint name="end" type="fixed"><parent link="arm"/><child link="tip"/><origin xyz="1 0 0"/></joint>
  <joint name="pitch" type="continuous"><parent link="mount"/><child link="arm"/><axis xyz="0 -1 0"/>
    <limit effort="10" velocity="1"/></joint>
  <joint name="bolt" type="fixed"><parent link="base"/><child link="mount"/>
    <origin xyz="0 0 2" rpy="0 0 1.5707963267948966"/></joint>
</robot>"""


def poses(rig, count):
    return np.random.default_rng(0).uniform(rig.arm.limit("lower"), rig.arm.limit("upper"), (count, 7))


def test_the_tip_is_where_pybullet_puts_it_from_the_urdf_itself(rig):
    client = {"physicsClientId": pybullet.connect(pybullet.DIRECT)}
    robot = pybullet.loadURDF(str(Path(pybullet_data.getDataPath(), "franka_panda/panda.urdf")), **client)
    for q in poses(rig, 10):
        for joint, value in enumerate(q):
            pybullet.resetJointState(robot, joint, value, **client)
        position, quaternion = pybullet.getLinkState(robot, 11, computeForwardKinematics=True, **client)[4:6]
        ours = Chain(rig.arm, (0, 0, 0)).frames(q[None])[0, -1]
        assert ours[:, 3] == pytest.approx(position, abs=1e-6)
        assert ours[:, :3] == pytest.approx(Rotation.from_quat(quaternion).as_matrix(), abs=1e-6)
    pybullet.disconnect(**client)


def test_the_panda_has_its_published_limits_and_mass(rig):
    assert rig.arm.limit("upper")[[0, 3]].tolist() == [2.8973, -0.0698]
    assert rig.arm.limit("velocity").tolist() == [2.175] * 4 + [2.61] * 3
    assert sum(joint.inertial.mass for joint in rig.arm.joints) == pytest.approx(14.5, abs=0.01)


def test_any_axis_behind_a_rotated_mount_matches_a_hand_calculation(tmp_path):
    (tmp_path / "arm.urdf").write_text(TILTED)
    chain = Chain(load_urdf(tmp_path / "arm.urdf", "tip", [1], [0], {}), (0, 0, 0))
    q = np.array([[np.pi / 6]])
    assert chain.frames(q)[0, -1, :, 3] == pytest.approx([0, np.sqrt(3) / 2, 2.5])
    assert chain.gravity_torque(q)[0, 0] == pytest.approx(2 * 9.81 * 0.5 * np.sqrt(3) / 2)


def test_gravity_torque_matches_mujoco(rig):
    model = build_model(rig, 0)
    data = mujoco.MjData(model)
    for q in poses(rig, 5):
        data.qpos[:7] = q
        mujoco.mj_forward(model, data)
        assert rig.chain.gravity_torque(q[None])[0] == pytest.approx(data.qfrc_gravcomp[:7], abs=1e-9)


def test_one_control_step_of_ik_reaches_a_nearby_pose(rig):
    goal = rig.chain.frames(rig.home + np.random.default_rng(0).uniform(-0.06, 0.06, (50, 7)))[:, -1].copy()
    out, active = np.zeros((50, 7)), np.arange(50) > 0
    rig.chain.toward(np.tile(rig.home, (50, 1)), goal, active, out)
    assert np.abs(rig.chain.frames(out)[1:, -1] - goal[1:]).max() < 2e-4
    assert not out[0].any()


def test_a_pose_out_of_reach_is_refused(rig):
    with pytest.raises(InputError, match="cannot reach"):
        rig.chain.solve(rig.home, np.column_stack([np.eye(3), (2, 0, 0)]))
