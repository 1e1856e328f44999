"""A training run's settings: defaults, under the config file, under the flags."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from curriculum.adr import AdrSettings
from curriculum.errors import InputError
from curriculum.settings import Settings, parse, read_yaml
from curriculum.space import Ranges
from sim.envs.gym import GymSettings
from sim.scene import Scene
from sim.world import entry

BUDGET = ("steps", "minutes")
ConfigSource = str | Path | Mapping[str, Any] | None


class Config(Settings):
    version: int = 1
    robot: str = "panda"
    task: str = "slide"
    algo: str | None = None
    curriculum: str = "adr"
    seed: NonNegativeInt = 0
    steps: NonNegativeInt | None = None
    minutes: NonNegativeFloat | None = None
    slots: Annotated[int, Field(ge=1, le=16384)] | None = None
    episodes: Annotated[int, Field(ge=1, le=100)] | None = None
    ranges: Ranges = Field(default_factory=dict)
    scene: Scene = Scene()
    gym: GymSettings = GymSettings()
    adr: AdrSettings = AdrSettings()
    learner: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _readable(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("version", 1) != 1:
            raise ValueError(f"This is version {data['version']} of the config format, not 1. Upgrade sealegs.")
        return data

    @model_validator(mode="after")
    def _one_budget(self) -> "Config":
        if self.steps is not None and self.minutes is not None:
            raise ValueError("Both steps and minutes are set. Give one of them.")
        return self


def resolve(source: ConfigSource, flags: Mapping[str, Any], stored: Config | None = None) -> Config:
    """Fill in every default. A `stored` run keeps its settings: only its budget may change."""
    data = stored.model_dump() if stored else {}
    if isinstance(source, str | Path):
        name, file = str(source), read_yaml(Path(source))
    else:
        name, file = "config", dict(source or {})
    parse(Config, file, name)
    for layer in (file, flags):
        given = {key: value for key, value in layer.items() if value is not None}
        if given.keys() & BUDGET:
            data |= dict.fromkeys(BUDGET)
        data = _merged(data, given)
    config = parse(Config, data, "")

    task = entry(config.task)
    defaults: dict[str, Any] = {"algo": task.algo, "slots": task.slots, "episodes": task.episodes}
    if config.minutes is None:
        defaults["steps"] = task.steps
    config = config.model_copy(update={k: v for k, v in defaults.items() if getattr(config, k) is None})
    for key, value in stored or ():
        if key not in BUDGET and getattr(config, key) != value:
            raise InputError(
                f"This run was started with {key}: {value}, and resuming cannot change that. "
                "Leave the setting out, or train into a new folder."
            )
    return config


def _merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        nested = isinstance(value, Mapping) and isinstance(under.get(key), Mapping)
        merged[key] = _merged(under[key], value) if nested else value
    return merged
