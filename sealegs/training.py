"""`sealegs train`."""

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import yaml

from curriculum.errors import InputError, choose
from curriculum.registry import CURRICULA
from curriculum.seeds import Stream, derive
from curriculum.settings import merged, parse, read_yaml
from curriculum.space import Ranges
from policies.learners import learner_class
from policies.threads import one_torch_thread
from robot_bridge.profile import Profile, load_profile
from robot_bridge.wiring import JointNames
from sealegs.config import Config, ConfigSource, published_description, resolve
from sealegs.console import progress, say
from sealegs.run_folder import RunFolder, Stored, write_whole
from sealegs.runner import Runner
from sim.world import World


@dataclass(frozen=True)
class Trained:
    run: Path
    steps: int
    seconds: float
    ranges: Ranges
    """As the curriculum left them."""
    blown: int
    """Episodes whose simulation diverged. Their trials were not learned from."""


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
    seed: int | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    config: ConfigSource = None,
    profile: str | Path | None = None,
    resume: bool = False,
    quiet: bool = False,
) -> Trained:
    """Train a policy into the new run folder `out`, or with `resume` go on from its last checkpoint.

    `config` is a YAML file or a mapping, and the other arguments override it. `steps` or `minutes`
    is the budget of the whole run, what it has already spent included. A `profile` sets the table's
    height, and lowers the joints' limits to its own.
    """
    folder, stored = RunFolder(out), None
    if not resume:
        folder.refuse_if_used()
    elif profile is not None:
        raise InputError("A run keeps the table and the limits that it began with. Leave --profile out.")
    elif folder.config.is_file():
        stored = parse(Config, read_yaml(folder.config), str(folder.config))
    else:
        raise InputError(f"There is no run to resume in {out}. Check the path, or start one without --resume.")
    flags: dict[str, Any] = dict(robot=robot, tip=tip, xacro_args=xacro_args, packages=packages, task=task, algo=algo)
    flags |= dict(curriculum=curriculum, seed=seed, steps=steps, minutes=minutes)
    settings = resolve(config, flags, stored)
    new = not (resume and folder.policy.exists())
    text = published_description(settings) if new else None
    if profile is not None:
        settings = _within(settings, load_profile(profile, settings.scene.table.height), text)
    assert settings.algo and settings.slots and settings.episodes

    # All that can be wrong with the input shows before anything is written.
    kind = learner_class(settings.algo)
    if not new:
        # The description may have moved or changed since, and the policy has learned the arm as it was.
        world = Stored.open(out, task and settings.task).world
    else:
        if resume and not task:
            World(task=settings.chosen_task).require_inert()
        world = World.create(settings, lambda note: say(f"Note: {note}", quiet), text)
    space = world.space(settings.ranges)
    schedule = choose("curriculum", settings.curriculum, CURRICULA)(space, settings.adr)
    with one_torch_thread(), closing(world.make_env(space, settings.slots)) as env:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(derive(Stream.WEIGHTS, settings.seed))
            learner = kind(env, settings.episodes, settings.learner)
        settings = settings.model_copy(update={"learner": learner.settings.model_dump()})
        runner = Runner(folder, settings, world, learner, schedule)
        with folder.claim(), progress("Training", quiet) as show:
            if not resume:
                folder.refuse_if_used()
            elif folder.policy.exists() or folder.checkpoint.exists():
                runner.restore()
            saved = yaml.safe_dump(settings.model_dump(mode="json"), sort_keys=False, default_flow_style=None)
            write_whole(folder.config, saved.encode())
            runner.run(show)
    return Trained(
        folder.path, int(runner.total("steps")), runner.total("seconds"), schedule.ranges(), int(runner.total("blown"))
    )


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
