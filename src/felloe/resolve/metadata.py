"""What a release requires, where it has no wheel for the target to say so."""

import ast
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from felloe.host.machine import Host
from felloe.net.errors import Unreachable
from felloe.net.pypi import IndexFile
from felloe.pipeline.sdist_metadata import BackendFailed, backend_metadata, may_run_backends
from felloe.system.archives import unpack
from felloe.system.syntax import Script, text_in
from felloe.tools.fetcher import Fetcher
from felloe.versions import version_order
from felloe.wheels.metadata import Headers, read_metadata
from felloe.wheels.zip.archive import Archive


class _NotAsked(Exception):
    """Keeps an answer that no backend gave out of the store."""

    def __init__(self, recorded: list[str]) -> None:
        self.recorded = recorded


def sdist_requirements(sdist: IndexFile, python: str, host: Host, fetcher: Fetcher) -> list[str]:
    sha256 = sdist.sha256 or fetcher.downloads.fetch(sdist.name, "", [sdist.url], fetcher.index.download).name

    def make(_: Path) -> dict[str, object]:
        archive = fetcher.downloads.fetch(sdist.name, sha256, [sdist.url], fetcher.index.download)
        with fetcher.cache.scratch("sdist") as scratch:
            unpack(archive, tree := scratch / "tree", sdist.name)
            if (static := static_requirements(tree)) is not None:
                return {"requires": static}
            if not may_run_backends(host, fetcher):
                raise _NotAsked(_recorded(tree))
            fetcher.reporter.note(
                f"{sdist.name} has no static metadata, so its build backend is run, without a network."
            )
            try:
                metadata = backend_metadata(tree, python, host, fetcher)
            except BackendFailed as failure:
                return {"requires": _recorded(tree), "log": str(failure.log)}
            return {"requires": _valid(Headers.parse(metadata).all("Requires-Dist"))}

    try:
        found = fetcher.store.ensure("metadata", [sha256, python, host.sandboxed], make)
    except _NotAsked as unasked:
        fetcher.reporter.warn(
            f"This machine has no sandbox, so the backend of {sdist.name} is not asked what it requires. "
            f"What the archive records is taken: {', '.join(unasked.recorded) or 'nothing'}.",
            "If you trust the package, --no-sandbox asks it.",
        )
        return unasked.recorded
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
