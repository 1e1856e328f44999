"""A training run's settings: defaults, under the config file, under the flags."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator
from pydantic_core import to_jsonable_python

from curriculum.errors import InputError
from curriculum.own_code import own_class, same_class
from curriculum.registry import CurriculumSettings
from curriculum.settings import merged, parse, read_yaml
from curriculum.space import Ranges
from policies.learners import learner_class
from robot_bridge.processes import fetch_description
from sim.description.built_in import BUILT_IN
from sim.description.settings import is_topic
from sim.vision.settings import POSE_PARAMETERS
from sim.world import WorldSettings, entry

BUDGET = ("steps", "minutes")
ConfigSource = str | Path | Mapping[str, Any] | None


class Config(CurriculumSettings, WorldSettings):
    version: int = 1
    algo: str | None = None
    seed: NonNegativeInt = 0
    steps: NonNegativeInt | None = None
    minutes: NonNegativeFloat | None = None
    slots: Annotated[int, Field(ge=1, le=16384)] | None = None
    episodes: Annotated[int, Field(ge=1, le=100)] | None = None
    ranges: Ranges = Field(default_factory=dict)
    inherited_ranges: Ranges = Field(default_factory=dict)
    """Of a run that began with another's weights: the ranges by which those know the true parameters."""
    demos: tuple[str, ...] = ()
    """Recordings, for a learner that trains on demonstrations."""
    learner: dict[str, Any] = Field(default_factory=dict)
    rcan: dict[str, Any] = Field(default_factory=dict)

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
        name, file, folder = str(source), read_yaml(Path(source)), Path(source).parent
    else:
        name, file, folder = "config", dict(source or {}), Path()
    parse(Config, file, name)
    for layer, where in ((file, folder), (flags, Path())):
        given = _anchored({key: value for key, value in layer.items() if value is not None}, where)
        if given.keys() & BUDGET:
            data |= dict.fromkeys(BUDGET)
        data = merged(data, given)
    config = parse(Config, data, "")

    task = entry(config.chosen_task)
    defaults: dict[str, Any] = {
        "task": config.chosen_task,
        "algo": task.algo,
        "slots": task.slots,
        "episodes": task.episodes,
        "steps": task.steps,
    }
    if task.curriculum and "curriculum" not in data:
        config = config.model_copy(update={"curriculum": task.curriculum})
    algo = config.algo or task.algo
    kind = learner_class(algo)
    defaults |= kind.usual(defaults["slots"], defaults["episodes"])
    defaults = merged(merged(defaults, task.tuned.get(kind.family, {})), task.tuned.get(algo, {}))
    if config.minutes is not None:
        del defaults["steps"]
    config = config.model_copy(update={"learner": merged(defaults.pop("learner", {}), config.learner)})
    if config.vision != "none":
        faults = {each.name: (each.low, each.high) for each in POSE_PARAMETERS}
        config = config.model_copy(update={"ranges": faults | config.ranges})
    config = config.model_copy(update={k: v for k, v in defaults.items() if getattr(config, k) is None})
    for key, value in stored or ():
        if key in ("task", "algo") and same_class(getattr(config, key), value):
            continue
        # As JSON, in which a tuple and a list are the same.
        if key not in BUDGET and to_jsonable_python(getattr(config, key)) != to_jsonable_python(value):
            raise InputError(
                f"This run was started with {key}: {value}, and resuming cannot change that. "
                "Leave the setting out, or train into a new folder."
            )
    return config


def published_description(settings: WorldSettings) -> str | None:
    """The URDF on the topic that the settings name as their robot, if they name one."""
    return fetch_description(settings.robot) if is_topic(settings.robot) else None


def _anchored(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """With its paths taken from `folder`, so that the saved config means the same from anywhere."""

    def absolute(path: str | Path) -> str:
        return os.path.abspath(folder / Path(path).expanduser())  # noqa: PTH100 (a linked file keeps its place)

    if (robot := settings.get("robot", "panda")) not in BUILT_IN and is_topic(robot):
        settings["robot"] = f"/{str(robot).lstrip('/')}"
    elif robot not in BUILT_IN:
        settings["robot"] = absolute(settings["robot"])
    if "packages" in settings:
        settings["packages"] = {name: absolute(path) for name, path in settings["packages"].items()}
    for key in ("task", "algo"):
        if own := own_class(settings.get(key, "")):
            settings[key] = f"{absolute(own[0])}:{own[1]}"
    if "demos" in settings:
        settings["demos"] = [absolute(path) for path in settings["demos"]]
    return settings
