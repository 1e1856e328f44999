"""Learning to reinforcement learn (Wang et al., 2016): `rl2`'s memory, trained by an advantage actor-critic.

Each batch is used once, and nothing sees the true parameters.
"""

from typing import Literal

from pydantic import PositiveFloat
from torch import Tensor

from policies.learners.ppo import PpoSettings, Rl2


class A2cSettings(PpoSettings):
    learning_rate: PositiveFloat = 7e-4
    """Nothing clips a step. At PPO's rate, one bad batch can throw the actions past their limits for good."""
    epochs: Literal[1] = 1


class LstmA2c(Rl2):
    settings_class = A2cSettings
    privileged = False

    @classmethod
    def usual(cls, slots: int, episodes: int) -> dict[str, int]:
        return {"slots": min(slots, 64)}

    def policy_loss(self, log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor) -> Tensor:
        return -(log_prob * advantage).mean()
