"""Makes a built wheel fit to hand out: self-contained, free of build paths, signed, and truly tagged."""

import hashlib
import posixpath
import shutil
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from felloe.errors import FelloeError
from felloe.findings import Finding, errors_in
from felloe.system.files import replacing, sha256_of, walk_files
from felloe.wheels.check import packaging
from felloe.wheels.check.python_code import python_code_in
from felloe.wheels.check.tags import check_platforms, check_python
from felloe.wheels.check.wheel import check_binaries, check_wheel
from felloe.wheels.contents import Providers, binary_members
from felloe.wheels.faults import REPAIRED, Warn, ignore, refuse
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.editors import editors_for
from felloe.wheels.formats.variants import without_passengers
from felloe.wheels.metadata import PACK_AGAIN, DistInfo, Row, format_record, record_hash
from felloe.wheels.names import WheelName, parse_wheel_name
from felloe.wheels.repair.earned_tags import earned_platform_tags, native_platforms, what_raised_the_tag
from felloe.wheels.repair.libraries import LibraryFinder
from felloe.wheels.repair.link_graph import LinkGraph
from felloe.wheels.repair.origins import Origin, licence_members, origin_of
from felloe.wheels.repair.output import Destinations, rewritten_metadata, row_for
from felloe.wheels.repair.relinker import Relinker, RepairOptions, read_tree
from felloe.wheels.zip.archive import Archive
from felloe.wheels.zip.directory import DEFLATED
from felloe.wheels.zip.writer import plain_member, writing


@dataclass(frozen=True)
class Repaired:
    """The wheel that was written, and the members that are copies of this machine's libraries."""

    path: Path
    bundled: tuple[str, ...]
    copied_from: tuple[Path, ...]  # The files of this machine that were bundled.
    origins: Mapping[str, Origin]  # By bundled member, where a package owns the library.
    linked_statically: Sequence[Origin]  # Those that were given, if the wheel has native code.
    tag_raised_by: Sequence[str]  # Each symbol that keeps it from its family's oldest tag, with its binary.


def repair_wheel(
    wheel: Path,
    out: Path,
    *,
    exclude: Sequence[str] = (),
    library_paths: Sequence[Path] = (),
    supplied: Sequence[Path] = (),
    from_machine: Sequence[str] = ("*",),
    requires: Sequence[tuple[str, str]] = (),
    signing_tools: Callable[[], Path] | None = None,
    strip_debug: bool = False,
    keep_machine_paths: bool = True,
    use_variables: bool = True,
    linked_statically: Sequence[Origin] = (),
    warn: Warn = ignore,
) -> Repaired:
    """Write the repaired wheel into the folder `out`; its bytes depend only on the content of the members.

    `exclude` holds glob patterns for the file names of libraries that another package supplies. With
    `keep_machine_paths`, an absolute search path stays if it leads to one of those. The licences of
    `linked_statically` go into the wheel beside those of what is bundled. `supplied` and `from_machine` are
    as for a `LibraryFinder`, and `signing_tools` as for an `Editor`.
    """
    with Archive(wheel) as archive, tempfile.TemporaryDirectory(prefix="felloe-repair-") as scratch:
        old, info = parse_wheel_name(wheel.name), DistInfo(archive)
        record = info.read_record()
        refuse(packaging.check_duplicates(archive))
        refuse(packaging.check_symlinks(archive))
        refuse(packaging.check_listing(archive, info, record))
        tree = Path(scratch, "tree")
        tree.mkdir()
        rows = _unpack(archive, record, tree)
        before = read_tree(tree)
        platforms = native_platforms(old, before, archive.files)
        editors = editors_for(old.name, signing_tools, warn)
        finder = LibraryFinder(
            library_paths, editors, use_variables=use_variables, supplied=supplied, from_machine=from_machine
        )
        added = python_code_in(archive).added_folders(before)
        link = partial(LinkGraph, tree, before, platforms, _libc(old, before), exclude, finder, added)
        graph = link()
        if graph.outgrows_cxx():
            graph = link(bundles_cxx=True)
        options = RepairOptions(exclude, keep_machine_paths, strip_debug)
        bundled = Relinker(old, tree, archive.files, graph, options, editors, warn).run()
        after = read_tree(tree) if platforms else before
        new = _earned_name(old, after, archive.files, warn)
        refuse(chain(check_platforms(new, after, archive.files), check_python(new, after)))
        linked = linked_statically if platforms else ()
        origins = _origins(bundled, linked, warn)
        rewritten = licence_members(info.folder, [*origins.values(), *linked])
        rewritten |= rewritten_metadata(info, old, new, requires)
        path, result = Destinations(out, [wheel]).claim(str(new)), Path(scratch, str(new))
        _pack(result, archive, info, rows, tree, rewritten)
        if errors := errors_in(check_wheel(result, exclude=exclude)):
            # Under its old tag, the input's faults may not have shown.
            as_tagged = check_binaries(archive, new, before, Providers([]), bool(info.requirements), exclude)
            _refuse_if_worse(errors, [*check_wheel(wheel, exclude=exclude), *as_tagged], warn)
        with replacing(path) as waiting:
            shutil.move(result, waiting)
        raised_by = what_raised_the_tag(new, after)
        return Repaired(path, tuple(sorted(bundled)), tuple(bundled.values()), origins, linked, raised_by)


