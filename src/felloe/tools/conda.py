"""conda-forge through py-rattler. felloe downloads the packages itself, so that pins need no index."""

import asyncio
import functools
import json
import os
import re
import shutil
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import rattler
from rattler import exceptions
from rattler.package_streaming import extract as extract_conda
from rattler.package_streaming import extract_tar_bz2

from felloe.errors import MissingError, UsageError
from felloe.net.downloads import Downloads
from felloe.net.http import HttpClient
from felloe.store.cache import Cache
from felloe.store.lock_file import Pin
from felloe.system.files import link_or_copy, remove
from felloe.system.redact import keep_proxy_secret, redact
from felloe.system.report import Reporter
from felloe.targets import Target
from felloe.tools.conda_settings import certificates, channel_url, https_proxy
from felloe.wheels.repair.origins import PACKAGE_RECORDS

_DESKTOP = re.compile(r"xorg-|font|alsa-|lcms|giflib|(lib)?(freetype|harfbuzz)|lib(cups|jpeg|png)")


class NotOnChannel(MissingError):
    """The channel answered, and has nothing that fits."""


@contextmanager
def _with_a_home(stand_in: Path) -> Iterator[None]:
    """rattler looks for logins in the home folder, and stops where a user has none."""
    if not os.path.expanduser("~").startswith("~"):
        yield
        return
    os.environ["HOME"] = str(stand_in)
    try:
        yield
    finally:
        del os.environ["HOME"]


def _index_client() -> rattler.Client:
    authority = certificates() or os.environ.get("REQUESTS_CA_BUNDLE")
    if isinstance(authority, str):
        os.environ.setdefault("SSL_CERT_FILE", authority)  # The only way to hand rattler a certificate file.
    lines = [f"tls-no-verify = {json.dumps(certificates() is False)}", 'tls-root-certs = "system"']
    proxy = https_proxy()
    if proxy:
        keep_proxy_secret(proxy)
        lines += ["[proxy-config]", f"https = {json.dumps(proxy)}", f"http = {json.dumps(proxy)}"]
    return rattler.Client.from_config(rattler.Config.from_toml("\n".join(lines)))


def solve(
    specs: Sequence[str],
    platform: Target,
    cache: Cache,
    reporter: Reporter,
    *,
    without: Sequence[str] = (),
    headless: bool = False,
) -> list[Pin]:
    """`without` names dependencies of the first spec's package that it can do without.

    `headless` leaves out what a JDK needs only for a desktop.
    """
    wanted = f"{', '.join(specs)} for {platform}"
    reporter.progress(0, 0, f"solving {wanted}")
    subdirs = cast("Any", [platform.conda_subdir, "noarch"])
    for system in platform.conda_systems:
        virtual = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in system.items()
        ]
        try:
            matches = [rattler.MatchSpec(spec, strict=False) for spec in specs]
            with _with_a_home(cache.area("indexes")):
                records = _solve(matches, subdirs, virtual, cache, without)
        except exceptions.SolverError as error:
            reason = str(error).strip()
        except exceptions.InvalidMatchSpecError as error:
            raise UsageError(
                f"Not a conda requirement: {wanted} ({error}).", "Write it as name=1.2.*"
            ) from None
        except (exceptions.GatewayError, exceptions.FetchRepoDataError) as error:
            raise MissingError(
                redact(f"Cannot read {channel_url()} to find {wanted}: {error}"),
                "Check the login in the channel's address, in ~/.condarc."
                if re.search(r"\b40[13] (Unauthorized|Forbidden)", str(error))
                else "Check the network, or name a mirror as channel_alias in ~/.condarc.",
            ) from None
        else:
            records = _without_desktop(records, specs) if headless else records
            return sorted(map(_pin, records), key=lambda pin: pin.name)
    raise NotOnChannel(f"conda-forge has no {wanted}:\n{reason[:1500]}", "Choose another version.")


