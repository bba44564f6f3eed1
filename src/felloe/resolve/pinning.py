"""A resolved set in felloe.lock: the request that it stands under, and a pin for each of its files.

A package's first pin is the file that is taken. Pins of the role `other` follow it: the further wheels that a
machine of the platform may take. A source that is on no index has its kind as its role, and its address.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from felloe.errors import FelloeError
from felloe.net.addresses import local_path
from felloe.net.indexes import address_of, portable
from felloe.net.listings import IndexFile
from felloe.resolve.direct import pack_folder
from felloe.resolve.metadata import Inspector
from felloe.resolve.packages import Direct, Package
from felloe.resolve.requirements import RequirementSet
from felloe.store.entries import digest
from felloe.store.lock_file import Pin
from felloe.store.requests import RequirementsRequest
from felloe.system.files import sha256_of
from felloe.tools.pythons import PythonTarget
from felloe.tools.uv_request import ResolveRequest

# What a release is pinned to that has no file for the target.
_NO_FILE = hashlib.sha256(b"").hexdigest()


def request_for(requirements: RequirementSet, target: PythonTarget) -> RequirementsRequest:
    """Return the request, which holds nothing of the user's own settings, secrets or paths."""
    asked = [
        [
            sorted(line.identity() for line in lines)
            for lines in (requirements.lines_for(target), requirements.constraints)
        ],
        [[file.identity(), vars(file.selection)] for file in requirements.files],
        [
            requirements.binary,
            requirements.prereleases,
            requirements.prefer_binary,
            requirements.require_hashes,
        ],
        [requirements.uv_settings, [*map(portable, requirements.indexes.added)]],
    ]
    return RequirementsRequest(
        digest(asked)[:20],
        target.python,
        str(target.platform),
        target.system,
        requirements.indexes.identity(),
    )


def earlier_request(requirements: RequirementSet, inspector: Inspector) -> RequirementsRequest:
    """Return the request as lock files had it before they knew of indexes and projects. It is frozen."""

    def sha256s(hashes: Iterable[str]) -> list[str]:
        return sorted({known.removeprefix("sha256:") for known in hashes if known.startswith("sha256:")})

    target = inspector.target
    lines, constraints = (
        [[str(line.requirement), *sha256s(line.hashes)] for line in group]
        for group in (requirements.lines_for(target), requirements.constraints)
    )
    for file in (file for file in requirements.files if file.is_lock):
        for package in file.packages(inspector, ResolveRequest()):
            hashes = [*package.hashes, *(known for listed in package.files for known in listed.hashes)]
            lines.append([f"{package.project}=={package.version}", *sha256s(hashes)])
    no_binary = sorted(name for name, value in requirements.binary.values.items() if not value)
    asked = [
        [sorted(lines), sorted(constraints), []],
        bool(requirements.lines),
        bool(requirements.prereleases.of("")),
        no_binary,
    ]
    return RequirementsRequest(digest(asked)[:20], target.python, str(target.platform), target.system)


def pins_of(package: Package, inspector: Inspector) -> Iterator[Pin]:
    direct, file = package.direct, next(iter(package.wheels), package.source)
    name, sha256 = (file.name, file.sha256) if file else ("", _NO_FILE)
    if direct and direct.kind == "project":
        name, sha256 = "", _requirements_hash(direct, inspector)
    yield Pin(
        *package.release,
        subdir=direct.subdirectory if direct else "",
        file=name,
        sha256="" if direct and direct.commit else sha256,
        commit=direct.commit if direct else "",
        urls=(portable(direct.url),) if direct else (),
        needed_by=package.needed_by,
        role=direct.kind if direct else "",
        index=package.index,
    )
    for wheel in package.wheels[1:]:
        yield Pin(*package.release, file=wheel.name, sha256=wheel.sha256, role="other")


def packages_of(pins: Sequence[Pin], requirements: RequirementSet) -> list[Package]:
    # A line still has the login that its pin leaves out.
    directs = (line.direct for line in (*requirements.lines, *requirements.constraints))
    typed = {portable(direct.url): direct.url for direct in directs if direct}
    others: dict[str, list[IndexFile]] = {}
    for pin in pins:
        if pin.role == "other":
            others.setdefault(pin.name, []).append(IndexFile(pin.file, "", pin.sha256))
    found = []
    for pin in pins:
        if pin.role == "other":
            continue
        url = (
            (typed.get(portable(pin.urls[0].replace("://***@", "://"))) or address_of(pin.urls[0]))
            if pin.urls
            else ""
        )
        direct = (
            Direct(pin.role or "archive", url, commit=pin.commit, subdirectory=pin.subdir) if url else None
        )
        file = IndexFile(pin.file, url, pin.sha256)
        wheels = (file, *others.get(pin.name, ())) if file.is_wheel else ()
        source = file if pin.file and not wheels else None
        found.append(Package(pin.name, pin.version, wheels, source, pin.index, direct, pin.needed_by))
    return found


def changed_among(
    packages: Sequence[Package], pins: Sequence[Pin], requirements: RequirementSet, inspector: Inspector
) -> str:
    """Return the path of a file or folder on this machine that is no longer what was pinned; or nothing."""
    options, pinned = requirements.indexes, {pin.name: pin.sha256 for pin in pins if pin.role != "other"}
    folders = [
        *filter(None, (local_path(address_of(place)) for place in (*options.find_links, *options.added)))
    ]
    for package in packages:
        direct, file = package.direct, next(iter(package.wheels), package.source)
        own = local_path(direct.url) if direct and direct.kind != "git" else None
        for path in [own] if own else [folder / file.name for folder in folders if file and not direct]:
            # Offline, a project's backend may be out of reach, and its pin is all there is.
            with suppress(*([FelloeError] if inspector.fetcher.offline else [])):
                if path.exists() and _hash_now(path, direct, inspector) != pinned[package.project]:
                    return portable(str(path))
    return ""


def _hash_now(path: Path, direct: Direct | None, inspector: Inspector) -> str:
    if direct and direct.kind == "project":
        return _requirements_hash(direct, inspector)
    return pack_folder(path, inspector.fetcher).name if path.is_dir() else sha256_of(path)


def _requirements_hash(project: Direct, inspector: Inspector) -> str:
    """The user's own project is pinned by what it requires, so that its code may change."""
    return digest(sorted(inspector.of_direct(project)[2].requires))
