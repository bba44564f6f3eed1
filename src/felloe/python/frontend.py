"""The one PEP 517 frontend: it calls a project's backend, under the policy of whoever asks."""

import re
import shutil
import tomllib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from felloe.builders.workspace import Workspace
from felloe.errors import FelloeError
from felloe.execution.logs import CommandFailed
from felloe.system.files import remove, write_atomically
from felloe.system.syntax import text_in

if TYPE_CHECKING:
    from build import ProjectBuilder

BACKEND_FILES = ("setup.py", "pyproject.toml")
_FAILED = "The project's build backend failed."

Settings = dict[str, str | list[str]]
# Runs a command in a workspace, in a folder, with further variables.
Execute = Callable[[Sequence[str], Workspace, Path, Mapping[str, str]], None]


def has_backend(project: Path) -> bool:
    return any((project / name).exists() for name in BACKEND_FILES)


@dataclass(frozen=True)
class Frontend:
    """The hooks of the project in a folder of a workspace. `settings` gives those for a backend's name."""

    project: Path
    workspace: Workspace
    execute: Execute
    settings: Callable[[str], Settings] = lambda backend: {}

    def declared_requirements(self) -> set[str]:
        """Return what pyproject.toml lists for the build. No code of the project runs."""
        with self._backend() as backend:
            return backend.build_system_requires

    def requested_requirements(self) -> set[str]:
        """Ask the backend what else it needs for a wheel."""
        with self._backend() as backend:
            return backend.get_requires_for_build("wheel", self._settings())

    def metadata(self) -> bytes:
        """Return the METADATA file that the wheel would have."""
        with self._backend() as backend:
            folder = backend.metadata_path(self.workspace.folder / "metadata")
        return self._own(Path(folder, "METADATA")).read_bytes()

    def build_wheel(self) -> Path:
        self.workspace.fetcher.reporter.progress(0, 0, "running the build backend")
        with self._backend() as backend:
            return self._own(Path(backend.build("wheel", self.workspace.folder / "wheel", self._settings())))

    def _settings(self) -> Settings:
        table = tomllib.loads(text_in(self.project, "pyproject.toml")).get("build-system", {})
        return self.settings(str(table.get("build-backend", "")))

    def _own(self, path: Path) -> Path:
        """A backend names its result itself, and must not get felloe to read a file of the user's."""
        if not (path.is_file() and path.resolve().is_relative_to(self.workspace.folder.resolve())):
            raise FelloeError(f"The project's build backend says that it made {path.name}, and did not.")
        return path

    def _run_hook(
        self, cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        # pyproject-hooks has a script of its own and a temporary folder for values. A sandbox sees neither.
        python, script, hook, values = cmd
        folder = self.workspace.folder / "hook"
        remove(folder)
        shutil.copytree(values, folder)
        words = [python, shutil.copy(script, str(folder)), hook, str(folder)]
        try:
            self.execute(words, self.workspace, self.project, extra_environ or {})
        except CommandFailed as failure:
            failure.message = re.sub(r"^python exited with \d+\.", _FAILED, failure.message)
            raise
        shutil.copy(self._own(folder / "output.json"), values)

    @contextmanager
    def _backend(self) -> Iterator["ProjectBuilder"]:
        """What goes wrong in the backend becomes an error of felloe's."""
        import build

        # On a Mac's file system, a BUILD file stands where setuptools wants its build folder.
        if (self.project / "build").is_file():
            settings = self.workspace.folder / "home" / ".pydistutils.cfg"
            write_atomically(settings, "[build]\nbuild_base = .felloe-build\n")
        # The backend's warnings would land among felloe's progress lines.
        with warnings.catch_warnings(record=True) as caught:
            try:
                yield build.ProjectBuilder(self.project, str(self.workspace.python), self._run_hook)
            except build.BuildBackendException as error:
                if not isinstance(error.exception, FelloeError | OSError):
                    fix = "List its backend in build.requires."
                    raise FelloeError(f"Cannot package the project: {error}", fix) from None
                raise error.exception from None
            except (build.BuildException, build.BuildSystemTableValidationError) as error:
                fix = "See build.stage and build.artifact."
                raise FelloeError(f"Cannot package the project: {error}", fix) from None
        for warning in caught:
            self.workspace.log.write(f"warning: {warning.message}")
