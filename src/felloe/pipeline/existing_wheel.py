"""Proves a wheel that was built elsewhere, such as on Linux for a Mac."""

from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from felloe.errors import UsageError
from felloe.pipeline.manifest import is_of_cell, json_text, manifest_of, manifest_path, with_proof
from felloe.pipeline.proof_records import remember
from felloe.pipeline.runner import Artifact, CellRunner
from felloe.pipeline.step_files import ArtifactFile
from felloe.pipeline.steps.publish import tests_of
from felloe.recipe.matrix import Request
from felloe.recipe.model import Parameter, Recipe
from felloe.system.files import sha256_of, write_atomically
from felloe.system.redact import MASK, redact
from felloe.targets import COMPILED


def request_for(wheel: Path, recipe: Recipe, given: Request) -> Request:
    """The cell that a wheel belongs to. What the user gave comes first."""
    if not wheel.is_file():
        problem = f"There is no wheel {wheel}." if wheel.name else "verify needs --wheel."
        raise UsageError(problem, "Name the wheel to test with --wheel FILE.")
    try:
        _, version, _, tags = parse_wheel_filename(wheel.name)
    except InvalidWheelFilename:
        raise UsageError(
            f"{wheel.name} is not a wheel's name.", "Give it back the name that it was built with."
        ) from None
    if manifest := manifest_of(wheel, sha256_of(wheel)):
        parameters = {
            name: _unmasked(value, recipe.parameters[name])
            for name, value in manifest.parameters.items()
            if name in recipe.parameters
        }
        found = Request(parameters, manifest.release, manifest.python, manifest.platform)
    else:
        tag = min(tags, key=str)
        owners = [str(target) for target in COMPILED if target.owns_tag(tag.platform)]
        known = str(version) in (release.version for release in recipe.releases)
        python = tag.abi.removesuffix("m") if tag.abi.startswith("cp") else ""
        found = Request({}, str(version) if known else "", python, owners[0] if len(owners) == 1 else "")
    return Request(
        {**found.parameters, **given.parameters},
        given.release or found.release,
        given.python or found.python,
        given.platform or found.platform,
    )


def _unmasked(value: str, parameter: Parameter) -> str:
    """The recipe's own value that a manifest's stands for, if it is masked and there is just one."""
    fitting = {own for own in (parameter.default, *parameter.choices) if own and redact(own) == value}
    return fitting.pop() if len(fitting) == 1 else value


def verify_existing(runner: CellRunner, wheel: Path) -> Artifact:
    artifact, plan = ArtifactFile(wheel.absolute(), sha256_of(wheel)), runner.plan
    for name, value in plan.cell.parameters.items():
        if MASK in value and value in repr(plan.spec.test):
            raise UsageError(
                f"The tests need the parameter {name}, which the manifest holds only masked.",
                f"Give it again with --set {name}=VALUE",
            )
    manifest = manifest_of(wheel, artifact.sha256)
    from_checkout = bool(
        runner.options.source or (manifest and any(source.origin == "local" for source in manifest.sources))
    )
    verified = runner.verify(lambda: runner.resolve("test"), artifact, wheel, from_checkout=from_checkout)
    if manifest and is_of_cell(manifest, plan.cell):
        proven = with_proof(manifest, verified.level, tests_of(verified, plan))
        if proven != manifest:
            write_atomically(manifest_path(wheel), json_text(proven))
        remember(proven, plan.loaded, runner.job.fetcher.cache)
    return Artifact(wheel, artifact.sha256, verified.level)
