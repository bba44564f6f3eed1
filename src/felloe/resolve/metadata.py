"""What a release requires, where it has no wheel for the target to say so."""

import ast
import re
import tomllib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from felloe.drafting.survey import survey_project
from felloe.execution.executor import Executor
from felloe.execution.logs import CommandFailed
from felloe.host.machine import detect_host
from felloe.net.errors import Unreachable
from felloe.net.pypi import IndexFile
from felloe.pipeline.job import Job
from felloe.system.archives import unpack
from felloe.system.syntax import Script, text_in
from felloe.tools import uv
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import package_files
from felloe.tools.no_network import NoNetwork
from felloe.tools.pythons import native_target, python_spec
from felloe.versions import version_order
from felloe.wheels.metadata import Headers, read_metadata
from felloe.wheels.zip.archive import Archive

_HOOK_SECONDS = 300


def sdist_requirements(sdist: IndexFile, python: str, fetcher: Fetcher) -> list[str]:
    sha256 = sdist.sha256 or fetcher.downloads.fetch(sdist.name, "", [sdist.url], fetcher.index.download).name

    def make(_: Path) -> dict[str, object]:
        archive = fetcher.downloads.fetch(sdist.name, sha256, [sdist.url], fetcher.index.download)
        with fetcher.cache.scratch("metadata") as scratch:
            unpack(archive, tree := scratch / "tree", sdist.name)
            if (static := static_requirements(tree)) is not None:
                return {"requires": static}
            fetcher.reporter.note(
                f"{sdist.name} has no static metadata, so its build backend is run, without a network."
            )
            job = Job.start(scratch.name, detect_host(), fetcher, 1)
            if (answer := _from_backend(tree, python, job)) is not None:
                return {"requires": answer}
            return {"requires": _recorded(tree), "log": str(job.log.path)}

    found = fetcher.store.ensure("metadata", [sha256, python], make)
    if "log" in found.data:
        recorded = ", ".join(found.data["requires"]) or "nothing"
        fetcher.reporter.warn(
            f"The backend of {sdist.name} cannot say what it requires, so what the archive records is taken: "
            f"{recorded}." + (f" See {found.data['log']}" if found.made_now else "")
        )
    return list(found.data["requires"])


def wheel_requirements(wheel: IndexFile, fetcher: Fetcher) -> list[str]:
    """From the index if it serves them, since the wheel may be large."""

    def make(_: Path) -> dict[str, object]:
        try:
            headers = Headers.parse(fetcher.index.read(f"{wheel.url}.metadata"))
        except Unreachable:
            file = fetcher.downloads.fetch(wheel.name, wheel.sha256, [wheel.url], fetcher.index.download)
            with Archive(file) as archive:
                headers = read_metadata(archive)
        return {"requires": _valid(headers.all("Requires-Dist"))}

    return list(fetcher.store.ensure("metadata", [wheel.sha256 or wheel.url], make).data["requires"])


def static_requirements(tree: Path) -> list[str] | None:
    """None if only running the project's code could tell them."""
    headers = Headers.parse(text_in(tree, "PKG-INFO").encode())
    dynamic = {name.lower() for name in headers.all("Dynamic")}
    if version_order(headers.get("Metadata-Version")) >= (2, 2) and "requires-dist" not in dynamic:
        return _valid(headers.all("Requires-Dist"))
    with suppress(tomllib.TOMLDecodeError, KeyError):
        project = tomllib.loads(text_in(tree, "pyproject.toml"))["project"]
        if not {"dependencies", "optional-dependencies"} & {*project.get("dynamic", ())}:
            optional = project.get("optional-dependencies", {}).items()
            lines = (_only_if(it, f'extra == "{name}"') for name, its in optional for it in _valid(its))
            return [*_valid(project.get("dependencies", ())), *lines]
    # What setuptools recorded on the author's machine holds for any, if setup.py spells it out.
    spelled = _spelled_out(text_in(tree, "setup.py"))
    if spelled is None:
        return None
    has_any = spelled or "require" in text_in(tree, "setup.cfg")
    return _recorded(tree) if _egg_info(tree) or not has_any else None


def _spelled_out(script: str) -> list[object] | None:
    """The requirements that setup.py passes to `setup`; None unless all are literals."""
    calls = [
        node
        for node in ast.walk(Script(script).module)
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "setup"
    ]
    if len(calls) != 1:
        return None
    keywords = [
        it for it in calls[0].keywords if it.arg in (None, "pbr", "install_requires", "extras_require")
    ]
    try:
        return [ast.literal_eval(keyword.value) for keyword in keywords]
    except (ValueError, TypeError):
        return None


def _egg_info(tree: Path) -> Path | None:
    return next((it for depth in ("", "*/") for it in sorted(tree.glob(f"{depth}*.egg-info"))), None)


def _recorded(tree: Path) -> list[str]:
    if published := Headers.parse(text_in(tree, "PKG-INFO").encode()).all("Requires-Dist"):
        return _valid(published)
    folder = _egg_info(tree)
    return list(_requires_txt(text_in(tree, folder / "requires.txt"))) if folder else []


def _requires_txt(text: str) -> Iterator[str]:
    """Its sections are `[EXTRA:MARKER]`, either half of which may be left out."""
    conditions: list[str] = []
    for line in map(str.strip, text.splitlines()):
        if section := re.fullmatch(r"\[([^:]*):?(.*)\]", line):
            conditions = [*filter(None, (section[1] and f'extra == "{section[1]}"', section[2]))]
        elif _valid([line]):
            yield from _valid([_only_if(line, *conditions)])


def _only_if(line: str, *conditions: str) -> str:
    requirement = Requirement(line)
    marker, requirement.marker = requirement.marker, None
    joined = " and ".join(f"({it})" for it in (marker, *conditions) if it)
    return f"{requirement} ; {joined}" if joined else str(requirement)


def _valid(lines: Sequence[str]) -> list[str]:
    found = []
    for line in lines:
        with suppress(InvalidRequirement):
            found.append(str(Requirement(line)))
    return found


def _from_backend(tree: Path, python: str, job: Job) -> list[str] | None:
    """None if it fails, as one does that looks for a library."""
    import build as frontend

    fetcher = job.fetcher
    env, target = job.environment(job.work / "env" / "bin"), native_target(python, job.host.platform)
    base = fetcher.conda_install("python", fetcher.conda_pins([python_spec(python)])) / "bin" / "python"
    own_python = uv.create_environment(job.work / "env", base, env, job.log)

    no_network = NoNetwork(job.work / "no-network")
    no_network.write(base)

    def install(requirements: Sequence[str]) -> None:
        uv.install(
            package_files(fetcher.package_pins(requirements, target), fetcher), own_python, env, job.log
        )

    def runner(
        cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        words, variables = [str(no_network.launcher), *cmd], {**env, **(extra_environ or {})}
        Executor(job.log).run(words, env=variables, cwd=tree, timeout=_HOOK_SECONDS)

    try:
        with warnings.catch_warnings(action="ignore"):  # The backend's own, which the frontend repeats.
            builder = frontend.ProjectBuilder(tree, str(own_python), runner)
            install(requirements := survey_project(tree).build_requires)
            if more := builder.get_requires_for_build("wheel"):
                install([*requirements, *more])
            folder = Path(builder.metadata_path(job.work / "metadata"))
    except (frontend.BuildException, frontend.BuildBackendException, CommandFailed) as error:
        job.log.write(str(error))
        return None
    return _valid(Headers.parse((folder / "METADATA").read_bytes()).all("Requires-Dist"))
