"""What an arm task must define."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from curriculum.space import Array, Parameter
from sim.scene import Scene


@dataclass(frozen=True)
class Measured:
    """N readings in the task's terms: metres, root frame."""

    live: Array
    """(N,) the rows in play. What a task returns for the others is not used."""
    step: Array
    """(N,) control steps since the episode began."""
    tool: Array
    """(N, 3, 4) pose, from the encoders."""
    object_pose: Array
    """(N, 7) position, then a quaternion x, y, z, w."""


@dataclass(frozen=True)
class Verdict:
    """Each (N,). Success and error (m) count only where the episode is over."""

    reward: Array
    over: Array
    success: Array
    error: Array


class Task(ABC):
    revision: ClassVar[int]
    """Raised with any change that would make a stored policy act differently."""
    parameters: ClassVar[tuple[Parameter, ...]]
    """Besides the arm's."""
    action_size: ClassVar[int]
    observation_size: ClassVar[int]
    exploration: ClassVar[float]
    notes: ClassVar[np.dtype[Any]]
    """The record that the task keeps on each running episode, with its `goal`. Methods update it in place."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    @abstractmethod
    def start_pose(self) -> Array:
        """(3, 4): where the tool waits."""

    @abstractmethod
    def object_region(self) -> Array:
        """(2, 3): the low and high corner of the box in which the object's centre starts."""

    def place_object(self, rng: np.random.Generator, count: int) -> Array:
        """(count, 3) start positions."""
        low, high = self.object_region()
        return rng.uniform(low, high, (count, 3))

    @abstractmethod
    def begin(self, object_pose: Array, rng: np.random.Generator) -> Array:
        """The notes (M,) of new episodes, given where their objects (M, 7) lie."""

    def deciding(self, step: Array) -> Array:
        """(N,): where the next action has an effect."""
        return np.ones(len(step), bool)

    @abstractmethod
    def control(self, notes: Array, now: Measured, action: Array) -> tuple[Array, Array]:
        """Tool poses (N, 3, 4) for action (N, A) in -1..1, and (N,) where they apply; the rest hold still."""

    @abstractmethod
    def judge(self, notes: Array, now: Measured) -> Verdict:
        """Called once after every step."""

    @abstractmethod
    def observe(self, notes: Array, now: Measured) -> Array:
        """(N, D) float32."""
