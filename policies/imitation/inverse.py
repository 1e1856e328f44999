"""PEMIRL's networks and its adapter: a reward that is inferred from a demonstration, and a policy retrained on it."""

from collections.abc import Callable, Sequence
from contextlib import closing
from copy import deepcopy
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from curriculum.space import Array, Ranges
from policies.learners.overlay import Overlay
from policies.learners.ppo import DomainRandomization
from policies.memory import Shape, Width
from policies.network_adapter import Form, Network, NetworkAdapter
from policies.networks import Actor, Normaliser, mlp
from policies.threads import one_torch_thread
from policies.trial import Episode, Simulator

DOUBT = 0.1
"""The standard deviation of a context about the encoder's mean, which lies within -1..1."""
SLOTS, BOLDNESS = 256, 2.0
Practice = Annotated[int, Field(ge=0, le=100_000_000)]


class InverseForm(Form):
    shown: Annotated[int, Field(ge=1, le=1_000_000)]
    width: Width
    image: tuple[Width, Width, Width] | None = None
    context: Width
    practice: Practice
    practice_ranges: Ranges
    entropy: float


class Paths(NamedTuple):
    """N episodes as an onlooker saw them."""

    shown: Tensor
    """(T + 1, N, S)."""
    live: Tensor
    """(T, N)."""

    @classmethod
    def of(cls, episodes: Sequence[Episode]) -> "Paths":
        """Side by side, whatever their lengths."""
        longest = max(len(episode.live) for episode in episodes)

        def joined(arrays: list[Array], length: int) -> Tensor:
            padded = [np.pad(each, [(0, length - len(each))] + [(0, 0)] * (each.ndim - 1)) for each in arrays]
            return torch.from_numpy(np.concatenate(padded, 1))

        shown = joined([episode.observation for episode in episodes], longest + 1).float()
        return cls(shown, joined([episode.live for episode in episodes], longest))

    def take(self, slots: Tensor) -> "Paths":
        return Paths(self.shown[:, slots], self.live[:, slots])


class Inverse(Network):
    form: InverseForm
    form_class = InverseForm

    def __init__(self, form: InverseForm) -> None:
        super().__init__(form)
        self.normaliser = Normaliser(form.shown)
        self.encoder = mlp(3 * form.shown, form.width, form.context, 0.01)
        self.rewarder = mlp(form.shown + form.context, form.width, 1, 0.1)
        sizes = {"observations": form.observations + form.context, "actions": form.actions, "width": form.width}
        self.actor = Actor(Shape(**sizes, memory=0, image=form.image))

    def infer(self, paths: Paths) -> Tensor:
        """(N, Z): the mean context, from each path's end and the mean and spread of its states."""
        states, length = self.normaliser.clipped(paths.shown[1:]), paths.live.sum(0)
        share = (paths.live / length)[..., None]
        mean = (share * states).sum(0)
        spread = (share * (states - mean).square()).sum(0).sqrt()
        return self.encoder(torch.cat([states[length - 1, torch.arange(len(length))], mean, spread], 1)).tanh()

    def reward(self, shown: Tensor, context: Tensor) -> Tensor:
        """(M,) of states (M, S). It depends on no action, so that it holds where the dynamics differ."""
        return self.rewarder(torch.cat([self.normaliser.clipped(shown), context], -1))[:, 0]

    def paying(self, context: Tensor, level: Tensor | None = None) -> Callable[[Array], Array]:
        """`reward`, for an `Overlay` whose slots have these contexts (N, Z).

        Far below a `level` (N,) it is made flat, so that the demonstrated way, if it is shut, is no place to linger.
        """

        @torch.no_grad()
        def pay(shown: Array) -> Array:
            reward = self.reward(torch.from_numpy(shown), context)
            return (reward if level is None else (reward - level).tanh()).numpy()

        return pay

    def level(self, paths: Paths, context: Tensor) -> Tensor:
        """(N,): each path's mean reward."""
        time, slot = paths.live.nonzero().T
        reward = self.reward(paths.shown[time + 1, slot], context[slot])
        return torch.zeros(len(context)).index_add(0, slot, reward) / paths.live.sum(0)


class Pupil(DomainRandomization):
    """It learns from an `Overlay`'s reward, and is told nothing of the true parameters."""

    env: Overlay
    privileged, continuous = False, True


class RewardAdapter(NetworkAdapter):
    """Shown demonstrations, it trains a new policy in simulation. Without any, it runs the one of meta-training."""

    kind = "reward"
    network: Inverse
    network_class = Inverse
    simulator: Simulator

    def blank(self, count: int) -> dict[str, Tensor]:
        self.actor = deepcopy(self.network.actor)
        return {"context": torch.zeros(count, self.network.form.context)} | self.actor.state_dict()

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        """Demonstrations of one slot serve for all."""
        super().reset(count)
        if demos:
            with torch.no_grad():
                paths = [Paths.of([demo]) for demo in demos]
                contexts = torch.stack([self.network.infer(each) for each in paths]).mean(0)
                levels = torch.stack([self.network.level(each, contexts) for each in paths]).mean(0)
            self.learned["context"][:] = contexts
            if self.network.form.practice and self.network.normaliser.count:
                self.actor.load_state_dict(self._practise(contexts, levels).state_dict())

    def decide(self, observation: Tensor, rows: Tensor) -> Tensor:
        return self.actor.output(torch.cat([observation, self.learned["context"][rows]], 1))

    def learn(self, episode: Episode) -> None:
        """It learns nothing from its own episodes."""

    @one_torch_thread()
    def _practise(self, contexts: Tensor, levels: Tensor) -> Actor:
        """One policy for all the contexts (C, Z), whose demonstrations' mean rewards are `levels` (C,)."""
        form, rng, spent = self.network.form, np.random.default_rng(0), 0
        with closing(self.simulator(form.practice_ranges, SLOTS)) as env, torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            overlay = Overlay(env, form.context)
            # The way that the demonstration took may be shut, and another must be found.
            overlay.exploration *= BOLDNESS
            pupil = Pupil(overlay, 1, {"width": form.width, "entropy": form.entropy})
            while spent < form.practice:
                rows = rng.integers(len(contexts), size=SLOTS)
                overlay.added, overlay.reward = (
                    contexts[rows].numpy(),
                    self.network.paying(contexts[rows], levels[rows]),
                )
                done = pupil.iterate(env.space.sample(rng, SLOTS), int(rng.integers(2**62)), spent / form.practice)
                spent += int(done.trial[0].live.sum())
        return pupil.actor
