"""`--demo`: show a policy a recording, or in simulation the task's expert."""

from dataclasses import replace
from itertools import count, pairwise
from pathlib import Path

import numpy as np

from curriculum.errors import InputError
from curriculum.meta_env import MetaEnv
from curriculum.seeds import Stream, derive
from policies.imitation.demos import Shown, demonstrate, recorded
from policies.trial import Adapter, Episode
from robot_bridge.profile import Profile, load_profile
from robot_bridge.recording import read_trace, recorded_profile
from robot_bridge.wiring import Wiring
from sealegs.run_folder import Stored
from sim.envs.arm import onlooker
from sim.rig import CONTROL_PERIOD
from sim.world import World

IMITATORS = ("imitation", "reward")
"""The kinds of adapter that take demonstrations."""
MOST_DEMOS = 5
LONGEST = 3
"""Episodes' lengths that a recording with no episodes of its own may last."""


def read_demos(world: World, path: str | Path, profile: Profile | None = None) -> list[Episode]:
    """The episodes of one of our recordings, or the whole of any other."""
    # Only now, because its libraries are slow to load.
    from robot_bridge.motions import read_motion

    (task, rig), path = world.set_up(), Path(path)
    motion = read_motion(path, Wiring(profile or load_profile("sim", rig.scene.table.height), rig, ""))
    if rig.scene.object and not len(motion.poses.times):
        raise InputError(f"{path} has no poses of the object. Give a recording from `sealegs deploy`.")
    first, last = motion.states.times[[0, -1]]
    if path.is_file() and recorded_profile(path) is not None:
        events = [each for each in read_trace(path, 0).events if each["event"] in ("episode_start", "episode")]
        pairs = pairwise(events)
        spans = [(a["time"], b["time"]) for a, b in pairs if (a["event"], b["event"]) == ("episode_start", "episode")]
        spans = [span for span in spans if np.histogram(motion.states.times, np.linspace(*span, 9))[0].all()]
        if not spans:
            raise InputError(f"{path} holds no whole episode. Give a recording from `sealegs deploy`.")
    elif last - first > LONGEST * task.seconds:
        raise InputError(
            f"{path} lasts {last - first:.0f} s. Cut it to one go at the task, of about {task.seconds:g} s."
        )
    else:
        spans = [(first, last)]

    demos = []
    for start, end in spans:
        times = np.arange(start, end, CONTROL_PERIOD)
        # Commands trail their targets by half a period.
        q, sent = motion.states.at(times), motion.commands.at(times + CONTROL_PERIOD / 2)
        places = motion.poses.at(times)[:, :3] if rig.scene.object else np.zeros((len(times), 3))
        demos.append(recorded(onlooker(task, rig, q, sent, places, places[:1]), task.action_size))
    return demos


def showing(stored: Stored, path: str | Path | None, profile: Profile | None = None) -> Stored:
    """With a policy whose trials begin from what it makes of a recording."""
    if path is None:
        return stored
    if stored.policy.header.adapter not in IMITATORS:
        algo = stored.policy.header.algo
        raise InputError(f"`{algo}` takes no demonstration. Leave --demo out, or train `mil` or `pemirl`.")
    demos, adapter = read_demos(stored.world, path, profile), stored.adapter()
    adapter.reset(1, demos[-MOST_DEMOS:])
    return replace(stored, policy=stored.policy.adapted(adapter.state(), 0))


def shown(stored: Stored, env: MetaEnv, seed: int) -> tuple[Adapter, str]:
    """The policy's adapter for simulated trials, and a few words on what it is shown."""
    adapter, trials = stored.adapter(), count(1)
    if stored.policy.header.adapter not in IMITATORS:
        return adapter, ""
    if stored.policy.learned:
        return adapter, ", shown a recording"
    if not env.has_expert:
        return adapter, ", shown nothing"

    def by_expert() -> list[Episode]:
        start = derive(Stream.EVALUATION_EPISODES, seed, next(trials))
        return [demonstrate(env, env.own_expert, start)[1]]

    return Shown(adapter, by_expert), ", shown the task's expert"
