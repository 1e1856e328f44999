"""The boxes and their distances, against PyBullet's closest points on the real meshes."""

from itertools import combinations

import numpy as np
import pybullet
import pytest
from arms import ARMS, BULLET, maker
from scipy.spatial.transform import Rotation

from sim.arm import Box
from sim.clearance import CLEARANCE, Clearance
from sim.description.loading import describe
from sim.description.settings import Robot
from sim.scene import Scene, Tool

SPECK = Tool(size=(0.002,) * 3, offset=(0, 0, 0))
CRATE = Box(centre=(0.4, 0.2, 0.4), size=(0.2, 0.4, 0.1), rpy=(0.3, -0.5, 1.1))


@pytest.mark.parametrize(
    "path",
    [BULLET / "franka_panda/panda.urdf", ARMS["iiwa"]["robot"], BULLET / "xarm/xarm6_robot.urdf"],
    ids=["panda", "iiwa", "xarm"],
)
def test_no_pose_that_counts_as_clear_touches_and_most_that_are_clear_count(path):
    arm = describe(Robot(robot=str(path))).arm
    clearance = Clearance(arm, Scene(tool=SPECK, keep_out=(CRATE,), table={"height": -0.01}))
    client = {"physicsClientId": pybullet.connect(pybullet.DIRECT)}
    body = pybullet.loadURDF(str(path), useFixedBase=True, **client)
    crate = pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=np.divide(CRATE.size, 2), **client)
    turn = Rotation.from_matrix(CRATE.matrix()[:3, :3]).as_quat()
    others = [
        pybullet.createMultiBody(0, crate, -1, CRATE.centre, turn, **client),
        pybullet.createMultiBody(
            0, pybullet.createCollisionShape(pybullet.GEOM_PLANE, **client), -1, (0, 0, -0.01), **client
        ),
    ]
    rows = [pybullet.getJointInfo(body, index, **client) for index in range(pybullet.getNumJoints(body, **client))]
    joints = [row[0] for row in rows if row[1].decode() in arm.joint_names]
    rank = {link: sum(joint <= link for joint in joints) for link in range(-1, len(rows))}
    pairs = [(a, b) for a, b in combinations(rank, 2) if rank[b] - rank[a] > 1]
    if "iiwa" in arm.name:
        # The flange turns inside a hollow of link 5, which a convex hull fills.
        pairs.remove((4, 6))

    poses = np.random.default_rng(1).uniform(arm.limit("lower"), arm.limit("upper"), (400, len(joints)))
    real = []
    for q in poses:
        for joint, value in zip(joints, q, strict=True):
            pybullet.resetJointState(body, joint, value, **client)
        near = [
            point
            for other in others
            for point in pybullet.getClosestPoints(body, other, 0.05, **client)
            if rank[point[3]]
        ]
        near += [point for a, b in pairs for point in pybullet.getClosestPoints(body, body, 0.05, a, b, **client)]
        real.append(min((point[8] for point in near), default=0.05))
    pybullet.disconnect(**client)
    real, clear = np.array(real), clearance.gaps(poses).min(1) >= 0
    # PyBullet swells a mesh by a millimetre, and takes its convex hull.
    assert (real < -CLEARANCE).sum() > 40 and real[clear].min() > -CLEARANCE
    assert clear[real > 0.01].mean() > 0.7


def test_a_ur5e_may_pan_all_the_way_round_and_may_not_fold_into_itself():
    arm = describe(Robot(**maker("ur5e"))).arm
    clearance, turn = Clearance(arm, Scene(tool=SPECK)), np.linspace(-np.pi, np.pi, 50)
    for lift in (-0.8, -1.57, -2.2):
        poses = np.column_stack([turn, np.full(50, lift), np.full(50, 1.0), np.full((50, 2), -1.57), turn])
        assert clearance.conflict(poses) is None
    assert "would touch" in clearance.conflict(np.array([[0, -1.57, 3.1, 0, 0, 0]]))
