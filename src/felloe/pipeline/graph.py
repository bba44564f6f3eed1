"""The cells of a command, and which of them need the products of others."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name

from felloe.errors import UsageError
from felloe.host.machine import Host
from felloe.pipeline.plan import Plan, make_plan
from felloe.recipe.cell import Cell
from felloe.recipe.loader import LoadedRecipe, load_recipe
from felloe.recipe.lookup import find_recipe
from felloe.recipe.matrix import Request, expand
from felloe.recipe.model import Dependency, Purpose
from felloe.store.entries import digest
from felloe.tools.needs import Product


@dataclass(eq=False)
class Node:
    """A cell, and what it needs each of some others for. One that was not asked for is only depended on."""

    plan: Plan
    is_asked: bool
    edges: dict["Node", set[Purpose]] = field(default_factory=dict)
    # The cells that it has turned out to need as it ran.
    prerequisites: list["Node"] = field(default_factory=list)
    # Wheels that its set of requirements gives it, in the place of those that the indexes have.
    supplied: list[Product] = field(default_factory=list)
    # Whether its wheel is only built, to break a circle of tests. Another cell proves and publishes it.
    is_untested: bool = False

    @property
    def project(self) -> str:
        return self.plan.spec.name if self.is_program else canonicalize_name(self.plan.project)

    @property
    def is_program(self) -> bool:
        return self.plan.spec.product == "program"

    def below(self, *, at_run_time: bool = False) -> dict["Node", None]:
        """All that it needs at any depth, nearest first; or only the wheels that it needs in order to run."""
        found: dict[Node, None] = {}
        pending = [self]
        for node in pending:
            for other, purposes in node.edges.items():
                only_builds = node.is_program or other.is_program or purposes == {"build"}
                if other not in found and not (at_run_time and only_builds):
                    found[other] = None
                    pending.append(other)
        return found

    def untested(self) -> "Node":
        """Return a cell that builds the same wheel, and waits for nothing that only its tests need."""
        edges = {other: {*uses} for other, uses in self.edges.items() if uses != {"test"}}
        return Node(self.plan, is_asked=False, edges=edges, is_untested=True)

    def supplies(self) -> dict["Node", set[Purpose]]:
        """Its edges, and the wheels that those wheels need in order to run."""
        found = {other: set(purposes) for other, purposes in self.edges.items()}
        for other, purposes in self.edges.items():
            for further in other.below(at_run_time=True):
                found.setdefault(further, set()).update("test" if use == "link" else use for use in purposes)
        return found


class Graph:
    """Cells, each after those that it needs. Adding one adds what its recipe depends on."""

    def __init__(self, host: Host, plans: Sequence[Plan] = ()) -> None:
        self.host = host
        self._nodes: dict[str, Node] = {}
        self._untested: dict[Node, Node] = {}
        self._asked = {_identity(plan.loaded, plan.cell): plan for plan in plans}
        for plan in plans:
            self.add(plan)

    def __iter__(self) -> Iterator[Node]:
        ordered: dict[Node, None] = {}

        def visit(nodes: Iterable[Node]) -> None:
            for node in nodes:
                if node not in ordered:
                    visit(node.edges)
                    ordered[node] = None

        visit(self._nodes.values())
        return iter(ordered)

    def add(self, plan: Plan, above: tuple[Plan, ...] = ()) -> Node:
        """`above` is the chain of cells that led here."""
        identity = _identity(plan.loaded, plan.cell)
        if plan.loaded.path in (paths := [other.loaded.path for other in above]):
            chain = " -> ".join(other.spec.name for other in (*above[paths.index(plan.loaded.path) :], plan))
            raise above[-1].loaded.error(
                "depends",
                f"these recipes need each other in a circle: {chain}.",
                "Remove one of those [[depends]].",
            )
        if identity not in self._nodes:
            node = Node(self._asked.get(identity, plan), is_asked=False)
            for dependency in plan.spec.depends:
                purposes = dependency.purposes
                for purpose in (purposes,) if isinstance(purposes, str) else purposes:
                    other = self.add(self._plan_of(dependency, purpose, plan), (*above, plan))
                    node.edges.setdefault(other, set()).add(purpose)
            self._nodes[identity] = node
        self._nodes[identity].is_asked |= not above
        return self._nodes[identity]

    def connect(self, node: Node, other: Node, purpose: Purpose) -> None:
        """Add an edge that no recipe states. Packages may need each other to run, but not to be built."""
        if node is other:
            return
        if node not in other.below():
            node.edges.setdefault(other, set()).add(purpose)
        elif purpose == "test":
            twin = self._untested.setdefault(other, other.untested())
            if node not in twin.below():
                node.edges.setdefault(twin, set()).add(purpose)

    def _plan_of(self, dependency: Dependency, purpose: Purpose, plan: Plan) -> Plan:
        cell = plan.cell
        try:
            loaded = load_recipe(str(find_recipe(dependency.recipe, plan.loaded.path.parent)))
            is_program = loaded.recipe.product == "program"
            if is_program and purpose == "link":
                raise UsageError("it builds a program, which cannot be linked.", 'Write for = "build".')
            shared = {
                name: value for name, value in cell.parameters.items() if name in loaded.recipe.parameters
            }
            request = Request(
                parameters=shared | dependency.parameters,
                release=dependency.release,
                python="" if is_program else cell.python,
                platform=str(cell.host if is_program or purpose == "build" else cell.platform),
            )
            cells = expand(loaded, request, replace(self.host, platform=cell.host)).cells
            if len(cells) > 1:
                raise UsageError(f"this is {len(cells)} cells, not one.", "Give one value for each key.")
        except UsageError as error:
            raise plan.loaded.error("depends", f"{dependency.recipe}: {error.message}", error.fix) from None
        return make_plan(loaded, cells[0], replace(plan.options, bazel=""))


def _identity(loaded: LoadedRecipe, cell: Cell) -> str:
    return digest(
        [str(loaded.path), cell.release.version, dict(cell.parameters), cell.target, cell.for_platform_alone]
    )
