"""The module graph of a Bzlmod build, with felloe's own modules and the recipe's replacements in it."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from felloe.bazel import launcher
from felloe.bazel.dependencies import ExternalDependency
from felloe.bazel.generated import PYTHON_REPOSITORY
from felloe.bazel.mode import MODULE_FILE
from felloe.bazel.module_lock import ModuleLock
from felloe.bazel.registries import RegistryFiles, RegistryFilesRequest
from felloe.bazel.root_module import add_lines
from felloe.builders.workspace import Workspace
from felloe.execution.logs import CommandFailed
from felloe.system.files import walk_files, write_script
from felloe.system.syntax import Script, text_in

_NOT_IN_GRAPH = re.compile(r"overrides on nonexistent module\(s\): (.*?)(?:\. Type |$)", re.MULTILINE)
_STARLARK = re.compile(r"(.*/)?(BUILD(\.bazel)?|[^/]*\.bzl)")
# In a folder of felloe's own: further lines for the MODULE.bazel that it gets.
_EXTRA_LINES = "felloe.MODULE.bazel"
_OF_THE_GRAPH = re.compile(
    r"--(no)?(registry|ignore_dev_dependency|override_module|allow_yanked_versions|check_\w+)(=.*)?"
)


def plain_name(canonical: str) -> str:
    """A repository's name without Bzlmod's additions: `zlib` of `zlib+`, and `numpy` of `rules+pip+numpy`."""
    parts = re.split(r"[~+]", canonical)
    return parts[0] if len(parts) <= 2 else parts[-1]


class ModuleGraph:
    """Bazel refuses an override of a module that is not in the graph, and hides any that is not declared.

    So felloe's modules are added to the build's copy of MODULE.bazel, and the overrides are corrected by what
    Bazel then says.
    """

    def __init__(
        self,
        workspace: Workspace,
        dependencies: Iterable[ExternalDependency],
        request: RegistryFilesRequest | None,
        options: Sequence[str],
    ) -> None:
        self._workspace, self._folder = workspace, workspace.folder / "repositories"
        self._dependencies = {dependency.name: dependency for dependency in dependencies}
        self.lock = ModuleLock(workspace.tree)
        self.registry_files = RegistryFiles(request, self.lock, workspace.fetcher)
        # `bazel mod` does not read the rc files' lines for `build`.
        self.options = [option for option in options if _OF_THE_GRAPH.fullmatch(option)]
        self._modules: dict[str, Path] = {}
        self._patched_modules: dict[str, Path] = {}
        self._repositories: dict[str, Path] = {}
        # From the project's names for repositories to Bazel's. None while they are still to be asked for.
        needs_names = any(dependency.is_repository for dependency in self._dependencies.values())
        self.names: dict[str, str] | None = None if needs_names else {}

    def set_up(self, own: Sequence[str], bazels: Mapping[str, str]) -> None:
        """`own` are felloe's repositories, and `bazels` the versions of the modules that Bazel brings in."""
        calls = Script(text_in(self._workspace.tree, MODULE_FILE)).calls()
        root = {call.text("name") for call in calls if call.function == "module"}  # It may be zlib itself.
        replaced = {
            dependency.name: _module_of(dependency)
            for dependency in self._dependencies.values()
            if dependency.is_replaced and dependency.module not in root - {""}
        }
        modules = {**replaced, **{name: name for name in own}}
        self._modules = {module: self._folder / name for name, module in modules.items()}
        offered = {name: _bazel_dep(name, version=version) for name, version in bazels.items()}
        offered |= {name: _bazel_dep(module, repo_name=name) for name, module in modules.items()}
        made = [
            name
            for name in replaced
            if not (self._dependencies[name].module and (self._folder / name / MODULE_FILE).exists())
        ]
        for name in (*made, *own):
            # These bring in nothing new, so they may as well be in the graph.
            wanted = _mentioned_in(self._folder / name) | (set(made) if name == PYTHON_REPOSITORY else set())
            lines = [
                f"module(name = {json.dumps(modules[name])}, repo_name = {json.dumps(name)})",
                *(offered[other] for other in sorted(wanted & set(offered) - {name})),
                text_in(self._folder / name, _EXTRA_LINES),
            ]
            write_script(self._folder / name / MODULE_FILE, "\n".join(lines))
        add_lines(self._workspace.tree, [offered[name] for name in own])
        self.forget()

    def forget(self) -> None:
        """Undo what runs have left in the tree, and the patches of fetched modules."""
        self._patched_modules = {}
        self._write_overrides()
        self.lock.reset()
        self.registry_files.provide()

    def take_names(self, names: dict[str, str]) -> None:
        """Place the replaced repositories, by the output of `bazel mod dump_repo_mapping`."""
        self.names = names
        for dependency in self._dependencies.values():
            if dependency.is_repository and dependency.is_replaced:
                if dependency.name not in self.names:
                    self._modules[_module_of(dependency)] = self._folder / dependency.name
                    add_lines(
                        self._workspace.tree, [_bazel_dep(_module_of(dependency), repo_name=dependency.name)]
                    )
                elif not dependency.module:
                    self._repositories[self.names[dependency.name]] = self._folder / dependency.name
        self._write_overrides()

    def drop_unused(self, failure: CommandFailed) -> bool:
        """Withdraw the overrides that this failure is about. Returns whether there were any."""
        found = _NOT_IN_GRAPH.search("\n".join(failure.tail))
        unused = set(found[1].split(", ") if found else ()) & set(self._modules)
        self._modules = {name: folder for name, folder in self._modules.items() if name not in unused}
        self._write_overrides()
        return bool(unused)

    def canonical_name(self, name: str, known: Iterable[str]) -> str:
        """Bazel's name for a dependency; empty unless the project sees it or it is among the known."""
        module = self._dependencies[name].module
        if not module and self.names and name in self.names:
            return self.names[name]
        fitting = (
            canonical
            for canonical in known
            if plain_name(canonical) == (module or name) and (_is_module(canonical) or not module)
        )
        return min(fitting, key=lambda canonical: (len(canonical), canonical), default="")

    def take_patched(self, canonical: str, folder: Path) -> None:
        """Have the graph follow a module whose MODULE.bazel has been patched."""
        if _is_module(canonical):
            self._patched_modules[plain_name(canonical)] = folder
            self._write_overrides()

    def _write_overrides(self) -> None:
        modules = self._modules | self._patched_modules
        launcher.write_replacements(self._workspace.folder, modules, self._repositories)


def _is_module(canonical: str) -> bool:
    return len(re.split(r"[~+]", canonical)) <= 2


def _module_of(dependency: ExternalDependency) -> str:
    """A repository's name may be some other module's, or begin or end as no module's may."""
    return dependency.module or f"felloe_{dependency.name.lower()}_0"


def _bazel_dep(name: str, **attributes: str) -> str:
    arguments = (f"{key} = {json.dumps(value)}" for key, value in {"name": name, **attributes}.items())
    return f"bazel_dep({', '.join(arguments)})"


def _mentioned_in(folder: Path) -> set[str]:
    texts = (text_in(folder, name) for name, _ in walk_files(folder) if _STARLARK.fullmatch(name))
    return {name for text in texts for name in re.findall(r"""["']@([\w.-]+)""", text)}
