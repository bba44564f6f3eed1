"""qemu, which runs tests and probes for another CPU: the machine's own, or else conda-forge's."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from felloe.execution.executor import Executor, Word
from felloe.system.files import remove_matches
from felloe.tools import pythons
from felloe.tools.emulators.base import Emulator, replace_interpreter
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import CondaPackages, Need, Pinned, PinnedNeeds, Role, Use

_GLIBC_OF_CONDAS = (2, 28)


@dataclass(frozen=True, kw_only=True)
class _EmulatedPython(CondaPackages):
    """The target's Python on the oldest glibc, unless a set has chosen test packages for a newer one."""

    python: str

    def pin(self, fetcher: Fetcher, earlier: Mapping[Role, Pinned]) -> Pinned:
        oldest = pythons.foreign_target(self.python, self.platform)
        taken = {"any", *self.platform.wheel_platforms(oldest.oldest)}
        wheels = (pin.file for pin in earlier.get(Role.TEST_PACKAGES, ()) if pin.file.endswith(".whl"))
        tags = (name.removesuffix(".whl").rpartition("-")[2].split(".") for name in wheels)
        if not any(map(taken.isdisjoint, tags)):
            return super().pin(fetcher, earlier)
        old = pythons.sysroot_spec(self.platform, oldest.oldest[1])
        new = pythons.sysroot_spec(self.platform, self.platform.current_version[1])
        return fetcher.conda_pins([new if spec == old else spec for spec in self.specs], self.platform)


@dataclass(frozen=True)
class Qemu(Emulator):
    """qemu's user mode, on the sysroot that wheels are compiled against."""

    NAME = "qemu"
    INSTALL = "sudo apt-get install qemu-user-static"

    def describe(self) -> str:
        return self._machines_own() or ("conda-forge's qemu" if self._can_be_supplied() else "")

    def why_absent(self) -> str:
        return "conda-forge's qemu needs glibc 2.28"

    def needs(self, testing: tuple[Use, ...], *, for_build: bool) -> list[Need]:
        """If this machine has a qemu of its own, `fetch` still gathers conda-forge's for others."""
        python, platform = self.target.python, self.target.platform
        sysroot = pythons.sysroot_spec(platform, platform.foreign_version(python)[1])
        # manylinux wheels count on the system's libstdc++, and the sysroot has none.
        specs = (pythons.python_spec(python), sysroot, "libstdcxx")
        needs: list[Need] = [
            _EmulatedPython(
                name=Role.EMULATED_PYTHON, uses=testing, specs=specs, platform=platform, python=python
            )
        ]
        if self._can_be_supplied():
            uses: tuple[Use, ...] = ("build", "test") if for_build else ("test",)
            # Apart from the target's Python, since it demands a newer sysroot than wheels are tested on.
            needs.append(
                CondaPackages(
                    name=Role.EMULATOR,
                    uses=("spare",) if self._machines_own() else uses,
                    specs=(self._package,),
                    platform=self.target.host,
                    finish=_drop_sysroot,
                )
            )
        return needs

    def words_for_build(self, sysroot: Path, needs: PinnedNeeds, fetcher: Fetcher) -> list[str]:
        if Role.EMULATOR not in needs.needs and not self._machines_own():
            return []
        return [str(self._program(needs, fetcher)), "-L", str(sysroot)]

    def take_over(
        self, python: Path, needs: PinnedNeeds, fetcher: Fetcher, executor: Executor, env: Mapping[str, str]
    ) -> list[str]:
        prefix, runtime = needs.folder(Role.EMULATED_PYTHON, fetcher), python.parents[2] / "runtime"
        # These alone of conda's libraries, so that none hides one that the wheel should have bundled.
        runtime.mkdir()
        for library in ("libstdc++.so.6", "libgcc_s.so.1"):
            (runtime / library).symlink_to(prefix / "lib" / library)
        sysroot = pythons.sysroot_in(prefix, self.target.platform)
        words: list[Word] = [self._program(needs, fetcher), "-L", sysroot, "-0", python]
        words += ["-E", f"LD_LIBRARY_PATH={runtime}", prefix / "bin" / f"python{self.target.python}"]
        replace_interpreter(python, words)
        settings = f"home = {prefix}/bin\ninclude-system-site-packages = false\n"
        python.parent.with_name("pyvenv.cfg").write_text(settings)
        return []

    @property
    def _package(self) -> str:
        return f"qemu-execve-{self.target.platform.gnu_arch}"

    def _machines_own(self) -> str | None:
        name = f"qemu-{self.target.platform.gnu_arch}"
        return shutil.which(f"{name}-static") or shutil.which(name)

    def _can_be_supplied(self) -> bool:
        return self.target.host.native_version() >= _GLIBC_OF_CONDAS

    def _program(self, needs: PinnedNeeds, fetcher: Fetcher) -> Path:
        own = self._machines_own()
        if not own:
            return needs.folder(Role.EMULATOR, fetcher) / "bin" / self._package
        fetcher.tools.add(Path(own))  # It may lie where the sandbox does not look.
        return Path(own)


def _drop_sysroot(prefix: Path) -> None:
    remove_matches(prefix, ["*/sysroot"])
