"""`sealegs train` with several seeds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from curriculum.errors import InputError, at_least
from curriculum.settings import parse, read_yaml
from policies import ranks
from sealegs.config import Config
from sealegs.run_folder import RunFolder, runs_in
from sealegs.training import Trained, require_inert, train


def train_seeds(out: str | Path, seeds: Sequence[int], *, resume: bool = False, **options: Any) -> list[Trained]:
    """`train` with each seed in turn and the whole budget, into `out`/seed-N. With `resume`, also any not yet begun."""
    if len(set(seeds)) < len(seeds):
        raise InputError(f"The seeds {list(seeds)} have one twice. Give different ones.")
    for seed in seeds:
        at_least("seed", seed, 0)
    begun = [path for path in runs_in(out) if path != Path(out)]
    with ranks.joined():
        if not ranks.rank() and not (resume or ranks.noted(str(out))):
            RunFolder(out).refuse_if_used()
        elif not ranks.rank() and resume and not begun:
            raise InputError(f"There are no seeds to resume in {out}. Check the path, or start without --resume.")
        elif resume and begun and options.get("config") is None:
            # So that a seed that is not yet begun has the others' settings.
            options["config"] = file = RunFolder(begun[0]).config
            require_inert(parse(Config, read_yaml(file), str(file)), options.get("task"), options.get("algo"))
        if not ranks.rank():
            ranks.note(str(out))
        folders = [RunFolder(Path(out, f"seed-{seed}")) for seed in seeds]
        return [
            train(folder.path, seed=seed, resume=resume and folder.config.is_file(), **options)
            for folder, seed in zip(folders, seeds, strict=True)
        ]
