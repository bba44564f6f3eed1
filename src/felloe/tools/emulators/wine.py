"""The machine's own Wine, which runs tests on conda-forge's Python for Windows. No build uses it."""

import filecmp
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from felloe.errors import MissingError
from felloe.execution.executor import Executor
from felloe.execution.logs import CommandFailed
from felloe.system.files import copy_file, remove, remove_matches, write_script
from felloe.tools.emulators.base import Emulator, replace_interpreter
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import CondaPackages, Need, PinnedNeeds, Role, Use
from felloe.tools.pythons import python_spec
from felloe.tools.scripts import script_text

_VARIABLES = {
    "WINEDEBUG": "-all",
    # No offer to download .NET or a browser, no menus, and no debugger that waits after a crash. Wine's own C
    # runtime lacks functions that NumPy calls, so Microsoft's comes first.
    "WINEDLLOVERRIDES": "mscoree,mshtml=;winemenubuilder.exe,winedbg.exe=d;ucrtbase=n,b",
    # As on a console. For a pipe, Python would take the system's code page.
    "PYTHONIOENCODING": "utf-8",
}
# What an installation of Python has beside python.exe. conda's Python also needs its zlib there.
_BESIDE_PYTHON = ("python.exe", "python3*.dll", "vcruntime140*.dll", "ucrtbase.dll", "zlib.dll")
_BUILT_IN = ("lib*/wine/x86_64-windows", "lib*/*/wine/x86_64-windows")
_START_SECONDS = 600


@dataclass(frozen=True)
class _Installation:
    """The programs of a Wine, and its folder of DLLs if that is in a known place."""

    loader: Path
    server: Path

    @property
    def root(self) -> Path:
        return self.loader.resolve().parents[1]

    @property
    def built_in(self) -> Path | None:
        return next((folder for pattern in _BUILT_IN for folder in self.root.glob(pattern)), None)

    def identity(self) -> object:
        """Return what changes when Wine is upgraded."""
        files = [self.loader, *([self.built_in / "ntdll.dll"] if self.built_in else [])]
        return [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]

    def readable(self) -> list[Path]:
        """Return what a sandbox must show of it. The folder above them may hold the user's files too."""
        folders = ("lib*/wine", "lib*/*/wine", "share/wine", "bin/wine*")
        return [self.loader, self.server, *(path for pattern in folders for path in self.root.glob(pattern))]


@dataclass(frozen=True)
class Wine(Emulator):
    """Each run of the tests gets a Wine prefix of its own, and each command a server that ends with it."""

    NAME = "Wine"
    INSTALL = "sudo apt-get install --no-install-recommends wine wine64"

    def describe(self) -> str:
        wine = _find()
        return str(wine.loader) if wine else ""

    def why_absent(self) -> str:
        return "Wine is not installed"

    def needs(self, testing: tuple[Use, ...], *, for_build: bool) -> list[Need]:
        specs, platform = (python_spec(self.target.python),), self.target.platform
        return [
            CondaPackages(
                name=Role.EMULATED_PYTHON, uses=testing, specs=specs, platform=platform, finish=_finish_python
            )
        ]

    def take_over(
        self, python: Path, needs: PinnedNeeds, fetcher: Fetcher, executor: Executor, env: Mapping[str, str]
    ) -> list[str]:
        wine, work, environment = _find(), python.parents[2], python.parents[1]
        if not wine:
            raise MissingError(f"{self.why_absent()}.", self.INSTALL)
        fetcher.tools.update(wine.readable())
        home = needs.folder(Role.EMULATED_PYTHON, fetcher)
        runner = needs.folder(Role.PYTHON, fetcher) / "bin" / "python"

        def session(folder: Path) -> list[str]:
            """Return the words that run a command with the Wine prefix in this folder."""
            variables = {
                **_VARIABLES,
                "WINEPREFIX": str(folder / "wine"),
                "WINEPATH": _on_drive(environment / "Scripts"),
            }
            text = script_text("wine_session", server=str(wine.server), variables=variables)
            write_script(folder / "wine-session.py", text)
            return [str(runner), "-I", "-S", str(folder / "wine-session.py")]

        def make_prefix(folder: Path) -> None:
            fetcher.reporter.progress(0, 0, "setting up Wine, once")
            assert executor.policy
            # No package's code runs here, and Wine sees nothing that a package has written.
            policy = replace(executor.policy, folder=folder, write=(), network=False)
            own = {**env, "PATH": "/usr/bin:/bin", "HOME": str(folder / "tmp"), "TMPDIR": str(folder / "tmp")}
            (folder / "tmp").mkdir()
            words = [*session(folder), str(wine.loader), "wineboot", "--init"]
            _start(words, replace(executor, policy=policy.reading(*fetcher.tools)), own, folder)
            _finish_prefix(folder, wine)

        template = fetcher.install_tool("wine-prefix", wine.identity(), make_prefix).path
        shutil.copytree(template / "wine", work / "wine", symlinks=True)
        # The prefix may have been made in another sandbox, or before Wine broke.
        assert executor.policy
        confined = replace(executor, policy=executor.policy.reading(*fetcher.tools))
        _start([*session(work), "true"], confined, env, work)
        replace_interpreter(python, [wine.loader, _lay_out_environment(environment, home)])
        return session(work)


