"""Tells the format of each file by what it holds, since people rename them, and has it read."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from felloe.errors import UsageError
from felloe.net.indexes import TRUE_WORDS, IndexOptions, portable
from felloe.net.variables import expand_variables, shareable
from felloe.resolve.formats import uv
from felloe.resolve.formats.pdm import PdmLock
from felloe.resolve.formats.pip import MAX_FILE_BYTES, PipReader
from felloe.resolve.formats.pipenv import PipfileLock
from felloe.resolve.formats.poetry import PoetryFile, PoetryProject
from felloe.resolve.formats.pylock import PylockFile
from felloe.resolve.formats.pyproject import PlainProject
from felloe.resolve.formats.tables import as_damage_of, read_table, table_beside
from felloe.resolve.requirements import RequirementSet, Selection, Table, parse_requirement
from felloe.system.formats import read_text
from felloe.system.home import expand_home
from felloe.wheels.requirements import name_of

_FORMATS = (
    "-r takes requirements.txt, pyproject.toml, uv.lock, poetry.lock, pylock.toml, Pipfile.lock and pdm.lock."
)
# By a pattern of its name: what a file is, and what to give in its place.
_UNSUPPORTED = {
    r".*\.ya?ml|pixi\.(toml|lock)": (
        "a file of conda's or in YAML",
        "Put its pip requirements in a requirements.txt.",
    ),
    r"pipfile": ("a Pipfile", "Give -r its Pipfile.lock, which `pipenv lock` writes."),
    r"setup\.(py|cfg)": ("a script or settings of setuptools", "In its folder, give --package . instead."),
    r".*\.(py|ini|cfg|json)": ("no list of requirements", ""),
}


def read_requirements(
    files: Sequence[str], packages: Sequence[str], *, no_dev: bool = False, offline: bool = False
) -> RequirementSet:
    """Read files and single requirements. A file's name may end with extras and groups, as `uv.lock[gpu]`."""
    requirements = RequirementSet()
    for word in files:
        if re.match("https?://", word):
            requirements.names.append(shareable(word))
            PipReader(requirements, offline=offline).read(expand_variables(word))
            continue
        named = None if os.path.exists(word) else re.fullmatch(r"(.+)\[([^\]]*)\]", word)
        path = expand_home(named[1] if named else word)
        chosen = [canonicalize_name(name) for name in re.findall(r"[^,\s]+", named[2] if named else "")]
        _read_file(path, Selection(chosen, no_dev), requirements, offline)
        requirements.names.append(os.path.relpath(path) + (f"[{','.join(sorted(chosen))}]" if chosen else ""))
    for text in packages:
        line = parse_requirement(expand_variables(text), "--package")
        requirements.lines.append(line)
        requirements.names.append(portable(line.direct.url) if line.direct else line.project)
    requirements.names += ["--no-dev"] if no_dev else []
    # `uv pip` follows these, and a private index that they name must not be passed over.
    has_config = os.environ.get("UV_NO_CONFIG", "").lower() not in TRUE_WORDS
    if requirements.lines and has_config and (found := uv.settings_above(Path())):
        with as_damage_of(found[0]):
            uv.take_settings(found[1], found[0], requirements, for_lines=True)
    _follow_variables(requirements, offline)
    return requirements


def _follow_variables(requirements: RequirementSet, offline: bool) -> None:
    """Follow the variables of pip and uv that name files of overrides, or of constraints for builds."""

    def lines_in(*variables: str) -> list[str]:
        read = RequirementSet()
        for place in " ".join(os.environ.get(variable, "") for variable in variables).split():
            PipReader(read, offline=offline).read(place)
        return [str(line.requirement) for line in (*read.lines, *read.constraints)]

    limits = lines_in("PIP_BUILD_CONSTRAINT", "UV_BUILD_CONSTRAINT")
    requirements.add_indexes(IndexOptions(build_constraints=tuple(limits)))
    if overrides := lines_in("UV_OVERRIDE") if requirements.lines else []:
        listed = requirements.uv_settings.get("override-dependencies", ())
        requirements.uv_settings["override-dependencies"] = [*listed, *overrides]
        requirements.overridden |= set(map(name_of, overrides))


