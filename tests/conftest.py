import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from robot_bridge.processes import confined_environment, ros_problem
from sim.world import World

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Before any node can start: nothing that a test runs may reach a network.
_confined = confined_environment()
for _name in os.environ.keys() - _confined.keys():
    del os.environ[_name]
os.environ.update(_confined)

ROOT = Path(__file__).parents[1]
POLICY = ROOT / "tests" / "data" / "slide-v1.safetensors"
"""The result of the default training, in format version 1."""
SEALEGS = [sys.executable, "-m", "sealegs"]


def run_cli(*arguments, **options):
    command = [*SEALEGS, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, stdin=subprocess.DEVNULL, **options)


@pytest.fixture(scope="session")
def world():
    return World.create("slide")


@pytest.fixture(scope="session")
def rig(world):
    return world.set_up()[1]


@pytest.fixture(scope="session")
def ros():
    if problem := ros_problem():
        (pytest.fail if os.environ.get("SEALEGS_REQUIRE_ROS") else pytest.skip)(f"ROS 2 is not available: {problem}")
