"""Bazel as a compile stage: it runs first, and the project's backend then packages what it made."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

from felloe.bazel import bazelrc, launcher, rc_files
from felloe.bazel.analysis import Analysis
from felloe.bazel.content_pins import snapshots_among
from felloe.bazel.dependencies import ExternalDependency, dependencies_of
from felloe.bazel.downloads import RepositoryDownloads
from felloe.bazel.embedded import own_modules
from felloe.bazel.external import ExternalRepositories
from felloe.bazel.failures import explaining_failures
from felloe.bazel.features import Feature, has
from felloe.bazel.generated import (
    PYTHON_REPOSITORY,
    TOOLCHAIN_REPOSITORY,
    write_python_repository,
    write_toolchain_repository,
)
from felloe.bazel.git import provide_git
from felloe.bazel.install import InstalledBazel, install, install_base_locks, pinned_from, unpack_install_base
from felloe.bazel.mode import Mode, mode_of, require_support
from felloe.bazel.modules import ModuleGraph, plain_name
from felloe.bazel.repositories import native_repositories, write_repositories
from felloe.bazel.request import BazelRequest
from felloe.bazel.root_module import without_additions
from felloe.bazel.routes import BazelNeed, describe
from felloe.bazel.server import serving
from felloe.bazel.snapshots import portable
from felloe.bazel.validation import validate
from felloe.bazel.xcode import xcode_findings
from felloe.builders.base import BuilderOptions, CompileStage, Gathered, ToolChoice
from felloe.builders.remote import Remote
from felloe.builders.workspace import Workspace
from felloe.execution.logs import CommandFailed
from felloe.execution.policy import Policy
from felloe.findings import Finding
from felloe.host.mac import Mac
from felloe.recipe.bazel_tables import Bazel, Repository
from felloe.recipe.cell import BuildTarget
from felloe.recipe.model import Build, Location, Recipe
from felloe.recipe.patches import Patch
from felloe.recipe.rendering import Facts, Machine, Renderer
from felloe.recipe.templates import Names, rc_word, version_parts
from felloe.recipe.validation import Validator
from felloe.store.entries import digest
from felloe.store.pins import Pins
from felloe.system.syntax import text_in
from felloe.toolchains.choice import host_toolchain, target_toolchain
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Need, Pinned, Role
from felloe.versions import version_matches

# Bazel's exit codes for a remote service that failed.
_REMOTE_FAILURES = ("32", "34", "39")
# An empty strategy is Bazel's default, the sandbox.
_ISOLATING = re.compile(r"""sandbox|remote_executor|strategy=(\w+=)?(docker|["']|$)""", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class BazelStage(CompileStage):
    """It has felloe's toolchains on every machine, unless the recipe asks for Xcode's."""

    NAME = "bazel"
    PROGRAMS = ("bash",)
    target: BuildTarget
    bazel: Bazel
    bazelrc: str
    dependencies: Mapping[str, ExternalDependency]
    # The Bazel that runs is in the key by its pins, and its downloads by the tree's hashes or `content_pins`.
    version: str = field(compare=False)
    # The packager has this in the key.
    build: Build = field(compare=False)
    options: BuilderOptions = field(compare=False)
    downloads: RepositoryDownloads | None = field(compare=False)

    @classmethod
    def template_names(cls, renderer: Renderer, facts: Facts) -> Mapping[str, object]:
        settings = renderer.loaded.recipe.bazel
        assert settings
        version = facts.get("bazel", {}).get("version") or renderer.value(settings.version, "bazel.version")
        if not re.match(r"\d+\.\d+\.\d+", version):
            raise renderer.loaded.error(
                "bazel.version", f"'{version}' is not a version.", 'Write it as "5.4.1".'
            )
        return {"bazel": Names(version, version=version, **version_parts(version))}

    @classmethod
    def of(cls, spec: Recipe, renderer: Renderer, machine: Machine, options: BuilderOptions) -> Self:
        settings, target, version = spec.bazel, renderer.cell.target, str(renderer.context["bazel"])
        assert settings
        validate(Validator(renderer.loaded), settings)
        if settings.mode:
            require_support(settings.mode, version)
        dependencies = dependencies_of(settings, renderer)
        replaced = {name for name, dependency in dependencies.items() if dependency.is_replaced}
        if target.host.uses_xcode and spec.compiler.macos == "xcode":
            toolchains, compiling = {}, [f"build --macos_minimum_os={rc_word(spec.compiler.minimum_macos)}"]
        else:
            toolchains = {
                "host": host_toolchain(target, spec.compiler),
                "target": target_toolchain(target, spec.compiler),
            }
            compiling = bazelrc.toolchain_settings(version, target)
            replaced.add(TOOLCHAIN_REPOSITORY)
        stubs = [name for name, dependency in dependencies.items() if dependency.is_stub]
        lines = ["# felloe", *bazelrc.felloe_settings(version, target, replaced, stubs, machine), *compiling]
        if settings.bazelrc and (own := renderer.bazelrc(settings.bazelrc, "bazel.bazelrc").strip()):
            lines += ["", f"# {spec.name}", own]
        lines += [f"build {rc_word(flag)}" for flag in settings.flags]
        lines += bazelrc.users_settings(options.bazel_flags)
        return cls(
            target=target,
            build=spec.build,
            toolchains=toolchains,
            bazel=settings,
            bazelrc="\n".join(lines) + "\n",
            dependencies=dependencies,
            version=version,
            options=options,
            downloads=RepositoryDownloads.of(spec, renderer.cell, settings.mirrors, version)
            if settings.downloads
            else None,
        )

    @cached_property
    def request(self) -> BazelRequest:
        return BazelRequest.of(self.bazel, self.target.host, self.options.bazel, self.options.bazel_from)

    def sources(self) -> Mapping[str, tuple[Location, ...]]:
        return {
            f"@{name}": dependency.source for name, dependency in self._contents.items() if dependency.source
        }

    def needs(self) -> list[Need]:
        return [BazelNeed(name=Role.BAZEL, request=self.request)]

    def outside_inputs(self, tree: Path) -> list[Path]:
        named = (
            tree / name
            for dependency in self._contents.values()
            for name in (dependency.path, dependency.build_file)
        )
        rc_text = self._rc_text(tree)
        paths = [*named, *rc_files.imported_files(rc_text, tree), *rc_files.registry_folders(rc_text, tree)]
        return [path for path in paths if not path.resolve().is_relative_to(tree.resolve())]

    def patches(self) -> tuple[Patch, ...]:
        return tuple(patch for dependency in self.dependencies.values() for patch in dependency.patches)

    def targets(self) -> tuple[str, ...]:
        return self.bazel.targets

    def configuration(self, *, with_remote: bool = False) -> str:
        remote = bazelrc.remote_settings(self.options.remote, with_secrets=False) if with_remote else []
        return self.bazelrc + "".join(f"{line}\n" for line in remote)

    def tool_choice(self, pins: Pins) -> ToolChoice:
        return describe(self.request, pins)

    def check_mac(self, mac: Mac) -> list[Finding]:
        # A binary of the user's, or one compiled here with our patches, may not have its release's faults.
        if self.toolchains or self.request.path or self.request.route == "bootstrap":
            return []
        return list(xcode_findings(mac, self.request.version, self.target.platform))

    def mirrors(self) -> list[tuple[str, tuple[str, ...]]]:
        return [(mirror.sha256.lower(), mirror.urls) for mirror in self.bazel.mirrors]

    def lint(self, path: str) -> list[Finding]:
        if not self.bazel.accepts or version_matches(self.bazel.version, self.bazel.accepts):
            return []
        message = f"bazel.version {self.bazel.version} lies outside bazel.accepts ({self.bazel.accepts})."
        return [Finding("bazel-not-accepted", "error", path, message, "Correct one of them.")]

    def policy(self, policy: Policy, workspace: Workspace) -> Policy:
        if not (policy.sandbox and self.target.host.confines_bazel):
            # Its clients reach its server, and that a remote cache, through the machine's own network.
            return replace(policy, sandbox=None, network=True)
        installed, caches = self._installed(workspace), workspace.fetcher.cache.area("bazel")
        unpack_install_base(installed)
        # What the recipe names, and not what the source's own .bazelrc does.
        lines = [
            *rc_files.first_lines(self.bazel.registries, workspace.tree, workspace_rc=False),
            self.bazelrc,
        ]
        text, tree = "\n".join(lines), workspace.folder / "no-tree"
        named = [*rc_files.imported_files(text, tree), *rc_files.registry_folders(text, tree)]
        return replace(
            policy,
            read=(*policy.read, *installed.paths, *named),
            write=(*policy.write, caches / "actions", *install_base_locks(installed)),
            exchanges=(*policy.exchanges, caches / "repositories"),
        )

    def variables(self, workspace: Workspace) -> dict[str, str]:
        env = {}
        if self.toolchains:
            # Bazel would look for a compiler of its own, and on a Mac for Xcode.
            env = {"BAZEL_DO_NOT_DETECT_CPP_TOOLCHAIN": "1", "BAZEL_USE_CPP_ONLY_TOOLCHAIN": "1"}
        if java_home := self._installed(workspace).java_home:
            env["JAVA_HOME"] = str(java_home)
        return env

    def prepare(self, workspace: Workspace) -> None:
        folder, installed, mode = workspace.folder, self._installed(workspace), self._mode(workspace.tree)
        require_support(mode, self.version)
        repositories = folder / "repositories"
        write_repositories(workspace, self.dependencies.values(), installed.executable)
        if self.toolchains:
            write_toolchain_repository(
                repositories / TOOLCHAIN_REPOSITORY,
                self.toolchains,
                self.version,
                workspace,
                lists_every_file=self._may_isolate_actions(workspace.tree),
            )
        lines = [self.bazelrc, *bazelrc.mode_settings(mode, self.version, workspace.tree)]
        launcher.write_launcher(folder, installed, self._first_lines(workspace.tree), "\n".join(lines))
        if has(self.version, Feature.BZLMOD_BY_DEFAULT):
            write_python_repository(
                repositories / PYTHON_REPOSITORY, self.target.python, self.version, mode, workspace
            )
            if mode is Mode.WORKSPACE:
                launcher.write_replacements(
                    folder, {}, {path.name: path for path in sorted(repositories.iterdir())}
                )
        provide_git(workspace)
        self._configure(workspace)

    def without_own_edits(self, tree: Path) -> AbstractContextManager[None]:
        return without_additions(tree)

    def has_downloads(self) -> bool:
        return self.downloads is not None

    def gather_downloads(self, workspace: Workspace, *, for_offline: bool) -> Gathered:
        misses = {
            patch.name: tuple(workspace.apply_patch(patch, workspace.folder / "repositories" / name))
            for name, dependency in self.dependencies.items()
            if dependency.is_replaced
            for patch in dependency.patches
        }
        patches = {
            name: dependency.patches
            for name, dependency in self.dependencies.items()
            if dependency.patches and not dependency.is_replaced
        }
        graph = self._graph(workspace) if self._mode(workspace.tree) is Mode.BZLMOD else None
        # Without targets, a run only resolves the graph.
        targets = (self.bazel.fetch or self.bazel.targets) if self.downloads or patches else ()
        external = ExternalRepositories(Analysis(workspace, self.version, targets, graph), patches)
        pins: Pinned = ()
        with self._explaining(workspace):
            if self.downloads:
                pins = self.downloads.gather(
                    external, self._fetch_settings(workspace), for_offline=for_offline
                )
            elif patches or graph:
                external.patch_offline()
        of_registries = graph.registry_files.record() if graph and self.downloads else ()
        return Gathered(pins, (*snapshots_among(pins), *of_registries), misses | external.misses)

    def content_pins(self, pins: Pins) -> Pinned:
        if not self.downloads:
            return ()
        snapshots = snapshots_among(pins.known(self.downloads.request) or ())
        return (*snapshots, *(pins.known(self.downloads.registry_request) or ()))

    def known_downloads(self, pins: Pins) -> Pinned:
        return self.downloads.known(pins) if self.downloads else ()

    def lock_downloads(self, downloads: Pinned, fetcher: Fetcher) -> None:
        if self.downloads and fetcher.pins.known(self.downloads.request) == downloads:
            fetcher.pins.lock(self.downloads.request, downloads)
            if (files := fetcher.pins.known(self.downloads.registry_request)) is not None:
                fetcher.pins.lock(self.downloads.registry_request, files)

    def linked_sources(self, workspace: Workspace) -> Mapping[str, Path]:
        replaced = {(workspace.folder / "repositories" / name).resolve(): name for name in self.dependencies}
        used = launcher.used_repositories(workspace.folder).items()
        return native_repositories(
            {replaced.get(path.resolve(), plain_name(name)): path for name, path in used}
        )

    def commands(self) -> list[Sequence[str]]:
        return [["bazel", "build", "--", *self.bazel.targets]] if self.bazel.targets else []

    def run(self, workspace: Workspace, build: Callable[[Workspace], Path]) -> Path:
        reporter = workspace.fetcher.reporter
        remote = self.options.remote.answering(reporter)
        self._configure(workspace, remote)
        try:
            with_remote = replace(workspace, policy=replace(workspace.policy, servers=remote.servers))
            with self._explaining(workspace), serving(with_remote) as served:
                return build(served)
        except CommandFailed:
            if not (remote and launcher.last_exit_code(workspace.folder) in _REMOTE_FAILURES):
                raise
        finally:
            self._configure(workspace)  # A failed build's folder is kept, but not the credentials.
        reporter.warn("The remote service failed; building here without it.")
        with self._explaining(workspace), serving(workspace) as served:
            return build(served)

    @property
    def _contents(self) -> dict[str, Repository]:
        return {
            name: dependency.content for name, dependency in self.dependencies.items() if dependency.content
        }

    def _first_lines(self, tree: Path) -> list[str]:
        registries = self.bazel.registries if has(self.version, Feature.BZLMOD_BY_DEFAULT) else ()
        return rc_files.first_lines(registries, tree, workspace_rc=self.bazel.workspace_rc)

    def _rc_text(self, tree: Path) -> str:
        return "\n".join([*self._first_lines(tree), self.bazelrc])

    def _may_isolate_actions(self, tree: Path) -> bool:
        """Whether an action may run where it sees only its declared inputs: on a worker, or in a sandbox."""
        words = [*rc_files.all_words(self._rc_text(tree), tree), *chain(*self.build.commands)]
        named = "\n".join([*words, text_in(tree, "setup.py")])
        return bool(self.options.remote.executor or _ISOLATING.search(named))

    def _mode(self, tree: Path) -> Mode:
        return mode_of(tree, self.version, self.bazel.mode, rc_files.build_options(self._rc_text(tree), tree))

    def _graph(self, workspace: Workspace) -> ModuleGraph:
        request = self.downloads.registry_request if self.downloads else None
        options = rc_files.build_options(self._rc_text(workspace.tree), workspace.tree)
        graph = ModuleGraph(workspace, self.dependencies.values(), request, options)
        own = [PYTHON_REPOSITORY, *([TOOLCHAIN_REPOSITORY] if self.toolchains else [])]
        graph.set_up(own, own_modules(self._installed(workspace).executable))
        return graph

    def _explaining(self, workspace: Workspace) -> AbstractContextManager[None]:
        route = pinned_from(workspace.needs.pins[Role.BAZEL], self.request).route
        return explaining_failures(workspace.folder, self.request.another_route(route))

    def _installed(self, workspace: Workspace) -> InstalledBazel:
        return install(pinned_from(workspace.needs.pins[Role.BAZEL], self.request), workspace.fetcher)

    def _configure(self, workspace: Workspace, remote: Remote | None = None) -> None:
        lines = bazelrc.run_settings(self.version, workspace.folder, workspace.jobs, remote or Remote())
        launcher.write_run_settings(workspace.folder, lines)

    def _fetch_settings(self, workspace: Workspace) -> object:
        """What the recipe has that can change which repositories the workspace declares, and how."""
        variables = re.findall(r"--(?:repo|action)_env[= ](\S+)", self.bazelrc)
        variables += [f"{name}={value}" for name, value in self.build.env.items()]
        patches = {
            name: [digest(patch.content) for patch in dependency.patches]
            for name, dependency in self.dependencies.items()
            if dependency.patches
        }
        settings = [
            [portable(variable, workspace) for variable in variables],
            patches,
            sorted(self._contents),
        ]
        # Bazel's names for repositories differ between the releases that have Bzlmod.
        return [*settings, self.version] if self._mode(workspace.tree) is Mode.BZLMOD else settings
