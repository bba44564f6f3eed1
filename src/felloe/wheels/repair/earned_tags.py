"""The platform tags that a wheel's binaries earn. A tag changes only on evidence, and never in silence."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from platform import libc_ver, machine

from felloe.errors import FelloeError
from felloe.findings import errors_in
from felloe.wheels.check.loading import check_cpu_level
from felloe.wheels.check.tags import check_macos
from felloe.wheels.contents import Binary
from felloe.wheels.faults import Warn, some_of
from felloe.wheels.loader import Loader
from felloe.wheels.names import (
    PlatformTag,
    WheelName,
    is_offered,
    is_unchecked_platform_tag,
    parse_platform_tag,
)
from felloe.wheels.policy import (
    LIBC_OF_FAMILY,
    glibc_of,
    libc_of,
    manylinux_tags,
    manylinux_versions,
    policy_for,
)
from felloe.wheels.variants import is_portable, strays, used_on

# Older policies gain no users today, and cannot be tested; only a wheel that already claims one keeps it.
_OLDEST_CLAIMED = (2, 17)
_MACS = ["macos-arm64", "macos-x86_64"]


def native_platforms(name: WheelName, binaries: Sequence[Binary], members: Collection[str]) -> list[str]:
    """The platforms that the binaries serve. Empty if they are no evidence against the wheel's tags."""
    if all(map(is_unchecked_platform_tag, name.platforms)):
        return []
    if "any" in name.platforms and is_portable(binaries, members):
        return []
    telling = [binary for binary in binaries if binary.is_extension or not binary.is_sample]
    present = sorted(
        {b.slice.platform for b in telling if b.slice.os == "linux" or b.slice.platform in _MACS}
    )
    if not present:
        return []
    served = [platform for platform in present if not any(strays(platform, binaries).values())]
    if len(served) > 1 and served != _MACS:
        served = [platform for platform in served if platform in {t.platform for t in name.targets}]
    if not served:
        examples = {binary.slice.platform: binary.member for binary in telling}
        found = some_of(f"{member} is for {platform}" for platform, member in examples.items())
        raise FelloeError(
            f"No one platform tag fits {name}: {found}.", "Build all of its binaries for one platform."
        )
    return served


def earned_platform_tags(
    name: WheelName,
    binaries: Sequence[Binary],
    members: Collection[str],
    warn: Warn,
    *,
    others_supply: Callable[[str], bool],
) -> tuple[str, ...]:
    """`others_supply` tells which libraries may be neither bundled nor part of the system."""
    platforms = native_platforms(name, binaries, members)
    if not platforms:
        return name.platforms
    evidence = _Evidence(name, binaries, others_supply)
    tags = list(filter(is_unchecked_platform_tag, name.platforms))
    if macs := [platform for platform in platforms if platform in _MACS]:
        tags += evidence.macos_tags(macs)
    for platform in platforms:
        if platform not in _MACS:
            tags += evidence.linux_tags(platform.removeprefix("linux-"))
    earned = name.platforms if set(tags) == set(name.platforms) else tuple(sorted(set(tags)))
    for message, fix in evidence.changes(earned):
        warn(message, fix)
    return earned


def beyond_manylinux2014(name: WheelName, binaries: Sequence[Binary]) -> list[str]:
    """What raised a newer manylinux tag, the newest symbol first."""
    found = []
    for target in name.targets:
        if target.family == "manylinux" and min(it.version for it in name.targets) > _OLDEST_CLAIMED:
            oldest = policy_for(replace(target, version=_OLDEST_CLAIMED))
            found += [
                (binary, it) for binary in used_on(target, binaries) for it in oldest.too_new(binary.slice)
            ]

    def first_met(version: str, binary: Binary) -> list[bool]:
        targets = (replace(name.targets[0], version=it) for it in manylinux_versions(binary.slice.arch))
        return [version in policy_for(it).too_new(binary.slice) for it in targets]

    found.sort(key=lambda it: (-sum(first_met(it[1], it[0])), it[0].member, it[1]))
    return [
        f"{binary.member} needs {binary.slice.symbol_of.get(version, 'a symbol')} of {version}"
        for binary, version in found
    ]


def _targets(tags: Sequence[str]) -> list[PlatformTag]:
    return [target for tag in tags for target in parse_platform_tag(tag)]


