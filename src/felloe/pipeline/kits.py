"""A wheel with all that its tests need, for a machine that has Python and no felloe."""

import json
from pathlib import Path

from felloe.pipeline.job import Job
from felloe.pipeline.needs import Resolved
from felloe.pipeline.step_files import ArtifactFile
from felloe.pipeline.steps.verify import inputs_of_tests, with_wheels_requirements
from felloe.pipeline.verify_environment import InstalledWheel, packages_beside
from felloe.recipe.rendering import PLACEHOLDERS, Machine
from felloe.system.files import copy_file, remove, write_atomically
from felloe.tools.needs import Role
from felloe.tools.scripts import script_text


def write_runner(kits: Path) -> None:
    write_atomically(kits / "run.py", script_text("run_kits"))


def write_kit(kits: Path, resolved: Resolved, artifact: ArtifactFile, tree: Path, job: Job) -> None:
    """Write a folder that `run.py` beside it can test."""
    plan, cell, wheel = resolved.plan, resolved.plan.cell, artifact.path
    if plan.spec.product != "wheel" or Role.TEST_PACKAGES not in resolved.needs.needs:
        job.reporter.note(f"{plan.title} gets no test kit: felloe chooses no test packages for it here.")
        return
    tests, work = inputs_of_tests(plan, tree, job), PLACEHOLDERS.work
    machine = Machine(recipe=f"{work}/recipe", artifact=f"{work}/artifact/{wheel.name}")
    settings = tests.settings.placed(machine, {})
    # One wheel may serve several Pythons and platforms.
    kit = kits / f"{'-'.join(wheel.name.split('-')[:2])}-{cell.python}-{cell.platform}"
    remove(kit)
    copy_file(wheel, kit / "artifact" / wheel.name)
    needs = with_wheels_requirements(resolved, wheel, job.fetcher)
    for name, file in packages_beside(wheel, needs, job.fetcher).items():
        copy_file(file, kit / "packages" / name)
    tests.files.copy_to(kit / "tests")
    tests.from_source.copy_to(kit / "tests" / "source")
    tests.build_files.copy_to(kit / "recipe")
    imports = [InstalledWheel(wheel, kit).import_command()] if settings.import_modules else []
    document = {
        "python": cell.python,
        "platform": cell.platform.sysconfig_platform(""),
        "commands": [*imports, *settings.commands],
        "env": settings.env,
        "timeout": settings.timeout,
        "placeholder": work,
    }
    write_atomically(kit / "tests.json", json.dumps(document, indent=2) + "\n")
