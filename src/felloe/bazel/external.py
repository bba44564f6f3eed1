"""The repositories that Bazel fetches and then gets back as overrides: patched, or from their snapshots."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from felloe.bazel import launcher, snapshots
from felloe.bazel.analysis import Analysis, is_extension
from felloe.bazel.mode import MODULE_FILE
from felloe.execution.logs import CommandFailed
from felloe.recipe.patches import Patch
from felloe.system.files import remove, write_script
from felloe.system.syntax import text_in

_RESULT = "result.json"


class ExternalRepositories:
    """The external repositories of one workspace, by Bazel's names for them.

    `patches` is by the recipe's names, and has none of a repository that the recipe replaces. A module
    extension counts as a repository that holds its result.
    """

    def __init__(self, analysis: Analysis, patches: Mapping[str, Sequence[Patch]]) -> None:
        self.analysis, self.workspace, self.graph = analysis, analysis.workspace, analysis.graph
        self._patches = patches
        # By the name of each patch that was applied: its optional parts that missed.
        self.misses: dict[str, tuple[str, ...]] = {}
        self._folder = self.workspace.folder / "fetched"
        self._overridden: set[str] = set()

    @property
    def unpatched(self) -> list[str]:
        """The repositories that have patches still to get. One that Bazel has not named yet is empty text."""
        return [name for name in map(self._canonical, self._patches) if not self.is_overridden(name)]

    def is_overridden(self, name: str) -> bool:
        return name in self._overridden

    def analyse(self, *flags: str, online: bool, sealed: bool = False) -> CommandFailed | None:
        # What a patch is to fix must not keep its repository from being fetched.
        going_on = ["--keep_going"] if self.unpatched else []
        return self.analysis.run(*flags, *going_on, online=online, sealed=sealed)

    def to_patch(self) -> list[str]:
        """Return the unpatched repositories that Bazel has now fetched. It fetches none that is unused."""
        return [name for name in self.unpatched if self.analysis.has_fetched(name)]

    def patch(self, name: str) -> None:
        snapshots.copy(self.analysis.folder_of(name), self._folder / name, self.workspace)
        self._override(name)

    def patch_offline(self, *flags: str, sealed: bool = False) -> None:
        """Analyse with no network until every repository that is used has its patches."""
        while True:
            failure = self.analyse(*flags, online=False, sealed=sealed)
            if not (names := self.to_patch()):
                break
            for name in names:
                self.patch(name)
            if not (self.unpatched or sealed or self.graph):
                return  # The build's own analysis comes next.
        if failure:
            raise failure

    def snapshot(self, name: str) -> str:
        """Keep a repository as it was fetched, and return its hash."""
        if self.graph and is_extension(name):
            folder = self._scratch()
            write_script(folder / _RESULT, json.dumps(self.graph.lock.result_of(name)))
            return snapshots.pack(folder, folder, self.workspace)
        return snapshots.pack(self.analysis.folder_of(name), self._folder / name, self.workspace)

    def restore(self, name: str, archive: Path) -> None:
        if self.graph and is_extension(name):
            snapshots.restore(archive, folder := self._scratch(), self.workspace)
            self.graph.lock.put_result(name, json.loads((folder / _RESULT).read_bytes()))
            self._overridden.add(name)
        else:
            snapshots.restore(archive, self._folder / name, self.workspace)
            self._override(name)

    def forget(self) -> None:
        """Make it as if Bazel had never run."""
        remove(self._folder)
        remove(self.workspace.folder / "output")
        self._overridden.clear()
        launcher.write_overrides(self.workspace.folder, [])
        if self.graph:
            self.graph.forget()

    def _scratch(self) -> Path:
        remove(folder := self.workspace.folder / "extension")
        return folder

    def _canonical(self, name: str) -> str:
        if not self.graph:
            return name
        fetched = (path.name for path in self.analysis.folder_of("").glob("[!@]*"))
        return self.graph.canonical_name(name, {*fetched, *self._overridden})

    def _override(self, name: str) -> None:
        self._overridden.add(name)
        folder = self._folder / name
        declared = text_in(folder, MODULE_FILE)
        for recipes_name, patches in self._patches.items():
            for patch in patches if self._canonical(recipes_name) == name else ():
                self.misses[patch.name] = tuple(self.workspace.apply_patch(patch, folder))
        if self.graph and text_in(folder, MODULE_FILE) != declared:
            self.graph.take_patched(name, folder)
        launcher.write_overrides(self.workspace.folder, sorted(self._folder.iterdir()))
