"""conda-forge's gfortran: for either Linux, and on a Mac for that Mac."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from felloe.host.mac import probe_mac
from felloe.store.lock_file import Pin
from felloe.store.requests import CondaRequest
from felloe.system.files import remove_matches, write_script
from felloe.targets import Target
from felloe.toolchains.base import LanguageToolchain
from felloe.toolchains.drivers import Drivers
from felloe.toolchains.gcc import fit_for_wheels, nearest_majors
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import CondaPackages, Need, Pinned, PinnedNeeds, Role
from felloe.tools.pythons import sysroot_spec
from felloe.wheels.repair.origins import Origin, installed_conda_origin

# What a link by the C compiler needs of Fortran's, and a program that a build runs needs to start.
_RUNTIME = ("libgfortran.*", "libquadmath.*", "libgomp.so.1", "libgcc_s.so.1", "libgcc_s.1*.dylib")


@dataclass(frozen=True, kw_only=True)
class _GfortranPackages(CondaPackages):
    """The gfortran of the C compiler's release or, since conda-forge has fewer of those, the next newer."""

    def pin(self, fetcher: Fetcher, earlier: Mapping[Role, Pinned]) -> Pinned:
        request = CondaRequest(self.specs, self.platform.conda_subdir)
        return fetcher.pins.get(request, self.describe(), lambda: self._solve(fetcher))

    def _solve(self, fetcher: Fetcher) -> list[Pin]:
        from felloe.tools import conda

        wanted = self.specs[0].partition(" ")[2]
        try:
            return conda.solve(self.specs, self.platform, fetcher.cache, fetcher.reporter)
        except conda.NotOnChannel:
            # Never an older one: its static libgcc and libstdc++ may be linked with the C compiler's objects.
            majors = nearest_majors(wanted)
            for major in (major for major in majors if major > majors[0]):
                specs = [spec.replace(f" {wanted}", f" {major}.*") for spec in self.specs]
                with suppress(conda.NotOnChannel):
                    return conda.solve(specs, self.platform, fetcher.cache, fetcher.reporter)
            raise


@dataclass(frozen=True)
class Gfortran(LanguageToolchain):
    """gfortran in the conda range `version`, with the glibc 2.17 sysroot. libgfortran is bundled."""

    version: str

    def describe(self) -> str:
        return f"conda-forge's gfortran {self.version}"

    def versions(self, needs: PinnedNeeds) -> str:
        pinned = {pin.name: pin.version for pin in needs.pins[Role.FORTRAN]}
        return f"gfortran {pinned.get(_package('gfortran_impl', self.platform))}"

    def needs(self) -> list[Need]:
        # With these two, it can link a module that also has C++ in it.
        names = ("gfortran_impl", "gcc_impl", "libstdcxx-devel")
        specs = [f"{_package(name, self.platform)} {self.version}" for name in names]
        return [
            _GfortranPackages(
                name=Role.FORTRAN,
                specs=(*specs, sysroot_spec(self.platform)),
                platform=self.host,
                relocatable=True,
                finish=_finish,
            )
        ]

    def linked_packages(self, needs: PinnedNeeds, fetcher: Fetcher) -> list[Origin]:
        """Return the compiler's own package, with the licences of libgfortran and libquadmath in full."""
        prefix = needs.folder(Role.FORTRAN, fetcher)
        compiler, linker = (
            installed_conda_origin(prefix, _package(name, self.platform))
            for name in ("gfortran_impl", "ld_impl")
        )
        if not compiler:
            return []
        # GCC's packages hold only the exception to the GPL. The linker's has the GPL and the LGPL themselves.
        texts = {
            name: text for name, text in (linker.licences if linker else {}).items() if "COPYING3" in name
        }
        return [replace(compiler, licences={**compiler.licences, **texts})]

    def runtime_folders(self, needs: PinnedNeeds, fetcher: Fetcher) -> list[Path]:
        prefix = needs.folder(Role.FORTRAN, fetcher)
        if self.platform == self.host:
            return [prefix / "lib"]
        return [prefix / self.platform.gnu_triple / "lib", *sorted(prefix.glob("lib/gcc/*/*/"))]

    def write(self, drivers: Drivers, needs: PinnedNeeds, fetcher: Fetcher) -> None:
        """Put the compiler and its runtime libraries where `drivers` look for them."""
        command = self._command(needs.folder(Role.FORTRAN, fetcher))
        write_script(drivers.fortran_compiler, f'#!/bin/sh\n{command} "$@"\n')
        drivers.fortran_runtime.mkdir()
        folders = reversed(self.runtime_folders(needs, fetcher))
        found = {
            path.name: path for folder in folders for pattern in _RUNTIME for path in folder.glob(pattern)
        }
        for name, library in found.items():
            (drivers.fortran_runtime / name).symlink_to(library)

    def _command(self, prefix: Path) -> str:
        return f"exec {shlex.quote(str(prefix / 'bin' / f'{self.platform.gnu_triple}-gfortran'))}"


@dataclass(frozen=True)
class MacGfortran(Gfortran):
    """The same on a Mac, with the SDK of its Command Line Tools."""

    def needs(self) -> list[Need]:
        specs = (f"{_package('gfortran_impl', self.platform)} {self.version}",)
        return [_GfortranPackages(name=Role.FORTRAN, specs=specs, platform=self.host)]

    def _command(self, prefix: Path) -> str:
        # Its name has the version of Darwin that it was built on. It runs the assembler and linker beside it.
        program = min(prefix.glob(f"bin/{self.platform.arch}-apple-darwin*-gfortran"))
        words = shlex.join([str(program), "-isysroot", probe_mac().sdk])
        return f'PATH="$PATH":{shlex.quote(str(program.parent))} exec {words}'


def _package(name: str, platform: Target) -> str:
    return f"{name}_{platform.conda_subdir}"


def _finish(prefix: Path) -> None:
    fit_for_wheels(prefix)
    remove_matches(prefix, ("libexec/gcc/*/*/cc1plus", "lib/gcc/*/*/include/c++"))
