"""A hand-written rival for `slide`: the same swing, with its speed rescaled after every shot.

It assumes travel = carry + k * speed^power, finds k from the shots so far, and corrects its aim too.
Run this file to tune its three constants in MuJoCo, as the learners are trained there.
"""

from collections.abc import Sequence
from contextlib import closing

import numpy as np
from scipy.optimize import minimize

from curriculum.space import Array
from policies.trial import Episode, run_trial
from sim.tasks.slide import AIM_SPAN, SPEED_SPAN, nominal_speed
from sim.world import World, WorldSettings


class ScriptedRule:
    def __init__(self, carry: float = 0.173, power: float = 1.81, newest: float = 0.724) -> None:
        """`carry` in metres; `newest` is the weight of the last shot against those before it."""
        self._carry, self._power, self._newest = carry, power, newest

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        self._belief: dict[str, Array] = {}

    def act(self, observation: Array, reward: Array, live: Array, deciding: Array) -> Array:
        if not (self._belief and deciding.any()):
            return np.zeros((len(observation), 2))
        distance = np.hypot(observation[:, 0], observation[:, 1])
        log_speed = (np.log(distance - self._carry) - self._belief["log_k"]) / self._power
        faster = log_speed - np.log(nominal_speed(distance))
        return np.column_stack([faster / SPEED_SPAN, -self._belief["veer"] / AIM_SPAN])

    def update(self, episodes: Sequence[Episode]) -> None:
        end = episodes[-1].final_observation
        side, ahead, log_speed, heading = end[:, 2], end[:, 3], end[:, 10], end[:, 11]
        slid = np.maximum(np.hypot(side, ahead) - self._carry, 0.02)
        seen = {"log_k": np.log(slid) - self._power * log_speed, "veer": np.arctan2(-side, ahead) - heading}
        self._belief = {
            name: self._newest * value + (1 - self._newest) * self._belief.get(name, value)
            for name, value in seen.items()
        }

    def settle(self) -> None:
        """It never explores."""

    def state(self) -> dict[str, Array]:
        return dict(self._belief)

    def load_state(self, state: dict[str, Array]) -> None:
        self._belief = dict(state)


def tune() -> None:
    world = World.create(WorldSettings())
    with closing(world.make_env(world.space({}), 300)) as env:
        env.set_draws(env.space.sample(np.random.default_rng(0), env.num_envs))

        def miss(constants: Array) -> float:
            later = run_trial(env, ScriptedRule(*constants), 3, seed=0)[1:]
            return float(np.mean([episode.error for episode in later]))

        start = [(0.14, 1.8, 0.8), (0.18, 1.8, 0.8), (0.14, 2.0, 0.8), (0.14, 1.8, 0.6)]
        best = minimize(miss, start[0], method="Nelder-Mead", options={"initial_simplex": start, "maxfev": 50})
        print(f"carry, power, newest = {best.x.round(3)}: mean error {best.fun * 1000:.1f} mm at shots 2 and 3")


if __name__ == "__main__":
    tune()
