"""Files that a Bazel binary carries."""

import zipfile
from pathlib import Path

from felloe.errors import UsageError
from felloe.system.syntax import Script


def own_modules(binary: Path) -> dict[str, str]:
    """The modules that every graph of this Bazel has, with the versions that it asks for."""
    text = embedded_files(binary, "embedded_tools/MODULE.bazel").get("", b"").decode()
    return {
        call.text("name"): call.text("version")
        for call in Script(text).calls()
        if call.function == "bazel_dep" and call.keywords.get("repo_name", "") is not None
    }


def install_base_key(binary: Path) -> str:
    """The name of the folder that it unpacks itself into. A client that carries no files has none."""
    files = embedded_files(binary, "install_base_key") if zipfile.is_zipfile(binary) else {}
    return files.get("", b"").decode().strip()


def embedded_files(binary: Path, prefix: str) -> dict[str, bytes]:
    """By the rest of their names."""
    try:
        with zipfile.ZipFile(binary) as archive:
            names = (name for name in archive.namelist() if name.startswith(prefix))
            return {name.removeprefix(prefix): archive.read(name) for name in names}
    except zipfile.BadZipFile:
        raise UsageError(
            f"{binary} is not Bazel's own binary, whose files this build needs.",
            "Give --bazel the program that it runs, or leave that flag out.",
        ) from None
