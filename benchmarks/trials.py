"""What the proofs share: train through the public API, and run the policy's trials."""

import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

import sealegs
from curriculum.space import Array, Ranges
from policies.threads import one_torch_thread
from policies.trial import Adapter
from sealegs.run_folder import Stored
from sealegs.scores import evaluation_trials


def trained(task: str, algo: str, seed: int, steps: int | None = None, **config: Any) -> Stored:
    """Under the curriculum `uniform`. The run's folder is gone."""
    with tempfile.TemporaryDirectory() as folder:
        options: Mapping[str, Any] = {"task": task, "algo": algo, "curriculum": "uniform", "seed": seed, "steps": steps}
        run = sealegs.train(Path(folder, "run"), config=config, quiet=True, **options).run
        return Stored.open(run / "policy.safetensors")


@one_torch_thread()
def returns(
    stored: Stored, trials: int, episodes: int, seed: int, adapter: Adapter | None = None, ranges: Ranges | None = None
) -> Array:
    """(episodes,) mean returns, over the task's ranges with `ranges` laid over them."""
    with closing(stored.world.make_env(stored.world.space(ranges or {}), trials)) as env:
        ((_, trial),) = evaluation_trials(env, adapter or stored.adapter(), trials, episodes, seed)
    return np.array([episode.reward.sum(0).mean() for episode in trial], float)
