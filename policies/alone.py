"""The memory adapter for one trial, as one compiled call. For so small a network, torch's overhead is all its time."""

import math
from typing import Any

import numpy as np
from numba import njit

from curriculum.errors import InputError
from curriculum.settings import parse
from curriculum.space import Array
from policies.memory import CLIP, MISFIT, TINY, Remembering, Shape


class LoneMemoryAdapter(Remembering):
    """Continuous actions only, as arms have. A test holds it to `MemoryAdapter`."""

    def __init__(self, shape: Shape, tensors: dict[str, Array]) -> None:
        super().__init__(shape)
        size = shape.observations + (shape.actions + 2 if shape.memory else 0)

        def tensor(name: str, *sides: int) -> Array:
            # Checked here, because the kernel would read past the end of one that is too small.
            if 0 not in sides and np.shape(tensors.get(name, ())) != sides:
                raise InputError(MISFIT)
            return np.array(tensors.get(name, np.zeros(sides)), np.float32)

        def layer(name: str, inputs: int, outputs: int, suffix: str = "") -> Array:
            weight, bias = tensor(f"{name}.weight{suffix}", outputs, inputs), tensor(f"{name}.bias{suffix}", outputs)
            return np.column_stack([weight, bias])

        gates = 4 * shape.memory
        self._network = (
            np.array([tensor("normaliser.mean", size), np.sqrt(tensor("normaliser.variance", size) + TINY)]),
            layer("core", size, gates, "_ih_l0"),
            layer("core", shape.memory, gates, "_hh_l0"),
            layer("head.0", size + shape.memory, shape.width),
            layer("head.2", shape.width, shape.width),
            layer("head.4", shape.width, shape.actions),
        )
        # So that the arm does not wait for the kernel to load.
        self.reset(1)
        self.act(np.zeros((1, shape.observations), np.float32), np.zeros(1), np.ones(1, bool), np.ones(1, bool))

    @classmethod
    def restore(cls, network: dict[str, Any], tensors: dict[str, Array]) -> "LoneMemoryAdapter":
        return cls(parse(Shape, network, "The policy's network"), tensors)

    def act(self, observation: Array, reward: Array, live: Array, deciding: Array) -> Array:
        state = self._state
        _act(observation, reward, deciding, *state.values(), *self._network)
        return state["action"].copy()


@njit(cache=True, fastmath={"reassoc", "contract"})
def _affine(layer: Array, x: Array) -> Array:
    """layer (M, K + 1) has its bias in the last column."""
    out = np.empty(len(layer), np.float32)
    for row in range(len(layer)):
        total = layer[row, len(x)]
        for column in range(len(x)):
            total += layer[row, column] * x[column]
        out[row] = total
    return out


@njit(cache=True)
def _elu(x: Array) -> Array:
    for index, value in enumerate(x):
        x[index] = value if value > 0 else math.expm1(value)
    return x


@njit(cache=True, error_model="numpy")
def _act(
    observation: Array,
    reward: Array,
    deciding: Array,
    memory: Array,
    action: Array,
    last_reward: Array,
    first: Array,
    *network: Array,
) -> None:
    normaliser, from_input, from_memory, inner, middle, outer = network
    seen, size, cells = observation.shape[1], normaliser.shape[1], memory.shape[3]
    x = np.empty(size + cells, np.float32)
    for index in range(size):
        if index < seen:
            value = observation[0, index]
        elif index < size - 2:
            value = np.minimum(np.maximum(action[0, index - seen], -1), 1)
        elif index == size - 2:
            value = last_reward[0] if first[0] else reward[0]
        else:
            value = first[0]
        x[index] = np.minimum(np.maximum((value - normaliser[0, index]) / normaliser[1, index], -CLIP), CLIP)
    gates = _affine(from_input, x[:size]) + _affine(from_memory, memory[0, 0, 0])
    for cell in range(cells):
        taken, kept = 1 / (1 + math.exp(-gates[cell])), 1 / (1 + math.exp(-gates[cells + cell]))
        memory[1, 0, 0, cell] = kept * memory[1, 0, 0, cell] + taken * math.tanh(gates[2 * cells + cell])
        shown = 1 / (1 + math.exp(-gates[3 * cells + cell]))
        x[size + cell] = memory[0, 0, 0, cell] = shown * math.tanh(memory[1, 0, 0, cell])
    first[0] = 0
    if deciding[0]:
        for index, value in enumerate(_affine(outer, _elu(_affine(middle, _elu(_affine(inner, x)))))):
            action[0, index] = value
