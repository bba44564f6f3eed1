"""Which Bazel a build asks for."""

import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from felloe.bazel import releases
from felloe.bazel.binary import Unusable, behind_launcher, version_of
from felloe.errors import UsageError, suggest
from felloe.recipe.bazel_tables import Bazel
from felloe.targets import Target
from felloe.versions import version_matches

ROUTES = ("conda-forge", "official", "bootstrap", "rosetta")
_LEAVE_OUT = "Leave out --bazel to have one supplied."


@dataclass(frozen=True)
class BazelRequest:
    """The Bazel that a recipe and the flags ask for."""

    version: str
    accepts: str
    host: Target
    path: Path | None = None
    route: str = ""
    # The recipe's preferred version, where that is older than this kind of machine.
    instead_of: str = ""

    @classmethod
    def of(cls, settings: Bazel, host: Target, flag: str = "", route: str = "") -> "BazelRequest":
        """What the recipe asks for, under --bazel and --bazel-from. A wrong request is refused here."""
        if route and route not in ROUTES:
            raise UsageError(f"--bazel-from cannot be '{route}'.", suggest(route, ROUTES))
        if route == "rosetta" and not host.translates:
            raise UsageError("--bazel-from rosetta is for Apple Silicon.", "Leave it out.")
        wanted = cls(settings.version, settings.accepts or f"=={settings.version}", host, route=route)
        if not flag:
            wanted = wanted._for_this_host()
        elif re.fullmatch(r"v?\d+(\.\d+){0,2}", flag):
            wanted = wanted._exactly(flag.lstrip("v"))
        else:
            wanted = wanted._at(flag)
        if route == "official" and not wanted.has_official_binary:
            rosetta = " or rosetta" if host.translates else ""
            raise UsageError(
                f"Bazel {wanted.version} has no official binary for {host}.",
                f"Use --bazel-from bootstrap{rosetta}.",
            )
        return wanted

    def _for_this_host(self) -> "BazelRequest":
        """A release that its makers ported to this machine is a better bet than one that they did not."""
        if self.has_official_binary or self.route == "bootstrap":
            return self
        newer = releases.nearest(self.version, self.accepts, releases.known_releases(self.host))
        if not newer:
            return self
        accepts = f"{as_range(self.accepts)},>={releases.first_release_for(self.host)}"
        return replace(self, version=newer, accepts=accepts, instead_of=self.version)

    def _exactly(self, version: str) -> "BazelRequest":
        if version.count(".") != 2:
            raise UsageError(f"--bazel {version} is not a whole version.", f"Write it as {self.version}.")
        if not version_matches(version, self.accepts):
            raise UsageError(f"The recipe accepts Bazel {self.accepts}, not {version}.", _LEAVE_OUT)
        return replace(self, version=version, accepts=f"=={version}")

    def _at(self, name: str) -> "BazelRequest":
        if self.route not in ("", "rosetta"):
            raise UsageError(f"--bazel {name} and --bazel-from {self.route} disagree.", "Give one of them.")
        given = os.path.expanduser(name)
        path = Path(given if os.path.isfile(given) else shutil.which(given) or given).absolute()
        if not path.is_file():
            raise UsageError(f"--bazel {name}: there is no such file.", "Give a Bazel binary, or a version.")
        if not os.access(path, os.R_OK | os.X_OK):
            raise UsageError(f"--bazel {name} is not executable.", f"chmod +rx {path}")
        path = behind_launcher(path)
        try:
            version = version_of(path, self.platform)
        except Unusable as error:
            raise UsageError(f"--bazel {name} {error.problem}.", error.fix or _LEAVE_OUT) from None
        if not version_matches(version, self.accepts):
            raise UsageError(f"{name} is Bazel {version}, and the recipe accepts {self.accepts}.", _LEAVE_OUT)
        return replace(self, version=version, path=path)

    @property
    def platform(self) -> Target:
        """The platform of the binary, which under Rosetta is not the host's."""
        return (self.host.translates if self.route == "rosetta" else None) or self.host

    @property
    def has_official_binary(self) -> bool:
        return releases.has_binary(self.version, self.platform)

    @property
    def routes(self) -> list[str]:
        if self.route:
            return [self.route]
        official = ["official"] if self.has_official_binary else []
        if self.host.uses_xcode:  # conda-forge's is cross-built for Apple Silicon, and seldom used.
            return [*official, "conda-forge", "bootstrap"]
        return ["conda-forge", *official, "bootstrap"]

    def another_route(self, failed: str) -> str:
        """Return the route to try after a crash of this route's Bazel; empty if the user named a binary."""
        others = (route for route in replace(self, route="").routes if route != failed)
        return "" if self.path else next(others, "")


def as_range(accepts: str) -> str:
    return accepts if accepts.lstrip().startswith(tuple("<>=!~")) else f"=={accepts}.*"
