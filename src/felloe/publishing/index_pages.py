"""The pages of an index: rendering them, and reading back those that felloe wrote."""

import hashlib
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from html.parser import HTMLParser
from itertools import groupby
from typing import NamedTuple
from urllib.parse import unquote

import jinja2

from felloe.net.pypi import IndexFile
from felloe.pipeline.manifest import MANIFEST_SUFFIX, SBOM_SUFFIX
from felloe.publishing.listed_wheels import PROOFS, ListedWheel

_SIGNATURE = b'<meta name="generator" content="felloe index">'
# Narrow, since what a link names becomes a path on this machine.
_PROJECT_LINK = re.compile(r"([a-z0-9-]+)/")
_WHEEL_LINK = re.compile(r"\.\./\.\./(\w(?:[\w.-]|%2B|%21)*\.whl)#sha256=([0-9a-f]{64})", re.ASCII)


class WheelLink(NamedTuple):
    """A wheel that a project's page links to. `address` is relative to the site."""

    name: str
    address: str
    sha256: str


class WrittenPage(HTMLParser):
    """The projects and wheels that a page of felloe's links to."""

    def __init__(self, content: bytes) -> None:
        super().__init__()
        self.projects: list[str] = []
        self.wheels: list[WheelLink] = []
        self.feed(content.decode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        target = dict(attrs).get("href") or ""
        if project := _PROJECT_LINK.fullmatch(target):
            self.projects.append(project[1])
        elif wheel := _WHEEL_LINK.fullmatch(target):
            self.wheels.append(WheelLink(unquote(wheel[1]), wheel[1], wheel[2]))


def read_page(content: bytes) -> WrittenPage | None:
    """Return the page's links, or None if felloe did not write it."""
    return WrittenPage(content) if _SIGNATURE in content else None


def install_lines(wheel: ListedWheel, index: str) -> dict[str, tuple[str, str, str]]:
    """Return each installer's command in three parts: before the index's address, that, and after it.

    The usual index stays, for the dependencies. It may have a newer release, hence the version, or a source
    archive that would not compile, hence --only-binary.
    """
    wanted = f"--only-binary {wheel.project} {shlex.quote(f'{wheel.project}=={wheel.version}')}"
    starts = {"pip": "pip install --extra-index-url", "uv": "uv pip install --index"}
    return {tool: (start, shlex.quote(index), wanted) for tool, start in starts.items()}


def by_project(wheels: Sequence[ListedWheel]) -> dict[str, list[list[ListedWheel]]]:
    """Group the wheels by project and then by version, the newest first."""
    ordered = sorted(
        sorted(wheels, key=lambda wheel: wheel.order), key=lambda wheel: wheel.version, reverse=True
    )
    return {
        project: [list(release) for _, release in groupby(own, lambda wheel: wheel.version)]
        for project, own in groupby(
            sorted(ordered, key=lambda wheel: wheel.project), lambda wheel: wheel.project
        )
    }


def render_index(
    wheels: Sequence[ListedWheel], site: str, upstream: Mapping[str, Sequence[IndexFile]]
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file of the index, each before the page that names it."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("felloe.publishing", "pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["sha256"] = lambda content: hashlib.sha256(bytes(content)).hexdigest()

    def page(template: str, **values: object) -> bytes:
        return templates.get_template(f"{template}.html.j2").render(values).encode(errors="replace")

    projects = by_project(wheels)
    for wheel in wheels:
        yield f"{wheel.path.name}.metadata", bytes(wheel.metadata)
    for project, releases in projects.items():
        own = [wheel for release in releases for wheel in release]
        yield (
            f"simple/{project}/index.html",
            page("simple", title=project, projects=(), wheels=own, upstream=upstream.get(project, ())),
        )
    yield "simple/index.html", page("simple", title="Projects", projects=projects, wheels=(), upstream=())
    yield (
        "index.html",
        page(
            "home",
            projects=projects,
            count=len(wheels),
            site=site,
            install_lines=install_lines,
            proofs={
                level: text
                for level, text in PROOFS.items()
                if any(wheel.verified == level for wheel in wheels)
            },
            suffixes={"manifest": MANIFEST_SUFFIX, "sbom": SBOM_SUFFIX},
        ),
    )
