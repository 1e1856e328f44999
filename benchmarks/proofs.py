"""Each method's proof and its ablation, on three seeds. Exits 1 if a proof fails or an ablation passes.

python -m benchmarks.proofs [NAME ...]
"""

import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

import sealegs
from benchmarks import curriculum_proofs, gradient_proofs, vision_proofs
from benchmarks.common import Result
from curriculum.errors import choose
from policies.adapters import MemoryAdapter
from policies.threads import one_torch_thread
from policies.trial import Episode
from sealegs.run_folder import Stored
from sealegs.scores import measure

SEEDS = (0, 1, 2)
RL2_MARK = 6.5
"""Total reward of 10 pulls on 5 arms. Chance gives 5.0 and the optimum is 6.66."""


class Forgetful(MemoryAdapter):
    def update(self, episodes: Sequence[Episode]) -> None:
        self.reset(len(episodes[-1].success))


def rl2(seed: int) -> tuple[Result, Result]:
    """The ablation clears the memory after each episode."""
    with tempfile.TemporaryDirectory() as folder:
        stored = Stored.open(
            sealegs.train(Path(folder, "run"), task="bandit", curriculum="uniform", seed=seed, quiet=True).run
        )

    def score(kind: type[MemoryAdapter]) -> Result:
        adapter = kind.restore(stored.policy.header.network, stored.policy.tensors)
        with one_torch_thread(), closing(stored.world.make_env(stored.world.space({}), 20_000)) as env:
            scores = measure(env, adapter, "bandit", 100_000, 10, seed, lambda *_: None).scores
        total = float(np.sum(np.array(scores.returns)))
        return f"total reward {total:.2f}", total >= RL2_MARK

    return score(MemoryAdapter), score(Forgetful)


PROOFS: dict[str, Callable[[int], tuple[Result, ...]]] = {"rl2": rl2}
PROOFS |= curriculum_proofs.PROOFS | gradient_proofs.PROOFS
CONTESTS = gradient_proofs.CONTESTS | vision_proofs.CONTESTS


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
