"""A few lines of C++ put through a toolchain, so that a broken one shows in seconds."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from felloe.errors import MissingError
from felloe.execution.executor import SYSTEM_PATH, Executor
from felloe.execution.logs import CommandFailed
from felloe.toolchains.base import Toolchain, with_root
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import PinnedNeeds

_SOURCES = Path(__file__).with_name("trial_sources")
# TensorFlow's rules export the entry points of Python 2 and 3 alike, and a module defines only one of them.
_EXPORTS = ("initmodule", "init_module", "PyInit_module")
_OLDER_LINKER = "-Wl,-ld_classic"
_SKIP = "If the compiler does work, FELLOE_NO_TRIAL=1 skips this trial."


class _StepFailed(Exception):
    """What the compiler could not do, followed by what it said."""


@dataclass(frozen=True)
class Trial:
    """Compiles, archives and links a module through a toolchain's scripts, and loads it where that can be.

    `link_flags` are the user's own. A failure is a MissingError with what the compiler said, and the cure.
    """

    toolchain: Toolchain
    with_export_list: bool = False
    link_flags: tuple[str, ...] = ()

    def run_as_installed(self) -> None:
        """Try a toolchain that is this machine's own, and so needs no download."""
        with tempfile.TemporaryDirectory(prefix="felloe-trial-") as folder:
            self._run(Path(folder), self.toolchain.write_scripts)

    def run_once(self, needs: PinnedNeeds, fetcher: Fetcher) -> None:
        """Try a toolchain that felloe supplies, unless it has passed with these pins before."""

        def make(entry: Path) -> None:
            fetcher.reporter.progress(0, 0, f"trying {self.toolchain.describe()}")
            with tempfile.TemporaryDirectory(dir=entry) as folder:
                self._run(Path(folder), lambda root: self.toolchain.write(root, needs, fetcher))

        pins = [needs.pins[need.name] for need in self.toolchain.needs()]
        if pins:
            fetcher.store.ensure("trial", [self, self.toolchain.commands(), pins], make)

    def _run(self, folder: Path, write_toolchain: Callable[[Path], None]) -> None:
        write_toolchain(folder / "toolchain")
        shutil.copytree(_SOURCES, folder, dirs_exist_ok=True)
        try:
            self._build(folder)
        except _StepFailed as failure:
            message = f"The compiler ({self.toolchain.describe()}) {failure}"
            raise MissingError(message, f"{self._cure(folder)}\n{_SKIP}") from None

    def _cure(self, folder: Path) -> str:
        """Return what to do about a failure. Another linker is advised only once it has been seen to work."""
        if self.with_export_list and self.toolchain.host.uses_xcode:
            if replace(self, link_flags=(_OLDER_LINKER,))._passes(folder):
                return f"Apple's older linker can. Build again with: --bazel-flag=--linkopt={_OLDER_LINKER}"
            if Trial(self.toolchain)._passes(folder):
                return "Install another release of Xcode or of its Tools, and name it in DEVELOPER_DIR."
        return self.toolchain.reinstall_fix()

    def _passes(self, folder: Path) -> bool:
        try:
            self._build(folder)
        except _StepFailed:
            return False
        return True

    def _build(self, folder: Path) -> None:
        def run(failure: str, *words: str) -> None:
            env = {"PATH": SYSTEM_PATH, "HOME": str(folder), "TMPDIR": str(folder)}
            try:
                Executor().run(words, env=env, cwd=folder, timeout=900)
            except CommandFailed as error:
                said = [line for line in error.tail if line.strip()][-8:] or [error.message]
                raise _StepFailed("\n".join([f"{failure}:", *said])) from None
            except OSError as error:
                raise _StepFailed(f"{failure}: {error}") from None

        commands, root = self.toolchain.commands(), str(folder / "toolchain")
        compiler = f"{root}/bin/gcc"
        for_c = [compiler, *with_root(commands.compile_flags, root)]
        for_cxx = [*for_c, *with_root(commands.cxx_flags, root)]
        linking = [*with_root(commands.link_flags, root), *self.link_flags]
        module = [compiler, "-shared", "module.o", "words.a", *linking, *commands.library_link_flags]
        for name in ("words", "module"):
            run("cannot compile a few lines of C++", *for_cxx, "-fPIC", "-c", f"{name}.cc", "-o", f"{name}.o")
        run("cannot make a static library", f"{root}/bin/ar", "rcsD", "words.a", "words.o")
        run("cannot link a small library", *module, "-o", "module.so")
        if self.with_export_list:
            failure = "cannot link with a list of exports such as TensorFlow's rules write"
            run(failure, *module, self._write_export_list(folder), "-o", "module.so")
        loader = [*for_c, "loader.c", *commands.loader_flags, *linking, "-o", "loader"]
        run("cannot link a small program", *loader)
        if self.toolchain.makes_programs_that_run():
            run("makes a library that does not load", f"{folder}/loader")

    def _write_export_list(self, folder: Path) -> str:
        """Write the list in the form that the linker reads, and return the flag that names it."""
        if self.toolchain.platform.binary_format == "macho":
            (folder / "exports.lds").write_text("".join(f"_{name}\n" for name in _EXPORTS))
            return "-Wl,-w,-exported_symbols_list,exports.lds"
        (folder / "exports.lds").write_text(f"{{ global: {'; '.join(_EXPORTS)}; local: *; }};\n")
        return "-Wl,--version-script,exports.lds"
