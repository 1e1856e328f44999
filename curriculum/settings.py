"""Validated plain data: what users write in YAML and what files carry as JSON."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from curriculum.errors import InputError, choose

MAX_YAML_BYTES = 1_000_000
Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """Immutable, finite, and strict about unknown keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            choose("key", key, cls.model_fields)
        # A YAML section whose lines are all commented out reads as null: it means the default.
        return {key: value for key, value in data.items() if value is not None}


S = TypeVar("S", bound=Settings)


def parse(kind: type[S], data: Any, source: str) -> S:
    """Validate `data`, naming `source` and the offending key in the error."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ": ".join(filter(None, [source, ".".join(map(str, first["loc"]))]))
        if first["type"] == "value_error":
            raise InputError(f"{where}: {first['ctx']['error']}") from None
        if first["type"] == "missing":
            raise InputError(f"{where} is missing. Add it.") from None
        raise InputError(f"{where}: {first['msg']}, but it is {first['input']!r:.80}.") from None


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """`over` laid over `under`, section by section."""
    result = dict(under)
    for key, value in over.items():
        nested = isinstance(value, Mapping) and isinstance(under.get(key), Mapping)
        result[key] = merged(under[key], value) if nested else value
    return result


class Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # PyYAML would keep the last of two sections in silence, and lose the settings in the first.
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"duplicate key {key.value!r}", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# PyYAML follows YAML 1.1, in which 1e-3 is text.
Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), None)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_YAML_BYTES + 1)
        if len(text) > MAX_YAML_BYTES:
            raise InputError(f"{path} is over 1 MB, the limit for YAML files. Is it the right file?")
        data = yaml.load(text, Loader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(data, dict | None):
        raise InputError(f"{path} must hold `key: value` lines, not a {type(data).__name__}.")
    return data or {}
