"""Gives a user's own tests the fixtures `robot` and `simulated_arm`."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

import sealegs

if TYPE_CHECKING:
    from sealegs import Session, SimulatedArm


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("sealegs", "tests on a robot arm")
    group.addoption("--sealegs-run", metavar="RUN", help="a run folder or a policy file")
    group.addoption("--sealegs-profile", metavar="P", default="sim", help="a profile's name or file (default: sim)")
    group.addoption("--sealegs-sim", action="store_true", help="aim at the arm of `sealegs simulate`")
    group.addoption("--sealegs-simulate", action="store_true", help="start a simulated arm, and aim at it")
    group.addoption("--sealegs-speed", type=float, metavar="F", help="a share of full speed")
    group.addoption("--sealegs-task", metavar="T", help="a task of your own, named again")
    group.addoption("--sealegs-yes", action="store_true", help="move the arm without asking")


@pytest.fixture(scope="session")
def sealegs_rig(pytestconfig: pytest.Config) -> Iterator[tuple["Session", "SimulatedArm | None"]]:
    """One connection for all tests, so that the operator confirms once."""
    option = pytestconfig.option
    if option.sealegs_run is None:
        pytest.skip("This test needs an arm. Give --sealegs-run.")
    shared = {"profile": option.sealegs_profile, "task": option.sealegs_task}
    sim, capture = option.sealegs_sim or option.sealegs_simulate, pytestconfig.pluginmanager.getplugin("capturemanager")
    with ExitStack() as stack:
        problem = None
        if capture:
            capture.suspend_global_capture(in_=True)
        try:
            arm = (
                stack.enter_context(sealegs.simulate(option.sealegs_run, **shared)) if option.sealegs_simulate else None
            )
            yes = option.sealegs_yes or option.sealegs_simulate
            connection = sealegs.connect(option.sealegs_run, sim=sim, speed=option.sealegs_speed, yes=yes, **shared)
            session = stack.enter_context(connection)
        except (sealegs.InputError, sealegs.RobotFault) as error:
            problem = str(error).replace("--yes or --enable-service", "--sealegs-yes")
        finally:
            if capture:
                capture.resume_global_capture()
        if problem:
            # In a fixture, this is an error and not a failed test.
            pytest.fail(problem, pytrace=False)
        yield session, arm


@pytest.fixture
def robot(sealegs_rig: tuple["Session", "SimulatedArm | None"]) -> "Session":
    """The arm, checked, enabled and holding still. A fault that an earlier test left latched is an error."""
    if fault := sealegs_rig[0].fault:
        pytest.fail(f"The arm's fault is still latched: {fault} A test that stops it calls `reset`.", pytrace=False)
    return sealegs_rig[0]


@pytest.fixture
def simulated_arm(sealegs_rig: tuple["Session", "SimulatedArm | None"]) -> "SimulatedArm":
    """For injecting faults."""
    if sealegs_rig[1] is None:
        pytest.skip("This test injects faults. Give --sealegs-simulate.")
    return sealegs_rig[1]
