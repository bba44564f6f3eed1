"""conda-forge's rustc and cargo, with the target's standard library."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from felloe.errors import MissingError
from felloe.store.lock_file import Pin
from felloe.store.requests import CondaRequest
from felloe.system.files import remove_matches
from felloe.targets import Target
from felloe.toolchains.base import LanguageToolchain
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import CondaPackages, Need, Pinned, PinnedNeeds, Role
from felloe.versions import version_order
from felloe.wheels.repair.origins import Origin, installed_conda_origin

# What its programs load. The package also asks for a GCC and a sysroot, where felloe's own serve.
_RUNTIME = ("libgcc", "libgcc-ng", "libzlib", "zlib")
_UNUSED = (
    *("bin/rust-analyzer", "bin/*clippy*", "libexec/rust-analyzer*", "share/doc/rust/html"),
    "lib/rustlib/*/lib/librustc-stable_rt.*",
)


def why_no_rust(platform: Target) -> tuple[str, str]:
    """Return the message and the fix for a platform that has no `rust_triple`."""
    return (
        f"felloe cannot compile Rust for {platform}: {platform.without_rust}.",
        "Build its wheel on such a machine, and name the folder with --index.",
    )


@dataclass(frozen=True, kw_only=True)
class RustPackages(CondaPackages):
    """`rust` within a range and, for a cross build, the target's `rust-std` of the same release."""

    # The source's rust-version.
    oldest: str = ""

    def pin(self, fetcher: Fetcher, earlier: Mapping[Role, Pinned]) -> Pinned:
        # Asked without the source's bound at first, so that one Rust serves all the packages that it can.
        pins = self._pin_of(self.specs, fetcher)
        if not self._is_new_enough(pins):
            compiler, *others = self.specs
            pins = self._pin_of((f"{compiler},>={self.oldest}", *others), fetcher)
        return pins

    def _is_new_enough(self, pins: Pinned) -> bool:
        return not self.oldest or version_order(_version_in(pins)) >= version_order(self.oldest)

    def _pin_of(self, specs: tuple[str, ...], fetcher: Fetcher) -> Pinned:
        request = CondaRequest(specs, self.platform.conda_subdir)
        return fetcher.pins.get(request, self.describe(), lambda: self._solve(specs, fetcher))

    def _solve(self, specs: tuple[str, ...], fetcher: Fetcher) -> list[Pin]:
        from felloe.tools import conda

        compiler, *libraries = specs
        try:
            if libraries:
                builds = conda.builds_of(libraries, self.platform, fetcher.cache)
                versions = "|".join(sorted({f"=={build.version}" for build in builds})) or "==0"
                specs = (compiler, f"rust {versions}")
            pins = conda.solve(specs, self.platform, fetcher.cache, fetcher.reporter)
            for library in libraries:
                spec = f"{library} =={_version_in(tuple(pins))}"
                pins += conda.solve([spec], self.platform, fetcher.cache, fetcher.reporter)
        except conda.NotOnChannel:
            wanted = f"{compiler} for {self.platform}" + "".join(f" with {name}" for name in libraries)
            reason = f" The source's rust-version is {self.oldest}." if self.oldest else ""
            fix = "Check compiler.rust, and that your mirror of conda-forge has that platform's Rust."
            fix = f"Build an older release of the package. {fix}" if self.oldest else fix
            raise MissingError(f"conda-forge has no {wanted}.{reason}", fix) from None
        return sorted(
            {pin for pin in pins if pin.name.startswith("rust") or pin.name in _RUNTIME},
            key=lambda pin: pin.name,
        )


@dataclass(frozen=True)
class RustToolchain(LanguageToolchain):
    """The newest Rust in the conda range `version`, and no older than `oldest`."""

    version: str
    oldest: str = ""

    def describe(self) -> str:
        return f"conda-forge's Rust {self.version}"

    def versions(self, needs: PinnedNeeds) -> str:
        return f"Rust {_version_in(needs.pins[Role.RUST])} for {self.platform.rust_triple}"

    @property
    def packages(self) -> RustPackages:
        library = [] if self.platform == self.host else [f"rust-std-{self.platform.rust_triple}"]
        specs = (f"rust {self.version or '*'}", *library)
        return RustPackages(
            name=Role.RUST, specs=specs, platform=self.host, finish=_finish, oldest=self.oldest
        )

    def needs(self) -> list[Need]:
        return [self.packages]

    def linked_packages(self, needs: PinnedNeeds, fetcher: Fetcher) -> list[Origin]:
        prefix = needs.folder(Role.RUST, fetcher)
        library, compiler = (
            installed_conda_origin(prefix, name) for name in (f"rust-std-{self.platform.rust_triple}", "rust")
        )
        if not (library and compiler):
            return []
        return [replace(library, licences=library.licences or compiler.licences)]


def _version_in(pins: Pinned) -> str:
    return next(pin.version for pin in pins if pin.name == "rust")


def _finish(prefix: Path) -> None:
    remove_matches(prefix, _UNUSED)
