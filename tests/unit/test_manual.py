"""The manual's links lead somewhere, and its commands and flags exist."""

import itertools
import re
import shlex
from collections import Counter

import pytest

from felloe.cli.commands import NAMES, load_command
from felloe.cli.parser import parse
from tests.support.cli import ROOT

MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL, *sorted((ROOT / "tests/projects").glob("*/README.md"))]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """Return the anchors that GitHub gives the page's headings. It numbers those that recur."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def links(page):
    """Yield the file and the anchor of each link that stays in the repository."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"https?://", link):
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def broken_links(page):
    return [
        (path.name, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_to_a_file_and_a_heading(page):
    assert broken_links(page) == []


def test_a_missing_file_and_a_missing_heading_are_both_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# `[a.B]` c\n## Twice\n## Twice\n```\n# comment\n```\n"
        "[1](#ab-c) [2](page.md#twice-1) [3](#comment) [4](gone.md) `[5](code.md)`\n"
    )
    assert broken_links(page) == [("page.md", "comment"), ("gone.md", "")]


def test_each_page_that_the_source_names_exists():
    folders = ("src", "recipes", "patches", "ci", "benchmarks")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*")]
    texts = [path.read_text(encoding="utf-8") for path in files if path.suffix in (".py", ".toml", ".yml")]
    named = {name for text in texts for name in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", text)}
    assert named
    assert {name for name in named if not (ROOT / name).exists()} == set()


def test_the_readme_leads_to_every_page():
    assert set(MANUAL) - {path for path, _ in links(ROOT / "README.md")} == set()


@pytest.mark.parametrize("page", [ROOT / "README.md", *MANUAL], ids=lambda page: str(page.relative_to(ROOT)))
def test_each_command_that_is_shown_parses(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", "")
    shown = re.findall(rf"^(?:\$ |    )?(?:felloe|\./invoke) ((?:{'|'.join(NAMES)}) .*)", text, re.MULTILINE)
    for line in shown:
        name, *words = shlex.split(line, comments=True)
        parse(load_command(name), [*itertools.takewhile(lambda word: word not in ("<", ">", "|"), words)])
