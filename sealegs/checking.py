"""`sealegs check`."""

from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from robot_bridge.findings import Finding
from robot_bridge.plant import LivePlant
from sealegs.aiming import aim, namespace_for
from sealegs.console import say
from sealegs.run_folder import Stored


@dataclass(frozen=True)
class Checked:
    passed: bool
    checks: list[dict[str, Any]]
    """Each has `name`, `passed`, `detail` and `remedy`, which is None unless it failed."""

    @classmethod
    def of(cls, findings: list[Finding]) -> "Checked":
        rows = [{"passed": each.passed} | asdict(each) for each in findings]
        return cls(all(each.passed for each in findings), [{k: row[k] for k in row if k != "pending"} for row in rows])

    @property
    def status(self) -> int:
        return int(not self.passed)

    def table(self) -> str:
        width, lines = max(len(row["name"]) for row in self.checks), []
        for row in self.checks:
            lines.append(f"{'ok  ' if row['passed'] else 'FAIL'}  {row['name']:{width}}  {row['detail']}")
            lines += [f"{'':{width + 8}}Remedy: {row['remedy']}"] * (not row["passed"])
        return "\n".join(lines)


def check(run: str | Path, *, profile: str | Path, sim: bool = False, task: str | None = None) -> Checked:
    """Look at an arm, and tell whether the policy can run on it. It publishes nothing."""
    target = aim(Stored.open(run, task), profile, namespace_for(profile, sim))
    with closing(LivePlant(target.task, target.settings, None, say)) as plant:
        return Checked.of(target.findings + plant.inspect())
