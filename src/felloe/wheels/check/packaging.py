"""Checks the archive's members, the metadata and the entry points: what decides whether a wheel installs."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from felloe.findings import Finding
from felloe.wheels.faults import WheelError, fault, some_of, warning
from felloe.wheels.formats.registry import SYSTEMS, systems_named_by
from felloe.wheels.metadata import PACK_AGAIN, DistInfo, Row, record_hash
from felloe.wheels.names import WheelName, canonical, parse_version
from felloe.wheels.paths import SCHEMES
from felloe.wheels.zip.archive import Archive
from felloe.wheels.zip.directory import UTF8_FLAG, Member

_STRONG_HASHES = ("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s")

_SCRIPTS = ("console_scripts", "gui_scripts")
_DOTTED = r"\w+(?:\.\w+)*"
_EXTRAS = r"\s*(?:\[[^\]]*\])?"
_CALLABLE = re.compile(rf"{_DOTTED}:{_DOTTED}{_EXTRAS}")
_REFERENCE = re.compile(rf"{_DOTTED}(?:\s*:\s*{_DOTTED})?{_EXTRAS}")
_ENTRY_FIX = "Write each as `NAME = package.module:function` in the project's settings, and build again."


def check_duplicates(archive: Archive) -> Iterator[Finding]:
    for member in archive.members:
        last = archive.files.get(member.name, member)
        if last is not member:
            differ = (member.crc, member.size) != (last.crc, last.size)
            message = f"Two {'different' if differ else 'identical'} members have this name."
            yield fault("member-duplicate", member.name, message, PACK_AGAIN, fatal=differ)


def check_symlinks(archive: Archive) -> Iterator[Finding]:
    for member in archive.files.values():
        if member.is_symlink:
            message = "It is a symbolic link, which installers turn into a text file."
            yield fault(
                "member-symlink", member.name, message, "Pack the file that it points to in its place."
            )


def check_member_names(archive: Archive, name: WheelName) -> Iterator[Finding]:
    for member in archive.files.values():
        if not (member.name.isascii() or member.flags & UTF8_FLAG):
            message = "Its name is UTF-8, but the archive does not say so, and installers will garble it."
            yield fault("member-encoding", member.name, message, "felloe retag writes it correctly.")
        top, _, rest = member.name.partition("/")
        if top.endswith(".data") and rest.rpartition("/")[0].partition("/")[0] not in SCHEMES:
            message = "pip does not know where to install it."
            yield fault(
                "member-path", member.name, message, f"Put it under {top}/ in one of: {', '.join(SCHEMES)}."
            )
    # A wheel for `any`, or for a system that felloe does not know, is warned of the rules of all.
    is_for_all = not all(map(systems_named_by, name.platforms))
    found = [finding for system in name.systems for finding in system.check_file_names(archive.files)]
    for system in SYSTEMS if is_for_all else ():
        known = {(finding.id, finding.path) for finding in found}
        for finding in system.check_file_names(archive.files):
            if (finding.id, finding.path) not in known:
                found.append(replace(finding, severity="warning"))
    yield from found


def check_metadata(info: DistInfo, name: WheelName, file_name: str) -> Iterator[Finding]:
    if file_name != str(name):
        message = "It was renamed, as browsers do to a second download, and installers refuse this name."
        yield fault("file-name", file_name, message, f"Rename it to {name}")
    version = info.wheel.get("Wheel-Version")
    if not re.fullmatch(r"1(\.\d+)?", version):
        message = f"Its Wheel-Version is '{version}', and installers read only 1.x."
        yield fault("metadata-invalid", info.wheel_path, message, "Write `Wheel-Version: 1.0`.")
    if bytes(info.metadata).decode(errors="ignore").encode() != bytes(info.metadata):
        yield fault(
            "metadata-invalid", info.metadata_path, "It is not UTF-8.", "Convert the README, and build again."
        )
    if absent := [field for field in ("Metadata-Version", "Name", "Version") if not info.metadata.get(field)]:
        yield fault(
            "metadata-invalid", info.metadata_path, f"It has no {some_of(absent)}.", "Build the wheel again."
        )
        return
    folder_name, _, folder_version = info.folder.removesuffix(".dist-info").rpartition("-")
    stated = {
        info.metadata_path: (info.metadata.get("Name"), info.metadata.get("Version")),
        info.folder: (folder_name, folder_version),
    }
    for path, (project, version) in stated.items():
        same_project = canonical(project) == canonical(name.name)
        if not same_project or parse_version(version) != parse_version(name.version):
            yield fault(
                "metadata-mismatch",
                path,
                f"It says {project} {version}, but the file name says {name.name} {name.version}.",
                "Renaming a wheel does not change it: restore its name, or build it again.",
                fatal=not same_project or path == info.metadata_path,
            )
    listed = {tag for line in info.wheel.all("Tag") for tag in _expanded(line)}
    if listed != set(name.tags):
        message = f"It says {some_of(listed) or 'no tag'}, but the file name says {some_of(name.tags)}."
        yield warning("tag-mismatch", info.wheel_path, message, "felloe retag makes them agree.")


def _expanded(tag: str) -> list[str]:
    parts = [tuple(part.split(".")[:32]) for part in tag.split("-")]
    return WheelName("", "", "", *parts).tags if len(parts) == 3 else [tag]


def check_listing(archive: Archive, info: DistInfo, record: Mapping[str, Row]) -> Iterator[Finding]:
    for name in archive.files:
        if name == info.record_path or name in info.signature_paths:
            continue
        if name not in record:
            yield fault("record-unlisted", name, "RECORD does not list it.", PACK_AGAIN)
        elif record[name].hash.partition("=")[0] not in _STRONG_HASHES:
            yield fault("record-hash", name, "RECORD gives no sha256, or stronger hash, for it.", PACK_AGAIN)
    for name in record:
        if name not in archive.files and not name.endswith("/"):
            yield warning(
                "record-stale", name, "RECORD lists it, but the wheel does not hold it.", PACK_AGAIN
            )


class RecordedHash:
    """Hashes a member as it streams past, by the algorithm that RECORD names for it."""

    def __init__(self, member: Member, record: Mapping[str, Row]) -> None:
        self._member, self._row = member, record.get(member.name, Row("", ""))
        self._algorithm = self._row.hash.partition("=")[0]
        self._hash = hashlib.new(self._algorithm if self._algorithm in _STRONG_HASHES else "sha256")
        self.update = self._hash.update

    def findings(self) -> Iterator[Finding]:
        if self._algorithm not in _STRONG_HASHES or self._member.name.endswith(".dist-info/RECORD"):
            return
        fix = f"If it was changed on purpose: {PACK_AGAIN.lower()} If not, do not install it."
        if self._row.hash.rstrip("=") != record_hash(self._algorithm, self._hash.digest()):
            yield fault(
                "record-hash", self._member.name, "Its content does not have the hash in RECORD.", fix
            )
        elif self._row.size not in ("", str(self._member.size)):
            yield warning("record-stale", self._member.name, "Its size is not the one in RECORD.", PACK_AGAIN)


def check_entry_points(archive: Archive, info: DistInfo) -> Iterator[Finding]:
    path = f"{info.folder}/entry_points.txt"
    if path not in archive.files:
        return
    try:
        for message, fatal in _entry_point_problems(info.read(path).decode()):
            yield fault("entry-point-invalid", path, message, _ENTRY_FIX, fatal=fatal)
    except UnicodeDecodeError:
        yield fault("entry-point-invalid", path, "It is not UTF-8.", "Convert it, and pack the wheel again.")
    except WheelError as error:
        yield error.finding


def _entry_point_problems(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each message, with whether it stops an installer."""
    group, seen = None, set()
    for line in map(str.strip, text.splitlines()):
        if not line or line.startswith("#"):
            continue
        name, equals, value = map(str.strip, line.partition("="))
        if line.startswith("[") and line.endswith("]"):
            group = line[1:-1]
        elif group is None:
            yield f"{line!r} stands before the first [group], so it is ignored.", False
        elif not (name and equals):
            yield f"{line!r} in [{group}] is not NAME = VALUE, and installers cannot read the file.", True
        elif group not in _SCRIPTS:
            if not _REFERENCE.fullmatch(value):
                yield f"{line!r} in [{group}] names no module or object, so it cannot be loaded.", False
        elif not _CALLABLE.fullmatch(value):
            yield (
                f"The script {line!r} does not name a MODULE:FUNCTION, so installers refuse the wheel.",
                True,
            )
        elif name.startswith("/") or ".." in re.split(r"[/\\]", name):
            yield f"The script {name!r} would be written outside the folder for scripts.", True
        elif name in seen:
            yield f"There are two scripts named {name!r}, and only one is installed.", False
        else:
            seen.add(name)
