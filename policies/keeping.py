"""Which of its learning an adapter keeps: from an earlier deployment, and from each episode on an arm."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from curriculum.errors import InputError
from curriculum.space import Array
from policies.trial import PENDING, Adapter, Episode

WORSE = 2.0
"""A miss counts against adapting once its error is this many times that of the last hit, or of the best miss since."""


def lasting(state: dict[str, Array]) -> dict[str, Array]:
    return {name: array for name, array in state.items() if not name.startswith(PENDING)}


class Wrapped:
    def __init__(self, inner: Adapter) -> None:
        self.inner = inner

    @property
    def exploring(self) -> bool:
        return self.inner.exploring

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        self.inner.reset(count, demos)

    def act(self, observation: Array, reward: Array, live: Array, deciding: Array) -> Array:
        return self.inner.act(observation, reward, live, deciding)

    def update(self, episodes: Sequence[Episode]) -> None:
        self.inner.update(episodes)

    def settle(self) -> None:
        self.inner.settle()

    def state(self) -> dict[str, Array]:
        return self.inner.state()

    def load_state(self, state: dict[str, Array]) -> None:
        self.inner.load_state(state)


class Adapted(Wrapped):
    """Begins every trial from what one trial has learned."""

    def __init__(self, inner: Adapter, learned: dict[str, Array]) -> None:
        super().__init__(inner)
        inner.reset(1)
        if {k: np.shape(v) for k, v in lasting(inner.state()).items()} != {k: v.shape for k, v in learned.items()}:
            raise InputError("What the policy has learned on an arm does not fit its network. Copy the file again.")
        self._learned = learned

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        super().reset(count, demos)
        # A new demonstration is for a new task.
        if not demos:
            self.load_state(self._learned)


class Keeping(Wrapped):
    """Can go back to the state of its last update."""

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        super().reset(count, demos)
        self.learned = 0
        """The episodes that the present state rests on."""
        self._settled = self.state()

    def forget(self) -> None:
        """Undo all since the last update, such as an episode that a fault cut short."""
        self.load_state(self._settled)


class Frozen(Keeping):
    """Begins every episode from what its file has learned, and never explores."""

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        super().reset(count, demos)
        self.settle()
        self._settled = self.state()

    def update(self, episodes: Sequence[Episode]) -> None:
        self.forget()


class _Mark(NamedTuple):
    """A state to go back to, and the error (m) of the episode that began from it."""

    state: dict[str, Array]
    learned: int
    error: float


class Careful(Keeping):
    """One trial on an arm. It forgets episodes that mislead, and takes back updates that do harm."""

    def __init__(self, inner: Adapter, misleading: Callable[[], str | None], tell: Callable[[str], None]) -> None:
        """`misleading` says why the episode just run is not to be learned from, if it is not."""
        super().__init__(inner)
        self._misleading, self._tell = misleading, tell

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        super().reset(count, demos)
        self._best: _Mark | None = None
        self._held = False

    def update(self, episodes: Sequence[Episode]) -> None:
        hit, error, best = bool(episodes[-1].success[0]), float(episodes[-1].error[0]), self._best
        if reason := self._misleading():
            self._tell(f"This episode is not learned from: {reason}.")
        elif self.exploring:
            self._learn(episodes)
        elif best and not hit and error > WORSE * best.error:
            # Where nothing has changed since, the miss was chance, and the same state simply gets another try.
            if any(not np.array_equal(array, best.state[name]) for name, array in lasting(self._settled).items()):
                self._tell(
                    f"Adapting made it worse, from {best.error * 100:.1f} to {error * 100:.1f} cm. Rolling back."
                )
            self._settled, self.learned, self._best, self._held = best.state, best.learned, None, True
        elif self._settled and not (self._held and hit):
            # A state that was gone back to is kept while it works. If it misses too, the world has changed.
            if best is None or hit or error < best.error:
                self._best = _Mark(self._settled, self.learned, error)
            self._learn(episodes)
        self.forget()

    def _learn(self, episodes: Sequence[Episode]) -> None:
        super().update(episodes)
        self._settled, self.learned, self._held = self.state(), self.learned + 1, False
