"""Users' own classes, named as `FILE.py:CLASS`. Loading one runs its file."""

import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from inspect import isabstract
from pathlib import Path
from typing import Any

from curriculum.errors import InputError, choose

OURS = tuple(str(Path(__file__).parents[1] / name) for name in ("curriculum", "policies", "sealegs", "sim"))


def own_class(name: str) -> tuple[Path, str] | None:
    """The file and the class of a name such as `my_task.py:MyTask`."""
    file, _, kind = name.rpartition(":")
    return (Path(file).expanduser(), kind) if file.endswith(".py") and not name.startswith("gym:") else None


def same_class(name: str, other: str) -> bool:
    """A user's own goes by its class, because its file may have moved."""
    own, others = own_class(name), own_class(other)
    return own[1] == others[1] if own and others else name == other


def load_class(what: str, base: type, file: Path, name: str) -> Any:
    """The subclass of `base` of that name. `what` is the user's word for it."""
    if not file.is_file():
        raise InputError(f"There is no {what} file {file}. Check the path.")
    names = _names_in(what, file.resolve(), file.read_bytes())
    kinds = {k: v for k, v in names.items() if isinstance(v, type) and issubclass(v, base) and v is not base}
    kind: Any = choose(f"{what} in {file}", name, kinds)
    if isabstract(kind):
        raise InputError(f"The {what} {name} must define {' and '.join(sorted(kind.__abstractmethods__))}. Add that.")
    return kind


@cache
def _names_in(what: str, file: Path, contents: bytes) -> dict[str, Any]:
    """`contents` is only there so that an edited file is run again."""
    with blamed(f"{what} {file.name}"):
        return runpy.run_path(str(file), run_name=file.stem)


@contextmanager
def blamed(culprit: str) -> Iterator[None]:
    """Tell an error in a user's own code in one message, with its place."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not frame.filename.startswith(("<", *OURS))]
        own = [frame for frame in own if "site-packages" not in frame.filename and "contextlib" not in frame.filename]
        place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise InputError(f"The {culprit} fails{place}: {type(error).__name__}: {error}. Mend it.") from error