def _covers(new: PlatformTag, old: PlatformTag) -> bool:
    """Whether installers take `new` on every machine that `old` made a promise to."""
    if new.platform != old.platform:
        return False
    return old.family == "linux" or (new.family == old.family and new.version <= old.version)


class _Evidence:
    """What a wheel's binaries say for and against each tag."""

    def __init__(
        self, name: WheelName, binaries: Sequence[Binary], others_supply: Callable[[str], bool]
    ) -> None:
        self._name, self._binaries, self._others_supply = name, binaries, others_supply
        self._loaders: dict[tuple[str, str], Loader] = {}

    def linux_tags(self, arch: str) -> list[str]:
        claims = [target for target in self._name.targets if target.family in LIBC_OF_FAMILY]
        tags: list[str] = []
        for family in self._families(arch):
            claimed = sorted(target.version for target in claims if target.family == family)
            for target in self._candidates(family, arch, claimed):
                if not any(self._obstacles(target)):
                    tags += manylinux_tags(target.version, arch) if family == "manylinux" else [target.tag]
                    break
        return tags or [f"linux_{arch}"]

    def macos_tags(self, platforms: Sequence[str]) -> list[str]:
        needs: dict[str, tuple[int, int]] = {}
        for binary in self._binaries:
            if (found := binary.slice).platform in platforms and (
                binary.is_extension or not binary.is_sample
            ):
                oldest = (11, 0) if found.arch == "arm64" else (10, 9)
                needs[found.arch] = max(needs.get(found.arch, oldest), found.minimum_macos or oldest)
        major, minor = max(needs.values())
        if len(needs) > 1 and needs["arm64"][0] == 11:  # No arm64 Mac is older, so the tag speaks for Intel.
            major, minor = needs["x86_64"]
        arch = "universal2" if len(needs) > 1 else next(iter(needs))
        earned = f"macosx_{major}_{minor if major < 11 else 0}_{arch}"
        sound = [
            tag
            for tag in self._name.platforms
            if (targets := parse_platform_tag(tag))
            and all(
                t.platform in platforms and is_offered(t) and not any(self._obstacles(t)) for t in targets
            )
        ]
        # A sound tag stays if it reaches an older macOS, or CPUs such as i386 that the earned one does not.
        kept = [
            tag
            for tag in sound
            if not tag.endswith(("x86_64", "arm64", "universal2")) or self._lost(_targets([tag]), [earned])
        ]
        return [*kept, earned] if self._lost(_targets([earned]), kept) else kept

    def changes(self, earned: Sequence[str]) -> Iterator[tuple[str, str]]:
        """A message and a fix for each kind of machine that the new tags drop, and each that they add."""
        now = ".".join(earned)
        if "any" in self._name.platforms:
            reason = next(b for b in self._binaries if b.is_extension or not b.is_sample)
            message = f"{reason.member} is {reason.slice.platform} code."
            yield f"The tag any becomes {now}: {message}", "Build a wheel for each of the other platforms."
        lost = {(t.family, t.arch, t.version): t for t in self._lost(self._name.targets, earned)}
        for target in filter(is_offered, lost.values()):
            yield (
                f"{now} drops machines that {target.tag} served on {target.arch}: {self._why_not(target)}.",
                "To keep those machines, build it again for them.",
            )
        before = {target.platform for target in self._name.targets}
        if before and (gained := {target.platform for target in _targets(earned)} - before):
            yield (
                f"{now} serves {some_of(gained)}, which the old tag did not: the binaries are built for it.",
                "",
            )
        for target in _targets(earned):
            if target.family == "linux":
                family = self._families(target.arch)[0]
                newest = self._candidates(family, target.arch, [])[-1]
                yield (
                    f"The tag is {target.tag}, which PyPI refuses. It is not {family}, because "
                    f"{some_of(set(self._obstacles(newest)))}.",
                    "Bundle that library with felloe repair, or build without what stands in the way.",
                )
            elif target.family == "manylinux" and not lost and target.tag not in self._name.platforms:
                yield from self._too_new_for_this_machine(target)
        for_musl = [binary.member for binary in self._binaries if libc_of(binary) == "musl"]
        if for_musl and "musllinux" in now and "manylinux" not in now and not self._claims("musllinux"):
            yield f"{now} is for musl alone, as is {some_of(for_musl, 1)}.", ""

    def _too_new_for_this_machine(self, target: PlatformTag) -> Iterator[tuple[str, str]]:
        library, version = libc_ver()
        glibc = glibc_of(f"GLIBC_{version}") if library == "glibc" else None
        if not glibc or glibc >= target.version or target.arch != machine():
            return
        if reasons := set(self._obstacles(replace(target, version=glibc))):
            message = f"{target.tag} cannot be installed here, with glibc {version}: {some_of(reasons)}."
            yield message, "Build it, and the libraries that it bundles, with this machine's compiler."

    def _claims(self, family: str) -> bool:
        return any(target.family == family for target in self._name.targets)

    def _lost(self, old: Sequence[PlatformTag], tags: Sequence[str]) -> list[PlatformTag]:
        return [target for target in old if not any(_covers(new, target) for new in _targets(tags))]

    def _why_not(self, target: PlatformTag) -> str:
        foreign = [member for member, needed in strays(target.platform, self._binaries).items() if needed]
        if foreign:
            return f"there is no {target.platform} code in {some_of(foreign)}"
        return some_of(set(self._obstacles(target))) or f"it has no code for {target.platform}"

    def _families(self, arch: str) -> list[str]:
        """Those of manylinux and musllinux whose C library can load the binaries, and that are wanted."""
        possible = [
            family
            for family, libc in LIBC_OF_FAMILY.items()
            if all(libc_of(b) in (libc, None) for b in self._used(PlatformTag("", "linux", arch, family)))
        ]
        if claimed := list(filter(self._claims, possible)):
            return claimed
        used = self._used(PlatformTag("", "linux", arch, "linux"))
        is_static = all(binary.slice.kind == "program" and not binary.slice.needed for binary in used)
        has_both = {"glibc", "musl"} <= set(map(libc_of, used))
        return (possible if is_static or has_both else possible[:1]) or ["manylinux"]

    def _candidates(self, family: str, arch: str, claimed: Sequence[tuple[int, int]]) -> list[PlatformTag]:
        """The oldest first."""
        versions = list(claimed or [(1, 2)])
        if family == "manylinux":
            names = (v for b in self._binaries for listed in b.slice.versions.values() for v in listed)
            known = manylinux_versions(arch) or [_OLDEST_CLAIMED]
            newest = max([*known, *filter(None, map(glibc_of, names))])
            versions = [v for v in {*known, *claimed, newest} if v >= min([*claimed, _OLDEST_CLAIMED])]
        targets = (
            PlatformTag(f"{family}_{v[0]}_{v[1]}_{arch}", "linux", arch, family, v) for v in sorted(versions)
        )
        return list(filter(is_offered, targets))

    def _loader(self, target: PlatformTag) -> Loader:
        key = (target.platform, target.family)
        if key not in self._loaders:
            self._loaders[key] = Loader(used_on(target, self._binaries))
        return self._loaders[key]

    def _used(self, target: PlatformTag) -> list[Binary]:
        return [b for b in self._loader(target).binaries if b.is_extension or not b.is_sample]

    def _obstacles(self, target: PlatformTag) -> Iterator[str]:
        """Each reason why the binaries for the target's platform do not earn its tag."""
        for binary in self._used(target):
            if target.os == "linux":
                yield from (f"{binary.member} {reason}" for reason in self._linux_obstacles(target, binary))
            elif any(finding.id == "macos-version" for finding in check_macos(target, binary)):
                yield "{} needs macOS {}.{}".format(binary.member, *binary.slice.minimum_macos or ())

    def _linux_obstacles(self, target: PlatformTag, binary: Binary) -> Iterator[str]:
        found, policy = binary.slice, policy_for(target)
        if libc_of(binary) not in (LIBC_OF_FAMILY.get(target.family), None):
            yield f"is for {libc_of(binary)}"
            return
        if found.is_soft_float and found.needed:
            yield "has the soft-float ABI"
        if errors_in(check_cpu_level(target, binary)):
            yield f"needs an x86-64-v{found.x86_level} CPU"
        yield from (f"needs {version}" for version in policy.too_new(found))
        newest = (
            policy_for(PlatformTag("", "linux", target.arch, "linux"))
            if target.family == "manylinux"
            else policy
        )
        for needed in found.needed:
            if self._loader(target).find(binary, needed):
                continue
            if symbols := policy.private_imports(found, needed):
                yield f"takes {some_of(symbols)} from {needed}, which not every system exports"
            is_left_to_others = not newest.allows(needed) and (
                binary.is_plugin or self._others_supply(needed)
            )
            if not (policy.allows(needed) or is_left_to_others):
                yield f"needs {needed}"
