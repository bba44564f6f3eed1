"""What a project and its backend require for a build, beyond the recipe's own list."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from felloe.builders.workspace import Workspace
from felloe.errors import FelloeError
from felloe.recipe.cell import BuildTarget
from felloe.store.cache import Cache
from felloe.store.pins import Pins
from felloe.system.files import write_atomically
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Pinned, pins_preferring
from felloe.tools.pythons import PythonTarget, native_target
from felloe.tools.unbuilt import Unbuilt


class Round(msgspec.Struct, frozen=True):
    """Requirements that came up together, and the packages that were installed by then."""

    lines: tuple[str, ...]
    installed: tuple[str, ...]


@dataclass(frozen=True)
class FurtherRequirements:
    """They are known only once the backend has been asked. The cache remembers its last answer, as `name`."""

    name: str
    target: BuildTarget
    # The recipe has the last word on these.
    listed: tuple[str, ...]
    # The pins of the set that the build is for.
    preferred: tuple[str, ...] = ()

    def unmet(self, lines: Iterable[str], installed: Pinned) -> list[str]:
        decided = {canonicalize_name(Requirement(line).name) for line in self.listed}
        versions = {canonicalize_name(pin.name): pin.version for pin in installed}
        unmet = []
        for requirement in applying(lines, self.target):
            name = canonicalize_name(requirement.name)
            is_met = name in versions and requirement.specifier.contains(versions[name], prereleases=True)
            if name not in decided and (requirement.extras or not is_met):
                unmet.append(str(requirement))
        return sorted(unmet)

    def install(self, lines: Sequence[str], installed: Pinned, workspace: Workspace) -> tuple[Round, Pinned]:
        wanted = {canonicalize_name(Requirement(line).name) for line in lines}
        asked = Round(
            tuple(lines), tuple(sorted({canonicalize_name(pin.name) for pin in installed} - wanted))
        )
        pins = self._pin(asked, workspace.fetcher)
        workspace.install(workspace.fetcher.wheels(pins, self._here))
        return asked, pins

    def remember(self, rounds: Sequence[Round], cache: Cache) -> None:
        write_atomically(self._memory(cache), msgspec.json.encode(rounds))

    def recall(self, pins: Pins) -> Pinned:
        """The pins of the last answer. If that is out of date, no build has the key that they give."""
        fetcher = Fetcher(pins.cache, pins.reporter, pins)
        with suppress(OSError, ValueError, FelloeError, Unbuilt):
            rounds = msgspec.json.decode(self._memory(pins.cache).read_bytes(), type=list[Round])
            return tuple(pin for asked in rounds for pin in self._pin(asked, fetcher))
        return ()

    @property
    def _here(self) -> PythonTarget:
        return native_target(self.target.python, self.target.host)

    def _pin(self, asked: Round, fetcher: Fetcher) -> Pinned:
        resolve = partial(fetcher.package_pins, target=self._here, without=" ".join(asked.installed))
        return pins_preferring(self.preferred, asked.lines, resolve, fetcher)

    def _memory(self, cache: Cache) -> Path:
        return cache.area("history") / f"{self.name}-requirements.json"


def applying(lines: Iterable[str], target: BuildTarget) -> list[Requirement]:
    """Those whose markers hold for the Python that runs the build, without their markers."""
    found = []
    for line in lines:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            raise FelloeError(
                f"The project needs '{line}' to build, which is not a requirement.",
                "Correct it with a patch.",
            ) from None
        if not requirement.marker or requirement.marker.evaluate(target.host.markers(target.python)):
            requirement.marker = None
            found.append(requirement)
    return found
