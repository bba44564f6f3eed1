"""The cells that join a graph while it runs: requirements without a wheel, and programs without a binary."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from felloe.drafting.draft import draft_sdist
from felloe.drafting.purity import outline_of
from felloe.errors import FelloeError
from felloe.host.machine import Host
from felloe.pipeline.graph import Graph, Node
from felloe.pipeline.plan import Plan, make_plan
from felloe.pipeline.step_files import ArtifactFile
from felloe.recipe.loader import LoadedRecipe, load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.store.lock_file import Pin
from felloe.targets import host_platform
from felloe.tools.fetcher import Fetcher
from felloe.tools.unbuilt import Wanted, WantedProgram, WantedWheel


class Prerequisites:
    """Gives each wanted thing one cell, and tells the fetcher what those have built."""

    def __init__(self, host: Host, fetcher: Fetcher) -> None:
        self._host, self._fetcher = host, fetcher
        self._nodes: dict[Wanted, Node] = {}

    def add(self, wanted: Wanted, needed_by: Node | None) -> tuple[Node, list[Node]]:
        """Return its cell, and the cells that are new: that one, after those that its recipe depends on."""
        new: list[Node] = []
        if wanted not in self._nodes:
            plan = self._program(wanted) if isinstance(wanted, WantedProgram) else self._wheel(wanted)
            graph = Graph(self._host)
            self._nodes[wanted] = graph.add(plan)
            self._nodes[wanted].is_asked = False
            new = list(graph)
        node = self._nodes[wanted]
        if needed_by:
            if circle := _way_between(node, needed_by):
                names = " -> ".join(member.project for member in (needed_by, *circle))
                raise FelloeError(
                    f"These packages have no wheels, and need each other in a circle to be built: {names}.",
                    "Put a wheel of one of them where pip's find-links looks.",
                )
            needed_by.prerequisites.append(node)
        return node, new

    def record(self, node: Node, product: ArtifactFile | None) -> None:
        """Make a finished cell's file known to the work that waits for it."""
        for wanted in (wanted for wanted, own in self._nodes.items() if own is node):
            pin = None
            if product:
                self._fetcher.downloads.add(product.path)
                name = node.project if node.is_program else product.path.name
                pin = Pin(node.project, node.plan.cell.release.version, file=name, sha256=product.sha256)
            self._fetcher.built[wanted] = pin

    def _program(self, wanted: WantedProgram) -> Plan:
        return self._plan(load_recipe(wanted.recipe), Request(release=wanted.release), self._host)

    def _wheel(self, wanted: WantedWheel) -> Plan:
        loaded = sdist_recipe(wanted.sdist, wanted.python, self._fetcher)
        # Its tests never run, and what they need may need it in turn.
        recipe = structs.replace(loaded.recipe, test=structs.replace(loaded.recipe.test, requires=()))
        host = (
            replace(self._host, platform=wanted.platform)
            if wanted.platform == host_platform()
            else self._host
        )
        request = Request(python=wanted.python, platform=str(wanted.platform))
        plan = self._plan(replace(loaded, recipe=recipe), request, host)
        is_pure = outline_of(self._fetcher.package_file(wanted.sdist), "", self._fetcher).is_pure
        return make_plan(plan.loaded, replace(plan.cell, pure=True)) if is_pure else plan

    @staticmethod
    def _plan(loaded: LoadedRecipe, request: Request, host: Host) -> Plan:
        return make_plan(loaded, expand(loaded, request, host).cells[0])


def sdist_recipe(sdist: Pin, python: str, fetcher: Fetcher) -> LoadedRecipe:
    """Return the recipe that `new` would write for an sdist, which is known to fit this Python."""

    def make(folder: Path) -> None:
        sha256 = fetcher.package_file(sdist).name
        draft_sdist(sdist.name, sdist.version, sha256, folder / sdist.name, fetcher, pythons=[python])

    folder = fetcher.store.ensure("draft", [sdist.name, sdist.version, sdist.sha256, python], make).path
    return load_recipe(str(folder / sdist.name))


def _way_between(start: Node, goal: Node) -> Sequence[Node]:
    """The chain of prerequisites from one cell to another, with both; empty if there is none."""
    if start is goal:
        return [start]
    for prerequisite in start.prerequisites:
        if way := _way_between(prerequisite, goal):
            return [start, *way]
    return []
