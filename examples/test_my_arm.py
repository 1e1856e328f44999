"""Tests of your own on an arm: pytest examples/test_my_arm.py --sealegs-run=runs/track --sealegs-simulate"""

import pytest

import sealegs


def test_the_base_returns_to_the_same_place(robot: sealegs.Session) -> None:
    start, seen = robot.joints, []
    for _ in range(2):
        robot.move([start[0] + 0.05, *start[1:]])
        seen.append(robot.joints[0])
        robot.move(start)
    assert seen[1] == pytest.approx(seen[0], abs=0.002)


def test_a_lost_state_latches_a_fault(robot: sealegs.Session, simulated_arm: sealegs.SimulatedArm) -> None:
    simulated_arm.inject(silent=True)
    with pytest.raises(sealegs.RobotFault, match="stale"):
        robot.episode()
    simulated_arm.inject(silent=False)
    assert robot.state == "stopped"
    robot.reset()
