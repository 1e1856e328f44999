"""A policy's step from observation to action, as one torch module that ONNX can hold."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from curriculum.errors import InputError
from policies.keeping import Wrapped
from policies.networks import Actor
from policies.off_policy.posterior import posterior
from policies.trial import Adapter

OBSTACLES = {
    "planner": "it searches for each action among random plans",
    "propensity": "it keeps a window of whole moves, and takes gradient steps on a replay sample",
    "episodic": "it acts on dictionaries that each episode writes to",
}
TRACED = 2
"""The batch of the example inputs. One of 1 would be taken for a constant."""


class Step(nn.Module):
    def __init__(self, network: nn.Module, step: Callable[..., Any], inputs: dict[str, Tensor]) -> None:
        super().__init__()
        self.network, self._step, self.inputs = network, step, inputs
        self.outputs = ["action", "next_memory"] if "memory" in inputs else ["action"]

    def forward(self, *inputs: Tensor) -> Any:
        return self._step(*inputs)


class _OneStep(nn.Module):
    """An LSTM for sequences of one. Torch exports a whole one as a loop, or fails to."""

    def __init__(self, core: nn.LSTM) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(core.input_size, core.hidden_size)
        self.cell.load_state_dict({name.removesuffix("_l0"): each for name, each in core.state_dict().items()})

    def forward(self, x: Tensor, memory: tuple[Tensor, Tensor]) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        hidden, cell = self.cell(x[0], (memory[0][0], memory[1][0]))
        return hidden[None], (hidden[None], cell[None])


def step_of(adapter: Adapter, algo: str, observations: int) -> Step:
    """With its memory as an input, if it has one. Any other policy is as its file has learned, and at its best."""
    adapter.reset(1)
    state = {name: torch.from_numpy(array) for name, array in adapter.state().items()}
    inner: Any = adapter.inner if isinstance(adapter, Wrapped) else adapter
    inputs = {"observation": torch.zeros(TRACED, observations)}

    def beside(observation: Tensor, context: Tensor) -> Tensor:
        return context.expand(observation.shape[0], -1)

    match inner.kind:
        case "memory":
            return _remembering(inner.actor, state, inputs)
        case "gradient":
            return Step(inner.policy, lambda x: inner.policy(x, beside(x, state["adapted"][:, 0])), inputs)
        case "evolved":
            return Step(inner.policy, lambda x: inner.policy.linear_inputs(x) @ state["weights"][0], inputs)
        case "imitation":
            return Step(inner.policy, lambda x: inner.policy(state["weights"], x[None])[0], inputs)
        case "reward":
            actor, context = inner.actor, state["context"]
            return Step(actor, lambda x: actor.output(torch.cat([x, beside(x, context)], 1)), inputs)
        case "posterior":
            network, mean = inner.network, posterior(state["evidence"])[0]
            return Step(network, lambda x: network.brain.best(network.features(x, beside(x, mean))[None])[0], inputs)
    reason = OBSTACLES.get(inner.kind, "its adapter is your own code")
    raise InputError(f"`{algo}` cannot be exported, because {reason}. Run it with `sealegs deploy`, or train `guided`.")


def _remembering(actor: Actor, state: dict[str, Tensor], inputs: dict[str, Tensor]) -> Step:
    def act(features: Tensor) -> Tensor:
        return actor.actions.choose(actor.head(features), None)

    if actor.core is None:
        return Step(actor, lambda x: act(actor.features(x)[0]), inputs)
    actor.add_module("core", _OneStep(actor.core))
    # The graph's memory counts from what the file has learned, so that zeros always begin a trial.
    start = state["memory"][:, 0].swapaxes(0, 1)

    def step(observation: Tensor, action: Tensor, reward: Tensor, first: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        fresh = (memory == 0).flatten(1).all(1)
        action, reward = (
            torch.where(fresh[:, None], state["action"], action),
            torch.where(fresh, state["reward"], reward),
        )
        hidden, cell = torch.where(fresh[:, None, None], start, memory)[None].unbind(2)
        features, after = actor.features(actor.inputs(observation, action, reward, first)[None], (hidden, cell))
        assert after
        return act(features[0]), torch.stack(after, 2)[0]

    sizes = {"last_action": (actor.shape.actions,), "last_reward": (), "first": (), "memory": (2, actor.shape.memory)}
    return Step(actor, step, inputs | {name: torch.zeros(TRACED, *size) for name, size in sizes.items()})
