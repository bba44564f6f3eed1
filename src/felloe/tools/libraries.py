"""The target's libraries from conda-forge: one folder to compile against, and one to bundle from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from felloe.errors import MissingError
from felloe.targets import COMPILED, Target
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import CondaPackages, Pinned, Role

# In libraries.conda, this stands for the package of the target.
KERNEL_HEADERS = "kernel-headers"
_REQUIRES = re.compile(r"^Requires(\.private)?:(.*)$", re.MULTILINE)
_MODULE = re.compile(r"([^\s,<>=!]+)(?:\s*[<>=!]+\s*[^\s,]+)?")


@dataclass(frozen=True, kw_only=True)
class CondaLibraries(CondaPackages):
    """Packages for the target, which need not be able to run here."""

    def pin(self, fetcher: Fetcher, earlier: Mapping[Role, Pinned]) -> Pinned:
        try:
            return super().pin(fetcher, earlier)
        except MissingError as error:
            from felloe.tools.conda import NotOnChannel

            if not isinstance(error, NotOnChannel):
                raise
            absent = [spec for spec in self.specs if not is_offered(spec, self.platform, fetcher)]
            if not absent:  # Each is there, and they conflict.
                raise
            lines = []
            for spec in absent:
                others = ", ".join(str(other) for other in COMPILED if is_offered(spec, other, fetcher))
                lines.append(
                    f"conda-forge has no {spec} for {self.platform}. It has it for {others or 'no platform'}."
                )
            fix = "Check its name and version in libraries.conda, or build for a platform that has it."
            raise MissingError("\n".join(lines), fix) from None

    def install(self, pins: Pinned, fetcher: Fetcher) -> Path:
        # As if for this machine: rattler would sign a Mac's files with a codesign that Linux has not.
        root = self.platform.conda_root
        return fetcher.conda_install(self.name, pins, finish=partial(_finish, root=root)) / root


def _finish(prefix: Path, root: str) -> None:
    drop_absent_private_modules(prefix / root)


def specs_for(specs: Sequence[str], platform: Target) -> tuple[str, ...]:
    """Return a recipe's libraries by the names that conda-forge has for them on a platform."""
    return tuple(
        filter(None, (platform.kernel_headers if spec == KERNEL_HEADERS else spec for spec in specs))
    )


def header_folders(prefix: Path) -> list[Path]:
    """Return those of the libraries and, if they are among them, of the kernel."""
    return [prefix / "include", *sorted(prefix.glob("*/sysroot/usr/include"))]


def library_folders(prefix: Path, platform: Target) -> list[Path]:
    """Return the folders of the shared libraries in a conda prefix."""
    top = prefix / platform.conda_root / platform.shared_library_folder
    return [top, *sorted(path for path in top.glob("*") if path.is_dir())]


def pkg_config_folders(prefix: Path) -> list[Path]:
    return [prefix / "lib" / "pkgconfig", prefix / "share" / "pkgconfig"]


def drop_absent_private_modules(prefix: Path) -> None:
    """A package brings its dependencies' libraries without their .pc files, and pkg-config insists on all."""
    files = {path.stem: path for folder in pkg_config_folders(prefix) for path in folder.glob("*.pc")}
    texts = {name: path.read_text(errors="surrogateescape") for name, path in files.items() if path.exists()}

    def is_whole(name: str, above: tuple[str, ...] = ()) -> bool:
        public = " ".join(line for private, line in _REQUIRES.findall(texts.get(name, "")) if not private)
        below = (module for module in _MODULE.findall(public) if module not in above and "$" not in module)
        return name in texts and all(is_whole(module, (*above, name)) for module in below)

    def lightened(line: re.Match[str]) -> str:
        kept = ", ".join(module[0] for module in _MODULE.finditer(line[2]) if is_whole(module[1]))
        return f"Requires.private: {kept}" if line[1] else line[0]

    for name, text in texts.items():
        files[name].unlink()  # It may be a link.
        files[name].write_text(_REQUIRES.sub(lightened, text), errors="surrogateescape")


def is_offered(spec: str, platform: Target, fetcher: Fetcher) -> bool:
    from felloe.tools import conda

    try:
        return bool(conda.solve([spec], platform, fetcher.cache, fetcher.reporter))
    except conda.NotOnChannel:
        return False
