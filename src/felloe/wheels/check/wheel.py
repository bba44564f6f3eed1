"""Will this wheel install and load? Answered on any machine, without running the wheel's code."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path

from felloe.findings import Finding
from felloe.wheels.check import packaging, tags
from felloe.wheels.check.linking import Linking, check_build_paths
from felloe.wheels.check.loading import check_loading
from felloe.wheels.check.python_code import python_code_in
from felloe.wheels.check.requirements import check_requirements
from felloe.wheels.contents import Providers, binaries_in, not_a_binary, read_member
from felloe.wheels.faults import WheelError
from felloe.wheels.formats.binary import Binary, BinaryFormat
from felloe.wheels.formats.registry import format_of, is_named_as_extension
from felloe.wheels.formats.system import System
from felloe.wheels.metadata import DistInfo, Row
from felloe.wheels.names import WheelName, parse_wheel_name
from felloe.wheels.zip.archive import Archive
from felloe.wheels.zip.directory import Member

_IN_BACKGROUND = 64 << 20


def check_wheel(
    wheel: Path,
    against: Sequence[Path] = (),
    exclude: Sequence[str] = (),
    *,
    twins: Mapping[str, str] | None = None,
) -> list[Finding]:
    """Return the wheel's faults, errors first.

    `against` are the wheels that supply what this one takes from its dependencies. `exclude` holds glob
    patterns for the libraries that are left to the machine on purpose. `twins` leads from the other names
    that a project is published under to its own.
    """
    findings: list[Finding] = []
    with ExitStack() as stack:
        providers = Providers([stack.enter_context(Archive(path)) for path in against])
        try:
            archive = stack.enter_context(Archive(wheel))
            name, info = parse_wheel_name(wheel.name), DistInfo(archive)
            record = info.read_record()
        except WheelError as error:
            return [error.finding]
        providers.require(name.targets)
        # A pattern for one of a provider's libraries must not excuse a name that the provider lacks.
        exclude = [pattern for pattern in exclude if not providers.has_match(pattern)]
        findings += chain(
            packaging.check_metadata(info, name, wheel.name),
            packaging.check_duplicates(archive),
            packaging.check_symlinks(archive),
            packaging.check_member_names(archive, name),
            packaging.check_listing(archive, info, record),
            check_requirements(info, name, twins or {}),
            packaging.check_entry_points(archive, info),
            tags.check_usable(name),
        )
        binaries: list[Binary] = []
        systems = (target.system for target in name.targets if target.system.needs_whole_files(target))
        inspect = partial(_inspect, archive, record, {system.format: system for system in systems})
        # Unpacking and hashing release the interpreter's lock, so a second thread pays off.
        background = ThreadPoolExecutor(1)
        stack.callback(background.shutdown, cancel_futures=True)
        members = archive.files.values()
        large = background.map(inspect, [member for member in members if member.size > _IN_BACKGROUND])
        small = map(inspect, [member for member in members if member.size <= _IN_BACKGROUND])
        for code, faults in chain(small, large):
            binaries += code
            findings += faults
        findings += check_binaries(archive, name, binaries, providers, bool(info.requirements), exclude)
    return sorted(dict.fromkeys(findings), key=lambda found: (found.severity, found.id, found.path))


def check_binaries(
    archive: Archive,
    name: WheelName,
    binaries: Sequence[Binary],
    providers: Providers,
    has_dependencies: bool,
    exclude: Sequence[str],
) -> Iterator[Finding]:
    """Report what would stop these binaries from loading under the tags of `name`."""
    yield from tags.check_platforms(name, binaries, archive.files)
    yield from tags.check_python(name, binaries)
    yield from check_build_paths(binaries)
    code = python_code_in(archive)
    for target in tags.strictest(name.targets):
        linking = Linking(code, target, binaries, providers, has_dependencies, exclude)
        yield from linking.findings()
        yield from check_loading(target, linking.loader, code)


def _inspect(
    archive: Archive, record: Mapping[str, Row], whole: Mapping[BinaryFormat, System], member: Member
) -> tuple[list[Binary], list[Finding]]:
    """Unpack a member once, for its hash and its code. `whole` has the systems that check every byte."""
    digest = packaging.RecordedHash(member, record)
    binaries: list[Binary] = []
    findings: list[Finding] = []
    try:
        chunks = archive.chunks(member)
        first = next(chunks, b"")
        binary_format = format_of(first)
        if binary_format is None:
            for chunk in chain([first], chunks):
                digest.update(chunk)
            if is_named_as_extension(member.name) and not member.is_symlink:
                findings.append(not_a_binary(member.name, "Build or download it again."))
        elif binary_format in whole:
            with archive.mapped(member, digest.update) as data:
                binaries = binaries_in(member.name, data)
                findings += whole[binary_format].check_content(member.name, data)
        else:
            binaries = read_member(archive, member, digest.update)
    except WheelError as error:
        return [], [error.finding]
    return binaries, [*findings, *digest.findings()]
