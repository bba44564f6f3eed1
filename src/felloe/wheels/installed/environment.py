"""What a Python environment holds, read from its files. Nothing in it is imported or run."""

import csv
import os
import re
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from felloe.errors import UsageError
from felloe.findings import Finding, Severity
from felloe.system.home import expand_home
from felloe.wheels.formats.registry import (
    OUTLINE_SIZE,
    is_binary,
    is_named_as_library,
    parse_platform_tag,
    read_binary,
    read_outline,
)
from felloe.wheels.formats.slices import MalformedBinary
from felloe.wheels.metadata import Headers
from felloe.wheels.names import canonical, parse_version

REINSTALL = ("--force-reinstall", "--no-deps", "--no-cache-dir")
_SITES = ("lib/python3*/site-packages", "lib64/python3*/site-packages", "lib/python3*/dist-packages")


class Recorded(NamedTuple):
    """What RECORD says of a file."""

    digest: str
    size: str


@dataclass(frozen=True, eq=False)
class Distribution:
    """An installed package."""

    name: str
    version: Version
    info: Path  # Its .dist-info or .egg-info.
    headers: Headers

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def site(self) -> Path:
        return self.info.parent

    @property
    def minor(self) -> str:
        return f"{self.version.major}.{self.version.minor}"

    @property
    def exact(self) -> str:
        return f"{self.name}=={self.version}"

    @cached_property
    def files(self) -> dict[str, Recorded]:
        """Its files by name, as RECORD lists them; none if the installer kept no RECORD."""
        try:
            rows = list(csv.reader(_text(self.info / "RECORD").splitlines()))
        except csv.Error:
            return {}
        return {row[0]: Recorded(row[1], row[2]) for row in rows if len(row) == 3 and "\0" not in row[0]}

    @cached_property
    def libraries(self) -> list[str]:
        return [name for name in self.files if is_named_as_library(name) and (self.site / name).is_file()]

    @cached_property
    def library_paths(self) -> list[Path]:
        return [self.site / name for name in self.libraries]

    @cached_property
    def platform_tags(self) -> list[str]:
        return re.findall(r"^Tag: *\S+-(\S+)", _text(self.info / "WHEEL"), re.MULTILINE)

    def requires(self, name: str) -> Iterator[Requirement]:
        """Yield its requirements on one package, with their markers."""
        for line in self.headers.all("Requires-Dist"):
            try:
                requirement = Requirement(line)
            except InvalidRequirement:
                continue
            if canonical(requirement.name) == name and "extra" not in str(requirement.marker):
                yield requirement


@dataclass(frozen=True)
class Environment:
    """The packages that one Python sees."""

    path: Path
    interpreter: Path | None  # A folder filled by `pip install --target` has none.
    python: str  # Such as 3.9; empty if unknown.
    platform: str  # As `Slice.platform` names it; empty if unknown.
    distributions: tuple[Distribution, ...]
    unreadable: tuple[Path, ...]

    def get(self, name: str) -> Distribution | None:
        return next((found for found in self.distributions if found.name == name), None)

    def pip(self, verb: str, *words: object) -> str:
        """Return a pip command that acts on this environment, whether or not it is active."""
        if self.interpreter and not self.get("pip"):
            uv = ["uv"] if shutil.which("uv") else [sys.executable, "-m", "uv"]
            command = [*uv, "pip", verb, "--python", str(self.interpreter)]
        else:
            command = [str(self.interpreter or "python"), "-m", "pip", verb]
            if verb == "uninstall":
                command.append("-y")
        return shlex.join([*command, *map(str, words)])

    def metadata_findings(self) -> Iterator[Finding]:
        for info in self.unreadable:
            name = canonical(info.stem.partition("-")[0])
            version = parse_version(info.stem.partition("-")[2])
            install = self.pip("install", "--no-deps", f"{name}=={version}" if version else name)
            message = "It gives no name and version, so that package could not be checked."
            yield Finding(
                "metadata-invalid", "error", str(info), message, f"rm -r {shlex.quote(str(info))}\n{install}"
            )


def finding_about(
    id: str, about: Distribution, message: str, fix: Sequence[str], severity: Severity = "error"
) -> Finding:
    """Return a finding whose fix is shell commands, one a line."""
    return Finding(id, severity, str(about.info), message, "\n".join(fix))


