"""The manylinux and musllinux tags that ELF files earn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from platform import libc_ver, machine

from felloe.findings import errors_in
from felloe.wheels.faults import some_of
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.elf.checks import check_cpu_level
from felloe.wheels.formats.elf.policy import (
    LIBC_OF_FAMILY,
    OLDEST_EARNED,
    glibc_of,
    manylinux_tags,
    manylinux_versions,
    policy_for,
)
from felloe.wheels.formats.system import Evidence, PlatformTag, System, not_covered


class LinuxTags:
    """Chooses the tags for one wheel, and says what is notable about them."""

    def __init__(self, linux: System, evidence: Evidence) -> None:
        self._linux, self._evidence = linux, evidence

    def earned(self, arch: str) -> list[str]:
        """Return the oldest tag that the binaries meet in each family, or else the plain `linux` tag."""
        tags: list[str] = []
        for family in self._families(arch):
            for target in self._candidates(family, arch, self._claimed(family)):
                if not self._evidence.obstacles(target):
                    tags += manylinux_tags(target.version, arch) if family == "manylinux" else [target.tag]
                    break
        return tags or [f"linux_{arch}"]

    def remarks(self, earned: Sequence[str]) -> Iterator[tuple[str, str]]:
        targets = [target for tag in earned for target in self._linux.parse_tag(tag)]
        claims = self._evidence.claims
        for target in targets:
            if target.is_local:
                family = self._families(target.arch)[0]
                newest = self._candidates(family, target.arch, [])[-1]
                yield (
                    f"The tag is {target.tag}, which PyPI refuses. It is not {family}, because "
                    f"{some_of(self._evidence.obstacles(newest))}.",
                    "Bundle that library with felloe repair, or build without what stands in the way.",
                )
            elif target.libc == "glibc" and target not in claims and not not_covered(claims, targets):
                yield from self._too_new_for_this_machine(target)
        libcs = {target.libc for target in targets}
        for_musl = [binary.member for binary in self._evidence.binaries if binary.libc == "musl"]
        if for_musl and "musl" in libcs and "glibc" not in libcs and not self._claimed("musllinux"):
            yield f"{'.'.join(earned)} is for musl alone, as is {some_of(for_musl, 1)}.", ""

    def _too_new_for_this_machine(self, target: PlatformTag) -> Iterator[tuple[str, str]]:
        library, version = libc_ver()
        glibc = glibc_of(f"GLIBC_{version}") if library == "glibc" else None
        if not glibc or glibc >= target.version or target.arch != machine():
            return
        if reasons := self._evidence.obstacles(replace(target, version=glibc)):
            message = f"{target.tag} cannot be installed here, with glibc {version}: {some_of(reasons)}."
            yield message, "Build it, and the libraries that it bundles, with this machine's compiler."

    def _claimed(self, family: str) -> list[tuple[int, int]]:
        return sorted(target.version for target in self._evidence.claims if target.family == family)

    def _families(self, arch: str) -> list[str]:
        """Return those of manylinux and musllinux that can load the binaries, and that are wanted."""
        possible = []
        for family, libc in LIBC_OF_FAMILY.items():
            binaries = self._evidence.essential(self._target(family, OLDEST_EARNED, arch))
            if all(binary.libc in (libc, None) for binary in binaries):
                possible.append(family)
        if claimed := list(filter(self._claimed, possible)):
            return claimed
        binaries = self._evidence.essential(self._linux.any_machine(arch))
        is_static = all(binary.slice.kind == "program" and not binary.slice.needed for binary in binaries)
        has_both = {"glibc", "musl"} <= {binary.libc for binary in binaries}
        return (possible if is_static or has_both else possible[:1]) or ["manylinux"]

    def _candidates(self, family: str, arch: str, claimed: Sequence[tuple[int, int]]) -> list[PlatformTag]:
        """Return the tags of a family that the wheel could get, the oldest first."""
        versions = list(claimed or [(1, 2)])
        if family == "manylinux":
            known = manylinux_versions(arch) or [OLDEST_EARNED]
            needed = (
                glibc_of(name)
                for binary in self._evidence.binaries
                for names in binary.slice.versions.values()
                for name in names
            )
            newest, oldest = max([*known, *filter(None, needed)]), min([*claimed, OLDEST_EARNED])
            versions = [version for version in {*known, *claimed, newest} if version >= oldest]
        targets = (self._target(family, version, arch) for version in sorted(versions))
        return [target for target in targets if target.is_offered]

    def _target(self, family: str, version: tuple[int, int], arch: str) -> PlatformTag:
        return self._linux.parse_tag(f"{family}_{version[0]}_{version[1]}_{arch}")[0]


def obstacles(target: PlatformTag, binary: Binary, evidence: Evidence) -> Iterator[str]:
    """Yield each reason why a binary does not earn a tag."""
    code, policy = binary.slice, policy_for(target)
    if binary.libc not in (target.libc, None):
        yield f"is for {binary.libc}"
        return
    if code.is_soft_float and code.needed:
        yield "has the soft-float ABI"
    if errors_in(check_cpu_level(target, binary)):
        yield f"needs an x86-64-v{code.x86_level} CPU"
    yield from (f"needs {version}" for version in policy.too_new(code))
    newest = policy_for(target.system.any_machine(target.arch)) if target.libc == "glibc" else policy
    for needed in code.needed:
        if evidence.holds(target, binary, needed):
            continue
        if symbols := policy.private_imports(code, needed):
            yield f"takes {some_of(symbols)} from {needed}, which not every system exports"
        is_left_to_others = not newest.allows(needed) and (binary.is_plugin or evidence.others_supply(needed))
        if not (policy.allows(needed) or is_left_to_others):
            yield f"needs {needed}"


def beyond_manylinux2014(targets: Sequence[PlatformTag], evidence: Evidence) -> list[str]:
    """Return the symbols that raised a manylinux tag, each with its binary, the newest first."""
    if any(target.version <= OLDEST_EARNED for target in targets):
        return []
    found = []
    for target in (target for target in targets if target.libc == "glibc"):
        policies = [policy_for(replace(target, version=known)) for known in manylinux_versions(target.arch)]
        oldest = policy_for(replace(target, version=OLDEST_EARNED))
        for binary in evidence.essential(target):
            for version in oldest.too_new(binary.slice):
                refusals = sum(version in policy.too_new(binary.slice) for policy in policies)
                symbol = binary.slice.symbol_of.get(version, "a symbol")
                found.append((-refusals, binary.member, version, symbol))
    return [f"{member} needs {symbol} of {version}" for _, member, version, symbol in sorted(found)]
