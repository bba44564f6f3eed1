"""What a wheel says of the Rust in it."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from felloe.rust.lock import Crate
from felloe.rust.project import MANIFEST, RustProject, table_in
from felloe.system.redact import mask_address
from felloe.system.syntax import text_in
from felloe.wheels.metadata import DistInfo
from felloe.wheels.repair.origins import Origin, licence_files, purl
from felloe.wheels.repair.output import row_for
from felloe.wheels.zip.archive import Archive
from felloe.wheels.zip.writer import writing


def origins_of(folders: Iterable[Path], crates: Iterable[Crate]) -> Iterator[Origin]:
    """Yield the package in each of these folders, which hold vendored crates, with its licences."""
    known = {(crate.name, crate.version): crate for crate in crates}
    for folder in folders:
        package = table_in(RustProject(folder).toml(MANIFEST), "package")
        name, version = str(package.get("name", folder.name)), str(package.get("version", ""))
        crate, qualifiers = known.get((name, version)), {}
        if crate and crate.commit:
            qualifiers["vcs_url"] = f"git+{mask_address(crate.address)}@{crate.commit}"
        elif crate and not crate.is_of_usual_registry:
            qualifiers["repository_url"] = mask_address(crate.address.removeprefix("sparse+"))
        texts = _licences(folder, str(package.get("license-file", "")))
        yield Origin(
            name, version, purl("cargo", name, version, **qualifiers), str(package.get("license", "")), texts
        )


def _licences(folder: Path, declared: str) -> dict[str, bytes]:
    # A link in a crate could lead to any file of the user's.
    texts = {name: text for name, text in licence_files(folder).items() if text_in(folder, name)}
    if declared and text_in(folder, declared):
        texts.setdefault(PurePosixPath(declared).name, (folder / declared).read_bytes())
    return texts


def rename_folders_in_sboms(wheel: Path, nominal: Mapping[Path, str]) -> None:
    """maturin writes a bill of materials into the wheel, which names each local crate by its full path."""
    with Archive(wheel) as archive:
        info, changed = DistInfo(archive), {}
        for name in (name for name in archive.files if name.startswith(f"{info.folder}/sboms/")):
            text = before = archive.read(name)
            for real, new in nominal.items():
                text = text.replace(bytes(real), new.encode())
            if text != before:
                changed[name] = text
        if not changed:
            return
        changed[info.record_path] = info.record_with({name: row_for(text) for name, text in changed.items()})
        with writing(wheel) as writer:
            for member in archive.files.values():
                if member.name in changed:
                    writer.add(member, [changed[member.name]])
                else:
                    writer.copy(archive, member)
