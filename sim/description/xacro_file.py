"""Expand a xacro file. The library has no hooks for packages, limits or encodings, so they are patched in."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO
from unittest.mock import patch

import xacro
import yaml
from xacro import substitution_args

from curriculum.errors import InputError
from curriculum.settings import Loader
from sim.description.files import MAX_TEXT_MB, Finder, check_size

MAX_SECONDS = 10
ABSENT = "/not-found/share/"


def expand(path: Path, arguments: Mapping[str, str], finder: Finder) -> str:
    """The XML text. This evaluates the Python expressions in the file."""
    deadline, call_macro = time.monotonic() + MAX_SECONDS, xacro.handle_macro_call

    def find(package: str) -> str:
        # Many a package is named only for a plugin's settings. It is missed only if a file of it is needed.
        try:
            return str(finder.package(package))
        except InputError:
            return f"{ABSENT}{package}"

    def read(name: str) -> BinaryIO:
        if name.startswith(ABSENT):
            finder.package(Path(name.removeprefix(ABSENT)).parts[0])
        # As bytes, so that the XML and YAML parsers honour the file's own encoding.
        check_size(Path(name), MAX_TEXT_MB)
        return Path(name).open("rb")

    def call_in_time(*arguments: Any) -> Any:
        if time.monotonic() > deadline:
            raise InputError(f"{path} takes over {MAX_SECONDS} s to expand, the limit. Check its macros for a loop.")
        return call_macro(*arguments)

    with (
        patch.object(substitution_args, "_eval_find", find),
        patch.object(xacro, "open", read, create=True),
        patch.object(xacro, "handle_macro_call", call_in_time),
        patch.object(yaml.SafeLoader, "yaml_implicit_resolvers", Loader.yaml_implicit_resolvers),
    ):
        try:
            return str(xacro.process_file(str(path.absolute()), mappings=dict(arguments)).toxml())
        except Exception as error:  # The file's own expressions can raise anything.
            raise _explained(path, error) from None


def _explained(path: Path, error: BaseException) -> InputError:
    cause, files = error, [str(Path(name).resolve()) for name in xacro.filestack]
    while isinstance(inner := getattr(cause, "exc", None), BaseException):
        cause = inner
    if isinstance(cause, InputError):
        return cause
    if isinstance(cause, RecursionError):
        loop = [name for name in dict.fromkeys(files) if files.count(name) > 1]
        what = f"an include loop through {', '.join(loop)}" if loop else "a macro that calls itself without end"
        return InputError(f"{path} has {what}. Break the loop.")
    if isinstance(cause, substitution_args.ArgException):
        return InputError(f"{path} needs the argument {cause}. Give --xacro-arg {cause}=VALUE.")
    where = f" (in {files[-1]})" if len(files) > 1 else ""
    return InputError(
        f"Cannot expand {path}{where}: {' '.join(str(error).split())}. Check the file and its --xacro-arg values."
    )