def _libc(name: WheelName, binaries: Sequence[Binary]) -> str | None:
    """Return the C library to assume for a binary that does not tell its own."""
    told = {binary.libc for binary in binaries if binary.libc}
    known = told if len(told) == 1 else {target.libc for target in name.targets}
    return known.pop() if len(known) == 1 else None


def _origins(bundled: Mapping[str, Path], linked: Sequence[Origin], warn: Warn) -> dict[str, Origin]:
    """Return the package of each bundled member that has one, and warn of each missing licence."""
    found = {member: origin for member in sorted(bundled) if (origin := origin_of(bundled[member]))}
    fix = "Unless it is the project's own, add its licence to the project's licence files."
    for member in sorted(bundled):
        if member not in found or not found[member].licences:
            reason = f"{found[member].name} has no licence file" if member in found else "no package owns it"
            warn(f"{member} is bundled without a licence: {reason}.", fix)
    for origin in linked:
        if not origin.licences:
            warn(f"{origin.name} is linked in without a licence: it has no licence file.", fix)
    return found


def _refuse_if_worse(errors: Sequence[Finding], inherited: Sequence[Finding], warn: Warn) -> None:
    """Raise for an error that the input did not have, or that a repair cures. Warn of the others."""
    # By file name, since a program may have moved.
    known = {(finding.id, posixpath.basename(finding.path)) for finding in errors_in(inherited)}
    for error in errors:
        if error.id in REPAIRED or (error.id, posixpath.basename(error.path)) not in known:
            raise FelloeError(
                f"The repaired wheel would have the error [{error.id}] {error.path}: {error.message}",
                error.fix,
            )
    for error in errors:
        warn(f"A repair does not cure the error [{error.id}] {error.path}: {error.message}", error.fix)


def _unpack(archive: Archive, record: Mapping[str, Row], tree: Path) -> dict[str, Row]:
    """Extract the binaries, and hash everything: a new RECORD must not vouch for a damaged member."""
    rows, binaries = {}, set(binary_members(archive))
    for member in archive.files.values():
        recorded, digest = packaging.RecordedHash(member, record), hashlib.sha256()
        for chunk in archive.chunks(member):
            recorded.update(chunk)
            digest.update(chunk)
        refuse(recorded.findings())
        rows[member.name] = Row(record_hash("sha256", digest.digest()), str(member.size))
        if member in binaries:
            if posixpath.normpath(member.name) != member.name:
                raise FelloeError(f"{member.name}: The path has an empty part, or a dot for one.", PACK_AGAIN)
            archive.extract(member.name, tree / member.name)
    return rows


def _earned_name(
    name: WheelName, binaries: Sequence[Binary], members: Collection[str], warn: Warn
) -> WheelName:
    modules = (binary for binary in without_passengers(name.systems, binaries) if binary.is_extension)
    abis = {binary.abi or binary.linked_abi for binary in modules if not binary.is_sample} - {""}
    abi = abis.pop() if len(abis) == 1 else ""
    if name.abis == ("none",) and abi.startswith("cp"):
        if name.pythons != (abi.rstrip("dmut"),):
            warn(
                f"The Python tag {'.'.join(name.pythons)} becomes {abi}, which its modules are built for.", ""
            )
        name = replace(name, pythons=(abi.rstrip("dmut"),), abis=(abi,))
    return replace(
        name, platforms=earned_platform_tags(name, binaries, members, warn, others_supply=lambda _: True)
    )


def _pack(
    path: Path,
    archive: Archive,
    info: DistInfo,
    rows: Mapping[str, Row],
    tree: Path,
    rewritten: Mapping[str, bytes],
) -> None:
    in_tree = {name for name, _ in walk_files(tree)}
    names = (archive.files.keys() | in_tree | rewritten.keys()) - {info.record_path, *info.signature_paths}
    record = []
    with writing(path) as writer:
        for name in sorted(names, key=lambda name: (name.startswith(f"{info.folder}/"), name)):
            original = archive.files.get(name)
            member = plain_member(
                name, executable=name in in_tree or bool(original and original.mode & 0o100)
            )
            if name in in_tree:
                row = Row(
                    record_hash("sha256", bytes.fromhex(sha256_of(tree / name))),
                    str((tree / name).stat().st_size),
                )
            else:
                row = row_for(rewritten[name]) if name in rewritten else rows[name]
            if name in rewritten:
                writer.add(member, [rewritten[name]])
            elif original is None or row != rows[name]:
                with (tree / name).open("rb") as file:
                    writer.add(member, iter(partial(file.read, 1 << 20), b""))
            elif original.method == DEFLATED:
                writer.copy(archive, original._replace(mode=member.mode, time=member.time))
            else:
                writer.add(member, archive.chunks(original))
            record.append((name, row))
        writer.add(
            plain_member(info.record_path), [format_record([*record, (info.record_path, Row("", ""))])]
        )
