"""Two ranks under the real torchrun, on loopback."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT
from safetensors.numpy import load_file

import sealegs

SCRIPT = """
import os, sys
import sealegs
from safetensors.numpy import save_file
from sealegs import runner

act, runner.CHECKPOINT_SECONDS, rank = runner.Runner._act, 0.3, os.environ["RANK"]


def watched(self, seed):
    if rank == "1" and len(self.history) == 20 and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        os.kill(os.getpid(), 9)
    print("rank", rank, "at", len(self.history), file=sys.stderr)
    result = act(self, seed)
    save_file(self.learner.state() | {"draws": self.learner.env.draws.values}, f"rank{rank}")
    return result


runner.Runner._act = watched
from sealegs.cli import main
sys.exit(main("train --out run --task bandit --steps 4e5 --json".split()))
"""


def test_two_ranks_learn_as_one_does_and_go_on_after_one_is_killed(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    launch = [sys.executable, "-m", "benchmarks.loopback", "--nproc-per-node", "2", "--max-restarts", "1", "script.py"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(launch, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("rank 1 at 0\n") == 1 and done.stderr.count("rank 0 at 20\n") == 2

    first, second = (load_file(tmp_path / f"rank{rank}") for rank in (0, 1))
    assert len(first["draws"]) == 512 and not np.array_equal(first.pop("draws"), second.pop("draws"))
    assert all(np.array_equal(first[name], second[name]) for name in first)
    spread, alone = json.loads(done.stdout), sealegs.train(tmp_path / "alone", task="bandit", steps=400_000, quiet=True)
    assert spread["steps"] == alone.steps
    assert np.array([*spread["ranges"].values()]) == pytest.approx(np.array([*alone.ranges.values()]), abs=0.1)
    scores = [
        np.mean(sealegs.evaluate(tmp_path / run, trials=4000, quiet=True).success[5:]) for run in ("run", "alone")
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.02) and scores[0] > 0.63
