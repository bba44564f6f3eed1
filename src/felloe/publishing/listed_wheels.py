"""What an index says of each wheel in a folder, read from the wheel and its manifest."""

import re
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from felloe.errors import FelloeError
from felloe.pipeline.manifest import SBOM_SUFFIX, Manifest, manifest_path, read_manifest
from felloe.system.files import sha256_of
from felloe.system.report import Reporter
from felloe.versions import version_order
from felloe.wheels.formats.system import PlatformTag
from felloe.wheels.metadata import DistInfo, Headers
from felloe.wheels.names import WheelName, canonical, parse_version, parse_wheel_name
from felloe.wheels.zip.archive import Archive

PROOFS = {
    "tested": "Installed in a new environment on its own platform, where it passed the recipe's tests.",
    "emulated": "Passed the recipe's tests under an emulator, not on the real platform.",
    "inspected": "Its tags, libraries and symbols were checked. It has not been run.",
    "failed": "It has since failed its checks or the recipe's tests.",
    "unproven": "There is no record of any check of this file.",
}


@dataclass(frozen=True)
class ListedWheel:
    """A wheel of the index, with its manifest if it has one of its own."""

    path: Path
    name: WheelName
    sha256: str
    size: int
    metadata: Headers
    manifest: Manifest | None

    @property
    def project(self) -> str:
        return canonical(self.name.name)

    @property
    def version(self) -> Version:
        return Version(self.name.version)

    @property
    def verified(self) -> str:
        return self.manifest.verified if self.manifest else "unproven"

    @property
    def has_sbom(self) -> bool:
        return bool(self.manifest) and self.path.with_name(self.path.name + SBOM_SUFFIX).is_file()

    @property
    def pythons(self) -> str:
        """The Pythons that it serves, such as 3.13, 3.13t or 3.9+."""

        def spelled(tag: str) -> str:
            match = re.fullmatch(r"(cp|py)(\d)(\d*)", tag)
            if not match:
                return tag
            version = ".".join(filter(None, match.groups()[1:]))
            is_floor = bool(match[3]) and (match[1] == "py" or "abi3" in self.name.abis)
            if f"{tag}t" in self.name.abis:
                version += "t"
            return f"{version}+" if is_floor else version

        return ", ".join(map(spelled, self.name.pythons))

    @property
    def platforms(self) -> dict[str, str]:
        """Each platform, and the oldest system that will do there."""
        # The first of each platform's targets is the least demanding.
        found: dict[str, str] = {}
        for target in sorted(self.name.targets, key=lambda target: (target.platform, target.version)):
            found.setdefault(target.platform, _oldest(target))
        return found or dict.fromkeys(self.name.platforms, "")

    @property
    def order(self) -> tuple[object, ...]:
        python = version_order(re.sub(r"[^\d.].*", "", self.pythons))
        return [-number for number in (*python, 0, 0)[:2]], list(self.platforms), self.path.name


def _oldest(target: PlatformTag) -> str:
    return f"{target.oldest_system}+" if target.oldest_system else ""


def read_wheels(folder: Path, reporter: Reporter) -> list[ListedWheel]:
    """Read the wheels directly in the folder, but for hidden files such as Finder's `._` twins."""
    wheels, faults = [], []
    for path in sorted(folder.glob("[!.]*.whl")):
        try:
            wheels.append(_read(path, reporter))
        except FelloeError as error:
            named = error.message.startswith((path.name, str(path)))
            faults.append(error.message if named else f"{path.name}: {error.message}")
    if faults:
        raise FelloeError(
            "\n".join(faults),
            "Fix these or move them away; `felloe check WHEEL` says more. The index is as it was.",
        )
    return wheels


def _read(path: Path, reporter: Reporter) -> ListedWheel:
    name = parse_wheel_name(path.name)
    if str(name) != path.name or not re.fullmatch(r"[a-z0-9](.*[a-z0-9])?", canonical(name.name)):
        raise FelloeError("Installers refuse a file of this name.")
    with Archive(path) as archive:
        metadata = DistInfo(archive).metadata
    project, version = metadata.get("Name"), metadata.get("Version")
    if (canonical(project), parse_version(version)) != (canonical(name.name), Version(name.version)):
        raise FelloeError(f"Its metadata is that of {project} {version}, so installers would refuse it.")
    sha256 = sha256_of(path)
    return ListedWheel(path, name, sha256, path.stat().st_size, metadata, _manifest(path, sha256, reporter))


def _manifest(wheel: Path, sha256: str, reporter: Reporter) -> Manifest | None:
    path = manifest_path(wheel)
    if not path.is_file():
        return None
    try:
        manifest = read_manifest(path)
    except FelloeError as error:
        problem = error.message
    else:
        if manifest.sha256 == sha256 and manifest.verified in PROOFS:
            return manifest
        problem = "Its manifest " + (
            "names no known proof." if manifest.sha256 == sha256 else "is that of another file."
        )
    reporter.warn(f"{wheel.name} is listed as unproven. {problem}")
    return None
