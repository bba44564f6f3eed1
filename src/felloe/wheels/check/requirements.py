"""Finds requirements that no resolver can satisfy together, on any platform, Python or extra."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations, product

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from felloe.findings import Finding
from felloe.targets import COMPILED
from felloe.wheels.faults import fault, some_of
from felloe.wheels.metadata import DistInfo
from felloe.wheels.names import WheelName, canonical, parse_version
from felloe.wheels.requirements import extras_of

# Twins are builds of one project under several names, as psycopg2-binary and faiss-cpu are.
_TWIN_SUFFIX = re.compile(r"-(binary|headless|cpu|gpu)$")
_TARGETS = {str(target): target for target in COMPILED}
_PYTHONS = [f"3.{minor}" for minor in range(6, 17)]
_MAX_LINES_OF_A_NAME = 64


def check_requirements(info: DistInfo, name: WheelName, twins: Mapping[str, str]) -> Iterator[Finding]:
    families: dict[str, list[Requirement]] = {}
    for line in dict.fromkeys(info.requirements):
        try:
            requirement = Requirement(line)
        except (InvalidRequirement, RecursionError):
            message = f"'{line}' is not a valid requirement, and pip 24.1 and later refuse the wheel for it."
            fix = "Correct it with: felloe retag --requires NAME=REQUIREMENT"
            yield fault("requirement-invalid", info.metadata_path, message, fix)
        else:
            project = canonical(requirement.name)
            families.setdefault(twins.get(project) or _TWIN_SUFFIX.sub("", project), []).append(requirement)
    requires_python = info.metadata.get("Requires-Python")
    pythons = _supported_pythons(requires_python)
    tagged = _tagged_pythons(name)
    if tagged and tagged <= set(_PYTHONS) - set(pythons):
        message = f"It requires Python {requires_python}, but the tag says {some_of(tagged)}."
        yield fault(
            "metadata-mismatch", info.metadata_path, message, "Build it for a Python that it supports."
        )
    for family in families.values():
        for first, second in combinations(family[:_MAX_LINES_OF_A_NAME], 2):
            if not _is_satisfiable(first.specifier & second.specifier):
                yield from _conflict(first, second, pythons, name, info.metadata_path)


def _conflict(
    first: Requirement, second: Requirement, pythons: Sequence[str], name: WheelName, path: str
) -> Iterator[Finding]:
    extras = ["", *dict.fromkeys(extras_of(f"{first} {second}"))]
    clashes = [
        place
        for place in product(extras, _TARGETS, pythons)
        if _applies(first, *place) and _applies(second, *place)
    ]
    if not clashes:
        return
    at_home = [place for place in clashes if _installs_on(name, *place[1:])]
    extra, platform, python = (at_home or clashes)[0]
    where = f"{platform} with Python {python}" + (f" and the extra '{extra}'" if extra else "")
    yield fault(
        "requirement-conflict",
        path,
        f"'{first}' and '{second}' both apply on {where}, and have no version in common.",
        "Give them one range, or markers that exclude each other: felloe retag --requires NAME=REQUIREMENT",
        # Elsewhere it stops only tools that lock for every platform, such as Poetry.
        fatal=bool(at_home) and not extra and canonical(first.name) == canonical(second.name),
    )


def _installs_on(name: WheelName, platform: str, python: str) -> bool:
    if "any" not in name.platforms and platform not in {target.platform for target in name.targets}:
        return False
    return python in (_tagged_pythons(name) or _PYTHONS)


def _tagged_pythons(name: WheelName) -> set[str]:
    """Return the Python versions that the tag names; none if it leaves the version open."""
    return set() if "abi3" in name.abis else {f"3.{tag[3:]}" for tag in name.pythons if tag.startswith("cp3")}


def _applies(requirement: Requirement, extra: str, platform: str, python: str) -> bool:
    environment = {
        **_TARGETS[platform].markers(python),
        **dict.fromkeys(("python_full_version", "implementation_version"), f"{python}.0"),
        **dict.fromkeys(("platform_release", "platform_version"), "99"),
        "python_version": python,
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "extra": extra,
    }
    try:
        return requirement.marker is None or requirement.marker.evaluate(environment)
    except (ValueError, KeyError):  # A comparison that has no meaning.
        return False


def _supported_pythons(requires_python: str) -> list[str]:
    with suppress(InvalidSpecifier):
        allowed = SpecifierSet(requires_python)
        return [python for python in _PYTHONS if f"{python}.0" in allowed or f"{python}.99" in allowed]
    return _PYTHONS


def _is_satisfiable(specifiers: SpecifierSet) -> bool:
    """Return whether a version fits. If any does, then so does one at a bound, or just above one."""
    probes = [Version("0.dev0")]
    for specifier in specifiers:
        bound = parse_version(specifier.version.removesuffix(".*"))
        if bound is None:
            return True
        *major, last = bound.release
        above = [f"{bound.base_version}.0.0.0.1", ".".join(map(str, (*major, last + 1)))]
        above.append(re.sub(r"\d+$", lambda number: str(int(number[0]) + 1), bound.public))
        probes += [bound, Version(bound.base_version), *map(Version, above)]
    return any(specifiers.contains(probe, prereleases=True) for probe in probes)
