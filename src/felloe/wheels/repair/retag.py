"""Gives a wheel new tags or requirements. Only WHEEL, METADATA and RECORD are written anew."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from felloe.errors import FelloeError, UsageError
from felloe.findings import Finding
from felloe.wheels.check.packaging import check_duplicates
from felloe.wheels.check.python_code import python_code_in
from felloe.wheels.check.tags import check_platforms, check_python, check_usable
from felloe.wheels.contents import binary_members, read_binaries
from felloe.wheels.faults import UNMET_PROMISES, Warn, ignore, refuse
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.registry import MAGIC_SIZE, SYSTEMS, format_of, is_known_platform_tag
from felloe.wheels.formats.system import PlatformTag
from felloe.wheels.metadata import DistInfo
from felloe.wheels.names import WheelName, parse_wheel_name
from felloe.wheels.repair.earned_tags import earned_platform_tags
from felloe.wheels.repair.output import Destinations, rewritten_metadata, row_for
from felloe.wheels.zip.archive import Archive
from felloe.wheels.zip.writer import writing

# Unpacking a large wheel's libraries takes ten times as long as the retag itself.
READ_IN_FULL = 32 << 20

_TAG_SET = re.compile(r"[a-z]\w*(\.[a-z]\w*)*", re.ASCII)


def retag_wheel(
    wheel: Path,
    out: Path,
    *,
    platform_tag: str | None = None,
    python_tag: str | None = None,
    abi_tag: str | None = None,
    build: str | None = None,
    requires: Sequence[tuple[str, str]] = (),
    force: bool = False,
    warn: Warn = ignore,
) -> Path:
    """Write the new wheel into the folder `out`. The platform tag `auto` is what the binaries earn."""
    with Archive(wheel) as archive:
        old, info = parse_wheel_name(wheel.name), DistInfo(archive)
        refuse(check_duplicates(archive))
        new = replace(
            old,
            build=old.build if build is None else build,
            pythons=_tag_set(python_tag, "cp312") or old.pythons,
            abis=_tag_set(abi_tag, "cp312") or old.abis,
            platforms=_tag_set(platform_tag, SYSTEMS[0].example_tag) or old.platforms,
        )
        is_auto = new.platforms == ("auto",)
        binaries = _survey(archive, old, new) if is_auto or (new != old and not force) else []
        if is_auto:
            supplies = (lambda _: True) if info.requirements else python_code_in(archive).loads
            earned = earned_platform_tags(old, binaries, archive.files, warn, others_supply=supplies)
            new = replace(new, platforms=earned)
        if new != old and not force:
            _refuse_contradictions(old, new, binaries, archive.files, is_auto)
        rewritten = rewritten_metadata(info, old, new, requires)
        rewritten[info.record_path] = info.record_with(
            {name: row_for(data) for name, data in rewritten.items()}
        )
        path = Destinations(out, [wheel]).claim(str(new))
        with writing(path) as writer:
            for member in {member.name: member for member in archive.members}.values():
                if member.name in rewritten:
                    writer.add(member, [rewritten[member.name]], level=1)
                elif member.name not in info.signature_paths:  # They signed the old RECORD.
                    writer.copy(archive, member)
    return path


def _tag_set(text: str | None, example: str) -> tuple[str, ...]:
    if text is None:
        return ()
    tags = text.lower().replace(",", ".")
    if not _TAG_SET.fullmatch(tags):
        raise UsageError(f"'{text}' is not a tag.", f"Write it as in a wheel's name, such as {example}.")
    return tuple(sorted(set(tags.split("."))))


def _survey(archive: Archive, old: WheelName, new: WheelName) -> list[Binary]:
    """Read the binaries. Large ones are unpacked only if the new tag depends on their symbols."""
    members = list(binary_members(archive))
    if new.platforms == ("auto",):
        formats = (format_of(archive.head(member, MAGIC_SIZE)) for member in members)
        needs_symbols = any(found and not found.outline_settles_tag for found in formats)
    else:
        needs_symbols = any(_promises_more(old, target) for target in new.targets)
    is_large = sum(member.size for member in members) > READ_IN_FULL
    return read_binaries(archive, members, in_outline=is_large and not needs_symbols)


def _promises_more(old: WheelName, target: PlatformTag) -> bool:
    """Return whether a tag makes a new promise that only the binaries' symbols can bear out."""
    if target.is_local or target.system.format.outline_settles_tag:
        return False
    return not any(was.covers(target) for was in old.targets)


def _refuse_contradictions(
    old: WheelName, new: WheelName, binaries: Sequence[Binary], members: Collection[str], is_earned: bool
) -> None:
    force = "--force writes the tag regardless."
    unknown = [tag for tag in new.platforms if tag not in old.platforms and not is_known_platform_tag(tag)]
    if unknown:
        fix = f"Use auto, or a tag like {' or '.join(system.example_tag for system in SYSTEMS)}. {force}"
        raise UsageError(f"No installer knows the platform tag {unknown[0]}.", fix)
    for finding in _contradictions(old, new, binaries, members):
        if finding.severity == "error" or (finding.id in UNMET_PROMISES and not is_earned):
            raise FelloeError(f"{finding.path}: {finding.message}", f"{finding.fix}\n{force}")


def _contradictions(
    old: WheelName, new: WheelName, binaries: Sequence[Binary], members: Collection[str]
) -> Iterator[Finding]:
    if new.platforms != old.platforms:
        yield from check_platforms(new, binaries, members)
    if (new.pythons, new.abis) != (old.pythons, old.abis):
        yield from check_python(new, binaries)
    yield from check_usable(new)