def _solve(
    matches: Sequence[rattler.MatchSpec],
    subdirs: Any,
    virtual: Sequence[rattler.GenericVirtualPackage],
    cache: Cache,
    without: Sequence[str],
) -> list[rattler.RepoDataRecord]:
    def attempt(sources: rattler.SourceConfig) -> list[rattler.RepoDataRecord]:
        gateway = rattler.Gateway(cache.area("indexes") / "conda", sources, client=_index_client())
        channels, lightened = [channel_url()], []
        if without:
            found = asyncio.run(gateway.query(channels, subdirs, matches[:1], recursive=False))
            lightened = sorted(record for records in found for record in records)[-1:]
        for record in lightened:
            record.depends = [spec for spec in record.depends if spec.split()[0] not in without]
        return asyncio.run(
            rattler.solve(
                channels, matches, gateway, subdirs, pinned_packages=lightened, virtual_packages=virtual
            )
        )

    try:
        return attempt(rattler.SourceConfig())
    except (exceptions.GatewayError, exceptions.FetchRepoDataError) as error:
        if "403 Forbidden" not in str(error):
            raise
    # A mirror on S3 answers so for the sharded index that it lacks.
    return attempt(rattler.SourceConfig(sharded_enabled=False))


@dataclass(frozen=True)
class Build:
    """What the channel's index says of one package."""

    name: str
    version: str
    build: str
    depends: tuple[str, ...]
    is_noarch: bool
    timestamp: float

    @property
    def is_for_python(self) -> bool:
        return any(spec.split()[0] == "python" for spec in self.depends)


def builds_of(names: Sequence[str], platform: Target, cache: Cache) -> list[Build]:
    """Return every build of these packages that the platform can install."""
    subdirs = cast("Any", [platform.conda_subdir, "noarch"])
    for is_sharded in (True, False):
        gateway = _gateway(cache.area("indexes") / "conda", channel_url(), is_sharded)
        try:
            with _with_a_home(cache.area("indexes")):
                found = asyncio.run(gateway.query([channel_url()], subdirs, names, recursive=False))
        except (exceptions.GatewayError, exceptions.FetchRepoDataError) as error:
            reason = str(error)
            if "403 Forbidden" not in reason:
                break
        else:
            return [_build(record) for records in found for record in records]
    raise MissingError(
        redact(f"Cannot read {channel_url()} to find {', '.join(names)}: {reason}"),
        "Check the network, or name a mirror as channel_alias in ~/.condarc.",
    )


@functools.cache
def _gateway(folder: Path, channel: str, is_sharded: bool) -> rattler.Gateway:
    """One for all of a process's questions, since each would take most of a second to read the index."""
    sources = rattler.SourceConfig() if is_sharded else rattler.SourceConfig(sharded_enabled=False)
    return rattler.Gateway(folder, sources, client=_index_client())


def _build(record: rattler.RepoDataRecord) -> Build:
    stamp = record.timestamp.timestamp() if record.timestamp else 0
    return Build(
        record.name.normalized,
        str(record.version),
        str(record.build),
        (*record.depends,),
        record.subdir == "noarch",
        stamp,
    )


def _without_desktop(
    records: Sequence[rattler.RepoDataRecord], specs: Sequence[str]
) -> list[rattler.RepoDataRecord]:
    by_name = {record.name.normalized: record for record in records}
    needed = [spec.split()[0] for spec in specs]
    for name in needed:
        for other in (spec.split()[0] for spec in by_name[name].depends):
            if other in by_name and other not in needed and not (name == "openjdk" and _DESKTOP.match(other)):
                needed.append(other)
    return [by_name[name] for name in set(needed)]


def problem_with(requirement: str) -> str:
    """Why conda cannot read a requirement, or nothing."""
    try:
        rattler.MatchSpec(requirement, strict=False)
    except exceptions.InvalidMatchSpecError as error:
        return str(error).rstrip(".")
    return ""


def _pin(record: rattler.RepoDataRecord) -> Pin:
    if not record.sha256:
        raise NotOnChannel(f"conda-forge lists no sha256 for {record.file_name}.", "Choose another version.")
    return Pin(
        record.name.normalized,
        str(record.version),
        str(record.build),
        record.subdir,
        record.file_name,
        record.sha256.hex(),
    )


