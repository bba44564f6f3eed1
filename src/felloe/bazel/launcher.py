"""The script named `bazel` that comes first on a build's PATH, so that a setup.py gets felloe's Bazel too."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from felloe.bazel import server
from felloe.bazel.install import InstalledBazel
from felloe.system.files import write_atomically, write_script

_RUN_SETTINGS = "run.bazelrc"
_REPLACEMENTS = "replacements.bazelrc"
_OVERRIDES = "overrides.bazelrc"
_EXIT_CODE = "bazel-exit-code"
_USED = "used-repositories"


def write_launcher(folder: Path, bazel: InstalledBazel, before: Sequence[str], bazelrc: str) -> None:
    """The lines `before` precede the replacements, over which `bazelrc` then has the last word."""
    imports = [f"import {folder}/{name}" for name in (_REPLACEMENTS, _OVERRIDES, _RUN_SETTINGS)]
    (folder / "bazelrc").write_text("\n".join([*before, imports[0], bazelrc, *imports[1:], ""]), "utf-8")
    write_replacements(folder, {}, {})
    write_overrides(folder, [])
    (folder / "profiles").mkdir()
    startup = [
        "--nosystem_rc",
        "--nohome_rc",
        "--noworkspace_rc",  # It is imported, so that the recipe's registries can come before its own.
        f"--bazelrc={folder}/bazelrc",
        f"--output_base={folder}/output",
        f"--output_user_root={bazel.user_root}",
        # exec-server must be told it, and a Bazel that is told it does not write a lock beside it.
        *([f"--install_base={bazel.install_base}"] if bazel.install_base else []),
        f"--host_jvm_args=-Djava.io.tmpdir={folder}/tmp",
        "--host_jvm_args=-XX:-UsePerfData",
        # The JVM's optimising compiler costs more than it earns in one run of Bazel.
        "--host_jvm_args=-XX:TieredStopAtLevel=1",
    ]
    program = shlex.quote(str(bazel.executable))
    server.write_starter(folder, bazel, startup)
    lines = [
        "#!/bin/sh",
        f'[ "$*" = --version ] && exec {program} --version',
        *server.linking_install_base(folder, bazel),
        *server.choosing_mode(folder),
        f'{program} $mode {shlex.join(startup)} "$@"',
        "code=$?",
        f"[ -e {folder}/profile.json ] && mv {folder}/profile.json {folder}/profiles/$$.json",
        # Each build links into its execroot the repositories that it needs, whether or not a cache serves it.
        f'printf "%s\\n" {folder}/output/execroot/*/external/* >> {folder}/{_USED}',
        f"echo $code > {folder}/{_EXIT_CODE}",
        "exit $code",
    ]
    write_script(folder / "bin" / "bazel", "\n".join(lines) + "\n")


def write_run_settings(folder: Path, lines: list[str]) -> None:
    """They may hold credentials, so the file is private."""
    with open(folder / _RUN_SETTINGS, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write("\n".join(lines) + "\n")


def used_repositories(folder: Path) -> dict[str, Path]:
    """The external repositories that any build in this folder has used, by Bazel's names for them."""
    lines = (folder / _USED).read_text().splitlines() if (folder / _USED).exists() else []
    paths = {Path(line).name: folder / "output" / "external" / Path(line).name for line in lines}
    return {name: path for name, path in paths.items() if path.is_dir()}


def write_replacements(folder: Path, modules: Mapping[str, Path], repositories: Mapping[str, Path]) -> None:
    text = _overriding("module", modules) + _overriding("repository", repositories)
    write_atomically(folder / _REPLACEMENTS, text)


def write_overrides(folder: Path, fetched: list[Path]) -> None:
    """Make each of these folders the repository of its name."""
    write_atomically(folder / _OVERRIDES, _overriding("repository", {path.name: path for path in fetched}))


def _overriding(kind: str, folders: Mapping[str, Path]) -> str:
    return "".join(f"common --override_{kind}={name}={path}\n" for name, path in folders.items())


def last_exit_code(folder: Path) -> str:
    return (folder / _EXIT_CODE).read_text().strip() if (folder / _EXIT_CODE).exists() else ""
