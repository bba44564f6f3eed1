"""What other cells have built for a cell, as needs of its own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from felloe.pipeline.artifact import ArtifactFile
from felloe.pipeline.plan import Plan
from felloe.recipe.cell import Cell
from felloe.recipe.model import Purpose
from felloe.store.lock_file import Pin
from felloe.system.archives import unpack
from felloe.system.files import copy_file
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Need, Pinned, Probes, PythonPackages, Use
from felloe.tools.pythons import native_target


@dataclass(frozen=True)
class Product:
    """Another cell's wheel or program, and what it is for. A command that builds nothing has no `file`."""

    project: str
    is_program: bool
    purposes: frozenset[Purpose]
    # What its recipe says that it requires, which `fetch` can gather, and what the wheel turned out to.
    stated: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    file: Pin | None = None


@dataclass(frozen=True, kw_only=True)
class PackagesWithProducts(PythonPackages):
    """Packages from the index, and built wheels that take the place of the index's own."""

    products: tuple[Product, ...]

    def pin(self, fetcher: Fetcher, earlier: Mapping[str, Pinned]) -> Pinned:
        built = {product.project for product in self.products}
        joining = [f"{pin.name}=={pin.version}" for pin in earlier.get(self.beside, ())]
        wanted = [*joining, *self.requirements, *(line for it in self.products for line in it.stated)]

        def pins_of(lines: Sequence[str]) -> Pinned:
            rest = [line for line in lines if _name(line) not in built]
            without = " ".join(sorted({*built, *self.without.split()}))
            return fetcher.package_pins(rest, self.target, without=without)

        pins = pins_of(wanted)
        present = built | {canonicalize_name(pin.name) for pin in pins}
        if unmet := [line for it in self.products for line in it.requires if _name(line) not in present]:
            pins = pins_of([*wanted, *unmet])
        return (*pins, *_files(self.products))


@dataclass(frozen=True, kw_only=True)
class ProductFolder(Need):
    """Programs, in the `bin` of one folder, or wheels, unpacked into one."""

    products: tuple[Product, ...]

    def describe(self) -> str:
        return ", ".join(product.project for product in self.products)

    def pin(self, fetcher: Fetcher, earlier: Mapping[str, Pinned]) -> Pinned:
        return _files(self.products)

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

        return fetcher.store.ensure(self.name, pins, make).path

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
    from felloe.wheels.metadata import read_metadata
    from felloe.wheels.zip.archive import Archive

    markers = cell.platform.markers(cell.python)
    with Archive(wheel) as archive:
        found = [Requirement(line) for line in read_metadata(archive).all("Requires-Dist")]
    return [str(it) for it in found if not it.marker or it.marker.evaluate(markers)]


def with_products(needs: Sequence[Need], products: Sequence[Product], cell: Cell) -> list[Need]:
    """The needs, with wheels among the packages of the build and the tests, and two more of their own."""

    def used(*purposes: Purpose, programs: bool = False) -> tuple[Product, ...]:
        return tuple(it for it in products if it.is_program == programs and it.purposes & {*purposes})

    found = {need.name: need for need in needs}
    for name, wheels in (("build-packages", used("build")), ("test-packages", used("link", "test"))):
        if wheels and name == "build-packages" and name not in found:
            target = native_target(cell.python, cell.host)
            found[name] = PythonPackages(name=name, requirements=(), target=target)
        if wheels and name in found:
            own = {field.name: getattr(found[name], field.name) for field in fields(PythonPackages)}
            found[name] = PackagesWithProducts(**own, products=wheels)
    both: tuple[Use, ...] = ("build", "test")
    for name, own_products in (("programs", used("build", "test", programs=True)), ("linked", used("link"))):
        if own_products:
            found[name] = ProductFolder(name=name, uses=both, products=own_products)
    return list(found.values())


def _files(products: Sequence[Product]) -> Pinned:
    return tuple(product.file for product in products if product.file)


def _name(line: str) -> str:
    return canonicalize_name(Requirement(line).name)
