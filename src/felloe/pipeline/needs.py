"""The one list of what a cell needs, and a plan with all of that pinned."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from felloe.pipeline.plan import Plan
from felloe.pipeline.products import with_products
from felloe.pipeline.proof import level_of
from felloe.tools import cctools, pythons
from felloe.tools.emulators.choice import emulator_of
from felloe.tools.fetcher import Fetcher
from felloe.tools.framework_wheel import FrameworkWheel
from felloe.tools.libraries import CondaLibraries, specs_for
from felloe.tools.needs import CondaPackages, Need, Pinned, PinnedNeeds, Product, PythonPackages, Role, Use


@dataclass(frozen=True)
class Resolved:
    """A plan that knows the facts of its needs, and those needs with their pins."""

    plan: Plan
    needs: PinnedNeeds


def needs_of(plan: Plan) -> list[Need]:
    """Return what a cell needs. Until its source has been read, the recipe alone tells its languages."""
    if not plan.has_read_source:
        plan = plan.with_source(None)
    spec, cell, level = plan.spec, plan.cell, level_of(plan.cell.target)
    python = pythons.python_spec(cell.python)
    for_host = pythons.native_target(cell.python, cell.host)
    for_target = pythons.foreign_target(cell.python, cell.platform) if cell.cross else for_host
    emulator = emulator_of(cell.target)
    testing: tuple[Use, ...] = ("test",) if level != "inspected" else ("spare",) if emulator else ()
    needs: list[Need] = []
    if spec.framework and plan.framework:
        needs.append(
            FrameworkWheel(
                name=Role.FRAMEWORK,
                uses=("build", "test"),
                requirements=(spec.framework.requirement,),
                target=for_target,
                framework=plan.framework,
            )
        )
    needs.append(
        CondaPackages(name=Role.PYTHON, uses=("build", *testing), specs=(python,), platform=cell.host)
    )
    if cell.cross_compiles:
        needs.append(
            CondaPackages(name=Role.PYTHON_HEADERS, specs=(python,), platform=cell.platform, only="python")
        )
    if libraries := specs_for(spec.libraries.conda, cell.platform):
        needs.append(CondaLibraries(name=Role.LIBRARIES, specs=libraries, platform=cell.platform))
    needs += plan.builder.needs()
    if spec.tools.conda:
        needs.append(
            CondaPackages(
                name=Role.TOOLS, uses=("build", *testing), specs=spec.tools.conda, platform=cell.host
            )
        )
    if spec.build.requires:
        needs.append(
            PythonPackages(
                name=Role.BUILD_PACKAGES,
                requirements=spec.build.requires,
                target=for_host,
                preferred=plan.loaded.set_pins,
            )
        )
    if testing:
        needs.append(
            PythonPackages(
                name=Role.TEST_PACKAGES,
                uses=testing,
                requirements=spec.test.requires,
                target=for_target,
                constrained_by=Role.FRAMEWORK if spec.framework else None,
                # Upstream's copy would be tested in the wheel's place.
                exclude=canonicalize_name(plan.project) if spec.product == "wheel" else "",
            )
        )
    if emulator:
        needs += emulator.needs(testing, for_build=bool(plan.builder.packager.compilation))
    if cell.cross and cell.platform.uses_xcode and (spec.repair.library_paths or spec.libraries.conda):
        needs.append(
            CondaPackages(name=Role.CCTOOLS, uses=("spare",), specs=cctools.SPECS, platform=cell.host)
        )
    return list({need.name: need for need in needs}.values())


def runs_git(plan: Plan, checkout: Path | None) -> bool:
    """Whether a build runs git even with its sources in the cache: to apply a diff, or to list a checkout."""
    has_diffs = any(patch.diffs for patch in plan.all_patches) or any(
        overlay.series for overlay in plan.spec.overlays
    )
    folders = (checkout.resolve(), *checkout.resolve().parents) if checkout else ()
    return has_diffs or any((folder / ".git").exists() for folder in folders)


def resolve(
    plan: Plan,
    uses: Sequence[Use],
    fetcher: Fetcher,
    products: Sequence[Product] = (),
) -> Resolved:
    """Pin the needs that have one of these uses, downloading as little as can be."""

    def wanted(plan: Plan) -> dict[Role, Need]:
        needs = with_products(needs_of(plan), products, plan.cell)
        return {need.name: need for need in needs if set(need.uses) & set(uses)}

    # What the others ask for may depend on the facts of these.
    first = {name: need for name, need in wanted(plan).items() if need.HAS_FACTS}
    pins: dict[Role, Pinned] = {name: need.pin(fetcher, {}) for name, need in first.items()}
    if first:
        plan = plan.with_facts(PinnedNeeds(first, pins).facts(fetcher, with_folders=False))
    needs = wanted(plan) | first
    for name, need in needs.items():
        if name not in pins:
            pins[name] = need.pin(fetcher, pins)
    return Resolved(plan, PinnedNeeds(needs, pins))
