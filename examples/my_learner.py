"""A learner of your own: from how the last episode ended, do what the task's expert would have done.

sealegs train --out runs/mine --algo examples/my_learner.py:Hindsight --curriculum uniform --steps 1e6
sealegs eval runs/mine --algo examples/my_learner.py:Hindsight
"""

from typing import Any

import torch
from torch import Tensor

from sealegs import InputError, learning


class Recaller(learning.Network):
    def __init__(self, form: learning.Form) -> None:
        super().__init__(form)
        self.normaliser = learning.Normaliser(2 * form.observations)
        self.head = learning.mlp(2 * form.observations, 64, form.actions, 0.01)

    def forward(self, heard: Tensor) -> Tensor:
        return self.head(self.normaliser(heard).clamp(-10, 10))


class LastEnding(learning.NetworkAdapter):
    network_class = Recaller

    def blank(self, count: int) -> dict[str, Tensor]:
        return {"ending": torch.zeros(count, self.network.form.observations)}

    def decide(self, observation: Tensor, rows: Tensor) -> Tensor:
        return self.network(torch.cat([observation, self.learned["ending"][rows]], 1))

    def learn(self, episode: learning.Episode) -> None:
        self.learned["ending"][:] = torch.from_numpy(episode.final_observation)


class HindsightSettings(learning.Settings):
    learning_rate: float = 0.005
    updates: int = 50


class Hindsight(learning.Learner):
    settings_class, adapter_class, continuous = HindsightSettings, LastEnding, True

    def __init__(self, env: learning.MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        if not env.has_expert:
            raise InputError("Hindsight needs a task with an expert, such as `slide`.")
        self.network = Recaller(learning.Form.of(env))
        self.optimiser = torch.optim.Adam(self.network.parameters())

    def adapter(self) -> LastEnding:
        return LastEnding(self.network)

    def recipe(self) -> list[learning.Phase]:
        return [learning.Phase("cloning", 1.0, self.iterate)]

    def iterate(self, draws: learning.Draws, seed: int, progress: float) -> learning.Iteration:
        self.env.set_draws(draws)
        trial = learning.run_trial(self.env, self.adapter(), self.episodes, seed)
        ending, inputs, answers = 0 * trial[0].final_observation, [], []
        for episode in trial:
            time, slot = (episode.deciding & learning.unblown(trial)).nonzero()
            seen = episode.observation[time, slot]
            inputs.append(torch.cat([torch.from_numpy(seen), torch.from_numpy(ending[slot])], 1))
            answers.append(torch.from_numpy(self.env.own_expert(seen, slot)).float())
            ending = episode.final_observation
        self.network.normaliser.update(heard := torch.cat(inputs))
        self.anneal(progress)
        for _ in range(self.settings.updates):
            self.improve(loss := learning.imitation(self.network(heard), torch.cat(answers)).mean(), self.network)
        return learning.Iteration(trial, {"loss": loss.item()})
