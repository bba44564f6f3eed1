"""Runs a recipe's commands, and then has the project's own backend make the wheel."""

import glob
import os
import shutil
import tomllib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from felloe.builders.base import Builder
from felloe.builders.workspace import Workspace
from felloe.errors import FelloeError
from felloe.execution.logs import CommandFailed
from felloe.findings import Finding
from felloe.python.packing import Project, pack_tree
from felloe.python.python_config import configure_python
from felloe.recipe.cell import BuildTarget
from felloe.recipe.model import Build, Recipe
from felloe.recipe.rendering import Renderer
from felloe.system.files import copy_file, remove
from felloe.system.syntax import text_in
from felloe.tools import pythons

if TYPE_CHECKING:
    from build import ProjectBuilder

BACKEND_FILES = ("setup.py", "pyproject.toml")

Settings = dict[str, str | list[str]]


@dataclass(frozen=True, kw_only=True)
class Pep517Builder(Builder):
    """What Bazel's builder and the plain one share. A cross build has felloe's compiler unless it sets CC."""

    NAME = "backend"
    build: Build
    target: BuildTarget
    minimum_macos: str
    # Only where a staged tree may have to be packed without a backend.
    project: Project | None

    @staticmethod
    def common_fields(spec: Recipe, renderer: Renderer) -> dict[str, Any]:
        cell = renderer.cell
        may_pack = spec.build.stage and not set(BACKEND_FILES) & set(spec.build.stage)
        return {
            "build": spec.build,
            "target": cell.target,
            "minimum_macos": spec.compiler.minimum_macos if cell.platform.os == "macos" else "",
            "project": Project(spec.project or spec.name, cell.release.version) if may_pack else None,
        }

    def lint(self, path: str) -> Iterator[Finding]:
        if not (self.build.artifact or self.build.requires or self.project):
            message = "build.requires is empty, so no backend is there to make the wheel."
            yield Finding("no-backend", "error", path, message, 'List it, as in requires = ["setuptools"].')

    def variables(self, workspace: Workspace) -> dict[str, str]:
        target, env = self.target, {}
        if target.cross or target.platform.os == "macos":
            env["_PYTHON_HOST_PLATFORM"] = self._platform_name
        if target.platform.os == "macos":
            env["MACOSX_DEPLOYMENT_TARGET"] = self.minimum_macos
        if target.cross:
            env["SETUPTOOLS_EXT_SUFFIX"] = pythons.extension_suffix(target.python, target.platform)
        env |= self.toolchain_variables(workspace)
        if target.host.os == "macos" and "DEVELOPER_DIR" in os.environ:
            env["DEVELOPER_DIR"] = os.environ["DEVELOPER_DIR"]
        return {**env, **self.build.env}

    def toolchain_variables(self, workspace: Workspace) -> dict[str, str]:
        return workspace.drivers.variables() if self._has_drivers else {}

    def prepare(self, workspace: Workspace) -> None:
        if self._has_drivers:
            self.toolchains["target"].write(workspace.drivers.root, workspace.needs, workspace.fetcher)
            workspace.drivers.write(self.toolchains["target"], workspace.base_python)
        if self.target.cross:
            configure_python(workspace)

    def commands(self) -> list[Sequence[str]]:
        return [*self.build.commands]

    def run(self, workspace: Workspace) -> Path:
        for command in self.commands():
            self.execute(command, workspace)
        if self.build.artifact:
            return self._made_artifact(workspace.tree)
        folder = self._staged(workspace) if self.build.stage else workspace.tree
        if self.project and not any((folder / name).exists() for name in BACKEND_FILES):
            return pack_tree(folder, self.project, self.target.python, self._platform_name, workspace)
        with self.backend(workspace, folder) as (backend, settings):
            return Path(backend.build("wheel", workspace.folder / "wheel", settings))

    def execute(
        self, words: Sequence[str], workspace: Workspace, cwd: Path | None = None, env: Mapping[str, str] = {}
    ) -> None:
        workspace.run(words, online=False, cwd=cwd, env=env)

    def config_settings(self, backend: str, workspace: Workspace) -> Settings:
        """For the backend of this module's name."""
        return {key: it if isinstance(it, str) else [*it] for key, it in self.build.config_settings.items()}

    @property
    def _has_drivers(self) -> bool:
        return self.target.cross and "CC" not in self.build.env

    @property
    def _platform_name(self) -> str:
        """As sysconfig.get_platform gives it."""
        platform = self.target.platform
        return f"macosx-{self.minimum_macos}-{platform.arch}" if platform.os == "macos" else str(platform)

    def _made_artifact(self, tree: Path) -> Path:
        found = glob.glob(self.build.artifact, root_dir=tree)
        if len(found) != 1:
            raise FelloeError(
                f"{len(found)} files match {self.build.artifact}, not one.", "Correct build.artifact."
            )
        return tree / found[0]

    def _staged(self, workspace: Workspace) -> Path:
        stage = workspace.folder / "stage"
        remove(stage)
        for name, original in self.build.stage.items():
            source = workspace.tree / original
            if source.is_dir():
                shutil.copytree(source, stage / name, copy_function=copy_file, dirs_exist_ok=True)
            elif source.is_file():
                copy_file(source, stage / name)
            else:
                raise FelloeError(
                    f"The build made no {original}.", "Correct build.stage, or the Bazel targets."
                )
        return stage

    @contextmanager
    def backend(self, workspace: Workspace, project: Path) -> Iterator[tuple["ProjectBuilder", Settings]]:
        """The project's backend and its settings. What goes wrong in it becomes an error of felloe's."""
        import build as frontend

        def runner(
            cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
        ) -> None:
            try:
                self.execute(cmd, workspace, Path(cwd or project), extra_environ or {})
            except CommandFailed as failure:
                if failure.fix:
                    raise
                raise CommandFailed("The project's build backend failed.", failure.tail) from None

        # On a Mac's file system, a BUILD file stands where setuptools wants its build folder.
        if (project / "build").is_file():
            (workspace.folder / "home" / ".pydistutils.cfg").write_text(
                "[build]\nbuild_base = .felloe-build\n"
            )
        # The backend's warnings would land among felloe's progress lines.
        with warnings.catch_warnings(record=True) as caught:
            try:
                builder = frontend.ProjectBuilder(project, str(workspace.python), runner)
                yield builder, self.config_settings(_backend_name(project), workspace)
            except frontend.BuildBackendException as error:
                if isinstance(error.exception, FelloeError | OSError):
                    raise error.exception from None
                raise FelloeError(
                    f"Cannot package the project: {error}", "List its backend in build.requires."
                ) from None
            except (frontend.BuildException, frontend.BuildSystemTableValidationError) as error:
                raise FelloeError(
                    f"Cannot package the project: {error}", "See build.stage and build.artifact."
                ) from None
        for warning in caught:
            workspace.log.write(f"warning: {warning.message}")


def _backend_name(project: Path) -> str:
    """Of a project whose pyproject.toml has been found sound."""
    table = tomllib.loads(text_in(project, "pyproject.toml")).get("build-system", {})
    return str(table.get("build-backend", ""))
