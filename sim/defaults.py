"""Each built-in task, with its defaults for training."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sim.envs.bandit import Bandit, Informative
from sim.envs.chain import Chain
from sim.envs.cheetah import CheetahDirection, CheetahVelocity
from sim.envs.coinrun import CoinRun
from sim.envs.pointing import Pointing
from sim.envs.points import Corners, Heading, Maze, Navigation, Room, Semicircle
from sim.tasks.base import Task
from sim.tasks.pick import Pick
from sim.tasks.push import Push
from sim.tasks.slide import Slide
from sim.tasks.track import Track


@dataclass(frozen=True)
class Entry:
    algo: str
    episodes: int
    slots: int
    steps: int
    arm_task: type[Task] | None = None
    env: type[Bandit | Chain | CheetahDirection | CoinRun | Informative | Navigation | Pointing] = Bandit
    """For a task without an arm."""
    curriculum: str | None = None
    """Where the usual one would mislead. On `pointing`, a narrow range makes the demonstration needless."""
    tuned: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """What differs for a learner, by its name or its family's, as keys of a config."""
    protocol: tuple[int, int] | None = None
    """The episodes a trial and the trials of a published evaluation."""


def _keys(**keys: Any) -> dict[str, Any]:
    """As a config has them."""
    outer = {name: keys.pop(name) for name in ("episodes", "slots", "steps") if name in keys}
    return outer | {"learner": keys}


def _wanders(**keys: Any) -> dict[str, Any]:
    usual = {"rollouts": 20, "mirrored": False, "spread": 0.6, "shrink": 0.8, "earlier": 1.0}
    return _keys(episodes=61, rate_learning_rate=0.02, **usual | keys)


_SLIDE = {"gradient": _keys(slots=512, noise_floor=0.1), "off-policy": _keys(slots=64, episodes=4, steps=2_000_000)}
_NAVIGATION = {
    "gradient": _wanders(learning_rate=0.005, spread_learning_rate=0.003),
    "off-policy": _keys(learning_rate=0.004),
    "mql": _keys(
        episodes=2, steps=350_000, updates=100, noise=1.5, dither=0.2, identify=2, context=32, history=6, discount=0.6
    ),
    "pearl": _keys(
        steps=350_000,
        updates=150,
        dither=0.3,
        identify=3,
        capacity=200_000,
        context=2,
        context_moves=64,
        discount=0.5,
        kl_weight=3e-4,
        entropy=0.005,
    ),
}
_CORNERS = {"gradient": _wanders(spread=0.8, earlier=0, learning_rate=0.001, spread_learning_rate=0.01)}
_SEMICIRCLE = {
    "gradient": _wanders(spread=1.3, shrink=0.55, earlier=0.3, learning_rate=0.01, discount=0.9),
    "off-policy": _keys(slots=32, episodes=5, steps=400_000, noise=2, learning_rate=0.003),
    "pearl": _keys(context=2, context_moves=64, kl_weight=0.015, dither=0.2, discount=0.9),
}
_HEADING = {
    "off-policy": _keys(slots=32, steps=40_000, updates=60),
    "mql": _keys(dither=0.7, new_updates=30, old_updates=90, adapt_rate=0.002, proximal=0.001),
}
_INFORMATIVE = {"lstm-a2c": _keys(slots=512, entropy=0.4, trace=1.0, learning_rate=0.004)}
_CHEETAH = {
    "gradient": _wanders(slots=200, width=64, spread=0.7, shrink=0.9, learning_rate=0.003, spread_learning_rate=0.003),
    "off-policy": _keys(width=128, learning_rate=0.001, noise=0.5, capacity=400_000),
}
_META_WORLD = {
    "gradient": _keys(slots=20, episodes=11, rollouts=10, width=64),
    "off-policy": _keys(width=128, updates=400, noise=1.5, dither=0.3, identify=2, discount=0.8, capacity=200_000),
    "mql": _keys(context=32, history=8, new_updates=0, old_updates=0),
}

TASKS = {
    "slide": Entry("guided", episodes=3, slots=256, steps=7_000_000, arm_task=Slide, tuned=_SLIDE),
    "track": Entry("guided", episodes=3, slots=128, steps=4_000_000, arm_task=Track),
    "push": Entry("guided", episodes=3, slots=128, steps=3_000_000, arm_task=Push),
    "pick": Entry("guided", episodes=3, slots=128, steps=3_000_000, arm_task=Pick),
    "bandit": Entry("rl2", 10, 1024, 4_000_000),
    "informative": Entry("lstm-a2c", 1, 512, 2_000_000, env=Informative, curriculum="uniform", tuned=_INFORMATIVE),
    "chain": Entry("nec", 3, 64, 50_000, env=Chain, curriculum="uniform"),
    "pointing": Entry("mil", 1, 128, 400_000, env=Pointing, curriculum="uniform"),
    "navigation": Entry("maml", 4, 400, 10_000_000, env=Navigation, tuned=_NAVIGATION),
    "corners": Entry("promp", 4, 200, 2_500_000, env=Corners, tuned=_CORNERS),
    "semicircle": Entry("maesn", 4, 200, 5_000_000, env=Semicircle, tuned=_SEMICIRCLE),
    "heading": Entry("epg", 2, 512, 3_000_000, env=Heading, curriculum="uniform", tuned=_HEADING),
    "room": Entry("carml", 2, 128, 3_000_000, env=Room, curriculum="uniform"),
    "maze": Entry("pemirl", 1, 256, 2_000_000, env=Maze, curriculum="uniform", tuned={"pemirl": _keys(practice=10**6)}),
    "cheetah-direction": Entry("pearl", 2, 16, 5_000_000, env=CheetahDirection, curriculum="uniform", tuned=_CHEETAH),
    "cheetah-velocity": Entry("pearl", 2, 16, 5_000_000, env=CheetahVelocity, curriculum="uniform", tuned=_CHEETAH),
    "coinrun": Entry("rl2", 2, 8, 25_000_000, env=CoinRun, curriculum="uniform"),
    "ml10": Entry("mql", 2, 10, 20_000_000, curriculum="uniform", tuned=_META_WORLD, protocol=(13, 200)),
    "ml45": Entry("mql", 2, 10, 90_000_000, curriculum="uniform", tuned=_META_WORLD, protocol=(13, 200)),
}
ML1_ENTRY = Entry("mql", 2, 8, 2_000_000, curriculum="uniform", tuned=_META_WORLD, protocol=(13, 40))
GYM_ENTRY = Entry("rl2", episodes=2, slots=16, steps=500_000)
OWN_ENTRY = Entry("guided", episodes=3, slots=128, steps=3_000_000)
