"""Proves an artifact: checks its binaries, installs it in a new environment, and runs the recipe's tests."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from felloe.errors import FelloeError
from felloe.execution.executor import Executor
from felloe.execution.logs import CommandFailed
from felloe.findings import errors_in
from felloe.frameworks.registry import TWINS
from felloe.pipeline.expectations import Expected
from felloe.pipeline.job import Job
from felloe.pipeline.keys import Done, KeyedStep, Stored
from felloe.pipeline.manifest import UNCONFINED
from felloe.pipeline.needs import Resolved
from felloe.pipeline.plan import Plan, Templated
from felloe.pipeline.proof import Level, level_of
from felloe.pipeline.step_files import ArtifactFile, Files, provide_recipe_files, recipe_files
from felloe.pipeline.verify_environment import InstalledWheel, create_test_environment, supply_stand_ins
from felloe.recipe.cell import BuildTarget
from felloe.recipe.model import Sandbox, Test
from felloe.store.lock_file import Pin
from felloe.system.files import copy_file, link_or_copy, remove
from felloe.toolchains.system_files import ALL_IMMOVABLE, left_to_machine
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Pinned, PinnedNeeds, PythonPackages, Role
from felloe.wheels.check.wheel import check_wheel
from felloe.wheels.metadata import read_metadata
from felloe.wheels.zip.archive import Archive

# Emulation is this much slower than the machine that a recipe's time limit is meant for.
_EMULATION_FACTOR = 10


@dataclass(frozen=True)
class TestInputs:
    """The recipe's tests, with every file that they can see."""

    settings: Templated[Test]
    files: Files
    from_source: Files
    build_files: Files
    sandbox: Sandbox


@dataclass(frozen=True)
class VerifyInputs:
    """All that a proof reads. A program has no `expected`, and what is only inspected no `tests`."""

    artifact: ArtifactFile
    target: BuildTarget
    level: Level
    expected: Expected | None
    tests: TestInputs | None
    needs: PinnedNeeds
    excluded_libraries: tuple[str, ...]
    # The libraries of the build, if some are left to the machine. This one may lack those.
    stand_ins: PinnedNeeds


class Verified(msgspec.Struct, frozen=True):
    """What was shown. `warnings` are the ids of the check's, and `notes` each a message with its fix."""

    level: Level
    commands: tuple[tuple[str, ...], ...]
    packages: Pinned
    warnings: tuple[str, ...]
    notes: tuple[tuple[str, str], ...]
    sandbox: str


def verify_inputs(
    resolved: Resolved, artifact: ArtifactFile, tree: Path | None, job: Job, *, from_checkout: bool
) -> VerifyInputs:
    plan, spec, needs = resolved.plan, resolved.plan.spec, resolved.needs
    level, is_wheel, tests = level_of(plan.cell.target), spec.product == "wheel", None
    if level != "inspected":
        tests = inputs_of_tests(plan, tree, job)
        needs = with_wheels_requirements(resolved, artifact.path, job.fetcher) if is_wheel else needs
    expected = Expected.of(plan, from_checkout=from_checkout) if is_wheel else None
    excluded = (*spec.repair.exclude, *(ALL_IMMOVABLE if spec.libraries.conda else ()))
    stand_ins = needs.named([Role.LIBRARIES] if left_to_machine(needs.pins.get(Role.LIBRARIES, ())) else [])
    return VerifyInputs(
        artifact, plan.cell.target, level, expected, tests, needs.used_for("test"), excluded, stand_ins
    )


def inputs_of_tests(plan: Plan, tree: Path | None, job: Job) -> TestInputs:
    spec = plan.spec
    return TestInputs(
        settings=Templated(spec.test, plan.placed_tests),
        files=recipe_files(plan.loaded, spec.test.files, "test.files"),
        from_source=tests_in_source(plan, tree) if tree else Files({}),
        build_files=recipe_files(plan.loaded, spec.build.files, "build.files"),
        sandbox=job.sandbox_settings(spec.sandbox),
    )


def with_wheels_requirements(resolved: Resolved, wheel: Path, fetcher: Fetcher) -> PinnedNeeds:
    """Return the needs with whatever the wheel turned out to require among the test packages."""
    needs, need = resolved.needs, resolved.needs.needs[Role.TEST_PACKAGES]
    assert isinstance(need, PythonPackages)
    settled = {product.project for product in need.products if product.is_of_set}
    unmet = _unmet(resolved.plan, wheel, needs.pins[need.name])
    unmet = [line for line in unmet if canonicalize_name(Requirement(line).name) not in settled]
    if not unmet:
        return needs
    more = replace(need, requirements=(*need.requirements, *unmet)).pin(fetcher, needs.pins)
    fetcher.reporter.note(
        f"The wheel also needs {', '.join(unmet)}. In test.requires, `fetch` would gather it."
    )
    return replace(needs, pins={**needs.pins, need.name: more})


def tests_in_source(plan: Plan, tree: Path) -> Files:
    files = {}
    for pattern in plan.spec.test.sources:
        # Before Python 3.13, a last ** matches only folders.
        matches = tree.glob(f"{pattern}/*" if pattern.endswith("**") else pattern)
        found = [path for path in sorted(matches) if path.is_file()]
        if not found:
            raise plan.loaded.error(
                "test.sources",
                f"no file of the source matches {pattern}.",
                'Give a glob from its top, such as "tests/**/*".',
            )
        files.update({str(path.relative_to(tree)): path for path in found})
    return Files(files)


