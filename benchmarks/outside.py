"""Meta-World, by its published protocol. Runs that exist are reused.

python -m benchmarks.outside [--out runs/outside] [ml1]
"""

from pathlib import Path

import numpy as np

import sealegs
from benchmarks.common import run_parts, train_one


def ml1(out: Path, minutes: float = 12) -> None:
    train_one(run := out / "ml1", "--task", "ml1:reach", "--minutes", minutes)
    scores = sealegs.evaluate(run, quiet=True)
    print(scores.table(), f"Success over the last three episodes: {np.mean(scores.success[-3:]):.1%}", sep="\n")


if __name__ == "__main__":
    run_parts([ml1], "runs/outside")
