"""Every curriculum on `slide` at the default steps, with the right ranges and with far too wide ones.

python -m benchmarks.curricula [--out runs/curricula] [train] [scores]
"""

import json
from pathlib import Path

from benchmarks.common import cells, pool, run_parts, train_one
from benchmarks.slide import shots
from curriculum.registry import CURRICULA

WIDE = {"object.friction": [0.005, 1], "object.mass": [0.01, 5], "arm.delay": [0, 0.3]}


def train(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (config := out / "wide.yaml").write_text(json.dumps({"ranges": WIDE}))
    for name in CURRICULA:
        train_one(out / f"right-{name}", "--curriculum", name)
        train_one(out / f"wide-{name}", "--curriculum", name, "--config", config)


def scores(out: Path) -> None:
    with pool() as workers:
        futures = {run.name: workers.submit(shots, run, 200, {}) for run in sorted(out.iterdir()) if run.is_dir()}
        for name, future in futures.items():
            print(f"{name:15}", cells(*future.result()), flush=True)


if __name__ == "__main__":
    run_parts([train, scores], "runs/curricula")
