"""What a run keeps on disk. Files are written whole or not at all."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import Field

from curriculum.errors import InputError, choose
from curriculum.meta_env import MetaEnv
from curriculum.own_code import own_class, same_class
from curriculum.settings import Settings, parse, read_yaml
from curriculum.space import Ranges
from policies.file import OWN, Policy
from policies.learners import learner_class
from policies.trial import Adapter
from sim.arm import Vector
from sim.vision.settings import VISIONS, Vision, require_suitable
from sim.world import World

LOCK, PARTIAL = ".lock", ".partial"
WaypointSource = str | Path | Sequence[Sequence[float]] | None


class Waypoints(Settings):
    waypoints: tuple[Vector, ...] = Field(min_length=1)


def read_waypoints(source: str | Path | Sequence[Sequence[float]]) -> tuple[Vector, ...]:
    if isinstance(source, str | Path):
        return parse(Waypoints, read_yaml(Path(source)), str(source)).waypoints
    return parse(Waypoints, {"waypoints": list(source)}, "").waypoints


def require_named(stored: str, given: str | None) -> str:
    """The learner to load, where a file names `stored` and the user `given`."""
    if own_class(stored) and given is None:
        raise InputError(f"This policy's learner runs Python code. If you trust it, name it again: --algo {stored}")
    return given or stored


def write_whole(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}{PARTIAL}")
    try:
        path.parent.mkdir(exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def output_path(path: str | Path, suffixes: Sequence[str]) -> Path:
    """Check the name of a file that the user asks for."""
    path = Path(path)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot tell a format from the name {path}. End it in {' or '.join(suffixes)}.")
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}. Name a file in a folder that exists and can be written to.")
    return path


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.config = self.path / "config.yaml"
        self.checkpoint = self.path / "checkpoint.safetensors"
        self.policy = self.path / "policy.safetensors"
        self.snapshots = self.path / "snapshots"
        self.meshes = self.path / "meshes.safetensors"
        self.history = self.path / "history.json"
        self.tensorboard = self.path / "tensorboard"
        self.results = self.path / "results"
        self.calibration = self.path / "calibration.json"
        self.report = self.path / "report.html"

    def refuse_if_used(self) -> None:
        if self.path.is_file() or any(not p.name.endswith((LOCK, PARTIAL)) for p in self.path.glob("*")):
            raise InputError(
                f"{self.path} already exists, and is never overwritten. "
                "Choose another --out, or go on with a run by `sealegs train --resume`."
            )

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Create the folder, and keep other trainers out of it. A killed process's claim lapses."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / LOCK).acquire(timeout=0)
        except Timeout:
            raise InputError(f"Another process is training {self.path}. Wait for it, or stop it.") from None
        except (NotADirectoryError, FileExistsError, FileNotFoundError, PermissionError) as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}. Choose another --out.") from None
        with lock:
            yield


def runs_in(path: str | Path) -> list[Path]:
    """The runs of a folder of seeds, or else the path itself."""
    return sorted(each.parent for each in Path(path).glob("seed-*/policy.safetensors")) or [Path(path)]


@dataclass(frozen=True)
class Stored:
    """A trained policy, opened from a run folder or a lone policy file."""

    policy: Policy
    world: World
    folder: RunFolder | None
    path: Path
    """The policy file."""
    algo: str | None = None
    """The user's own learner, where the user has named it."""

    @classmethod
    def open(cls, run: str | Path, task: str | None = None, algo: str | None = None, to_run: bool = True) -> "Stored":
        """`task` and `algo` repeat the names of what runs code, which a file alone may not ask for."""
        folder = RunFolder(run) if Path(run).is_dir() else None
        path = folder.policy if folder else Path(run)
        if not path.is_file() and (seed := runs_in(run)[0]) != Path(run):
            raise InputError(f"{run} holds several seeds. Give one of them, such as {seed}.")
        if not path.is_file():
            raise InputError(f"There is no policy at {path}. Give a run folder or a policy file from `sealegs train`.")
        policy = Policy.load(path)
        world = parse(World, policy.header.world, str(path))
        for flag, given, trained in (("task", task, world.task), ("algo", algo, policy.header.algo)):
            if given is not None and not same_class(given, trained):
                raise InputError(
                    f"{path} was trained with {trained}, not {given}. Leave --{flag} out, or repeat that name."
                )
        if task is not None:
            own = own_class(task)
            # Absolute, because the simulated arm runs in another folder.
            world = world.model_copy(update={"task": f"{own[0].absolute()}:{own[1]}" if own else task})
        elif to_run:
            world.require_inert()
        return cls(policy, world, folder, path, algo)

    @property
    def runnable(self) -> bool:
        """Without running code that the user has not named."""
        return not self.world.runs_code and self.policy.header.adapter != OWN

    def named_algo(self) -> str:
        return require_named(self.policy.header.algo, self.algo)

    def own_adapter(self) -> type | None:
        """The class of a user's own adapter, if the policy has one. Commands ask early, to refuse before they start."""
        if self.policy.header.adapter != OWN:
            return None
        if not (own := learner_class(self.named_algo()).adapter_class):
            raise InputError(f"The learner {self.named_algo()} has no `adapter_class`. Set it to its adapter's class.")
        return own

    def adapter(self, alone: bool = False) -> Adapter:
        def simulator(ranges: Ranges, count: int) -> MetaEnv:
            return self.world.make_env(self.world.space(self.policy.header.trained_ranges | ranges), count)

        return self.policy.adapter(alone, self.own_adapter(), simulator)

    def vision(self, name: str | None = None) -> Vision:
        """The policy's own way to see, unless another is named."""
        vision = self.world.vision if name is None else choose("vision", name, {each: each for each in VISIONS})
        if vision != "none":
            require_suitable(vision, self.world.set_up()[1] if self.world.arm else None)
        if vision == "rcan" and self.policy.header.vision is None:
            raise InputError(f"{self.path} has no networks for images. Train with --vision rcan.")
        return vision

    def following(self, waypoints: WaypointSource) -> "Stored":
        """With the user's waypoints in place of `track`'s random paths."""
        if waypoints is None:
            return self
        world = self.world.model_copy(update={"waypoints": read_waypoints(waypoints)})
        world.set_up()
        return replace(self, world=world)
