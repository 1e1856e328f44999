"""`sealegs train`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
import yaml

from curriculum.errors import InputError
from curriculum.registry import make_curriculum
from curriculum.seeds import Stream, derive
from curriculum.settings import merged, parse, read_yaml
from curriculum.space import Ranges
from policies import ranks
from policies.file import pack, unpack
from policies.learners import learner_class
from policies.threads import one_torch_thread
from robot_bridge.profile import Profile, load_profile
from robot_bridge.wiring import JointNames
from sealegs.config import Config, ConfigSource, published_description, resolve
from sealegs.console import progress, say
from sealegs.demonstrations import read_demos
from sealegs.run_folder import RunFolder, Stored, require_named, write_whole
from sealegs.runner import Runner
from sim.world import World, entry

if TYPE_CHECKING:
    # Imported where they are used, because the mesh library and OpenCV are slow to load.
    from sealegs.vision_stage import VisionStage
    from sim.vision.looks import Part


@dataclass(frozen=True)
class Trained:
    run: Path
    steps: int
    seconds: float
    ranges: Ranges
    """As the curriculum left them."""
    blown: int
    """Episodes whose simulation diverged. Their trials were not learned from."""


@ranks.joined()
def train(
    out: str | Path,
    *,
    robot: str | Path | None = None,
    tip: str | None = None,
    xacro_args: Mapping[str, str] | None = None,
    packages: Mapping[str, str | Path] | None = None,
    task: str | None = None,
    algo: str | None = None,
    curriculum: str | None = None,
    vision: str | None = None,
    seed: int | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    config: ConfigSource = None,
    profile: str | Path | None = None,
    demos: Sequence[str | Path] | None = None,
    resume: bool = False,
    quiet: bool = False,
) -> Trained:
    """Train a policy into the new run folder `out`, or with `resume` go on from its last checkpoint.

    `config` is a YAML file or a mapping, and the other arguments override it. `steps` or `minutes`
    is the budget of the whole run, what it has already spent included. A `profile` sets the table's
    height, and lowers the joints' limits to its own. `demos` are recordings for `pemirl` to learn from.
    """
    folder, stored = RunFolder(out), None
    if ranks.rank():
        return _follow(folder)
    if ranks.noted(str(out)):
        resume, profile = True, None
    if not resume:
        folder.refuse_if_used()
    elif profile is not None:
        raise InputError("A run keeps the table and the limits that it began with. Leave --profile out.")
    elif folder.config.is_file():
        stored = parse(Config, read_yaml(folder.config), str(folder.config))
        require_inert(stored, task, algo)
    else:
        raise InputError(f"There is no run to resume in {out}. Check the path, or start one without --resume.")
    flags: dict[str, Any] = dict(robot=robot, tip=tip, xacro_args=xacro_args, packages=packages, task=task, algo=algo)
    flags |= dict(curriculum=curriculum, vision=vision, seed=seed, steps=steps, minutes=minutes, demos=demos)
    settings = resolve(config, flags, stored)
    new = not (resume and folder.policy.exists())
    text = published_description(settings) if new else None
    if profile is not None:
        settings = _within(settings, load_profile(profile, settings.scene.table.height), text)

    # All that can be wrong with the input shows before anything is written.
    if not new:
        # The description may have moved or changed since, and the policy has learned the arm as it was.
        world = Stored.open(out, task and settings.task).world
    else:
        world = World.create(settings, lambda note: say(f"Note: {note}", quiet), text)
    parts = _parts(settings, world, text) if new else _kept_parts(world, folder)
    with _runner(folder, settings, world, parts) as runner, folder.claim(), progress("Training", quiet) as show:
        if not resume:
            folder.refuse_if_used()
        elif folder.policy.exists() or folder.checkpoint.exists():
            runner.restore()
        _save_inputs(runner, parts)
        if ranks.count() > 1:
            runner.save()
            ranks.note(str(out))
            ranks.leaders((settings.model_dump(), world.model_dump(), unpack("checkpoint", folder.checkpoint)))
        runner.run(show)
    return _trained(runner)


def require_inert(stored: Config, task: str | None, algo: str | None) -> None:
    """A stored config may not run code that the user has not named."""
    require_named(stored.algo or "", algo)
    if not task:
        World(task=stored.chosen_task).require_inert()


def _follow(folder: RunFolder) -> Trained:
    """A rank other than the first, which tells it everything. So it needs none of the run's files."""
    settings, world, checkpoint = ranks.leaders(None)
    with _runner(folder, parse(Config, settings, ""), parse(World, world, ""), []) as runner:
        runner.load(*checkpoint)
        for _ in runner.iterations():
            pass
    return _trained(runner)


def _trained(runner: Runner) -> Trained:
    steps, blown = int(runner.total("steps")), int(runner.total("blown"))
    return Trained(runner.folder.path, steps, runner.total("seconds"), runner.curriculum.ranges(), blown)


