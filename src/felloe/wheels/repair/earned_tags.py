"""The platform tags that a wheel's binaries earn. A tag changes only on evidence, and never in silence."""

from collections.abc import Callable, Collection, Iterator, Sequence

from felloe.errors import FelloeError
from felloe.wheels.faults import Warn, some_of
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.registry import (
    SYSTEMS,
    any_machine,
    is_checked_platform,
    is_unchecked_platform_tag,
    parse_platform_tag,
)
from felloe.wheels.formats.system import PlatformTag, not_covered
from felloe.wheels.formats.variants import is_portable, strays, used_on, without_passengers
from felloe.wheels.loader import Loader
from felloe.wheels.names import WheelName


def native_platforms(name: WheelName, binaries: Sequence[Binary], members: Collection[str]) -> list[str]:
    """Return the platforms that the binaries serve; none if they are no evidence against the wheel's tags."""
    if all(map(is_unchecked_platform_tag, name.platforms)):
        return []
    binaries = without_passengers(name.systems, binaries)
    if "any" in name.platforms and is_portable(binaries, members):
        return []
    examples = {binary.slice.platform: binary.member for binary in binaries if binary.is_essential}
    present = sorted(filter(is_checked_platform, examples))
    if not present:
        return []
    served = [platform for platform in present if not any(strays(platform, binaries).values())]
    if len(served) > 1 and not _share_one_tag(served):
        claimed = {target.platform for target in name.targets}
        served = [platform for platform in served if platform in claimed]
    if not served:
        found = some_of(f"{member} is for {platform}" for platform, member in examples.items())
        raise FelloeError(
            f"No one platform tag fits {name}: {found}.", "Build all of its binaries for one platform."
        )
    return served


def _share_one_tag(platforms: Sequence[str]) -> bool:
    system, *others = {any_machine(platform).system for platform in platforms}
    return not others and system.format.holds_several_cpus


def earned_platform_tags(
    name: WheelName,
    binaries: Sequence[Binary],
    members: Collection[str],
    warn: Warn,
    *,
    others_supply: Callable[[str], bool],
) -> tuple[str, ...]:
    """Return the tags that the binaries earn, and warn of each change that a user should know of.

    `others_supply` tells which libraries may be neither bundled nor part of the system.
    """
    machines = [any_machine(platform) for platform in native_platforms(name, binaries, members)]
    if not machines:
        return name.platforms
    evidence = _Evidence(name, without_passengers(name.systems, binaries), others_supply)
    tags = set(filter(is_unchecked_platform_tag, name.platforms))
    systems = list(dict.fromkeys(machine.system for machine in machines))
    for system in systems:
        archs = [machine.arch for machine in machines if machine.system is system]
        tags.update(system.earned_tags(archs, evidence))
    earned = name.platforms if tags == set(name.platforms) else tuple(sorted(tags))
    for message, fix in _changes(name, earned, evidence):
        warn(message, fix)
    for system in systems:
        for message, fix in system.remarks(earned, evidence):
            warn(message, fix)
    return earned


def what_raised_the_tag(name: WheelName, binaries: Sequence[Binary]) -> list[str]:
    """Return the symbols, each with its binary, that keep a wheel from the oldest tag of its family."""
    evidence, reasons = _Evidence(name, binaries, lambda _: True), []
    for system in SYSTEMS:
        reasons += system.what_raised(
            [target for target in name.targets if target.system is system], evidence
        )
    return reasons


class _Evidence:
    """What a wheel's binaries say for and against each tag."""

    def __init__(
        self, name: WheelName, binaries: Sequence[Binary], others_supply: Callable[[str], bool]
    ) -> None:
        self.claims: Sequence[PlatformTag] = name.targets
        self.binaries, self._others_supply = binaries, others_supply
        self._loaders: dict[tuple[str, str], Loader] = {}

    def essential(self, target: PlatformTag) -> list[Binary]:
        return [binary for binary in self._loader(target).binaries if binary.is_essential]

    def obstacles(self, target: PlatformTag) -> set[str]:
        return {
            f"{binary.member} {reason}"
            for binary in self.essential(target)
            for reason in target.system.obstacles(target, binary, self)
        }

    def holds(self, target: PlatformTag, binary: Binary, needed: str) -> bool:
        return self._loader(target).find(binary, needed) is not None

    def others_supply(self, needed: str) -> bool:
        return self._others_supply(needed)

    def _loader(self, target: PlatformTag) -> Loader:
        key = (target.platform, target.family)
        if key not in self._loaders:
            self._loaders[key] = Loader(used_on(target, self.binaries))
        return self._loaders[key]


def _changes(name: WheelName, earned: Sequence[str], evidence: _Evidence) -> Iterator[tuple[str, str]]:
    """Yield a message and a fix for each kind of machine that the new tags drop, and each that they add."""
    now, targets = ".".join(earned), [target for tag in earned for target in parse_platform_tag(tag)]
    if "any" in name.platforms:
        reason = next(binary for binary in evidence.binaries if binary.is_essential)
        message = f"The tag any becomes {now}: {reason.member} is {reason.slice.platform} code."
        yield message, "Build a wheel for each of the other platforms."
    lost = {(old.family, old.arch, old.version): old for old in not_covered(name.targets, targets)}
    for old in lost.values():
        if old.is_offered:
            message = f"{now} drops machines that {old.tag} served on {old.arch}: {_why_lost(old, evidence)}."
            yield message, "To keep those machines, build it again for them."
    before = {target.platform for target in name.targets}
    gained = {target.platform for target in targets} - before
    if before and gained:
        yield f"{now} serves {some_of(gained)}, which the old tag did not: the binaries are built for it.", ""


def _why_lost(target: PlatformTag, evidence: _Evidence) -> str:
    foreign = [
        member for member, is_needed in strays(target.platform, evidence.binaries).items() if is_needed
    ]
    if foreign:
        return f"there is no {target.platform} code in {some_of(foreign)}"
    return some_of(evidence.obstacles(target)) or f"it has no code for {target.platform}"
