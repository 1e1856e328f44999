"""Each method's proof and its ablation, on three seeds. Exits 1 if a proof fails or an ablation passes.

python -m benchmarks.proofs [NAME ...]
"""

import sys
from collections.abc import Callable, Sequence

import numpy as np

from benchmarks import curriculum_proofs, gradient_proofs, inverse_proofs, memory_proofs, replay_proofs, vision_proofs
from benchmarks.common import Result
from curriculum.errors import choose

SEEDS = (0, 1, 2)
PROOFS: dict[str, Callable[[int], tuple[Result, ...]]] = {}
PROOFS |= memory_proofs.PROOFS | curriculum_proofs.PROOFS | gradient_proofs.PROOFS
CONTESTS = gradient_proofs.CONTESTS | memory_proofs.CONTESTS | replay_proofs.CONTESTS
CONTESTS |= inverse_proofs.CONTESTS | vision_proofs.CONTESTS


def marked(name: str) -> bool:
    sound = True
    for seed in SEEDS:
        (proof, passed), *ablations = PROOFS[name](seed)
        good = passed and not any(met for _, met in ablations)
        figures = [proof, *(f"ablation: {figure}" for figure, _ in ablations), "ok" if good else "WRONG"]
        print(f"{name} seed {seed}:", "; ".join(figures), flush=True)
        sound = sound and good
    return sound


def contested(name: str) -> bool:
    """The worst seed must reach any rival's best, and beat the ablation's by a quarter of the gap to an oracle."""
    contest = CONTESTS[name]
    proof, *others = scores = np.array([contest.scores(seed) for seed in SEEDS], float).T
    margins = [contest.gap / 4 * (number < contest.ablations) for number in range(len(others))]
    good = all(proof.min() - other.max() >= margin for other, margin in zip(others, margins, strict=True))
    print(f"{name}:", " against ".join(map(str, scores.round(2).tolist())), "ok" if good else "WRONG", flush=True)
    return bool(good)


def main(names: Sequence[str]) -> int:
    judges = dict.fromkeys(PROOFS, marked) | dict.fromkeys(CONTESTS, contested)
    verdicts = [choose("proof", name, judges)(name) for name in names or judges]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
