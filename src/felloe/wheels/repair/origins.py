"""The package that a library comes from, with its version, purl and licence."""

import json
import platform
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from felloe.execution.executor import Executor

# In a conda prefix of felloe's, this stands for conda-meta: NAME/record.json and NAME/info/licenses.
PACKAGE_RECORDS = ".packages"

_LICENCE_NAME = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
_SOURCE_SUFFIXES = (".py", ".sh", ".bzl", ".c", ".cc", ".h", ".go", ".js", ".in", ".tpl", ".cmake")
_COMMON_LICENCE = re.compile(rb"/usr/share/common-licenses/[\w.+-]*[\w+]")
_LARGEST_LICENCE = 1 << 20


@dataclass(frozen=True)
class Origin:
    """A package whose code is in a wheel. What could not be found is empty."""

    name: str
    version: str = ""
    purl: str = ""
    licence: str = ""  # As the package declares it, such as MIT.
    licences: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # The texts, by file name.

    @property
    def label(self) -> str:
        """The name of its folder of licences. A wheel may hold several releases of one crate."""
        return f"{self.name}-{self.version}" if self.purl.startswith("pkg:cargo/") else self.name


def origin_of(library: Path) -> Origin | None:
    """Return the conda, Homebrew, dpkg or RPM package that owns a file of this machine."""
    real = library.resolve()
    return _from_conda(real) or _from_homebrew(real) or _from_dpkg(library, real) or _from_rpm(real)


def licence_members(dist_info: str, origins: Iterable[Origin]) -> dict[str, bytes]:
    """Return the licence files of these packages, by the name that each gets in a wheel."""
    return {
        f"{dist_info}/licenses/third-party/{_plain(origin.label)}/{_plain(name)}": text
        for origin in origins
        for name, text in origin.licences.items()
    }


def licence_files(folder: Path) -> dict[str, bytes]:
    """Read the files directly in a folder that are named as licences, and all in its LICENSES folder.

    Where there is none, those one folder down, as in ICU's repository.
    """
    for depth in ("*", "*/*"):
        paths = [path for path in sorted(folder.glob(depth)) if _LICENCE_NAME.match(path.name)]
        if paths:
            break
    paths += [inner for path in paths if path.is_dir() for inner in sorted(path.iterdir())]
    return _texts((path for path in paths if path.suffix not in _SOURCE_SUFFIXES), folder)


def purl(kind: str, name: str, version: str, **qualifiers: str) -> str:
    given = sorted((key, value) for key, value in qualifiers.items() if value)
    at = f"@{quote(version, safe=':')}" if version else ""
    return f"pkg:{kind}/{quote(name)}{at}" + (f"?{urlencode(given, quote_via=quote)}" if given else "")


def installed_conda_origin(prefix: Path, name: str) -> Origin | None:
    """Return the origin of a package in a conda prefix that felloe installed."""
    record = prefix / PACKAGE_RECORDS / name / "record.json"
    return _conda_origin(json.loads(record.read_bytes()), prefix, record.parent) if record.exists() else None


def _conda_origin(record: Mapping[str, Any], prefix: Path, unpacked: Path) -> Origin:
    name, version = record["name"], record["version"]
    address = purl("conda", name, version, build=record.get("build", ""), subdir=record.get("subdir", ""))
    texts = _texts(sorted(unpacked.glob("info/licenses/**/*")), unpacked / "info/licenses")
    installed = (prefix / file for file in sorted(record["files"]) if file.startswith("share/licenses/"))
    return Origin(
        name, version, record.get("purl") or address, record.get("license") or "", texts or _texts(installed)
    )


def _from_conda(library: Path) -> Origin | None:
    for prefix in library.parents:
        for path in sorted(
            [*prefix.glob("conda-meta/*.json"), *prefix.glob(f"{PACKAGE_RECORDS}/*/record.json")]
        ):
            with suppress(OSError, ValueError, KeyError, TypeError):
                record = json.loads(path.read_bytes())
                if library.relative_to(prefix).as_posix() in record["files"]:
                    unpacked = Path(record.get("extracted_package_dir") or path.parent)
                    return _with_a_siblings_licences(_conda_origin(record, prefix, unpacked), prefix)
    return None


def _with_a_siblings_licences(origin: Origin, prefix: Path) -> Origin:
    """Borrow missing licences from a package of the same build, as libfreetype6 does from freetype."""
    if origin.licences:
        return origin
    for path in sorted(prefix.glob(f"{PACKAGE_RECORDS}/*")):
        sibling = installed_conda_origin(prefix, path.name) if path.name in origin.name else None
        if (
            sibling
            and sibling.licences
            and (sibling.version, sibling.licence) == (origin.version, origin.licence)
        ):
            return replace(origin, licences=sibling.licences)
    return origin


def _from_homebrew(library: Path) -> Origin | None:
    for keg in library.parents:
        if keg.parent.parent.name == "Cellar":
            name, version = keg.parent.name, keg.name
            return Origin(name, version, purl("brew", name, version), licences=licence_files(keg))
    return None


def _from_dpkg(library: Path, real: Path) -> Origin | None:
    # With /usr merged, dpkg may know the file under either name.
    names = dict.fromkeys([str(real), str(real).removeprefix("/usr"), f"/usr{real}", str(library)])
    patterns = [re.sub(r"[*?\[\\]", r"\\\g<0>", name) for name in names]
    for line in _ask("dpkg-query", "--search", *patterns):
        owner, _, path = line.partition(": ")
        if path not in names or owner.startswith(("diversion ", "local diversion")):
            continue
        for fields in _ask(
            "dpkg-query", "--show", "--showformat=${Package} ${Version} ${Architecture}", owner
        ):
            name, version, arch = fields.split()
            texts = _texts([Path("/usr/share/doc", name, "copyright")])
            # Debian keeps one copy of each common licence, which a package's file only points to.
            common = _COMMON_LICENCE.findall(texts.get("copyright", b""))
            texts |= _texts(Path(path.decode()) for path in sorted(set(common)))
            return Origin(
                name, version, purl(f"deb/{_distribution()}", name, version, arch=arch), licences=texts
            )
    return None


def _from_rpm(library: Path) -> Origin | None:
    layout = "%{NAME}\t%{VERSION}-%{RELEASE}\t%{ARCH}\t%{LICENSE}\n"
    for line in _ask("rpm", "--query", "--file", str(library), "--queryformat", layout):
        if line.count("\t") == 3:
            name, version, arch, licence = line.split("\t")
            texts = _texts(map(Path, _ask("rpm", "--query", "--licensefiles", name)))
            return Origin(
                name, version, purl(f"rpm/{_distribution()}", name, version, arch=arch), licence, texts
            )
    return None


def _ask(program: str, *words: str) -> Iterator[str]:
    """Yield the lines that a package manager prints; none if this machine does not have it."""
    if shutil.which(program):
        yield from Executor().ask([program, *words]).output.splitlines()


def _distribution() -> str:
    with suppress(OSError):
        return platform.freedesktop_os_release()["ID"]
    return "unknown"


def _texts(paths: Iterable[Path], root: Path | None = None) -> dict[str, bytes]:
    return {
        path.relative_to(root).as_posix() if root else path.name: path.read_bytes()
        for path in paths
        if path.is_file() and path.stat().st_size <= _LARGEST_LICENCE
    }


def _plain(name: str) -> str:
    """Return a name as one harmless part of a path."""
    return re.sub(r"[^\w.+-]|^\.", "_", name, flags=re.ASCII)
