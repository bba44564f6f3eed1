"""Tells the format of each file of requirements, and reads pyproject.toml."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from felloe.errors import UsageError
from felloe.net.indexes import pip_default_index
from felloe.resolve.lock_formats import Table, indexes_in, reader_of, require_known
from felloe.resolve.pip_format import MAX_FILE_BYTES, named_wheel, read_requirements
from felloe.resolve.requirements import Markers, ParsedRequirement, RequirementSet, not_a_release, parse_line
from felloe.system.formats import read_text
from felloe.system.home import expand_home

_FORMATS = "-r takes requirements.txt, pyproject.toml, uv.lock, poetry.lock and pylock.toml."


def read_wanted(files: Sequence[str], packages: Sequence[str]) -> RequirementSet:
    """A file's name may end with extras and groups, as in `pyproject.toml[gpu,test]`."""
    wanted = RequirementSet()
    for word in files:
        named = None if os.path.exists(word) else re.fullmatch(r"(.+)\[([^\]]*)\]", word)
        path = expand_home(named[1] if named else word)
        extras = [canonicalize_name(it) for it in re.findall(r"[^,\s]+", named[2] if named else "")]
        # pip-tools and Rye call a requirements.txt `.lock` too.
        text = read_text(path, MAX_FILE_BYTES) if path.suffix.lower() in (".toml", ".lock") else ""
        if path.suffix.lower() == ".toml" or re.search(r"(?m)^\s*([\[{]|[\w-]+ = )", text):
            with _as_damage_of(path):
                _read_table(tomllib.loads(text), path, extras, wanted)
        else:
            require_known(extras, (), path)
            read_requirements(path, wanted)
    wanted.lines += [parse_line(named_wheel(text.strip()), "--package") for text in packages]
    return wanted


@contextmanager
def _as_damage_of(path: Path) -> Iterator[None]:
    try:
        yield
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.", _FORMATS) from None
    except (LookupError, TypeError, AttributeError, ValueError, StopIteration, RecursionError) as error:
        problem = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise UsageError(f"{path} is not as its format has it ({problem}).", "Write it again.") from None


def _read_table(table: Table, path: Path, extras: Sequence[str], wanted: RequirementSet) -> None:
    if not (reader := reader_of(table)):
        return _read_project(table, path, extras, wanted)

    def pins(markers: Markers) -> list[ParsedRequirement]:
        with _as_damage_of(path):
            return reader(table, path, extras, markers)

    wanted.locks.append(pins)
    for place in indexes_in(table):
        if "://" not in place:
            wanted.add_links(str(path.parent / place))
            wanted.add_indexes(str(path.parent / place))
        elif place.rstrip("/") != pip_default_index().rstrip("/"):  # The user's mirror stands for that one.
            wanted.add_indexes(place)
    return None


def _read_project(table: Table, path: Path, extras: Sequence[str], wanted: RequirementSet) -> None:
    project, tool = table.get("project", {}), table.get("tool", {})
    if "dependencies" not in project and (
        "dependencies" in project.get("dynamic", ()) or "dependencies" in tool.get("poetry", {})
    ):
        raise UsageError(
            f"{path} does not list its requirements in project.dependencies.",
            "Give -r its lock file, or the requirements.txt that it reads.",
        )
    if not project and "dependency-groups" not in table:
        raise UsageError(f"{path} has no [project] table, and is no lock file.", _FORMATS)
    optional, groups = (
        {canonicalize_name(name): (f"{key}.{name}", items) for name, items in lists.items()}
        for key, lists in (
            ("project.optional-dependencies", project.get("optional-dependencies", {})),
            ("dependency-groups", table.get("dependency-groups", {})),
        )
    )
    require_known(extras, [*optional, *groups], path)
    uv, own_name = tool.get("uv", {}), canonicalize_name(project.get("name", ""))
    sources: Table = {canonicalize_name(name): source for name, source in uv.get("sources", {}).items()}
    pending = [("project.dependencies", project.get("dependencies", ()))]
    pending += [it[name] for it in (optional, groups) for name in it if name in extras]
    pending += [it for name, it in groups.items() if name == "dev" and it not in pending]
    for key, items in pending:
        for number, item in enumerate(items):
            if isinstance(item, dict):
                more = [groups[canonicalize_name(item["include-group"])]]
            elif (line := parse_line(item, f"{path}, {key}[{number}]")).project == own_name:
                more = [optional[canonicalize_name(extra)] for extra in line.requirement.extras]
            else:
                more = []
                wanted.lines.append(_from_source(line, sources.get(line.project, {}), path))
            pending += [it for it in more if it not in pending]
    for lines, key in ((wanted.constraints, "constraint"), (wanted.overrides, "override")):
        texts = uv.get(f"{key}-dependencies", ())
        lines += [parse_line(text, f"{path}, tool.uv.{key}-dependencies") for text in texts]
    for index in uv.get("index", ()):
        place = index["url"] if "://" in index["url"] else str(path.parent / index["url"])
        named = f"{index['name']}={place}" if "name" in index else place
        if index.get("format") == "flat":
            wanted.add_links(named)
        elif index.get("default"):
            wanted.indexes = replace(wanted.indexes, main=named)
        else:
            wanted.add_indexes(named)


def _from_source(line: ParsedRequirement, source: Table | list[Table], path: Path) -> ParsedRequirement:
    """A requirement as `tool.uv.sources` redirects it."""
    for it in source if isinstance(source, list) else [source]:
        place = it.get("git") or it.get("url") or it.get("path") or (it.get("workspace") and line.project)
        if place and not (place.endswith(".whl") and it is source):
            raise not_a_release(place, line.origin)
        if place:
            line.requirement.url = place if "://" in place else (path.parent / place).absolute().as_uri()
            line.requirement.specifier = SpecifierSet()
    return line
