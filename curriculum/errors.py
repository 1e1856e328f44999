"""The errors that reach users, each as one message."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class Unfit(InputError):
    """A task is beyond an arm."""


class RobotFault(RuntimeError):
    """The arm could not be reached, or had to be stopped."""


def choose(kind: str, name: str, options: Mapping[str, T], also: str = "") -> T:
    """Look up a user's choice, listing the valid names on a miss."""
    if name not in options:
        known = ", ".join([*options, also] if also else options) or "(there are none)"
        raise InputError(f"Unknown {kind} {name!r}. Use one of: {known}.")
    return options[name]


def at_least(name: str, value: int, minimum: int) -> None:
    if value < minimum:
        raise InputError(f"{name} is {value}. Give {minimum} or more.")
