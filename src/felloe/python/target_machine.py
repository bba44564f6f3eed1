"""The target's headers, libraries and programs, where a build's scripts look for them."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from felloe.builders.workspace import Workspace
from felloe.recipe.cell import BuildTarget
from felloe.system.files import write_script
from felloe.toolchains.drivers import Drivers
from felloe.tools.libraries import header_folders
from felloe.tools.scripts import script_text

CONFIG_PROGRAM = re.compile(r".+[-_]config(\.\w+)?")
_COMPILER_WRAPPER = re.compile(r"mpi(cc|cxx|c\+\+)|h5p?(cc|c\+\+)")
# Without a file, it reads its input.
_CPP = """\
#!/bin/sh
for word; do
  if [ "$word" = - ] || [ -f "$word" ]; then exec {cc} -E -xc "$@"; fi
done
exec {cc} -E -xc "$@" -
"""
_PG_CONFIG_FOLDERS = {
    "--bindir": "bin",
    "--includedir": "include",
    "--pkgincludedir": "include",
    "--includedir-server": "include/server",
    "--libdir": "lib",
    "--pkglibdir": "lib",
    "--sharedir": "share",
}


@dataclass(frozen=True)
class TargetMachine:
    """What a build has of the machine that it is for. `emulator` starts that one's programs, if any can."""

    target: BuildTarget
    sysroot: Path | None
    libraries: Path | None
    emulator: Sequence[str]

    def show(self, workspace: Workspace) -> None:
        """Put its programs on the build's PATH, and its files where the build's Python has /usr's."""
        drivers = workspace.drivers
        cc = shlex.quote(str(drivers.folder / "cc"))
        write_script(drivers.folder / "cpp", _CPP.format(cc=cc))
        if self.libraries:
            self._link_programs(self.libraries, drivers)
        headers = drivers.root / "usr" / "include"
        folders = header_folders(self.libraries) if self.libraries else []
        _merge([*folders, *([self.sysroot / "usr/include"] if self.sysroot else [])], headers)
        libraries = [self.libraries and self.libraries / "lib", self.sysroot and self.sysroot / "usr/lib64"]
        text = script_text(
            "target_files",
            headers=str(headers),
            loadable=str(self.libraries / "lib") if self.libraries and not self.target.cross else "",
            libraries=[str(folder) for folder in libraries if folder],
            emulator=[*self.emulator],
        )
        workspace.preload("_felloe_files", text)

    def _link_programs(self, libraries: Path, drivers: Drivers) -> None:
        """pg_config, mpicc and their kin. Most are shell scripts, which run on any machine."""
        for program in sorted(libraries.glob("bin/*")):
            name, link = program.name, drivers.folder / program.name
            is_wrapper = _COMPILER_WRAPPER.fullmatch(name)
            # A library may bring a Python, which is not the one to build for.
            is_config = CONFIG_PROGRAM.fullmatch(name) and not name.startswith("python")
            if not (is_wrapper or is_config) or link.exists() or not program.is_file():
                continue
            if is_wrapper:
                self._name_compilers_as_conda(drivers)
            if self.target.cross and not program.read_bytes().startswith(b"#!"):
                write_script(link, f"#!/bin/sh\n{self._stand_in(program, libraries)}\n")
            else:
                link.symlink_to(program)

    def _name_compilers_as_conda(self, drivers: Drivers) -> None:
        """A library's wrappers call the compiler by the name that it had when the library was built."""
        for name in ("cc", "gcc", "c++", "g++"):
            link = drivers.folder / f"{self.target.platform.gnu_triple}-{name}"
            if not link.exists():
                link.symlink_to(name)

    def _stand_in(self, program: Path, libraries: Path) -> str:
        """Return the shell code that takes the place of a program of another platform."""
        if program.name == "pg_config":
            return _pg_config(libraries)
        if self.emulator:
            return f'exec {shlex.join([*self.emulator, str(program)])} "$@"'
        problem = f"is a program for {self.target.platform}, and cannot run in a cross build."
        return f'echo "${{0##*/}} {problem}" >&2\nexit 126'


def _pg_config(libraries: Path) -> str:
    """All that it tells a client's build can be read from libpq's files, so this needs no emulator."""
    header = (libraries / "include" / "pg_config.h").read_text(errors="replace")
    version = next(iter(re.findall(r'#define PG_VERSION "([\w.]+)"', header)), "")
    answers = {flag: str(libraries / folder) for flag, folder in _PG_CONFIG_FOLDERS.items()}
    answers |= {"--version": f"PostgreSQL {version}", "--cppflags": f"-I{libraries}/include"}
    answers |= {"--ldflags": f"-L{libraries}/lib", "--cflags": "", "--libs": ""}
    cases = "".join(f"  {flag}) echo {shlex.quote(answer)} ;;\n" for flag, answer in answers.items())
    refusal = '  *) echo "pg_config cannot answer $flag in a cross build." >&2; exit 1 ;;\n'
    return f'for flag; do case "$flag" in\n{cases}{refusal}esac; done'


def _merge(folders: Sequence[Path], merged: Path) -> None:
    """Fill a folder with links to all that these hold. Of two files of one name, the first counts."""
    merged.mkdir(parents=True)
    owners: dict[str, list[Path]] = {}
    for folder in filter(Path.is_dir, folders):
        for name in os.listdir(folder):
            owners.setdefault(name, []).append(folder / name)
    for name, paths in owners.items():
        if len(paths) > 1 and paths[0].is_dir():
            _merge(paths, merged / name)
        else:
            (merged / name).symlink_to(paths[0])