def _read_file(path: Path, selection: Selection, requirements: RequirementSet, offline: bool) -> None:
    text = read_text(path, MAX_FILE_BYTES)
    is_json = re.match(r'\s*\{\s*"', text) is not None
    for pattern, (what, fix) in _UNSUPPORTED.items():
        if re.fullmatch(pattern, path.name.lower()) and not (is_json and '"_meta"' in text):
            raise UsageError(f"{path} is {what}, which is unsupported.", f"{fix} {_FORMATS}".strip())
    if re.search(r"(?m)^(@EXPLICIT$|(channels|dependencies|packages|environments):\s*$)", text):
        raise UsageError(f"{path} is a file of conda's or in YAML, which is unsupported.", _FORMATS)
    # pip-tools and Rye call a requirements.txt `.lock` too.
    is_toml = path.suffix.lower() == ".toml" or re.search(r"(?m)^\[\[?[\w.-]+\]|^(lock-)?version = ", text)
    if not (is_json or is_toml):
        selection.require_known((), path)
        PipReader(requirements, offline=offline).read(str(path))
        return
    with as_damage_of(path):
        _read_table(json.loads(text) if is_json else read_table(path), path, selection, requirements)


def _read_table(table: Table, path: Path, selection: Selection, requirements: RequirementSet) -> None:
    metadata, project = (
        table.get("metadata", {}),
        table if path.name == "pyproject.toml" else table_beside(path),
    )
    name = project.get("project", {}).get("name") or project.get("tool", {}).get("poetry", {}).get("name")
    requirements.own_projects |= {canonicalize_name(name)} if name else set()
    if "lock-version" in table:
        requirements.files.append(PylockFile(path, selection, table))
        _follow_uv(path.parent, requirements)
    elif "version" in table and {"package", "requires-python"} & table.keys() and not _is_cargos(table):
        lock = uv.UvLock(path, selection, table)
        _follow_uv(path.parent, requirements)
        lock.take_settings(requirements)
        requirements.files.append(lock)
    elif "_meta" in table:
        _add(PipfileLock(path, selection, table), requirements)
    elif "content-hash" in metadata:
        has_requirements = "project" in project or "poetry" in project.get("tool", {})
        _add(PoetryFile(path, selection, table, project if has_requirements else {}), requirements)
    elif "content_hash" in metadata:
        _add(PdmLock(path, selection, table, project), requirements)
    elif {"project", "dependency-groups", "build-system", "tool"} & table.keys():
        _read_project(table, path, selection, requirements)
    elif path.name.endswith("uv.toml"):
        uv.take_settings(table, path, requirements, for_lines=True)
    else:
        raise UsageError(f"{path} is in an unsupported format.", _FORMATS)


def _read_project(table: Table, path: Path, selection: Selection, requirements: RequirementSet) -> None:
    """A project belongs to the tool whose lock lies beside it, or else to the one whose tables it has."""
    tool, has_uv_lock = table.get("tool", {}), path.with_name("uv.lock").is_file()
    poetry, pdm = tool.get("poetry", {}), tool.get("pdm", {})
    is_poetrys = bool({"dependencies", "dev-dependencies", "group", "source"} & poetry.keys())
    is_uvs = bool(
        has_uv_lock or "uv" in tool or path.with_name("uv.toml").is_file() or uv.workspace_root(path.parent)
    )
    if absent := uv.sources_left_out_of_sdist(table, path.parent):
        requirements.notes.append(
            f"{path} is of an sdist, which lacks {', '.join(absent)}. It is read as pip would."
        )
        is_uvs = False
    if (is_poetrys and not (has_uv_lock and "project" in table)) or (
        path.with_name("poetry.lock").is_file() and not is_uvs
    ):
        _add(PoetryProject(path, selection, table_beside(path, "poetry.lock"), table), requirements)
    elif is_uvs and ("project" in table or "workspace" in tool.get("uv", {})):
        requirements.files.append(uv.UvProject(path, selection, table))
        _follow_uv(uv.workspace_root(path.parent) or path.parent, requirements)
    elif unfollowed := {"source", "resolution", "dev-dependencies"} & pdm.keys():
        raise UsageError(
            f"{path} has tool.pdm.{min(unfollowed)}, which only PDM follows.", "Give -r its pdm.lock."
        )
    else:
        project = PlainProject(path, selection, table)
        requirements.files.append(project)
        requirements.lines += project.lines()
        if path.parent.resolve() != Path.cwd() and (found := uv.settings_above(path.parent)):
            uv.take_settings(found[1], found[0], requirements, for_lines=True)


def _add(file: PoetryFile | PipfileLock | PdmLock, requirements: RequirementSet) -> None:
    file.take_settings(requirements)
    requirements.files.append(file)


def _follow_uv(folder: Path, requirements: RequirementSet) -> None:
    if found := uv.settings_above(folder):
        uv.take_settings(found[1], found[0], requirements, for_lines=False)


def _is_cargos(table: Table) -> bool:
    return (
        any(isinstance(package.get("source", ""), str) for package in table.get("package", ())[:1])
        and "requires-python" not in table
    )
