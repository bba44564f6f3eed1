"""The packages of a set: as a lock file or a resolver names them, and with their files chosen."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qs

from felloe.errors import UsageError
from felloe.net.addresses import local_path, parts_of
from felloe.net.listings import HASH_KINDS, IndexFile
from felloe.system.redact import redact
from felloe.tools.uv_request import Release

# The index of a package from PyPI, for which the user's mirror may stand.
USUAL_INDEX = "usual"
# The index of a package of which a lock file gives only the files' addresses.
BY_ADDRESS = "none"


@dataclass(frozen=True)
class Direct:
    """The address of a package that is on no index. A `project` is the user's own, and is never built."""

    kind: Literal["archive", "git", "folder", "project"]
    url: str
    # The tag, branch or commit that was asked for, and the commit that it is.
    revision: str = ""
    commit: str = ""
    subdirectory: str = ""
    hashes: frozenset[str] = frozenset()

    @property
    def is_wheel(self) -> bool:
        return self.kind == "archive" and parts_of(self.url).path.endswith(".whl")


@dataclass(frozen=True)
class LockedPackage:
    """A package as PEP 751 has it, for one target. Every format is turned into these."""

    project: str
    # Empty where only its source can say.
    version: str
    # The file and the place in it, for messages.
    origin: str = ""
    # Empty if any index may serve it or, where its files have addresses, if none is known.
    index: str = ""
    files: tuple[IndexFile, ...] = ()
    # For a format without addresses: its files must have one of these, each as `KIND:DIGITS`.
    hashes: frozenset[str] = frozenset()
    direct: Direct | None = None
    dependencies: tuple[str, ...] = ()

    @property
    def release(self) -> Release:
        return self.project, self.version


@dataclass(frozen=True)
class Package:
    """A release that was chosen, with the files of it that the target can use."""

    project: str
    version: str
    # The one to take, and then the others that a machine of the platform may take.
    wheels: tuple[IndexFile, ...] = ()
    # Its sdist, or the archive of a direct source.
    source: IndexFile | None = None
    # The index that a lock file or a project ties it to, as a shared file may hold it.
    index: str = ""
    direct: Direct | None = None
    needed_by: tuple[str, ...] = ()
    origin: str = ""

    @property
    def release(self) -> Release:
        return self.project, self.version


def direct_at(address: str, origin: str) -> Direct:
    """Read a URL as pip does: `git+URL@REVISION`, a file or a folder, and what its fragment says."""
    address = re.sub(r"^git\+([\w.-]+@[\w.-]+):(?!//)", r"git+ssh://\1/", address)  # As scp writes it.
    url, _, fragment = address.partition("#")
    options = {name: values[-1] for name, values in parse_qs(fragment).items()}
    subdirectory = options.get("subdirectory", "")
    if re.match(r"(hg|svn|bzr)\+", url):
        raise UsageError(
            f"{origin}: {redact(url)} is not in git, the only version control that felloe fetches from.",
            "Check it out, and require the folder.",
        )
    if url.startswith(("git+", "git:")):
        parts = parts_of(url.removeprefix("git+"))
        path, _, revision = parts.path.rpartition("@") if "@" in parts.path else (parts.path, "", "")
        repository = f"{parts.scheme}://{parts.netloc}{path}{'?' if parts.query else ''}{parts.query}"
        return Direct("git", repository, revision, subdirectory=subdirectory)
    local = local_path(url)
    if local and local.is_dir():
        return folder_at(local / subdirectory)
    hashes = frozenset(f"{kind}:{digits.lower()}" for kind, digits in options.items() if kind in HASH_KINDS)
    return Direct(
        "archive", local.resolve().as_uri() if local else url, subdirectory=subdirectory, hashes=hashes
    )


def folder_at(path: Path, project: Path | None = None) -> Direct:
    """Return a folder as a source. It is the user's own if it is `project`, or else holds the current one."""
    folder = path.resolve()
    is_own = folder == project.resolve() if project else Path.cwd().is_relative_to(folder)
    return Direct("project" if is_own else "folder", folder.as_uri())
