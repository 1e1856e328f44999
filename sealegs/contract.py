"""What every learner must do, as a test that a user's own can be put through."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from curriculum.settings import merged
from policies.keeping import lasting
from policies.learners import learner_class
from policies.threads import one_torch_thread
from policies.trial import run_trial
from sealegs.evaluation import evaluate
from sealegs.run_folder import Stored
from sealegs.training import train

SCORE = """
import json, sys, sealegs
print(json.dumps([sealegs.evaluate(**options).returns for options in json.loads(sys.argv[1])]))
"""


def check_learner(
    *algos: str, task: str = "slide", steps: int = 3000, configs: Mapping[str, Mapping[str, Any]] | None = None
) -> None:
    """Train each a little, twice; open its checkpoint; let it adapt; and run its policy file alone in a new process.

    Raises `AssertionError` with what is wrong. `configs` has settings for any of them that needs some.
    """
    with tempfile.TemporaryDirectory() as folder:
        calls, scores = [], []
        for number, algo in enumerate(algos):
            config = merged({"slots": 8}, (configs or {}).get(algo, {}))
            file = _trained(Path(folder, str(number)), algo, task, steps, config)
            _check_adapter(Stored.open(file, task, algo))
            options: dict[str, Any] = {"run": str(file), "task": task, "algo": algo, "engine": "mujoco", "trials": 4}
            calls.append(options := options | {"episodes": 3, "quiet": True})
            scores.append(evaluate(**options).returns)
        # One process for all, because it takes seconds to load torch.
        output = subprocess.run([sys.executable, "-c", SCORE, json.dumps(calls)], capture_output=True, text=True)
        _require(not output.returncode, "A policy file", f"fails in a new process: {output.stderr[-2000:]}")
        for algo, here, there in zip(algos, scores, json.loads(output.stdout.splitlines()[-1]), strict=True):
            _require(here == there, algo, "scores otherwise in a new process. Keep all that it needs in its network.")


def _trained(folder: Path, algo: str, task: str, steps: int, config: Mapping[str, Any]) -> Path:
    """The policy file, apart from its run."""
    options: dict[str, Any] = {"task": task, "algo": algo, "quiet": True}
    first, second = (train(folder / name, steps=steps, config=config, **options).run for name in "ab")
    policy = (first / "policy.safetensors").read_bytes()
    same = policy == (second / "policy.safetensors").read_bytes()
    _require(same, algo, "trains to another policy from the same seed. Draw all noise from the iteration's seed.")
    same = policy == (train(second, resume=True, **options).run / "policy.safetensors").read_bytes()
    _require(same, algo, "loses something in its checkpoint. Keep all its state in modules, buffers and optimisers.")
    return (first / "policy.safetensors").rename(folder / "policy.safetensors")


@one_torch_thread()
def _check_adapter(stored: Stored) -> None:
    algo, adapter, other = stored.named_algo(), stored.adapter(), stored.adapter()
    with closing(stored.world.make_env(stored.world.space({}), 1)) as env:
        adapter.reset(1)
        blank = lasting(adapter.state())
        run_trial(env, adapter, 3, seed=0)
    state = adapter.state()
    learned = lasting(state)
    shapes = [{key: np.shape(array) for key, array in each.items()} for each in (blank, learned)]
    _require(shapes[0] == shapes[1], algo, "has a state whose size changes. An adapted policy could not be saved.")
    changed = any(not np.array_equal(blank[key], learned[key]) for key in blank)
    _require(changed == learner_class(algo).adapts, algo, "does not adapt as its `adapts` says.")
    other.reset(1)
    other.load_state(state)
    kept = other.state()
    _require(all(np.array_equal(state[key], kept[key]) for key in state), algo, "does not load the state that it gave.")
    # One trial's state must serve for many.
    other.reset(3)
    other.load_state(learned)


def _require(holds: bool, who: str, otherwise: str) -> None:
    if not holds:
        raise AssertionError(f"{who} {otherwise}")
