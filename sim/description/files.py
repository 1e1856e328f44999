"""Find and read the files that a description names, with or without ROS."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from curriculum.errors import InputError

MAX_TEXT_MB, MAX_MESH_MB = 20, 200
NEARBY = 4
"""How many folders above a description are searched for other packages."""


def check_size(path: Path, megabytes: int) -> None:
    if path.stat().st_size > megabytes * 1e6:
        raise InputError(f"{path} is over {megabytes} MB, the limit for such a file. Is it the right one?")


def parse_xml(text: bytes | str, source: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(text)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{source} is not well-formed XML: {error}. Mend the file.") from None


class Finder:
    def __init__(self, description: Path, packages: Mapping[str, str]) -> None:
        self._folder = description.absolute().parent
        self._given = {name: Path(folder).expanduser().absolute() for name, folder in packages.items()}
        for name, folder in self._given.items():
            if not folder.is_dir():
                raise InputError(f"The package {name} is not at {folder}: there is no such folder. Check the path.")

    def package(self, name: str) -> Path:
        return _first(f"The package {name}", list(self._places(name)), name)

    def file(self, uri: str, *others: str) -> Path:
        """A `package://` or `file://` URI, or a path from the description's folder, as `others` are."""
        scheme, _, rest = uri.replace("\\", "/").rpartition("://")
        # A file that xacro expanded on another machine has that machine's paths, but they still name the package.
        if Path(rest).is_absolute() and "/share/" in rest and not os.access(rest, os.R_OK):
            scheme, rest = "package", rest.rpartition("/share/")[2]
        if scheme in ("package", "model"):
            name, _, rest = rest.partition("/")
            folders = list(self._places(name))
        else:
            name, folders = "", [self._folder]
        return _first(uri, [folder / path for folder in folders for path in (rest, unquote(rest), *others)], name)

    def _places(self, name: str) -> Iterator[Path]:
        """Where a package may be: as given, around the description, in a sourced ROS, or beside it."""
        if name in self._given:
            yield self._given[name]
            return
        above = [self._folder, *self._folder.parents]
        yield from (folder for folder in above if name in (folder.name, _package_name(folder)))
        for variable, inside in (("AMENT_PREFIX_PATH", "share"), ("ROS_PACKAGE_PATH", "")):
            yield from (
                Path(prefix, inside, name) for prefix in os.environ.get(variable, "").split(os.pathsep) if prefix
            )
        yield from (folder / name for folder in above[:NEARBY])
        yield from (folder for folder, package in self._neighbours if package == name)

    @cached_property
    def _neighbours(self) -> list[tuple[Path, str | None]]:
        """Packages nearby by their own names, since a download's folder is seldom named after its package."""
        above = [self._folder, *self._folder.parents][:NEARBY]
        beside = [path for folder in above if os.access(folder, os.R_OK) for path in sorted(folder.iterdir())]
        return [(folder, _package_name(folder)) for folder in beside]


def _package_name(folder: Path) -> str | None:
    with suppress(OSError, ElementTree.ParseError):
        return ElementTree.parse(folder / "package.xml").findtext("name", "").strip()
    return None


def _first(what: str, places: list[Path], package: str) -> Path:
    for place in places:
        if os.access(place, os.R_OK):
            return place
    remedy = f" Give --package {package}=DIR if it is elsewhere." if package else ""
    raise InputError(f"{what} was not found. Searched: {', '.join(dict.fromkeys(map(str, places)))}.{remedy}")
