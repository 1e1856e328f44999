"""What the learners share whose policies adapt by gradient steps."""

from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import nn

from curriculum.errors import InputError
from curriculum.meta_env import MetaEnv
from curriculum.settings import Settings, Share
from policies.gradient.adapter import GradientAdapter
from policies.learners.base import Learner


class InnerSettings(Settings):
    width: Annotated[int, Field(ge=0, le=4096)] = 32
    rollouts: Annotated[int, Field(ge=2, le=1000, multiple_of=2)] = 2
    """Episodes for each inner step."""
    mirrored: bool = True
    spread: PositiveFloat = 0.25
    """Of the exploration before the first inner step."""
    shrink: Annotated[float, Field(gt=0, le=1)] = 0.6
    """The factor on it from one step to the next."""
    inner_rate: NonNegativeFloat = 1.0
    noise_floor: NonNegativeFloat = 0.0
    discount: Share | None = None
    """The task's own, unless given; but 1 where an episode has only one draw to judge."""
    earlier: Share = 0.0
    """The weight of the episodes between inner steps, against those after the last. It makes the steps greedy."""
    learning_rate: PositiveFloat = 1e-3
    """Of the network at the start. All three fall in a line to nothing."""
    rate_learning_rate: NonNegativeFloat = 0.01
    spread_learning_rate: NonNegativeFloat = 0.0


class ByGradient(Learner):
    settings: InnerSettings
    family, continuous = "gradient", True
    adapter_class: ClassVar[Any] = GradientAdapter
    latent = False

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        s = self.settings
        if episodes <= s.rollouts or env.num_envs % (2 * s.rollouts):
            raise InputError(
                f"Each inner step takes {s.rollouts} episodes (learner.rollouts). Give more `episodes` than that, "
                f"and a multiple of {2 * s.rollouts} as `slots`."
            )
        observations, actions = env.signature
        kind = self.adapter_class.policy_class
        plan = kind.plan_class(
            observations=observations,
            actions=actions,
            steps=(episodes - 1) // s.rollouts,
            latent=self.latent,
            discount=(1.0 if self.latent else env.discount) if s.discount is None else s.discount,
            **s.model_dump(include=set(kind.plan_class.model_fields) - {"discount"}),
        )
        self.policy = policy = kind(plan, s.spread, s.shrink)
        groups = self.weights(), [policy.log_rate], [policy.log_spread]
        self.optimiser = torch.optim.Adam([{"params": group} for group in groups], fused=True)

    @classmethod
    def usual(cls, slots: int, episodes: int) -> dict[str, int]:
        return {"episodes": 11}

    def adapter(self) -> GradientAdapter:
        return self.adapter_class(self.policy)

    def weights(self) -> list[nn.Parameter]:
        """Those that the outer loop trains, besides the step sizes and the spreads."""
        return list(self.policy.head.parameters())

    def anneal(self, progress: float) -> None:
        rates = self.settings.learning_rate, self.settings.rate_learning_rate, self.settings.spread_learning_rate
        for group, rate in zip(self.optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * (1 - progress)
