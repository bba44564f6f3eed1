"""The bazelrc: felloe's settings, then the recipe's, which therefore win."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from felloe.bazel.features import Feature, cpu_of, download_switch, has
from felloe.bazel.generated import PYTHON_REPOSITORY, TOOLCHAIN_REPOSITORY
from felloe.bazel.mode import Mode, mode_options
from felloe.builders.remote import Remote
from felloe.errors import UsageError
from felloe.recipe.cell import BuildTarget
from felloe.recipe.rendering import Machine
from felloe.recipe.templates import rc_word


def felloe_settings(
    version: str, target: BuildTarget, replaced: Iterable[str], stubs: Collection[str], machine: Machine
) -> list[str]:
    """All that can change what is built. Jobs and remote services cannot, and come separately."""
    work, cache = rc_word(machine.work), rc_word(machine.cache)
    # Otherwise their flags depend on the tree's mode.
    overridden = () if has(version, Feature.BZLMOD_BY_DEFAULT) else replaced
    lines = [
        "common --color=no --curses=no",
        f"common --repository_cache={cache}/repositories",
        f"build --disk_cache={cache}/actions",
        "build --compilation_mode=opt --verbose_failures --keep_going --spawn_strategy=local",
        "# No path or variable of this machine reaches an action, so caches serve every folder and machine.",
        "build --incompatible_strict_action_env",
        *(f"common --override_repository={name}={work}/repositories/{name}" for name in sorted(overridden)),
        f"build --cpu={cpu_of(target.platform, version)}",
    ]
    if has(version, Feature.CANONICAL_IDS):
        lines.append("common --repo_env=BAZEL_HTTP_RULES_URLS_AS_DEFAULT_CANONICAL_ID=0")
    if has(version, Feature.CONTENTS_CACHE):
        lines.append("common --repo_contents_cache=")
    if has(version, Feature.AUTOLOADS) and "rules_java" in stubs:
        lines.append("common --incompatible_autoload_externally=")
    if has(version, Feature.BZLMOD_BY_DEFAULT):
        lines.append(f"build --aspects=@{PYTHON_REPOSITORY}//:guard.bzl%same_python")
    return lines


def users_settings(flags: Sequence[str]) -> list[str]:
    """Return the lines for --bazel-flag. They come last, and so win."""
    for flag in flags:
        if not re.fullmatch(r"--[^\s=]+(=[^\0\r\n]*)?|-\w", flag):
            raise UsageError(
                f"--bazel-flag takes one flag of Bazel's, not {flag!r}.",
                "Join a value with =, and repeat: --bazel-flag --copt=-O1 --bazel-flag --strip=never",
            )
    return ["", "# --bazel-flag", *(f"build {rc_word(flag)}" for flag in flags)] if flags else []


def toolchain_settings(version: str, target: BuildTarget) -> list[str]:
    """Those that make Bazel use felloe's toolchains, for the target and for its own tools."""
    has_own_rules = has(version, Feature.OWN_CXX_RULES)
    toolchain = f"@{TOOLCHAIN_REPOSITORY}//{'' if has_own_rules else 'declared'}"
    lines = [
        f"build --host_cpu={cpu_of(target.host, version)}",
        f"build --platforms={toolchain}:target_platform --extra_toolchains={toolchain}:all",
    ]
    if has(version, Feature.CROSSTOOL_TOP):
        lines.append(f"build --crosstool_top={toolchain}:target_suite")
        lines.append(f"build --host_crosstool_top={toolchain}:host_suite")
    if target.host.uses_xcode:
        # Under Rosetta, Bazel would take the machine for an Intel one.
        lines.append(f"build --host_platform={toolchain}:host_platform")
        if has_own_rules:
            # Bazel's own list of Xcodes comes from compiling and running its locator.
            lines.append(f"build --xcode_version_config={toolchain}:no_xcode")
    return lines


def mode_settings(mode: Mode, version: str, tree: Path) -> list[str]:
    """Those that depend on the tree. A line for `build` beats any for `common`, so there is one of each."""
    options = " ".join(mode_options(mode, version, tree))
    lines = [f"common {options}", f"build {options}"] if options else []
    if mode is Mode.BZLMOD:
        lines.append(f"build --extra_toolchains=@{PYTHON_REPOSITORY}//rules_python:all")
    return lines


def run_settings(version: str, folder: Path, jobs: int, remote: Remote) -> list[str]:
    """Those that do not change what is built."""
    cores = "local_resources=cpu" if has(version, Feature.LOCAL_RESOURCES) else "local_cpu_resources"
    lines = [
        f"build --jobs={jobs} --{cores}={jobs}",
        f"build --profile={rc_word(folder / 'profile.json')} --noslim_profile",
        "build --show_progress_rate_limit=0.5 --progress_report_interval=1",
        *remote_settings(remote, with_secrets=True),
    ]
    if has(version, Feature.DISABLES_DOWNLOADS):
        lines.append(f"common --{download_switch(version)}")
    if has(version, Feature.PROFILER_NEEDS_LOOPBACK):
        lines.append("common --noexperimental_collect_system_network_usage")
    return lines


def remote_settings(remote: Remote, *, with_secrets: bool) -> list[str]:
    if not remote:
        return []
    # Bazel would never upload what it finds in the disk cache, and before 5 cannot use both with gRPC.
    lines = ["build --disk_cache="]
    if remote.cache:
        lines.append(f"build --remote_cache={rc_word(remote.cache)}")
    if remote.executor:
        lines.append(f"build --remote_executor={rc_word(remote.executor)} --spawn_strategy=remote,local")
    for name, value in remote.headers:
        lines.append(f"build --remote_header={name}={rc_word(value) if with_secrets else '***'}")
    return lines