def verify(inputs: VerifyInputs, job: Job) -> Done[Stored[Verified]]:
    def make(_: Path) -> Verified:
        remove(job.work)  # The tests must pass with the build's tree gone.
        warnings, notes = _check(inputs, inputs.expected, job) if inputs.expected else ((), ())
        sandbox = _test(inputs, inputs.tests, job) if inputs.tests else ""
        commands = inputs.tests.settings.identity.commands if inputs.tests else ()
        return Verified(
            inputs.level, commands, inputs.needs.pins.get(Role.TEST_PACKAGES, ()), warnings, notes, sandbox
        )

    done = KeyedStep("verify", inputs, Verified, job).run(make)
    for message, fix in done.value.result.notes:
        job.reporter.warn(message, fix)
    return done


def _unmet(plan: Plan, wheel: Path, pins: Sequence[Pin]) -> list[str]:
    """The wheel's own requirements that these packages do not meet."""
    markers = plan.cell.platform.markers(plan.cell.python)
    try:
        with Archive(wheel) as archive:
            lines = read_metadata(archive).all("Requires-Dist")
        requirements = [Requirement(line) for line in lines]
    except (FelloeError, InvalidRequirement):
        return []  # The check that follows says what is wrong.
    versions = {canonicalize_name(pin.name): pin.version for pin in pins}
    if framework := plan.spec.framework:
        # Installed beside it, such a twin would overwrite the files that the wheel was checked against.
        own = versions[canonicalize_name(Requirement(framework.requirement).name)]
        versions |= dict.fromkeys(map(canonicalize_name, framework.provides), own)
    unmet = []
    for requirement in requirements:
        version = versions.get(canonicalize_name(requirement.name))
        applies = not requirement.marker or requirement.marker.evaluate(markers)
        if applies and not (version and requirement.specifier.contains(version, prereleases=True)):
            requirement.marker = None
            unmet.append(str(requirement))
    return unmet


def _check(
    inputs: VerifyInputs, expected: Expected, job: Job
) -> tuple[tuple[str, ...], tuple[tuple[str, str], ...]]:
    wheel, providers = (
        inputs.artifact.path,
        [pin for name in (Role.FRAMEWORK, Role.LINKED) for pin in inputs.needs.pins.get(name, ())],
    )
    against = [job.work / "against" / pin.file for pin in providers]
    for pin, path in zip(providers, against, strict=True):
        link_or_copy(job.fetcher.package_file(pin), path)
    job.reporter.progress(0, 0, "checking the binaries")
    findings = check_wheel(wheel, against, inputs.excluded_libraries, twins=TWINS)
    for finding in findings:
        job.log.write(f"{finding.severity} [{finding.id}] {finding.path}: {finding.message}")
    if errors := errors_in(findings):
        lines = [f"[{error.id}] {error.path}: {error.message}" for error in errors[:10]]
        raise FelloeError("\n".join([f"{wheel.name} would not install or load:", *lines]), errors[0].fix)
    expected.require_name(wheel.name)
    notes = [(f"[{finding.id}] {finding.path}: {finding.message}", "") for finding in findings]
    if not expected.require_binaries(wheel) and expected.native is None:
        fix = "Say which is meant, under [wheel] in the recipe: native = true, or native = false."
        notes.append(
            (f"{wheel.name} holds no native code. The project may have hidden a failed compile.", fix)
        )
    return tuple(sorted({finding.id for finding in findings})), tuple(notes)


def _test(inputs: VerifyInputs, tests: TestInputs, job: Job) -> str:
    """Run the tests in a new environment, and return what confined them."""
    needs, folder = inputs.needs, job.work / "tests"
    programs, tools = (needs.optional_folder(role, job.fetcher) for role in (Role.PROGRAMS, Role.TOOLS))
    env = job.environment(
        job.work / "env" / "bin", *(prefix / "bin" for prefix in (programs, tools) if prefix)
    )
    copy_file(inputs.artifact.path, copy := job.work / "artifact" / inputs.artifact.path.name)
    policy = job.policy(tests.sandbox)
    wheel = copy if inputs.expected else None
    environment = create_test_environment(wheel, needs, inputs.target, env, policy, job)

    env |= supply_stand_ins(inputs.stand_ins, inputs.target, job)
    settings = tests.settings.placed(job.machine(artifact=str(copy), tools=str(tools or "")), {})
    policy = replace(
        policy,
        read=(*policy.read, *sorted(job.fetcher.tools)),
        network=settings.network or not policy.sandbox,
        network_key="test.network",
    )
    provide_recipe_files(tests.build_files, job.work)
    tests.files.copy_to(folder)
    # Under a folder of their own, so that `import package` cannot find the source's copy.
    tests.from_source.copy_to(folder / "source")
    if installed := InstalledWheel(inputs.artifact.path, environment.site) if inputs.expected else None:
        installed.require_alone()
        # pytest searches the folder above a package of tests.
        for searched in filter(Path.is_dir, (folder, folder / "source", folder / "source" / "src")):
            installed.require_unhidden(searched)
    timeout = settings.timeout * (_EMULATION_FACTOR if inputs.target.cross else 1)
    imports = [installed.import_command()] if installed and settings.import_modules else []
    executor = Executor(job.log, policy, launcher=environment.launcher)
    for command in (*imports, *settings.commands):
        job.reporter.progress(0, 0, shlex.join(command))
        try:
            executor.run(command, env={**env, **settings.env}, cwd=folder, timeout=timeout)
        except CommandFailed as failure:
            failure.message = f"The recipe's tests failed: {failure.message}"
            raise
    if installed:
        installed.require_unchanged()
    return policy.sandbox or UNCONFINED