def _find() -> _Installation | None:
    # Before version 10, `wine` is the loader for 32 bits wherever there is a `wine64` too.
    loader, server = shutil.which("wine64") or shutil.which("wine"), shutil.which("wineserver")
    return _Installation(Path(loader), Path(server)) if loader and server else None


def _on_drive(path: Path) -> str:
    return f"Z:{PureWindowsPath(path)}"


def _start(words: list[str], executor: Executor, env: Mapping[str, str], folder: Path) -> None:
    """Run Wine before any test, so that a Wine that does not work is not taken for a faulty wheel."""
    try:
        executor.run(words, env=env, cwd=folder, timeout=_START_SECONDS)
    except CommandFailed as failure:
        said = [line for line in failure.tail if line.strip()][-5:]
        fix = f"Install it for 64 bits: {Wine.INSTALL}"
        if executor.policy and executor.policy.sandbox == "landlock":
            fix = "This machine's sandbox is Landlock, where older kernels allow Wine no socket.\n"
            fix += "Allow user namespaces, or give --no-sandbox in a container that holds nothing of yours."
        raise MissingError("\n".join(["Wine does not start:", *said]), fix) from None


def _finish_prefix(folder: Path, wine: _Installation) -> None:
    """Make a new prefix small enough to copy: all but a few MB of its 700 are copies of Wine's own files."""
    remove_matches(folder, ["tmp", "wine-session.py", "wine/dosdevices", "wine/wineserver"])
    # An update would write through the links.
    (folder / "wine" / ".update-timestamp").write_text("disable\n")
    originals = {path.name: path for path in wine.built_in.iterdir()} if wine.built_in else {}
    for path in list((folder / "wine" / "drive_c").rglob("*")):
        original = originals.get(path.name)
        if path.is_symlink():  # To the home folder that has gone.
            path.unlink()
            path.mkdir()
        elif original and path.is_file() and filecmp.cmp(path, original, shallow=False):
            path.unlink()
            path.symlink_to(original)


def _finish_python(prefix: Path) -> None:
    """Leave conda's Python as near to python.org's as can be, so that it hides no DLL that a wheel lacks."""
    # conda's Python adds Library\bin to every search. In DLLs, only the standard library finds them.
    for library in prefix.glob("Library/bin/*.dll"):
        if not (prefix / library.name).exists():
            library.rename(prefix / "DLLs" / library.name)
    remove_matches(prefix, ["Library/bin", "Library/include", "*.pdb", "DLLs/*.pdb"])
    # Wine 8 aborts in WMI, which platform.system() asks, and in CopyFile2. Python can do without either.
    remove_matches(prefix, ["DLLs/_wmi*.pyd"])
    (prefix / "Lib" / "sitecustomize.py").write_text(
        'import _winapi\n\nvars(_winapi).pop("CopyFile2", None)\n'
    )
    # pip may be installed there, and Wine would take it for Lib. On a drive of Windows, it is Lib.
    if {"lib", "Lib"} <= {path.name for path in prefix.iterdir()}:
        remove(prefix / "lib")


def _lay_out_environment(environment: Path, home: Path) -> Path:
    """Make a virtual environment of this machine's one of Windows too, and return its python.exe."""
    scripts = environment / "Scripts"
    for file in (path for pattern in _BESIDE_PYTHON for path in home.glob(pattern)):
        copy_file(file, scripts / file.name)
    site = next(environment.glob("lib/python*/site-packages"))
    # To Wine, lib is Lib.
    (environment / "lib" / site.name).symlink_to(site)
    (environment / "pyvenv.cfg").write_text(
        f"home = {_on_drive(home)}\ninclude-system-site-packages = false\n", encoding="utf-8"
    )
    return scripts / "python.exe"
