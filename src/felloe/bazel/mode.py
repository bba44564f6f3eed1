"""Whether a build takes its dependencies from MODULE.bazel or from WORKSPACE, and which Bazels can do so."""

import re
from collections.abc import Sequence
from enum import StrEnum, auto
from pathlib import Path

from felloe.bazel.features import PREFERRED, Feature, has
from felloe.errors import UsageError
from felloe.execution.logs import CommandFailed
from felloe.system.syntax import Script, text_in
from felloe.versions import version_matches

MODULE_FILE = "MODULE.bazel"
WORKSPACE_FILES = ("WORKSPACE.bazel", "WORKSPACE")
_INCOMPATIBLE = re.compile(r'not compatible with module "(.*?)" \(bazel_compatibility: \[([-<>=\d., ]+)\]')
_SWITCH = re.compile(r"--(no)?(?:experimental_)?enable_bzlmod(?:=(\w+))?")


class Mode(StrEnum):
    """As `bazel.mode` names them."""

    BZLMOD = auto()
    WORKSPACE = auto()


def mode_of(tree: Path, version: str, stated: str | None, options: Sequence[str]) -> Mode:
    """What the recipe states, or else the options of the rc files, or else what this Bazel would pick."""
    switches = [found for option in options if (found := _SWITCH.fullmatch(option))]
    has_workspace = any((tree / name).is_file() for name in WORKSPACE_FILES)
    if stated:
        mode = Mode(stated)
    elif switches:
        mode = Mode.WORKSPACE if switches[-1][1] or switches[-1][2] in ("false", "no", "0") else Mode.BZLMOD
    elif not has_workspace:
        mode = Mode.BZLMOD if (tree / MODULE_FILE).is_file() else Mode.WORKSPACE
    else:
        is_preferred = has(version, Feature.BZLMOD_BY_DEFAULT) and _calls_in(tree, MODULE_FILE)
        mode = Mode.BZLMOD if is_preferred else Mode.WORKSPACE
    return mode


def require_support(mode: str, version: str) -> None:
    if mode == Mode.BZLMOD and not has(version, Feature.HASHES_REGISTRIES):
        raise UsageError(
            f"Bazel {version} is too old for this project: felloe builds MODULE.bazel with 7.2 or later.",
            f'Set bazel.version = "{PREFERRED["7"]}", and let bazel.accepts allow it. '
            'If the project has a WORKSPACE too, bazel.mode = "workspace" takes that.',
        )
    if mode == Mode.WORKSPACE and not has(version, Feature.READS_WORKSPACE):
        raise UsageError(
            f"Bazel {version} is too new for this project: it no longer reads WORKSPACE.",
            f'Set bazel.version = "{PREFERRED["7"]}" or older, and let bazel.accepts allow it.',
        )


def incompatibility(failure: CommandFailed, version: str) -> UsageError | None:
    """The error for a module's `bazel_compatibility`, if that is the failure."""
    if not (found := _INCOMPATIBLE.search("\n".join(failure.tail))):
        return None
    limits = [re.sub("^-", "!=", limit) for limit in found[2].split(", ")]
    missed = next((limit for limit in limits if not version_matches(version, limit)), "")
    fault = {">": "too old for", "<": "too new for"}.get(missed[:1], "ruled out by")
    module, accepts = "this project" if found[1] == "<root>" else f"the module {found[1]}", ",".join(limits)
    fitting = [
        release
        for release in PREFERRED.values()
        if has(release, Feature.HASHES_REGISTRIES) and version_matches(release, accepts)
    ]
    choice = f'= "{fitting[0]}"' if fitting else "to such a release"
    return UsageError(
        f"Bazel {version} is {fault} {module}, which needs {accepts}.",
        f'Set bazel.version {choice}, and bazel.accepts = "{accepts}".',
    )


def mode_options(mode: Mode, version: str, tree: Path) -> list[str]:
    if not has(version, Feature.BZLMOD_BY_DEFAULT):
        return []
    is_off = has(version, Feature.WORKSPACE_IS_OFF)
    if mode is Mode.WORKSPACE:
        return ["--noenable_bzlmod", *(["--enable_workspace"] if is_off else [])]
    # With WORKSPACE on, Bazel downloads rules of its own for it, even if the file declares nothing.
    read = next(filter(Path.is_file, (tree / name for name in ("WORKSPACE.bzlmod", *WORKSPACE_FILES))), None)
    is_idle = not read or not _calls_in(tree, read.name) - {"workspace"}
    # The lock file is how felloe learns of a registry's files, and how it hands them back.
    return [
        "--enable_bzlmod",
        "--lockfile_mode=update",
        *(["--noenable_workspace"] if is_idle and not is_off else []),
    ]


def _calls_in(tree: Path, name: str) -> set[str]:
    script = Script(text_in(tree, name))
    return {call.function for call in script.calls()} if script.is_readable else {"unknown"}
