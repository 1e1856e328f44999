"""The policy file: safetensors, with everything else as JSON in its header. Reading it runs no code."""

import json
import zlib
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from curriculum.errors import InputError, choose
from curriculum.meta_env import MetaEnv
from curriculum.settings import Settings, parse
from curriculum.space import Array, Ranges
from policies.keeping import Adapted, lasting
from policies.trial import Adapter, Simulator

KEY = "sealegs"
"""The one metadata key. safetensors writes several in a random order, and equal policies should be equal files."""
VERSION = 1
OWN = "own"
"""The kind of an adapter that is in a user's own file."""
LEARNED = "adapted/"
"""Begins the names of the tensors that hold what a policy has learned on an arm."""
SEEING = "vision/"
"""Begins the names of the tensors of the networks that read images."""
ADAPTERS = {
    "memory": (("policies.adapters", "MemoryAdapter"), ("policies.alone", "LoneMemoryAdapter")),
    "gradient": (("policies.gradient.adapter", "GradientAdapter"),) * 2,
    "imitation": (("policies.imitation.adapter", "ImitationAdapter"),) * 2,
    "posterior": (("policies.off_policy.posterior", "PosteriorAdapter"),) * 2,
    "propensity": (("policies.off_policy.propensity", "PropensityAdapter"),) * 2,
    "planner": (("policies.off_policy.planner", "PlanningAdapter"),) * 2,
    "episodic": (("policies.off_policy.episodic", "EpisodicAdapter"),) * 2,
    "evolved": (("policies.gradient.evolved", "EvolvedAdapter"),) * 2,
    "reward": (("policies.imitation.inverse", "RewardAdapter"),) * 2,
}
"""For each kind, the class that runs many trials and the class that runs one."""


def pack(kind: str, header: dict[str, Any], tensors: dict[str, Array]) -> bytes:
    stamp = {"format": kind, "format_version": VERSION, "crc32": _checksum(tensors)}
    return save(tensors, {KEY: json.dumps(stamp | header)})


def unpack(kind: str, path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    foreign = InputError(f"{path} is not a sealegs {kind} file. Use one that `sealegs train` wrote.")
    damaged = f"{path} is truncated, damaged or not a sealegs {kind} file. Copy it again from its run, or train again."
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get(KEY, "null"))
            if not isinstance(header, dict) or header.pop("format", None) != kind:
                raise foreign
            version = header.pop("format_version", None)
            if version != VERSION:
                raise InputError(
                    f"{path} has format version {version}, and this release reads version {VERSION}. "
                    "Upgrade sealegs to open a newer format."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise InputError(f"Cannot read {path}. Check the path. ({error})") from None
    except (SafetensorError, json.JSONDecodeError, TypeError):
        raise InputError(damaged) from None
    if header.pop("crc32", None) != _checksum(tensors):
        raise InputError(damaged)
    return header, tensors


def under(prefix: str, tensors: dict[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def _checksum(tensors: dict[str, Array]) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].tobytes(), checksum)
    return checksum


class VisionHeader(Settings):
    network: dict[str, Any]
    ranges: Ranges
    """The visual parameters', as their curriculum left them."""


class PolicyHeader(Settings):
    algo: str
    adapter: str
    """Which kind of adapter the tensors belong to."""
    network: dict[str, Any]
    world: dict[str, Any]
    """The task, arm and scene, as `sim` describes them."""
    signature: tuple[int, ...]
    """That of the environment that it was trained in."""
    episodes: int
    steps: int
    configured_ranges: Ranges
    trained_ranges: Ranges
    adapted_episodes: int = 0
    """Those on an arm that it has learned from since."""
    vision: VisionHeader | None = None


@dataclass(frozen=True)
class Policy:
    header: PolicyHeader
    tensors: dict[str, Array]

    @classmethod
    def load(cls, path: Path) -> "Policy":
        header, tensors = unpack("policy", path)
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise InputError(f"{path} has weights that are not finite. Train again with a lower learning rate.")
        return cls(parse(PolicyHeader, header, str(path)), tensors)

    def to_bytes(self) -> bytes:
        return pack("policy", self.header.model_dump(mode="json"), self.tensors)

    def check_fit(self, env: MetaEnv) -> None:
        if env.signature != self.header.signature:
            raise InputError(
                f"The policy does not fit its task any more: the sizes of observations and actions were "
                f"{self.header.signature} and are {env.signature}. Restore the environment, or train again."
            )

    @property
    def learned(self) -> dict[str, Array]:
        """The state that its trials begin from, if it has one."""
        return under(LEARNED, self.tensors)

    def adapter(self, alone: bool = False, own: Any = None, simulator: Simulator | None = None) -> Adapter:
        """`alone` gives one that runs a single trial at a time, and as fast as it can.

        `own` is the class of a user's own adapter. The `simulator` is for one that practises.
        """
        kind = own
        if self.header.adapter != OWN:
            # Only now, so that a header can be read, and an arm driven, without loading torch.
            module, name = choose("adapter", self.header.adapter, ADAPTERS)[alone]
            kind = getattr(import_module(module), name)
        weights = {key: tensor for key, tensor in self.tensors.items() if not key.startswith((LEARNED, SEEING))}
        adapter = kind.restore(self.header.network, weights)
        adapter.simulator = simulator
        return Adapted(adapter, learned) if (learned := self.learned) else adapter

    def eyes(self) -> Any:
        """The networks that read images, as `policies.vision.networks.Eyes`."""
        assert self.header.vision
        networks = import_module("policies.vision.networks")
        return networks.Eyes.restore(self.header.vision.network, under(SEEING, self.tensors))

    def adapted(self, state: dict[str, Array], episodes: int) -> "Policy":
        """A policy that starts each trial from an adapter's `state`, which took that many more episodes."""
        header = self.header.model_copy(update={"adapted_episodes": self.header.adapted_episodes + episodes})
        return Policy(header, self.tensors | {LEARNED + name: array for name, array in lasting(state).items()})
