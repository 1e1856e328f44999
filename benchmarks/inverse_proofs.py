"""The proof of PEMIRL. `benchmarks.proofs` runs it."""

from contextlib import closing

import numpy as np
import torch

from benchmarks.common import Contest
from benchmarks.trials import trained
from policies.imitation.demos import Shown, demonstrate
from policies.imitation.inverse import Paths, RewardAdapter
from policies.losses import imitation
from policies.threads import one_torch_thread
from policies.trial import Adapter, Episode, run_trial
from sealegs.run_folder import Stored

GOALS = 200


def shown_and_run(stored: Stored, adapter: Adapter, seed: int, gap: float = -1) -> float:
    """Success with the gap on that side, after one demonstration of each goal with the gap on the right."""
    demo = _demonstrations(stored, seed, GOALS)[1]
    with closing(stored.world.make_env(stored.world.space({"gap": (gap, gap)}), GOALS)) as env:
        env.set_draws(env.space.sample(np.random.default_rng(seed), GOALS))
        return float(run_trial(env, Shown(adapter, lambda: [demo]), 1, seed + 1)[0].success.mean())


def _demonstrations(stored: Stored, seed: int, count: int) -> tuple[Episode, Episode]:
    with closing(stored.world.make_env(stored.world.space({}), count)) as env:
        env.set_draws(env.space.sample(np.random.default_rng(seed), count))
        return demonstrate(env, env.own_expert, seed)


def clone(stored: Stored, seed: int) -> RewardAdapter:
    """It copies the expert's actions, given the same inferred contexts, and is not retrained."""
    adapter = RewardAdapter.restore(stored.policy.header.network | {"practice": 0}, stored.policy.tensors)
    (episode, shown), actor = _demonstrations(stored, seed + 100, 2000), adapter.network.actor
    context = adapter.network.infer(Paths.of([shown])).detach().expand(len(episode.live), -1, -1)
    inputs = torch.cat([torch.from_numpy(episode.observation[:-1]), context], 2).flatten(0, 1)
    actions, optimiser = torch.from_numpy(episode.action).flatten(0, 1), torch.optim.Adam(actor.head.parameters())
    for picks in torch.randint(len(inputs), (3000, 256), generator=torch.Generator().manual_seed(seed)):
        optimiser.zero_grad()
        imitation(actor.output(inputs[picks]), actions[picks]).mean().backward()
        optimiser.step()
    return adapter


@one_torch_thread()
def pemirl(seed: int) -> tuple[float, ...]:
    """The wall is moved. The ablations clone the expert, and have no information term."""
    moved = {"practice_ranges": {"gap": (-1, -1)}}
    stored, blind = (trained("maze", "pemirl", seed, learner=moved | {"information": weight}) for weight in (1, 0))
    cloned = clone(stored, seed)
    print(f"pemirl seed {seed}: with the wall unmoved, cloning scores {shown_and_run(stored, cloned, seed, 1):.2f}")
    cases = (stored, stored.adapter()), (stored, cloned), (blind, blind.adapter())
    return tuple(shown_and_run(*case, seed) for case in cases)


CONTESTS = {"pemirl": Contest(pemirl, 1.0, 2)}
