"""What a recipe can build, and how far each part of that has been proven."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from felloe.recipe.cell import Cell
from felloe.recipe.loader import LoadedRecipe
from felloe.recipe.matrix import every_cell
from felloe.recipe.model import Proof
from felloe.recipe.proofs import OwnRecords, Record, published_records, strongest
from felloe.recipe.rendering import declared_proof
from felloe.store.cache import Cache
from felloe.system.redact import redact
from felloe.targets import COMPILED, CROSS_HOST


@dataclass(frozen=True)
class CoveredCells:
    """The cells of one release and platform that have the same proof. `own` is for this machine's builds."""

    release: str
    selected_by: Mapping[str, str]
    platform: str
    python: Sequence[str]
    proof: str
    note: str
    parameters: Mapping[str, str]
    host: str
    own: bool


@dataclass(frozen=True)
class Coverage:
    """A recipe's cells with their proofs. The fields are the keys of `recipes --json`."""

    name: str
    summary: str
    path: str
    product: str
    parameters: Mapping[str, str]
    cells: Sequence[CoveredCells]

    @property
    def releases(self) -> list[str]:
        return list(dict.fromkeys(cells.release for cells in self.cells))

    def count_by_proof(self) -> Counter[str]:
        """Count the cells at each level. A program is one cell, whichever Python its build uses."""
        return Counter(
            cells.proof
            for cells in self.cells
            for _ in cells.python[: None if self.product == "wheel" else 1]
        )


def coverage_of(loaded: LoadedRecipe, cache: Cache) -> Coverage:
    recipe, own = loaded.recipe, OwnRecords(loaded, cache).read()
    records = [*own, *published_records(loaded)]
    groups: dict[str, tuple[CoveredCells, list[str]]] = {}
    for cell in _cells(loaded, records):
        record = strongest(records, cell, loaded)
        proof = record.proof if record else _declared(loaded, cell)
        covered = CoveredCells(
            release=cell.release.version,
            selected_by=cell.release.selected_by,
            platform=str(cell.platform),
            python=(),
            proof=proof.level,
            note=proof.note,
            parameters=_chosen(loaded, cell, record),
            host=record.host if record else "",
            own=record in own,
        )
        groups.setdefault(repr(covered), (covered, []))[1].append(cell.python)
    cells = [replace(covered, python=[*dict.fromkeys(pythons)]) for covered, pythons in groups.values()]
    cells.sort(key=lambda found: [release.version for release in recipe.releases].index(found.release))
    parameters = {name: parameter.help for name, parameter in recipe.parameters.items()}
    return Coverage(recipe.name, recipe.summary, str(loaded.path), recipe.product, parameters, cells)


def _cells(loaded: LoadedRecipe, records: Sequence[Record]) -> list[Cell]:
    """The recipe's cells, each on its best machine, and those built with other values of its parameters."""
    cells = [cell for cell in every_cell(loaded) if cell.host == cell.platform.builder]
    releases = {release.version: release for release in loaded.recipe.releases}
    platforms = {str(platform): platform for platform in COMPILED}
    for record in records:
        release, platform = releases.get(record.release), platforms.get(record.platform)
        fits = record.parameters and record.parameters.keys() == loaded.recipe.parameters.keys()
        if fits and release and platform and not any(record.is_of(cell, loaded) for cell in cells):
            cells.append(
                Cell(release, record.parameters, record.python, platform, platform.builder or platform)
            )
    return cells


def _chosen(loaded: LoadedRecipe, cell: Cell, record: Record | None) -> dict[str, str]:
    """Return the parameters to show: those that select no release and have more than a dummy value."""
    return {
        name: redact(cell.parameters[name])
        for name, parameter in loaded.recipe.parameters.items()
        if name not in cell.release.selected_by
        and (record or parameter.choices or parameter.default is not None)
    }


def _declared(loaded: LoadedRecipe, cell: Cell) -> Proof:
    """Return what `[[proof]]` says of the native build or, if that has not run, of the cross build."""
    proofs = [declared_proof(loaded, replace(cell, host=host)) for host in (cell.host, CROSS_HOST)]
    return next((proof for proof in proofs if proof.level != "not run"), proofs[0])