def active_environment() -> Path:
    return Path(os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX") or sys.prefix)


def read_environment(path: Path, platform: str = "") -> Environment:
    """Read an environment, given by its root, interpreter or site-packages; or a folder of packages."""
    path = Path(os.path.abspath(expand_home(path)))
    root = _root_of(path)
    sites = _sites_under(root)
    if not sites and not _infos_in(path):
        state = "holds no Python packages" if path.exists() else "does not exist"
        raise UsageError(
            f"{path} is not a Python environment: it {state}.",
            "Give --env a virtual or conda environment, or a folder that pip installed into.",
        )
    interpreters = (root / "bin" / name for name in ("python", "python3"))
    interpreter = next(filter(Path.exists, interpreters), None) if sites else None
    own = [_read_distribution(info) or info for site in sites or [path] for info in _infos_in(site)]
    distributions = [found for found in own if isinstance(found, Distribution)]
    names = {found.name for found in distributions}
    inherited = (_read_distribution(info) for site in _inherited_sites(root) for info in _infos_in(site))
    distributions += [found for found in inherited if found and found.name not in names]
    version = re.fullmatch(r"python(3\.\d+)t?", sites[0].parent.name) if sites else None
    environment = Environment(
        path=root if sites else path,
        interpreter=interpreter,
        python=version[1] if version else "",
        platform=platform,
        distributions=tuple(distributions),
        unreadable=tuple(found for found in own if isinstance(found, Path)),
    )
    return replace(environment, platform=platform or _platform_of(environment))


def platforms_of(file: Path) -> set[str]:
    """Return the platforms that a file has code for; none if it is no binary, or cannot be read."""
    try:
        with file.open("rb") as stream:
            head = stream.read(OUTLINE_SIZE)
            if outline := read_outline(head):
                return {outline.platform}
            slices = read_binary(head + stream.read()) if is_binary(head) else ()
    except (OSError, MalformedBinary):
        return set()
    return {found.platform for found in slices}


def _platform_of(environment: Environment) -> str:
    """Return the interpreter's platform or, if that is universal or absent, the one of most wheels."""
    runs_on = platforms_of(environment.interpreter) if environment.interpreter else set()
    if len(runs_on) == 1:
        return runs_on.pop()
    votes: Counter[str] = Counter()
    for found in environment.distributions:
        named = {target.platform for tag in found.platform_tags for target in parse_platform_tag(tag)}
        votes.update(sorted(named & runs_on if runs_on else named))
    return votes.most_common(1)[0][0] if votes else ""


def _root_of(path: Path) -> Path:
    if path.is_file() and path.name.startswith("python"):
        return path.parent.parent
    if any(map(path.match, _SITES)):
        return path.parents[2]
    return path


def _sites_under(root: Path) -> list[Path]:
    """Return each site-packages once: lib64 is a link to lib, and conda links python3.1 to python3.10."""
    found = sorted((site for pattern in _SITES for site in root.glob(pattern)), key=lambda site: site.parts)
    return [
        site for site in found if site.is_dir() and site.resolve() == root.resolve() / site.relative_to(root)
    ]


def _inherited_sites(root: Path) -> list[Path]:
    settings = dict(re.findall(r"^(\S+) *= *(.*?)\s*$", _text(root / "pyvenv.cfg"), re.MULTILINE))
    if settings.get("include-system-site-packages", "").lower() != "true" or "home" not in settings:
        return []
    folders = {site.parent.name for site in _sites_under(root)}
    return [site for site in _sites_under(Path(settings["home"]).parent) if site.parent.name in folders]


def _infos_in(site: Path) -> list[Path]:
    """Return the metadata folders, less those that pip marks with a tilde and sometimes leaves behind."""
    return sorted([*site.glob("[!~.]*.dist-info"), *site.glob("[!~.]*.egg-info")]) if site.is_dir() else []


def _read_distribution(info: Path) -> Distribution | None:
    text = _text(info / "METADATA") or _text(info / "PKG-INFO") or _text(info)
    headers = Headers.parse(text.encode())
    name, version = canonical(headers.get("Name")), parse_version(headers.get("Version"))
    return Distribution(name, version, info, headers) if name and version else None


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig", "replace")
    except OSError:
        return ""
