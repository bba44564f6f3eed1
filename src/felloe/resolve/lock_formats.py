"""Reads uv.lock, poetry.lock and pylock.toml: the pins that each has for one machine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from felloe.errors import UsageError, suggest
from felloe.resolve.requirements import Markers, ParsedRequirement, not_a_release, parse_line

Table = Mapping[str, Any]
_OWN_SOURCES = {"editable", "virtual"}


def uv_pins(lock: Table, path: Path, extras: Sequence[str], markers: Markers) -> list[ParsedRequirement]:
    """What `uv sync` would install, less the project itself. The file has only edges, so this walks them."""
    _require_python(lock.get("requires-python", ""), path, markers)
    packages: list[Table] = lock.get("package", [])
    members = lock.get("manifest", {}).get("members", ())
    roots = [
        it
        for it in packages
        if it["name"] in members or "." in (it["source"].get(kind) for kind in _OWN_SOURCES)
    ]
    groups = [it.get(kind, {}) for it in roots for kind in ("optional-dependencies", "dev-dependencies")]
    require_known(extras, [name for table in groups for name in table], path)
    pending: list[tuple[Table, str]] = [(it, extra) for it in roots for extra in ("", "dev", *extras)]
    parents: dict[int, set[str]] = {}
    seen: set[tuple[int, str]] = set()
    while pending:
        package, extra = pending.pop()
        if (id(package), extra) in seen:
            continue
        seen.add((id(package), extra))
        optional = {**package.get("dev-dependencies", {}), **package.get("optional-dependencies", {})}
        for edge in optional.get(extra, ()) if extra else package.get("dependencies", ()):
            if _holds(edge.get("marker"), markers):
                keys = [key for key in ("name", "version", "source") if key in edge]
                other = next(it for it in packages if all(it.get(key) == edge[key] for key in keys))
                parents.setdefault(id(other), set()).update(() if package in roots else [package["name"]])
                pending += [(other, name) for name in ("", *edge.get("extra", ()))]

    def pin(package: Table) -> ParsedRequirement:
        files = [*package.get("wheels", ()), *filter(None, [package.get("sdist")])]
        kind, place = next(iter(package["source"].items()))
        hashes = [file.get("hash", "") for file in files]
        return _pin(package, "" if kind == "registry" else place, hashes, parents[id(package)], path)

    return [pin(it) for it in packages if id(it) in parents and it not in roots]


def poetry_pins(lock: Table, path: Path, extras: Sequence[str], markers: Markers) -> list[ParsedRequirement]:
    """What `poetry install` would install, with every group."""
    _require_python(lock["metadata"].get("python-versions", ""), path, markers)
    packages: list[Table] = lock.get("package", [])
    own_extras = {canonicalize_name(name): names for name, names in lock.get("extras", {}).items()}
    require_known(extras, own_extras, path)

    def holds(marker: str | None, active: Iterable[str]) -> bool:
        return any(_holds(marker, {**markers, "extra": extra}) for extra in ("", *active))

    def children(package: Table) -> Iterable[str]:
        for name, wanted in package.get("dependencies", {}).items():
            variants = wanted if isinstance(wanted, list) else [wanted]
            if any(
                isinstance(it, str) or holds(it.get("markers"), package.get("extras", ())) for it in variants
            ):
                yield canonicalize_name(name)

    if any("groups" in package for package in packages):
        conditions = [(it, it.get("markers")) for it in packages]
        chosen = [
            package
            for package, condition in conditions
            if any(
                holds(condition.get(group) if isinstance(condition, dict) else condition, extras)
                for group in package["groups"]
            )
        ]
    else:
        # Before Poetry 2 only edges have markers, and the project's own edges are not in the file.
        required = {canonicalize_name(name) for it in packages for name in it.get("dependencies", ())}
        asked = {canonicalize_name(name) for extra in extras for name in own_extras[extra]}  # type: ignore[index]
        named = {canonicalize_name(package["name"]): package for package in packages}
        reached = [
            name for name, it in named.items() if name in asked or not (name in required or it["optional"])
        ]
        for name in reached:
            reached += [it for it in children(named[name]) if it in named and it not in reached]  # type: ignore[misc]
        chosen = [named[name] for name in reached]
    parents: dict[str, set[str]] = {}
    for package in chosen:
        for child in children(package):
            parents.setdefault(child, set()).add(package["name"])

    def pin(package: Table) -> ParsedRequirement:
        source = package.get("source", {})
        place = "" if source.get("type", "legacy") == "legacy" else source["url"]
        hashes = [file["hash"] for file in package.get("files", ())]
        return _pin(package, place, hashes, parents.get(canonicalize_name(package["name"]), ()), path)

    return [*map(pin, chosen)]


def pylock_pins(lock: Table, path: Path, extras: Sequence[str], markers: Markers) -> list[ParsedRequirement]:
    """The packages whose markers hold, as PEP 751 has it, less the project itself."""
    _require_python(lock.get("requires-python", ""), path, markers)
    require_known(extras, [*lock.get("extras", ()), *lock.get("dependency-groups", ())], path)
    selection = {"extras": {*extras}, "dependency_groups": {*extras, *lock.get("default-groups", ())}}
    chosen = [
        it
        for it in lock["packages"]
        if _holds(it.get("marker"), {**markers, **selection}) and it.get("directory", {}).get("path") != "."
    ]
    parents: dict[str, set[str]] = {}
    for package in chosen:
        for child in package.get("dependencies", ()):
            parents.setdefault(child["name"], set()).add(package["name"])

    def pin(package: Table) -> ParsedRequirement:
        direct: Table = next(
            (package[kind] for kind in ("vcs", "directory", "archive") if kind in package), {}
        )
        files = [*package.get("wheels", ()), *filter(None, [package.get("sdist"), direct])]
        hashes = [f"sha256:{it}" for file in files if (it := file.get("hashes", {}).get("sha256"))]
        place = direct.get("url") or direct.get("path", "")
        return _pin(package, place, hashes, parents.get(package["name"], ()), path)

    return [*map(pin, chosen)]


def reader_of(lock: Table) -> Callable[[Table, Path, Sequence[str], Markers], list[ParsedRequirement]] | None:
    """By what a file holds, since people rename them."""
    if "lock-version" in lock:
        return pylock_pins
    if "content-hash" in lock.get("metadata", ()):
        return poetry_pins
    return uv_pins if "version" in lock and {"package", "requires-python"} & lock.keys() else None


def indexes_in(lock: Table) -> list[str]:
    """The indexes and folders that its packages came from."""
    sources = [package.get("source", {}) for package in lock.get("package", ())]
    found = [it.get("registry") or (it.get("type") == "legacy" and it["url"]) for it in sources]
    return list(dict.fromkeys(filter(None, [*found, *(it.get("index") for it in lock.get("packages", ()))])))


def require_known(extras: Sequence[str], known: Iterable[str], path: Path) -> None:
    names: list[str] = [canonicalize_name(name) for name in known]
    if unknown := [extra for extra in extras if extra not in names]:
        raise UsageError(f"{path} has no extra or group '{unknown[0]}'.", suggest(unknown[0], names))


def _pin(
    package: Table, place: str, hashes: Iterable[str], parents: Iterable[str], path: Path
) -> ParsedRequirement:
    """`place` is where it comes from, if not from an index."""
    origin = f"{path}, package {package['name']}"
    if place and not place.endswith(".whl"):
        raise not_a_release(place, origin)
    if place and "://" not in place:
        place = (path.parent / place).absolute().as_uri()
    text = f"{package['name']} @ {place}" if place else f"{package['name']}=={package['version']}"
    line = parse_line(text, origin, [it.removeprefix("sha256:") for it in hashes if it.startswith("sha256:")])
    return replace(line, needed_by=tuple(sorted(map(canonicalize_name, parents))))


def _holds(marker: str | None, markers: Mapping[str, Any]) -> bool:
    return not marker or Marker(marker).evaluate(dict(markers))


def _require_python(wanted: str, path: Path, markers: Markers) -> None:
    python = markers["python_version"]
    with suppress(InvalidSpecifier):  # Poetry has ranges of its own, such as ^3.9.
        if not any(SpecifierSet(wanted).filter(f"{python}.{patch}" for patch in range(30))):
            raise UsageError(
                f"{path} is for Python {wanted}, not {python}.", "Give another --python, or lock it again."
            )
