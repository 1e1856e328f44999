"""CaDM (Lee et al., 2020): one context, from the last few moves, must explain the next ten, forward and backward."""

from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from curriculum.meta_env import MetaEnv
from policies.learners.off_policy import OffPolicy, OffPolicySettings
from policies.memory import Width
from policies.networks import mlp
from policies.off_policy.moves import Few, Moves
from policies.off_policy.planner import Candidates, ModelForm, PlanningAdapter


class CadmSettings(OffPolicySettings):
    learning_rate: PositiveFloat = 3e-3
    batch: PositiveInt = 512
    context: Width = 8
    history: Few | None = None
    """The moves that the encoder reads: by default 10, or fewer where a trial is short."""
    future: Few = 10
    """The moves that one context must explain."""
    backward: NonNegativeFloat = 0.5
    horizon: Few | None = None
    """The decisions that a plan spans: by default 15, or all that an episode has."""
    candidates: Candidates = 64
    rounds: Few = 3


class Cadm(OffPolicy):
    settings: CadmSettings
    settings_class = CadmSettings
    adapter_class = PlanningAdapter

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        form = self.network.form
        self.behind = mlp(form.observations + form.actions + form.context, form.width, form.observations, 0.1)
        self.optimiser = torch.optim.Adam(self.parameters(), fused=True)

    def form(self) -> ModelForm:
        return ModelForm.of(self.env, self.settings, history=self.history(10), horizon=min(15, self.env.horizon))

    def losses(self, number: int, progress: float, noise: torch.Generator) -> dict[str, Tensor]:
        s, model, form = self.settings, self.network, self.network.form
        future = min(s.future, self.episodes * self.env.horizon)
        _, spans = self.replay.spans(-(-s.batch // future), form.history, future, noise)
        span, time = spans[:, form.history :, -1].nonzero().T
        context, rows = model.context(spans[:, : form.history])[span], spans[span, form.history + time, :-1]
        seen, action, reward, change, ended = Moves.of(model.scales(rows), form.observations)
        after = model.scales.seen(Moves.of(rows, form.observations).after)
        ahead, behind = model.ahead(torch.cat([seen, action, context], -1)), torch.cat([after, action, context], -1)
        return {
            "forward": _miss(ahead[:, :-2], change),
            "backward": s.backward * _miss(self.behind(behind), change),
            "reward": _miss(ahead[:, -2:-1], reward),
            "ending": 0.1 * nn.functional.binary_cross_entropy_with_logits(ahead[:, -1:], ended),
        }


def _miss(predicted: Tensor, true: Tensor) -> Tensor:
    """Nearly the absolute error, so that moves before any context do not drown the rest."""
    return nn.functional.smooth_l1_loss(predicted, true, beta=0.1)
