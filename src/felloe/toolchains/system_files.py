"""Has the libraries that are bundled find the certificates, settings and sockets of the system they run on.

conda-forge's libraries look below their own prefix, and leave room in each such path for a longer one. Where
Linux distributions differ, the path is Debian's, and system_files.c tries the others.
"""

import json
import re
import sysconfig
import tempfile
from collections.abc import Iterable
from functools import partial
from importlib import metadata
from pathlib import Path

from felloe.execution.executor import SYSTEM_PATH, Executor
from felloe.system.files import write_atomically
from felloe.targets import Target
from felloe.toolchains.base import Toolchain
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Pinned, PinnedNeeds, Role
from felloe.wheels.formats.editing import run_tool
from felloe.wheels.repair.origins import PACKAGE_RECORDS, purl

HELPER = "libfelloe_system_files.so"
_CERTIFICATES = {"elf": b"/etc/ssl/certs/ca-certificates.crt", "macho": b"/etc/ssl/cert.pem"}
# With / for a prefix, and the room that its placeholder has left.
_BELOW_PREFIX = re.compile(rb"(?<=\0)//(?:ssl|etc|share)/[!-~]*\0{64}")
# libpq's default: a string, or the operand of an x86 `mov` that the compiler made of its strdup.
_SOCKET_FOLDER = re.compile(rb"(\0(?=/tmp\0)|\xc7[\x00-\x03\x06\x07]|\xc7\x04\x24|\xc7\x45\x00)/tmp")
_THROUGH_HELPER = {
    "libcrypto.so*": {"fopen": "felloe_fopen", "fopen64": "felloe_fopen"},
    "libldap*.so*": {"fopen": "felloe_fopen", "fopen64": "felloe_fopen"},
    "libpq.so*": {"connect": "felloe_connect"},
}
# By conda package, the libraries that load the machine's own plugins, which link the machine's copies.
_IMMOVABLE = {
    "alsa-lib": ("libasound.so*",),
    "libgirepository": tuple(
        f"lib{name}-[12].0.so*" for name in ("girepository", "glib", "gobject", "gio", "gmodule", "gthread")
    ),
}
ALL_IMMOVABLE = tuple(pattern for patterns in _IMMOVABLE.values() for pattern in patterns)


def left_to_machine(pins: Pinned) -> tuple[str, ...]:
    """Return globs of the libraries among these packages that cannot be bundled."""
    return tuple(pattern for pin in pins for pattern in _IMMOVABLE.get(pin.name, ()))


def is_on_this_machine(library: str) -> bool:
    folders = ("lib*", "lib/*-linux-*", "usr/lib*", "usr/lib/*-linux-*")
    return any(any(Path("/").glob(f"{folder}/{library}")) for folder in folders)


def install_for_bundling(
    needs: PinnedNeeds, platform: Target, toolchain: Toolchain | None, fetcher: Fetcher
) -> Path:
    """Return a folder with copies of the libraries that name no cache, and read the system's files."""
    compiler = [needs.pins[need.name] for need in toolchain.needs()] if toolchain else []
    return fetcher.conda_install(
        "libraries-to-bundle",
        needs.pins[Role.LIBRARIES],
        relocatable=True,
        nominal_prefix="/",
        finish=partial(_adapt, platform=platform, toolchain=toolchain, needs=needs, fetcher=fetcher),
        finished_with=compiler,
    )


def _adapt(
    prefix: Path, *, platform: Target, toolchain: Toolchain | None, needs: PinnedNeeds, fetcher: Fetcher
) -> None:
    binary_format = platform.binary_format
    for library in _files(prefix, ("*.so*", "*.dylib")):
        content = library.read_bytes()
        if (moved := with_system_paths(content, binary_format)) != content:
            _rewrite(library, moved)
    users = [(file, names) for glob, names in _THROUGH_HELPER.items() for file in _files(prefix, [glob])]
    if not (toolchain and users):
        return
    with tempfile.TemporaryDirectory(dir=prefix) as scratch:
        _compile_helper(prefix / "lib" / HELPER, Path(scratch), toolchain, needs, fetcher)
        _record_helper(prefix)
        for library, names in users:
            content = library.read_bytes()
            if library.name.startswith("libpq."):
                content = _SOCKET_FOLDER.sub(rb"\1/run", content)
            _rewrite(library, content)
            _call_helper(library, names, Path(scratch))


def with_system_paths(content: bytes, binary_format: str) -> bytes:
    """Return a library with the system's paths in the place of those below its prefix."""
    exact = dict.fromkeys((b"//ssl/cacert.pem", b"//ssl/cert.pem"), _CERTIFICATES[binary_format])
    exact[b"//ssl/certs"] = b"/etc/ssl/certs"
    if binary_format == "elf":
        exact[b"//etc/openldap/ldap.conf"] = b"/etc/ldap/ldap.conf"

    def moved(match: re.Match[bytes]) -> bytes:
        path = match[0].rstrip(b"\0")
        return exact.get(path, re.sub(rb"^//share/", b"/usr/share/", path)).ljust(len(match[0]), b"\0")

    return _BELOW_PREFIX.sub(moved, content)


def _files(prefix: Path, patterns: Iterable[str]) -> list[Path]:
    found = (path for pattern in patterns for path in sorted((prefix / "lib").glob(pattern)))
    return [path for path in found if path.is_file() and not path.is_symlink()]


def _rewrite(library: Path, content: bytes) -> None:
    library.unlink()  # It may be a hard link.
    library.write_bytes(content)
    library.chmod(0o755)


def _compile_helper(
    helper: Path, scratch: Path, toolchain: Toolchain, needs: PinnedNeeds, fetcher: Fetcher
) -> None:
    toolchain.write(scratch / "toolchain", needs, fetcher)
    source = Path(__file__).with_suffix(".c")
    (scratch / source.name).write_bytes(source.read_bytes())
    flags = ["-O2", "-fPIC", "-shared", "-s", f"-Wl,-soname,{HELPER}", "-Wl,-z,relro,-z,now"]
    words = [str(scratch / "toolchain/bin/gcc"), *flags, source.name, "-o", str(helper)]
    Executor().run(words, env={"PATH": SYSTEM_PATH, "TMPDIR": str(scratch)}, cwd=scratch)


def _record_helper(prefix: Path) -> None:
    """Describe it as the packages beside it are, so that a wheel gets its licence and its SBOM an entry."""
    own, folder = metadata.distribution("felloe"), prefix / PACKAGE_RECORDS / "felloe"
    record = {
        "name": "felloe",
        "version": own.version,
        "purl": purl("generic", "felloe", own.version),
        "license": own.metadata["License-Expression"],
        "files": [f"lib/{HELPER}"],
    }
    write_atomically(folder / "record.json", json.dumps(record))
    write_atomically(folder / "info/licenses/LICENSE", own.read_text("licenses/LICENSE") or "")


def _call_helper(library: Path, names: dict[str, str], scratch: Path) -> None:
    (table := scratch / "names").write_text("".join(f"{old} {new}\n" for old, new in names.items()))
    unversioned = [word for name in names for word in ("--clear-symbol-version", name)]
    for words in (unversioned, ["--rename-dynamic-symbols", str(table)], ["--add-needed", HELPER]):
        run_tool("patchelf", *words, library, folder=sysconfig.get_path("scripts"), fix="Install patchelf.")
