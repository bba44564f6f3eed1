"""Runs of Bazel that fetch the targets' repositories and compile nothing, and what those runs did."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from felloe.bazel import git
from felloe.bazel.features import Feature, download_switch, has
from felloe.bazel.logs import Activity, Download, ResolvedRule, read_activities, read_resolutions
from felloe.bazel.mode import incompatibility
from felloe.bazel.modules import ModuleGraph
from felloe.builders.workspace import Workspace
from felloe.execution.logs import CommandFailed

_RESOLVED = "resolved.bzl"


@dataclass(frozen=True)
class _Reach:
    """What one run may reach, and the git that it does so with."""

    online: bool
    sealed: bool
    git: str | None


class Analysis:
    """Analyses the targets of one workspace, as often as need be."""

    def __init__(
        self, workspace: Workspace, version: str, targets: Sequence[str], graph: ModuleGraph | None
    ) -> None:
        self.workspace, self._version, self._targets = workspace, version, targets
        self.graph = graph  # None without Bzlmod.
        # By repository, as of its last fetch.
        self.activities: dict[str, Activity] = {}
        self.resolutions: dict[str, ResolvedRule] = {}
        # Of every run.
        self.downloads: list[Download] = []

    def run(self, *flags: str, online: bool, sealed: bool = False) -> CommandFailed | None:
        """Return the failure, if there is one. `sealed` takes the network even from an unconfined run."""
        program = git.git_at_hand(self.workspace) if online else None
        failure = self._settle(flags, _Reach(online, sealed, program))
        if online and not program and any(activity.runs_git for activity in self.activities.values()):
            return self._settle(flags, _Reach(True, False, git.supplied_git(self.workspace)))
        return failure

    def folder_of(self, name: str) -> Path:
        return self.workspace.folder / "output" / "external" / name

    def has_fetched(self, name: str) -> bool:
        if self.graph and is_extension(name):
            return self.graph.lock.result_of(name) is not None
        return self._marker(name).is_file() and self.folder_of(name).is_dir()

    def files_read_by(self, name: str) -> set[str]:
        """The files of the tree that a repository's rule read, such as its BUILD file and its patches."""
        if is_extension(name):
            return set()  # Its result names them, and Bazel checks that.
        labels = re.findall(r"(?m)^FILE:[^/\s]*//(\S+)", self._marker(name).read_text(errors="replace"))
        paths = (label.replace(r"\s", " ").replace(":", "/", 1).lstrip("/") for label in labels)
        return {path for path in paths if (self.workspace.tree / path).is_file()}

    def _marker(self, name: str) -> Path:
        """Bazel writes it once a fetch has succeeded."""
        return self.folder_of(f"@{name}.marker")

    def _settle(self, flags: Sequence[str], reach: _Reach) -> CommandFailed | None:
        """Under Bzlmod, run until the overrides fit the graph, and account for the registries' files."""
        if not (graph := self.graph):
            return self._analyse(flags, reach)
        while True:
            failure = self._ask_names(graph, reach) if graph.names is None else None
            failure = failure or self._analyse(flags, reach)
            if not (failure and graph.drop_unused(failure)):
                break
        # Bazel gives its time only if it has come past the graph.
        if not failure or any("Elapsed time" in line for line in failure.tail):
            graph.registry_files.observe()
        elif not reach.sealed:
            error = incompatibility(failure, self._version) or graph.registry_files.error_for(failure)
            if error:
                raise error
        return failure

    def _ask_names(self, graph: ModuleGraph, reach: _Reach) -> CommandFailed | None:
        # With WORKSPACE on it would evaluate that file, and give its names too.
        only_modules = ["--noenable_workspace"] if has(self._version, Feature.READS_WORKSPACE) else []
        output: list[str] = []
        failure = self._run(
            ["mod", *graph.options, *only_modules], ["dump_repo_mapping", ""], reach, output.append
        )
        if not failure:
            graph.take_names(next(json.loads(line) for line in output if line.startswith('{"')))
        return failure

    def _analyse(self, flags: Sequence[str], reach: _Reach) -> CommandFailed | None:
        # Each failed download is dealt with in turn, and one without a network would fail them all.
        words = ["build", "--nobuild", "--nokeep_going", *flags]
        if reach.online and has(self._version, Feature.RESOLVED_FILE):
            words.append(f"--experimental_repository_resolved_file={self.workspace.folder / _RESOLVED}")
        return self._run(words, self._targets, reach)

    def _run(
        self,
        command: Sequence[str],
        arguments: Sequence[str],
        reach: _Reach,
        on_line: Callable[[str], None] = lambda line: None,
    ) -> CommandFailed | None:
        workspace, online = self.workspace, reach.online
        log, resolved = workspace.folder / "downloads.log", workspace.folder / _RESOLVED
        words = ["bazel", *command, f"--experimental_workspace_rules_log_file={log}"]
        if online and has(self._version, Feature.DISABLES_DOWNLOADS):
            words.append(f"--no{download_switch(self._version)}")
        env = {}
        if online:
            workspace = workspace.with_network()
        elif reach.sealed:
            workspace, env = (
                replace(workspace, policy=replace(workspace.policy, network=False)),
                {"no_proxy": ""},
            )
        if self.graph:
            self.graph.registry_files.provide()
            # Only Bazel reads a registry, and it would look for logins in the build's own home.
            logins = os.environ.get("NETRC") or os.path.expanduser("~/.netrc")
            if online and os.path.isfile(logins) and workspace.may_read(logins):
                env["NETRC"] = logins
        workspace.fetcher.reporter.progress(0, 0, "fetching Bazel's repositories")
        try:
            with git.fetching_with(reach.git, workspace) if online else nullcontext():
                workspace.run([*words, "--", *arguments], env=env, on_line=on_line)
        except CommandFailed as failure:
            return failure
        finally:
            activities = read_activities(log)
            self.activities |= activities
            self.resolutions |= read_resolutions(resolved)
            self.downloads += [
                download for activity in activities.values() for download in activity.downloads
            ]
            for record in (log, resolved):  # They hold addresses with their secrets.
                record.unlink(missing_ok=True)
        return None


def is_extension(name: str) -> bool:
    return "%" in name


def failed_repositories(failure: CommandFailed) -> set[str]:
    return set(re.findall(r"during the fetch of repository '@*([^']+)'", "\n".join(failure.tail)))
