"""What `check` finds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    name: str
    detail: str
    remedy: str | None = None
    """Only a failure has one."""
    pending: bool = False
    """Time may yet mend it, as when discovery is under way."""

    @property
    def passed(self) -> bool:
        return self.remedy is None

    def __str__(self) -> str:
        return f"{self.detail} {self.remedy or ''}".strip()


def failures(findings: list[Finding]) -> str:
    return " ".join(str(finding) for finding in findings if not finding.passed)
