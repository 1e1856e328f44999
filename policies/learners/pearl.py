"""PEARL (Rakelly et al., 2019): SAC, given a context that is inferred from a few recent episodes.

Only the critics' loss and a pull toward the prior train the encoder.
"""

from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from curriculum.errors import InputError
from curriculum.meta_env import MetaEnv
from policies.learners.off_policy import ByValue, ValuedSettings
from policies.memory import Width
from policies.off_policy.posterior import PosteriorAdapter, posterior

EACH = 8
"""Moves of one draw in a batch."""


class PearlSettings(ValuedSettings):
    context: Width = 5
    context_moves: PositiveInt = 32
    """The most of a draw's recent moves that the encoder reads in an update."""
    kl_weight: NonNegativeFloat = 0.002
    entropy: NonNegativeFloat = 0.02
    """SAC's temperature at the start. It falls with the learning rate."""


class Pearl(ByValue):
    settings: PearlSettings
    settings_class = PearlSettings
    adapter_class = PosteriorAdapter
    visits = 2

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        if episodes < 2:
            raise InputError("`pearl` infers from one episode what to do in the next. Give 2 or more `episodes`.")

    def losses(self, number: int, progress: float, noise: torch.Generator) -> dict[str, Tensor]:
        s, each = self.settings, min(EACH, self.episodes * self.env.horizon // 2)
        places, recent, weight, rows = self.replay.apart(-(-s.batch // each), s.context_moves, each, noise)
        evidence = self.network.evidence(recent, weight)
        context, (mean, variance) = self.network.sample(evidence.repeat_interleave(each, 0), noise), posterior(evidence)
        batch = self.network.replayed(rows.flatten(0, 1), context, context)
        divergence = (mean**2 + variance - variance.log() - 1).sum(1).mean() / 2
        losses = self.valued(batch, number, s.entropy * (1 - progress), noise) | self.identified(mean, places)
        return losses | {"kl": s.kl_weight * divergence}
