"""What other cells have built for a cell, as needs of its own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from felloe.pipeline.plan import Plan
from felloe.pipeline.step_files import ArtifactFile
from felloe.recipe.cell import Cell
from felloe.recipe.model import Purpose
from felloe.store.lock_file import Pin
from felloe.system.archives import unpack
from felloe.system.files import copy_file
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Need, Pinned, Probes, Product, PythonPackages, Role
from felloe.tools.pythons import native_target
from felloe.wheels.metadata import read_metadata
from felloe.wheels.zip.archive import Archive


@dataclass(frozen=True, kw_only=True)
class ProductFolder(Need):
    """Programs, in the `bin` of one folder, or wheels, unpacked into one."""

    products: tuple[Product, ...]

    def describe(self) -> str:
        return ", ".join(product.project for product in self.products)

    def pin(self, fetcher: Fetcher, earlier: Mapping[Role, Pinned]) -> Pinned:
        return tuple(product.file for product in self.products if product.file)

    def download(self, pins: Pinned, fetcher: Fetcher) -> None:
        """The cells that built them have put them in the cache."""

    def install(self, pins: Pinned, fetcher: Fetcher) -> Path:
        def make(folder: Path) -> None:
            for pin in pins:
                file = fetcher.downloads.fetch(pin.file, pin.sha256, [])
                if pin.file.endswith(".whl"):
                    unpack(file, folder / pin.name, pin.file, strip_top=False)
                else:
                    copy_file(file, folder / "bin" / pin.name)
                    (folder / "bin" / pin.name).chmod(0o755)

        return fetcher.install_tool(self.name, pins, make).path

    def probes(self, fetcher: Fetcher) -> Probes:
        return {}


def product_of(
    plan: Plan, purposes: Iterable[Purpose], proven: ArtifactFile | None, fetcher: Fetcher
) -> Product:
    """A cell's product, whose file is then among the downloads, where any need finds its files."""
    spec, is_program = plan.spec, plan.spec.product == "program"
    name = spec.name if is_program else canonicalize_name(plan.project)
    product = Product(name, is_program, frozenset(purposes), () if is_program else spec.test.requires)
    if not proven:
        return product
    if not fetcher.downloads.holds(proven.sha256):
        fetcher.downloads.add(proven.path)
    version, requires = plan.cell.release.version, []
    if not is_program:
        version, requires = proven.path.name.split("-")[1], _requirements_of(proven.path, plan.cell)
    pin = Pin(name, version, file=proven.path.name, sha256=proven.sha256)
    return replace(product, requires=tuple(requires), file=pin)


def _requirements_of(wheel: Path, cell: Cell) -> list[str]:
    markers = cell.platform.markers(cell.python)
    with Archive(wheel) as archive:
        found = [Requirement(line) for line in read_metadata(archive).all("Requires-Dist")]
    return [str(wanted) for wanted in found if not wanted.marker or wanted.marker.evaluate(markers)]


def with_products(needs: Sequence[Need], products: Sequence[Product], cell: Cell) -> list[Need]:
    """The needs, with wheels among the packages of the build and the tests, and two more of their own."""

    def used(*purposes: Purpose, programs: bool = False) -> tuple[Product, ...]:
        of_kind = (product for product in products if product.is_program == programs)
        return tuple(product for product in of_kind if product.purposes & {*purposes})

    found = {need.name: need for need in needs}
    if used("build") and Role.BUILD_PACKAGES not in found:
        target = native_target(cell.python, cell.host)
        found[Role.BUILD_PACKAGES] = PythonPackages(name=Role.BUILD_PACKAGES, requirements=(), target=target)
    for role, wheels in ((Role.BUILD_PACKAGES, used("build")), (Role.TEST_PACKAGES, used("link", "test"))):
        if isinstance(need := found.get(role), PythonPackages):
            found[role] = replace(need, products=wheels)
    for role, files in ((Role.PROGRAMS, used("build", "test", programs=True)), (Role.LINKED, used("link"))):
        if files:
            found[role] = ProductFolder(name=role, uses=("build", "test"), products=files)
    return list(found.values())
