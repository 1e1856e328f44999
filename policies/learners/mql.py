"""MQL (Fakoor et al., 2020): TD3 on all draws at once, given a GRU's summary of the last few moves.

Its gradient steps on a new task are no part of meta-training. They are in its adapter.
"""

from typing import Any

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from curriculum.space import Draws
from policies.learners.base import Iteration
from policies.learners.off_policy import ByValue, ValuedSettings
from policies.memory import Width
from policies.network_adapter import Form
from policies.off_policy.moves import Few
from policies.off_policy.propensity import SAMPLE, ContextAdapter, PropensityAdapter, Updates


class MqlSettings(ValuedSettings):
    context: Width = 16
    history: Few | None = None
    """The moves that the GRU reads: by default 4, or fewer where a trial is short."""
    new_updates: Updates = 10
    old_updates: Updates = 20
    """After an episode on a new task: updates on its own moves, and then on the weighted old ones."""
    adapt_rate: NonNegativeFloat = 3e-4
    proximal: NonNegativeFloat = 0.1
    """The pull toward the meta-trained weights, where no old move resembles the new."""


class Mql(ByValue):
    settings: MqlSettings
    settings_class = MqlSettings
    adapter_class, explorer_class = PropensityAdapter, ContextAdapter

    def form(self, **others: Any) -> Form:
        return super().form(history=self.history(4))

    def iterate(self, draws: Draws, seed: int, progress: float) -> Iteration:
        iteration = super().iterate(draws, seed, progress)
        if iteration.metrics:
            with torch.no_grad():
                _, spans = self.replay.spans(SAMPLE, self.network.form.history, 1, torch.Generator().manual_seed(seed))
                self.network.sample.copy_(self.network.packed(spans))
        return iteration

    def losses(self, number: int, progress: float, noise: torch.Generator) -> dict[str, Tensor]:
        places, spans = self.replay.spans(self.settings.batch, self.network.form.history, 1, noise)
        batch = self.network.batch(spans)
        context = batch.features[:, self.network.form.observations :]
        return self.valued(batch, number, 0, noise) | self.identified(context, places)