def branch(stored: Stored, folder: RunFolder, ranges: Ranges) -> None:
    """Make a run that has trained for no steps, but begins from `stored`'s weights. It draws evenly from `ranges`."""
    header, old, world = stored.policy.header, stored.folder, stored.world
    algo = stored.named_algo()
    whole = old is not None and old.config.is_file() and old.checkpoint.is_file()
    if old and whole:
        settings = parse(Config, read_yaml(old.config), str(old.config)).model_copy(update={"algo": algo})
    else:
        known = learner_class(algo).settings_class.model_fields
        sizes = {key: value for key, value in header.network.items() if key in known and (value or key != "memory")}
        settings = resolve({"algo": algo, "task": world.task, "episodes": header.episodes, "learner": sizes}, {})
        settings = settings.model_copy(update={"robot": world.arm and world.arm.name})
    faults = {name: ends for name, ends in header.configured_ranges.items() if name.startswith("pose.")}
    # The camera is as it was, so its networks train no further.
    rcan = header.vision.network | {"share": 0, "ranges": header.vision.ranges} if header.vision else {}
    settings = settings.model_copy(update={"vision": world.vision, "camera": world.camera, "rcan": rcan})
    changes = {"ranges": faults | ranges, "inherited_ranges": settings.inherited_ranges or header.configured_ranges}
    budget = entry(world.task).steps // (2 if header.steps else 1)
    settings = settings.model_copy(update=changes | {"curriculum": "uniform", "steps": budget, "minutes": None})
    with _runner(folder, settings, world, parts := _kept_parts(world, old)) as runner, folder.claim():
        folder.refuse_if_used()
        if old and whole:
            runner.restore(old)
        # Also over a checkpoint's, in case the policy file has been replaced.
        eyes = runner.vision.export()[1] if runner.vision else {}
        for name, weights in (runner.learner.adapter().export()[1] | eyes).items():
            weights[...] = stored.policy.tensors[name]
        _save_inputs(runner, parts)
        runner.save()
        # Until it trains, it is still the policy of the old ranges.
        write_whole(folder.policy, stored.policy.to_bytes())


@contextmanager
def _runner(folder: RunFolder, settings: Config, world: World, parts: "list[Part]") -> Iterator[Runner]:
    """It has written nothing yet."""
    assert settings.algo and settings.slots and settings.episodes
    kind, space = learner_class(settings.algo), world.space(settings.ranges)
    schedule = make_curriculum(space, settings, kind.adapts and settings.episodes > 1)
    if ranks.count() > 1 and (not kind.distributable or world.vision == "rcan"):
        what = "--vision rcan" if kind.distributable else f"`{settings.algo}`"
        raise InputError(f"{what} trains in one process. Leave torchrun out, or choose `guided`, `rl2` or `maml`.")
    if settings.slots % ranks.count():
        raise InputError(f"The {ranks.count()} ranks share the {settings.slots} `slots`. Give a multiple of the ranks.")
    with one_torch_thread(), closing(world.make_env(space, settings.slots // ranks.count())) as env:
        env.inherited = space.with_ranges(settings.inherited_ranges) if settings.inherited_ranges else None
        if settings.demos and not kind.reads_demos:
            raise InputError(f"`{settings.algo}` does not train on recordings. Leave --demos out, or train `pemirl`.")
        env.demos = [demo for path in settings.demos for demo in read_demos(world, path)]
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(derive(Stream.WEIGHTS, settings.seed))
            learner = kind(env, settings.episodes, settings.learner)
            vision = _vision_stage(settings, world, parts)
        settings = settings.model_copy(update={"learner": learner.settings.model_dump()})
        yield Runner(folder, settings, world, learner, schedule, vision)


def _vision_stage(settings: Config, world: World, parts: "list[Part]") -> "VisionStage | None":
    if world.vision != "rcan":
        if settings.rcan:
            raise InputError("The config has a section `rcan`, which is for --vision rcan. Add that, or take it out.")
        return None
    from sealegs.vision_stage import VisionStage

    return VisionStage(settings, world, parts)


def _parts(settings: Config, world: World, text: str | None) -> "list[Part]":
    """What the arm looks like, where a camera is to see it."""
    if world.vision == "none":
        return []
    from sim.description.loading import describe
    from sim.vision.looks import described_parts

    return described_parts(describe(settings, text))


def _kept_parts(world: World, folder: RunFolder | None) -> "list[Part]":
    if world.vision == "none":
        return []
    from sealegs.seeing import parts_of

    return parts_of(world, folder)


def _save_inputs(runner: Runner, parts: "list[Part]") -> None:
    if parts:
        from sim.vision.looks import as_arrays

        write_whole(runner.folder.meshes, pack("meshes", {}, as_arrays(parts)))
    saved = yaml.safe_dump(runner.config.model_dump(mode="json"), sort_keys=False, default_flow_style=None)
    write_whole(runner.folder.config, saved.encode())


def _within(settings: Config, profile: Profile, text: str | None) -> Config:
    # Only now, because the mesh library is slow to load.
    from sim.description.loading import describe

    arm, joints = describe(settings, text).arm, dict[str, dict[str, float]]()
    for kind, allowed in JointNames(profile, arm).limits().items():
        for joint, most in zip(arm.joints, allowed.tolist(), strict=True):
            if most < getattr(joint, kind) or (math.isfinite(most) and f"arm.joints.NAME.{kind}" in arm.guesses):
                joints.setdefault(joint.name, {})[kind] = min(most, getattr(joint, kind))
    own = {"arm": {"joints": joints}, "scene": {"table": {"height": profile.table_height}}}
    return parse(Config, merged(settings.model_dump(), own), "")
