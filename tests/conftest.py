import functools
import itertools
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import sealegs
from curriculum.settings import parse
from robot_bridge.processes import confined_environment, ros_problem
from sealegs.cli import main
from sim.world import World, WorldSettings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Before any node can start: nothing that a test runs may reach a network.
_confined = confined_environment()
for _name in os.environ.keys() - _confined.keys():
    del os.environ[_name]
os.environ.update(_confined)
# Workers inherit the first process's choice, and each takes twelve domains from there.
_first = int(os.environ.setdefault("SEALEGS_TEST_DOMAIN", _confined["ROS_DOMAIN_ID"]))
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_domains = itertools.cycle(1 + (_first + 12 * _worker + turn) % 100 for turn in range(12))

ROOT = Path(__file__).parents[1]
POLICY = ROOT / "tests" / "data" / "slide-v1.safetensors"
"""The result of the default training, in format version 1."""
PICKER = POLICY.with_name("pick-rcan-v1.safetensors")
"""The same, of `pick` with `--vision rcan`."""
LONGEST = (
    "TestEndurance",
    "TestOneConnection",
    "TestRehearsals",
    "TestSimulatedCamera",
    "TestSoundArm",
    "TestFaults",
    "TestMotion",
)
SEALEGS = [sys.executable, "-m", "sealegs"]


def run_cli(*arguments, **options):
    command = [*SEALEGS, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, stdin=subprocess.DEVNULL, **options)


def make_world(task, **settings):
    return World.create(parse(WorldSettings, {"task": task, **settings}, ""))


def play(env, action=None, seed=0):
    """One episode. Returns each step's observation, and the last info."""
    observations = [env.reset(seed=seed)[0]]
    while env.live.any():
        observation, _, _, _, info = env.step(
            action(len(observations) - 1) if action else np.zeros(env.action_space.shape)
        )
        observations.append(observation)
    return np.array(observations), info


def assert_refused(result, *words):
    status, out, err = result
    lines = [line for line in err.splitlines() if not line.startswith("Note: ")]
    assert (status, out, len(lines)) == (2, "", 1), err
    assert all(word in lines[0] for word in words), err
    assert not Path("run").exists()


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs a command line in process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(line):
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        status = main([str(POLICY) if word == "POLICY" else word for word in shlex.split(line)])
        for number, handler in handlers.items():
            signal.signal(number, handler)
        return status, *capfd.readouterr()

    return call


@pytest.fixture(scope="session")
def world():
    return make_world("slide")


@pytest.fixture(scope="session")
def rig(world):
    return world.set_up()[1]


@pytest.fixture(scope="class")
def ros():
    """A domain of its own, for a class of tests or for one test that is in none."""
    if problem := ros_problem():
        (pytest.fail if os.environ.get("SEALEGS_REQUIRE_ROS") else pytest.skip)(f"ROS 2 is not available: {problem}")
    os.environ["ROS_DOMAIN_ID"] = str(next(_domains))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "ros" in item.fixturenames:
            item.add_marker("real_time")
    # The longest first, so that no worker is left alone with one at the end.
    items.sort(key=lambda item: item.cls is None or item.cls.__name__ not in LONGEST)


@pytest.fixture
def slide(tmp_path):
    """A copy of the trained policy, since a deployment leaves files beside it."""
    return Path(shutil.copy(POLICY, tmp_path / "slide.safetensors"))


@pytest.fixture(scope="session")
def untrained(tmp_path_factory):
    """Makes a run whose policy is its task's nominal controller."""

    @functools.cache
    def make(task, own_arm=False):
        from arms import write_arm

        folder = tmp_path_factory.mktemp(task)
        arm = {"robot": write_arm(folder)} if own_arm else {}
        config = {"episodes": 2, "slots": 1}
        return sealegs.train(folder / "run", task=task, steps=0, config=config, quiet=True, **arm).run

    return make
