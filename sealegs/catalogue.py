"""The names that commands accept."""

from curriculum.registry import CURRICULA
from policies.learners import LEARNERS
from robot_bridge.profile import PROFILES
from sim.defaults import TASKS


def available() -> dict[str, list[str]]:
    """The built-in algorithms, tasks, curricula and robot profiles."""
    return {"algos": [*LEARNERS], "tasks": [*TASKS], "curricula": [*CURRICULA], "profiles": [*PROFILES]}
