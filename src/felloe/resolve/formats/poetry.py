"""Poetry's files. A lock of Poetry 2 has each package's marker; for all else, Poetry itself is asked."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from felloe.errors import FelloeError, MissingError, UsageError
from felloe.execution.executor import Executor, network_variables
from felloe.execution.logs import CommandFailed
from felloe.net.indexes import IndexOptions, http_timeout
from felloe.resolve.formats.overlay import Overlay
from felloe.resolve.formats.pip import MAX_FILE_BYTES
from felloe.resolve.formats.tables import table_beside
from felloe.resolve.formats.uv import bearing_on_requirements
from felloe.resolve.metadata import Inspector
from felloe.resolve.packages import USUAL_INDEX, Direct, LockedPackage, direct_at, folder_at
from felloe.resolve.requirements import ProjectFile, RequirementSet, Selection, Table
from felloe.system.formats import read_text
from felloe.system.redact import redact
from felloe.tools.fetcher import Fetcher
from felloe.tools.pythons import python_spec
from felloe.tools.uv_request import ResolveRequest

# The script calls Poetry's own classes, which any minor release may change.
_SPECS = ("poetry 2.5.*", python_spec("3.13"))
_SCRIPT = Path(__file__).with_name("poetry_script.py")
_MAIN = "main"


class PoetryFile(ProjectFile):
    """A poetry.lock of any age, with the pyproject.toml beside it."""

    def __init__(self, path: Path, selection: Selection, lock: Table, project: Table) -> None:
        super().__init__(path, selection)
        self._lock, self._project = lock, project
        self._settings = project.get("tool", {}).get("poetry", {})
        extras = [*lock.get("extras", ()), *self._settings.get("extras", ())]
        extras += project.get("project", {}).get("optional-dependencies", ())
        groups = {canonicalize_name(name): group for name, group in self._settings.get("group", {}).items()}
        names = [*groups, *project.get("dependency-groups", ())]
        names += ["dev"] if "dev-dependencies" in self._settings else []
        if not project:
            names += [name for package in lock.get("package", ()) for name in _groups_of(package)]
        every = {canonicalize_name(name) for name in names}
        selection.require_known([*extras, *every, _MAIN], path)
        default = (
            () if selection.no_dev else (name for name in every if not groups.get(name, {}).get("optional"))
        )
        self._extras, self._groups = (
            selection.among(extras),
            sorted({_MAIN, *default, *selection.among(every)}),
        )

    def take_settings(self, requirements: RequirementSet) -> None:
        """Follow the project's sources, for what builds need, and its settings for the installer."""
        by_priority: dict[str, list[str]] = {"primary": [], "explicit": []}
        sources = sorted(
            self._settings.get("source", ()), key=lambda source: source.get("priority") == "supplemental"
        )
        for source in sources:
            if "url" in source:
                priority = "explicit" if source.get("priority") == "explicit" else "primary"
                by_priority[priority].append(f"{source['name']}={source['url']}")
        locked = (package.get("source", {}) for package in self._lock.get("package", ()))
        tied = [
            f"{source['reference']}={source['url']}" for source in locked if source.get("type") == "legacy"
        ]
        explicit = tuple(dict.fromkeys([*by_priority["explicit"], *tied]))
        requirements.add_indexes(IndexOptions(extra=tuple(by_priority["primary"]), explicit=explicit))
        installer = table_beside(self.path, "poetry.toml").get("installer", {})
        for key, value in (("no-binary", False), ("only-binary", True)):
            names = installer.get(key) or []
            requirements.binary.take(
                ":all:" if names is True else names if isinstance(names, str) else ",".join(names), value
            )
        for name, settings in installer.get("build-config-settings", {}).items():
            requirements.building.config_settings[canonicalize_name(name)] = dict(settings)
        for name, limits in self._settings.get("build-constraints", {}).items():
            lines = [line for tool, limit in limits.items() for line in _as_requirements(tool, limit)]
            requirements.building.requires.setdefault(canonicalize_name(name), []).extend(lines)

    def identity(self) -> object:
        return [self._lock, bearing_on_requirements(self._project), self._extras, self._groups]

    def python_range(self) -> str:
        declared = self._settings.get("dependencies", {}).get("python")
        declared = declared or self._project.get("project", {}).get("requires-python", "*")
        return str(self._lock["metadata"].get("python-versions", "*") if self.is_lock else declared)

    def admits(self, python: str) -> bool:
        from poetry.core.constraints.version import Version, parse_constraint

        return parse_constraint(self.python_range()).allows(Version.parse(python))

    def packages(self, inspector: Inspector, hints: ResolveRequest) -> list[LockedPackage]:
        packages = self._lock.get("package", [])
        if self.is_lock and all("groups" in package for package in packages):
            chosen = [package for package in packages if self._is_installed(package, inspector)]
        elif self._project:
            chosen = self._ask_poetry(inspector)
        else:
            chosen = self._without_project(packages)
        old_files = self._lock.get("metadata", {}).get("files", {})
        files: Table = {canonicalize_name(name): own for name, own in old_files.items()}
        return [self._locked(package, files) for package in chosen]

    def _is_installed(self, package: Table, inspector: Inspector) -> bool:
        from poetry.core.version.markers import parse_marker

        # Poetry holds `extra` against all the chosen extras at once, where pip tries each.
        environment = {**inspector.target.markers, "extra": set(self._extras)}
        markers = package.get("markers", "*")
        return any(
            parse_marker(markers.get(group, "*") if isinstance(markers, dict) else markers).validate(
                environment
            )
            for group in package["groups"]
            if canonicalize_name(group) in self._groups
        )

    def _without_project(self, packages: list[Table]) -> list[Table]:
        """Return all of an old lock, if nothing in it can depend on the project's own requirements."""
        edges = [edge for package in packages for edge in package.get("dependencies", {}).values()]
        is_conditional = any(
            not isinstance(edge, str) and (isinstance(edge, list) or "markers" in edge) for edge in edges
        )
        names = {canonicalize_name(package["name"]) for package in packages}
        is_optional = any(package.get("optional") for package in packages)
        if is_conditional or is_optional or len(names) < len(packages) or self.selection.no_dev:
            raise UsageError(
                f"{self.path} is of Poetry 1, and cannot say by itself which of its packages are needed.",
                "Put its pyproject.toml beside it, or write it again with Poetry 2: poetry lock",
            )
        return packages

    def _ask_poetry(self, inspector: Inspector) -> list[Table]:
        """Return what `poetry install` would install. Whatever Poetry would build is asked in the sandbox."""
        fetcher, folder = inspector.fetcher, self.path.parent.resolve()
        python = supplied_poetry(fetcher)
        project, lock = (
            (folder / "pyproject.toml", self.path) if self.is_lock else (self.path, folder / "poetry.lock")
        )
        files = {folder / "pyproject.toml": read_text(project, MAX_FILE_BYTES)}
        if self._lock:
            files[folder / "poetry.lock"] = read_text(lock, MAX_FILE_BYTES)
        question: dict[str, Any] = {
            "markers": {name: value for name, value in inspector.target.markers.items() if name != "extra"},
            "extras": self._extras,
            "groups": self._groups,
            "resolve": not self.is_lock,
            "usual": "" if self.is_lock else fetcher.index.settings.usual,
            "metadata": {},
        }
        with fetcher.cache.scratch("poetry") as scratch:
            overlay = Overlay(scratch.resolve() / "tree")
            overlay.write(files)
            while True:
                answer = self._run_script(python, question, overlay.path_of(folder), scratch, inspector)
                if "packages" in answer:
                    return list(json.loads(overlay.real(json.dumps(answer["packages"]))))
                if answer["key"] in question["metadata"]:
                    raise FelloeError(f"Poetry does not take the metadata of {answer['key']}.")
                question["metadata"][answer["key"]] = vars(
                    inspector.of_folder(Path(answer["tree"]).resolve())
                )

    def _run_script(
        self, python: Path, question: Table, folder: Path, scratch: Path, inspector: Inspector
    ) -> Table:
        (scratch / "question.json").write_text(json.dumps(question))
        passed_on = ("HOME", "XDG_CONFIG_HOME", "SSH_AUTH_SOCK", "REQUESTS_CA_BUNDLE", "POETRY_")
        env = {name: value for name, value in os.environ.items() if name.startswith(passed_on)}
        env |= network_variables() | {
            "POETRY_CACHE_DIR": str(scratch / "cache"),
            "POETRY_KEYRING_ENABLED": "false",
            "POETRY_REQUESTS_TIMEOUT": str(max(1, round(http_timeout()))),
            "PATH": str(python.parent),
        }
        if "SSL_CERT_FILE" in env:
            env.setdefault("REQUESTS_CA_BUNDLE", env["SSL_CERT_FILE"])
        inspector.fetcher.reporter.progress(0, 0, f"asking Poetry about {self.path}")
        try:
            Executor().run([python, "-I", "-B", _SCRIPT, scratch], env=env, cwd=folder)
        except CommandFailed as failure:
            raise FelloeError("\n".join([f"Poetry failed on {self.path}:", *failure.tail[-8:]])) from None
        answer: Table = json.loads((scratch / "answer.json").read_text())
        if "error" in answer:
            reason = Overlay(scratch.resolve() / "tree").real(answer["error"])
            kind = MissingError if answer["is_network"] else UsageError
            raise kind(
                redact(f"Poetry cannot install from {self.path}:\n{reason}"),
                "See `poetry install --dry-run`.",
            )
        return answer

    def _locked(self, package: Table, old_files: Table) -> LockedPackage:
        name, source = canonicalize_name(package["name"]), package.get("source", {})
        kind, url = source.get("type", "legacy"), source.get("url", "")
        listed = package.get("files") or old_files.get(name, ())
        hashes, subdirectory = (
            frozenset(file["hash"].lower() for file in listed),
            source.get("subdirectory") or "",
        )
        direct = None
        if kind == "git":
            commit = source.get("resolved_reference") or ""
            direct = Direct(
                "git", direct_at(f"git+{url}", name).url, source.get("reference") or "", commit, subdirectory
            )
        elif kind == "directory":
            direct = folder_at(self.path.parent / url, self.path.parent)
        elif kind != "legacy":
            address = url if kind == "url" else (self.path.parent / url).resolve().as_uri()
            direct = Direct("archive", address, subdirectory=subdirectory, hashes=hashes)
        return LockedPackage(
            project=name,
            version=package["version"],
            origin=f"{self.path}, package {name}",
            index="" if direct else url or USUAL_INDEX,
            hashes=hashes,
            direct=direct,
            dependencies=tuple(map(canonicalize_name, package.get("dependencies", ()))),
        )


class PoetryProject(PoetryFile):
    """A pyproject.toml of Poetry's. As for `poetry lock`, it keeps to the poetry.lock beside it."""

    is_lock = False


def supplied_poetry(fetcher: Fetcher) -> Path:
    """Install conda-forge's Poetry, and return its Python. It only reads files, and so is in no lock file."""
    tools = Fetcher(fetcher.cache, fetcher.reporter, fetcher.pins.apart())
    return tools.conda_install("poetry", tools.conda_pins(_SPECS)) / "bin" / "python"


def _groups_of(package: Table) -> Iterable[str]:
    return list(package.get("groups") or [package.get("category", _MAIN)])


def _as_requirements(name: str, limits: Any) -> list[str]:
    from poetry.core.factory import Factory

    each = limits if isinstance(limits, list) else [limits]
    return [Factory.create_dependency(name, limit).to_pep_508() for limit in each]
