"""Writes what others install a proven set from: its pins, its pylock.toml, and on request all its wheels."""

import json
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from felloe.errors import MissingError
from felloe.net.addresses import local_path
from felloe.net.indexes import address_of, without_name
from felloe.net.listings import IndexFile
from felloe.net.variables import shareable
from felloe.resolve.packages import BY_ADDRESS, USUAL_INDEX, Package
from felloe.resolve.proof import BuiltWheel
from felloe.resolve.resolution import Resolution
from felloe.store.entries import digest
from felloe.system.files import replacing, sha256_of, write_atomically
from felloe.system.redact import redact
from felloe.versions import python_number

_HEADER = "# Written by felloe: every package for "
_OF = "# Of: "


@dataclass(frozen=True)
class Installed:
    """A set that has been installed. `path` is its file of pins, and `pylock` the same in PEP 751's form."""

    python: str
    platform: str
    packages: int
    path: str
    pylock: str | None
    command: str
    # Always empty, since a set with a failure is not installed.
    without: list[str] = field(default_factory=list)


class SetFiles:
    """The files of one set in the output folder. With `whole`, they need no index."""

    def __init__(self, resolution: Resolution, out: Path, *, whole: bool) -> None:
        self._resolution, self._out, self._whole = resolution, out, whole
        target, requirements = resolution.target, resolution.requirements
        self._reporter = resolution.inspector.fetcher.reporter
        self._label = redact(shlex.join(requirements.names)).replace("\n", " ")
        stem = re.sub(r"\W+", "-", Path(requirements.names[0].partition("[")[0]).stem).strip("-")[:30]
        suffix, place = f"{stem}-{digest(self._label)[:6]}", f"{target.python}-{target.platform}"
        self._pins = self._path_for(
            self._label, f"requirements-{place}.txt", f"requirements-{place}-{suffix}.txt"
        )
        # The standard allows no further dot in this name.
        self._pylock_label, place = f"{self._label}, {place}", f"py{place.replace('.', '')}"
        names = ("pylock.toml", f"pylock.{place}.toml", f"pylock.{place}-{suffix}.toml")
        self._pylock = self._path_for(self._pylock_label, *names)

    def _path_for(self, label: str, *names: str) -> Path:
        """Return the name that is this set's already, or else the first that no other set has."""
        owners = {self._out / name: _owner_of(self._out / name) for name in names}
        for wanted in (label, None):
            for path, owner in owners.items():
                if owner == wanted:
                    return path
        return self._out / names[-1]

    def withdraw(self) -> None:
        """Remove what an earlier build wrote, which would install another set than is now asked for."""
        for path, label in ((self._pins, self._label), (self._pylock, self._pylock_label)):
            if _owner_of(path) == label or (path.is_file() and _owner_of(path) is None):
                path.unlink()

    def write(self, built: Mapping[str, BuiltWheel]) -> Installed:
        resolution, target = self._resolution, self._resolution.target
        self._out.mkdir(parents=True, exist_ok=True)
        if self._whole:
            self._copy_published()
        pins = "".join(f"{line}\n" for line in self._pin_lines(built))
        is_same = self._pins.is_file() and self._pins.read_text(errors="replace") == pins
        # Only the pylock.toml needs the files' addresses, for which a repeated build must not ask an index.
        if not (is_same and self._pylock.is_file()):
            self._write_pylock(built)
        if not is_same:
            write_atomically(self._pins, pins)
        words = [
            "pip",
            "install",
            *(["--no-index"] if self._whole else []),
            "--no-deps",
            "--only-binary",
            ":all:",
        ]
        words += ["--find-links", str(self._out), "-r", str(self._pins)]
        pylock = str(self._pylock.absolute()) if self._pylock.is_file() else None
        count = len(resolution.packages)
        return Installed(
            target.python, str(target.platform), count, str(self._pins.absolute()), pylock, shlex.join(words)
        )

    def _copy_published(self) -> None:
        for package in (package for package in self._resolution.packages if package.wheels):
            wheel = package.wheels[0]
            path = self._out / wheel.name
            if not (path.is_file() and sha256_of(path) == wheel.sha256):
                with replacing(path) as scratch:
                    shutil.copyfile(self._resolution.file_of(package, wheel), scratch)

    def _pin_lines(self, built: Mapping[str, BuiltWheel]) -> Iterator[str]:
        resolution = self._resolution
        yield f"{_HEADER}{resolution.target}.\n{_OF}{self._label}"
        yield from () if self._whole else self._index_lines()
        for package in resolution.packages:
            if package.project in built:
                wheel = built[package.project]
                yield f"{package.project}=={wheel.path.name.split('-')[1]} --hash=sha256:{wheel.sha256}"
            elif (package.direct or package.index == BY_ADDRESS) and not self._whole:
                address = self._address_of(package, package.wheels[0])
                yield f"{package.project} @ {address} --hash=sha256:{package.wheels[0].sha256}"
            else:
                hashes = " \\\n    ".join(f"--hash=sha256:{wheel.sha256}" for wheel in package.wheels)
                yield f"{package.project}=={package.version} {hashes}"

    def _index_lines(self) -> Iterator[str]:
        resolution, options = self._resolution, self._resolution.requirements.indexes
        tied = {package.index for package in resolution.packages if package.wheels} - {"", BY_ADDRESS}
        if USUAL_INDEX in tied and options.main:
            tied.add(resolution.inspector.fetcher.index.settings.usual)
        main = [*_for_pip(filter(None, [options.main]))]
        further = [*_for_pip([*options.extra, *options.added, *sorted(tied - {USUAL_INDEX})])]
        # A folder may be an index, or hold the wheels themselves.
        links = [*_for_pip(options.find_links), *(place for place in further if local_path(place))]
        extra = [place for place in further if place not in main]
        lines = {
            "--index-url": main,
            "--extra-index-url": extra,
            "--find-links": links,
            "--trusted-host": options.trusted_hosts,
        }
        for flag, places in lines.items():
            yield from (
                f"{flag} {place if '${' in place else shlex.quote(place)}" for place in dict.fromkeys(places)
            )
        yield from ["--no-index"] if options.no_index else ()

    def _address_of(self, package: Package, wheel: IndexFile) -> str:
        fetcher = self._resolution.inspector.fetcher
        is_known = wheel.url or package.index == BY_ADDRESS or not fetcher.offline
        address = next(self._resolution.addresses_of(package, wheel), "") if is_known else ""
        if not address:
            raise MissingError(
                f"The address of {wheel.name} is not known.", "With --wheelhouse, none is needed."
            )
        return shareable(address)

    def _write_pylock(self, built: Mapping[str, BuiltWheel]) -> None:
        try:
            text = "".join(f"{line}\n" for line in self._pylock_lines(built))
        except MissingError as error:
            self._pylock.unlink(missing_ok=True)
            self._reporter.note(f"No {self._pylock.name} is written. {error.message} {error.fix}")
        else:
            write_atomically(self._pylock, text)

    def _pylock_lines(self, built: Mapping[str, BuiltWheel]) -> Iterator[str]:
        target = self._resolution.target
        machine = " and ".join(
            f"{name} == '{target.markers[name]}'" for name in ("sys_platform", "platform_machine")
        )
        yield f"{_HEADER}{target}.\n{_OF}{self._pylock_label}"
        yield 'lock-version = "1.0"\ncreated-by = "felloe"'
        yield f'requires-python = "=={python_number(target.python)}.*"'
        yield f"environments = [{json.dumps(machine)}]"
        yield from () if self._resolution.packages else ["packages = []"]
        for package in self._resolution.packages:
            version, wheels = package.version, package.wheels[:1] if self._whole else package.wheels
            if package.project in built:
                own = built[package.project]
                version, wheels = own.path.name.split("-")[1], (IndexFile(own.path.name, "", own.sha256),)
            yield f"\n[[packages]]\nname = {json.dumps(package.project)}"
            yield f"version = {json.dumps(version)}\nwheels = ["
            for wheel in wheels:
                is_here = self._whole or package.project in built
                key, place = ("path", wheel.name) if is_here else ("url", self._address_of(package, wheel))
                hashes = f'hashes = {{ sha256 = "{wheel.sha256}" }}'
                yield f"  {{ name = {json.dumps(wheel.name)}, {key} = {json.dumps(place)}, {hashes} }},"
            yield "]"


