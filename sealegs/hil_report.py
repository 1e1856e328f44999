"""The result of `sealegs hil`, as a table, as JSON and as JUnit XML."""

import json
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from curriculum.errors import InputError
from curriculum.settings import MAX_YAML_BYTES, Settings, parse

Outcome = Literal["passed", "failed", "error", "skipped"]
TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}
VERSION = 1


@dataclass(frozen=True)
class Row:
    check: str
    name: str
    outcome: Outcome
    value: float | None = None
    """None where it could not be measured."""
    limit: float | None = None
    unit: str = ""
    note: str = ""

    def cells(self) -> list[str]:
        value, limit = ("" if each is None else f"{each:.3g} {self.unit}".strip() for each in (self.value, self.limit))
        return [self.outcome, self.name, value, limit, self.note]


@dataclass(frozen=True)
class HilReport:
    passed: bool
    where: str
    results: list[Row]
    recording: str | None
    file: str
    """Where this is kept, for a later `baseline`."""
    version: int = VERSION

    @property
    def status(self) -> int:
        outcomes = {row.outcome for row in self.results}
        return 1 if "failed" in outcomes else 2 if "error" in outcomes else 0

    def table(self) -> str:
        rows = [["", "figure", "measured", "limit", ""], *(row.cells() for row in self.results)]
        # A rig that is off is one cause, however many checks it kept from running.
        for above, row in reversed(list(pairwise(rows))):
            row[4] *= row[4] != above[4]
        widths = [max(len(row[column]) for row in rows) for column in range(4)]
        lines = ["  ".join([*map(str.ljust, row, widths), row[4]]).rstrip() for row in rows]
        return "\n".join([self.where, *lines, f"The result is {self.file}"])

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), indent=1).encode()

    def to_junit(self) -> bytes:
        outcomes, root = [row.outcome for row in self.results], Element("testsuites")
        counts = {"tests": len(outcomes), "failures": outcomes.count("failed"), "errors": outcomes.count("error")}
        counts["skipped"] = outcomes.count("skipped")
        suite = SubElement(root, "testsuite", {key: str(count) for key, count in counts.items()}, name="sealegs.hil")
        for row in self.results:
            case = SubElement(suite, "testcase", classname=f"hil.{row.check}", name=row.name)
            value, limit, note = row.cells()[2:]
            figure = limit and f"Measured {value or 'nothing'}, with a limit of {limit}"
            message = ". ".join(filter(None, [figure, note]))
            if row.outcome in TAGS:
                SubElement(case, TAGS[row.outcome], message=message)
            else:
                SubElement(case, "system-out").text = message
        indent(root)
        return bytes(tostring(root, "utf-8", xml_declaration=True))


class _Earlier(Settings):
    figures: dict[str, float]


def earlier_figures(path: str | Path) -> dict[str, float]:
    """By name, those that passed. A figure that failed is no standard to hold an arm to."""
    try:
        with Path(path).open("rb") as file:
            result = json.loads(file.read(MAX_YAML_BYTES))
        version, figures = (
            result["version"],
            {r["name"]: r["value"] for r in result["results"] if r["outcome"] == "passed"},
        )
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{path} is not a result of `sealegs hil`. Give one from a run's hil folder.") from None
    if version != VERSION:
        raise InputError(f"{path} has format version {version}, not {VERSION}. Upgrade sealegs.")
    if not figures:
        raise InputError(f"No check passed in {path}, so it gives no thresholds. Give another result.")
    return parse(_Earlier, {"figures": figures}, str(path)).figures