def probe(platform: Target, reporter: Reporter) -> None:
    """Raise Unreachable unless the channel starts to answer."""
    client = HttpClient(reporter, verify=certificates(), proxy=https_proxy())
    client.probe(f"{channel_url()}/{platform.conda_subdir}/repodata.json")


def download(pins: Sequence[Pin], downloads: Downloads) -> dict[Pin, Path]:
    client = HttpClient(downloads.reporter, verify=certificates(), proxy=https_proxy())
    return {
        pin: downloads.fetch(
            pin.file, pin.sha256, [f"{channel_url()}/{pin.subdir}/{pin.file}"], client.download
        )
        for pin in pins
    }


def install(files: Mapping[Pin, Path], prefix: Path, platform: Target, *, nominal_prefix: str | None) -> None:
    """`nominal_prefix` is written into the files in the place of their real folder."""
    # A package cache of its own: folders that shared hard links would share each change and each damage.
    scratch = prefix.with_name("packages")
    records = []
    for pin, file in files.items():
        archive = scratch / "archives" / pin.file
        link_or_copy(file, archive)
        index = archive.with_name(f"{pin.file}.json")
        index.write_text(rattler.IndexJson.from_package_archive(archive).to_json())
        record = rattler.PackageRecord.from_index_json(index, archive.stat().st_size, pin.sha256)
        records.append(rattler.RepoDataRecord(record, pin.file, archive.as_uri(), scratch.as_uri()))
    try:
        with _with_a_home(scratch):
            asyncio.run(
                rattler.install(
                    records,
                    prefix,
                    cache_dir=scratch / "unpacked",
                    platform=rattler.Subdir(platform.conda_subdir),
                    execute_link_scripts=False,
                    show_progress=False,
                    alternative_target_prefix=nominal_prefix,
                )
            )
    except (exceptions.InstallerError, exceptions.LinkError, exceptions.IoError) as error:
        raise MissingError(
            f"Cannot install into {prefix}: {error}", "Check that the disk has space."
        ) from None
    _keep_records(prefix)
    _match_bytecode(prefix)
    remove(scratch)
    remove(prefix / "conda-meta")


def _keep_records(prefix: Path) -> None:
    """Keep each package's files and licences. conda-meta itself names paths of this machine."""
    for path in prefix.glob("conda-meta/*.json"):
        record = json.loads(path.read_bytes())
        (folder := prefix / PACKAGE_RECORDS / record["name"]).mkdir(parents=True)
        kept = {key: record.get(key) or "" for key in ("name", "version", "build", "subdir", "license")}
        (folder / "record.json").write_text(json.dumps({**kept, "files": sorted(record.get("files", ()))}))
        if (licences := Path(record["extracted_package_dir"], "info", "licenses")).is_dir():
            shutil.copytree(licences, folder / "info" / "licenses", ignore_dangling_symlinks=True)


def _match_bytecode(prefix: Path) -> None:
    """Give Python's modules the mtimes that their bytecode expects.

    Packaging shifts them, and builds may not write bytecode, so each start would compile them all again.
    """
    for cached in prefix.glob("lib/python3.*/**/__pycache__/*.pyc"):
        source = cached.parent.with_name(f"{cached.name.partition('.')[0]}.py")
        with cached.open("rb") as file:
            by_hash, mtime, size = struct.unpack("<4xIII", file.read(16))
        # A module that has had the prefix written into it is of another size.
        if not by_hash and source.is_file() and source.stat().st_size == size:
            os.utime(source, (mtime, mtime))


def extract(pin: Pin, file: Path, folder: Path) -> None:
    """One package's files, as they are."""
    archive = folder.with_name(pin.file)
    link_or_copy(file, archive)
    try:
        if pin.file.endswith(".conda"):
            extract_conda(archive, folder)
        else:
            with archive.open("rb") as stream:  # It is annotated for two paths, and takes neither.
                cast("Any", extract_tar_bz2)(stream, str(folder))
    except (OSError, exceptions.ExtractError) as error:
        raise MissingError(f"Cannot unpack {pin.file}: {error}", "Check that the disk has space.") from None
    archive.unlink()
