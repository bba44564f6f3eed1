"""Whether a sound wheel is the one that its cell was meant to give."""

from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from felloe.errors import FelloeError
from felloe.pipeline.plan import Plan
from felloe.recipe.cell import BuildTarget
from felloe.system.report import listed
from felloe.tools.pythons import abi_tag, interpreter_tag
from felloe.versions import is_free_threaded, version_matches, version_order
from felloe.wheels.contents import read_binaries
from felloe.wheels.zip.archive import Archive


class WrongWheel(FelloeError):
    """The wheel is of another cell, which says nothing of whether it works."""


@dataclass(frozen=True)
class Expected:
    """`project` and `version` are empty where any will do. `version` may be a range."""

    target: BuildTarget
    project: str
    version: str
    native: bool | None
    minimum_macos: str
    modules: tuple[str, ...] = ()

    @classmethod
    def of(cls, plan: Plan, *, from_checkout: bool) -> "Expected":
        spec, cell = plan.spec, plan.cell
        return cls(
            target=cell.target,
            project="" if from_checkout else plan.project,
            version="" if from_checkout else spec.wheel.version or _as_wheel_version(cell.release.version),
            native=spec.wheel.native,
            minimum_macos=cell.platform.deployment_target(spec.compiler.minimum_macos),
            modules=spec.wheel.modules,
        )

    def require_name(self, file_name: str) -> None:
        project, version, *_, python, abi, platforms = file_name.removesuffix(".whl").split("-")
        if self.project and canonicalize_name(project) != canonicalize_name(self.project):
            raise WrongWheel(
                f"{file_name} is a wheel of {project}, not of {self.project}.",
                f'Check the source. If this is meant, say so at the top of the recipe: project = "{project}"',
            )
        if self.version and not _is_version(version, self.version):
            raise WrongWheel(
                f"{file_name} is version {version}, not {self.version}.",
                f'Check the source. If this is meant, add under [wheel]: version = "{version}"',
            )
        # A cross build that went astray gives a sound wheel, for the builder's own platform.
        target = self.target
        fits = platforms == "any" or any(map(target.platform.owns_tag, platforms.split(".")))
        if abi.startswith("cp"):
            fits = fits and (python, abi) == (interpreter_tag(target.python), abi_tag(target.python))
        if not fits or (abi == "abi3" and is_free_threaded(target.python)):
            raise WrongWheel(
                f"{file_name} is not for Python {target.python} on {target.platform}.",
                "Check --python and --platform, and that the project's build sets no --cpu of its own.",
            )

    def require_binaries(self, wheel: Path) -> bool:
        """Returns whether it has any for the cell's platform."""
        platform = self.target.platform
        with Archive(wheel) as archive:
            binaries = [binary for binary in read_binaries(archive) if binary.slice.platform == str(platform)]
        if self.native and not binaries:
            raise FelloeError(
                f"{wheel.name} holds no native code for {platform}, and the recipe expects some.",
                "The project may have fallen back to pure Python after a failed compile: see the log.",
            )
        if lost := [
            name for name in self.modules if not _is_among(name, [binary.member for binary in binaries])
        ]:
            raise FelloeError(
                f"{wheel.name} lacks {listed(lost)}, so it has lost a feature that this release should have.",
                "The log says what the build did not find. Add that library to libraries.conda in a recipe.\n"
                "To do without it, take it out of the recipe's wheel.modules.",
            )
        # There is no older macOS for Apple Silicon.
        allowed = max((*version_order(self.minimum_macos), 0)[:2], (11, 0) if platform.is_arm else ())
        for binary in binaries if self.minimum_macos else ():
            if (needed := tuple(binary.slice.minimum_macos or ())[:2]) > allowed:
                newer = ".".join(map(str, needed))
                raise FelloeError(
                    f"{binary.member} needs macOS {newer}, and the recipe's minimum is {self.minimum_macos}.",
                    f'Build it for the older one, or say under [compiler]: minimum_macos = "{newer}"',
                )
        return bool(binaries)


def _is_among(module: str, members: list[str]) -> bool:
    return any(f"/{module.replace('.', '/')}." in f"/{member}" for member in members)


def _as_wheel_version(release: str) -> str:
    """Empty for a release, such as `main`, that no wheel can have as its version."""
    try:
        return str(Version(release))
    except InvalidVersion:
        return ""


def _is_version(version: str, wanted: str) -> bool:
    """A local label such as +cpu makes no other release."""
    return version_matches(version, f"=={wanted}" if _as_wheel_version(wanted) else wanted)