def spoiled_sets(out: Path, built: Iterable[BuiltWheel]) -> Iterator[tuple[Path, str]]:
    """Yield each file of pins that needs an earlier build of one of these wheels, with the wheel's name."""
    built = [wheel for wheel in built if wheel.path.suffix == ".whl"]
    for path in sorted(out.glob("requirements-*.txt")):
        text = path.read_text(errors="replace")
        for wheel in built if text.startswith(_HEADER) else ():
            project, version = wheel.path.name.split("-")[:2]
            name = re.sub(r"[_.]+", "-", project.lower())
            pinned = re.search(rf"(?m)^{re.escape(name)}=={re.escape(version)} --hash=sha256:(\w+)$", text)
            siblings = (sha256_of(other) for other in out.glob(f"{project}-{version}-*.whl"))
            if pinned and pinned[1] != wheel.sha256 and pinned[1] not in siblings:
                yield path, wheel.path.name


def _owner_of(path: Path) -> str | None:
    """Return the set that a file is of: None if it is free to take, and empty if it is someone else's."""
    if not path.is_file():
        return None
    with path.open(errors="replace") as file:
        first, second = file.readline(), file.readline()
    if not first.startswith(_HEADER):
        return ""
    return second.removeprefix(_OF).rstrip("\n") if second.startswith(_OF) else None


def _for_pip(places: Iterable[str]) -> Iterator[str]:
    """Yield places without their logins, since the file lies among wheels that get published."""
    for place in map(without_name, places):
        yield shareable(place) if "://" in place or "${" in place else address_of(place)
