from functools import cache
from itertools import product

import numpy as np
import pytest
from conftest import make_world
from hypothesis import given
from hypothesis import strategies as st

from sim.arm import Box
from sim.clearance import Clearance
from sim.limiter import Limiter
from sim.rig import CONTROL_PERIOD
from sim.scene import Scene, Tool, Workspace

ONE = np.ones(1, bool)
PADDLE = Tool(size=(0.08, 0.02, 0.02), offset=(0, 0, 0.04))
BOXED = Scene(tool=PADDLE, workspace=Workspace(low=(0.2, -0.5, -1), high=(0.75, 0.3, 0.6)))
OPEN = Scene(tool=PADDLE, table={"height": -5})
WALL = Box(centre=(0.6, 0.1, 0.05), size=(0.5, 0.001, 0.1))


@cache
def clearance(scene):
    return Clearance(make_world("slide").arm, scene)


def stream(rig, scene, targets, rate=10):
    """Commands (T * rate, J) at `rate` a control period."""
    limiter = Limiter(rig.arm, clearance(scene), CONTROL_PERIOD, 1)
    limiter.reset(np.array([0]), rig.home)
    commands = [rig.home, rig.home]
    for target in targets:
        limiter.step(np.array([target], float), ONE)
        commands += [limiter.command(tick / rate)[0] for tick in range(1, rate + 1)]
    return np.array(commands)


values = st.floats(-4, 4) | st.sampled_from([1e300, -1e300, 1.7e308, -1.7e308])
bad = st.sampled_from([[np.nan] * 7, [0] * 6 + [np.inf]])
held_targets = st.lists(st.tuples(st.lists(values, min_size=7, max_size=7) | bad, st.integers(1, 60)), max_size=8)


@pytest.mark.parametrize("scene", [OPEN, Scene(tool=PADDLE, keep_out=(WALL,)), BOXED], ids=["open", "wall", "box"])
@given(held_targets)
def test_no_targets_can_break_a_limit(rig, scene, held):
    commands = stream(rig, scene, [target for target, steps in held for _ in range(steps)])
    arm, tick = rig.arm, CONTROL_PERIOD / 10
    assert (commands >= arm.limit("lower") - 1e-9).all() and (commands <= arm.limit("upper") + 1e-9).all()
    assert (np.abs(np.diff(commands, axis=0)) / tick <= arm.limit("velocity") + 1e-6).all()
    assert (np.abs(np.diff(commands, 2, axis=0)) / tick**2 <= arm.limit("acceleration") + 1e-6).all()
    corners = np.array([(*corner, 1) for corner in product((-0.04, 0.04), (-0.01, 0.01), (-0.01, 0.01))])
    points = corners @ rig.chain.frames(commands)[:, -1].swapaxes(1, 2)
    assert (points[..., 2] >= scene.table.height).all()
    assert (points >= scene.workspace.low).all() and (points <= scene.workspace.high).all()
    # Between its waypoints a command may use up the clearance, but no more.
    assert clearance(scene).gaps(commands).min() > -0.003


@pytest.mark.parametrize("place", np.linspace(0.1, 0.18, 5))
def test_a_fast_tool_does_not_jump_a_thin_wall(rig, place):
    wall = Box(centre=(0.6, place, 0.015), size=(0.8, 0.001, 0.03))
    commands = stream(rig, Scene(tool=PADDLE, keep_out=(wall,)), [rig.home + np.eye(7)[0] * 2] * 40)
    assert place - 0.08 < rig.chain.frames(commands)[:, -1, 1, 3].max() < place - 0.01


def test_an_arm_that_starts_too_close_may_leave_but_go_no_closer(rig):
    scene, shoulder = Scene(tool=PADDLE, table={"height": 0.009}), np.eye(7)[1] * 0.1
    assert np.array_equal(stream(rig, scene, [rig.home + shoulder] * 20)[-1], rig.home)
    assert stream(rig, scene, [rig.home - shoulder] * 20)[-1] == pytest.approx(rig.home - shoulder)


def test_a_feasible_path_passes_unchanged(rig):
    path = rig.home + 0.4 * (1 - np.cos(3 * CONTROL_PERIOD * np.arange(1, 80)))[:, None]
    assert stream(rig, OPEN, path, rate=1)[3:] == pytest.approx((path[1:] + path[:-1]) / 2, abs=1e-12)


def test_a_far_target_is_reached_without_overshoot(rig):
    commands = stream(rig, OPEN, [rig.home + 0.8] * 25)
    assert commands[-1] == pytest.approx(rig.home + 0.8, abs=1e-12)
    assert (np.diff(commands, axis=0) >= -1e-12).all()


def test_nan_brakes_to_rest(rig):
    commands = stream(rig, OPEN, [rig.home + 1] * 6 + [[np.nan] * 7] * 10)
    assert np.abs(commands[61] - commands[60]).max() > 0.005
    assert (commands[-15:] == commands[-1]).all()
