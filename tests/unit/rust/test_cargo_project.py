"""What felloe reads of a Rust project without running anything."""

from pathlib import Path, PurePosixPath

import pytest

from felloe.errors import FelloeError, UsageError
from felloe.pipeline.needs import needs_of
from felloe.pipeline.plan import make_plan
from felloe.recipe.cell import BuildTarget
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import every_cell
from felloe.resolve.static_metadata import static_metadata
from felloe.rust.language import Rust
from felloe.rust.libraries import libraries_of
from felloe.rust.lock import CargoLock, Crate
from felloe.rust.project import RustProject
from felloe.rust.pyo3 import why_too_old
from felloe.targets import parse_platform
from felloe.tools.needs import Role
from tests.support.crates import manifest
from tests.support.plain import write_files

MATURIN = '[build-system]\nrequires = ["maturin>=1"]\nbuild-backend = "maturin"\n'
REGISTRY = "sparse+https://registry.example/"
HASH = "ab" * 32


def tree(files):
    return write_files(Path("tree").absolute(), files)


def lock(*crates):
    return CargoLock(4, tuple(Crate(name, version, REGISTRY, HASH) for name, version in crates)).text()


def plan(python="3.13", more=""):
    Path("recipe.toml").write_text(
        f'schema = 3\nname = "demo"\npython = ["{python}"]\nplatforms = ["linux-x86_64"]\n{more}\n'
        'releases = [{ version = "1" }]\nsource = [{ pypi = "demo==1" }]\ntest.commands = [["true"]]\n'
    )
    loaded = load_recipe("./recipe.toml")
    return make_plan(loaded, next(cell for cell in every_cell(loaded) if not cell.cross))


def roles(files, more=""):
    return {need.name for need in needs_of(plan(more=more).with_source(tree(files)))} & {
        Role.RUST,
        Role.CRATES,
    }


CRATE = {"Cargo.toml": manifest("demo"), "src/lib.rs": ""}
VENDORED = 'source.crates-io.replace-with = "v"\nsource.v.directory = "crates"'


@pytest.mark.parametrize(
    ("files", "more", "expected"),
    [
        ({"pyproject.toml": MATURIN, **CRATE}, "", {"rust", "crates"}),
        ({"setup.py": "from setuptools_rust import RustExtension", **CRATE}, "", {"rust", "crates"}),
        ({"setup.py": "run(['cargo', 'build'])", **CRATE}, "", {"rust", "crates"}),
        ({"pyproject.toml": MATURIN, ".cargo/config": VENDORED, "crates/a": "", **CRATE}, "", {"rust"}),
        # A C library may carry bindings that its Python build never compiles.
        ({"setup.py": "setup()", "a.c": "", **CRATE}, "", set()),
        ({"setup.py": "setup()", **CRATE}, "compiler.languages = ['rust']", {"rust", "crates"}),
        ({"pyproject.toml": MATURIN, **CRATE}, "compiler.languages = []", set()),
        ({"pyproject.toml": MATURIN, **CRATE}, "tools.conda = ['rust=1.80']", set()),
    ],
)
def test_only_what_the_source_compiles_is_needed(files, more, expected):
    assert roles(files, more) == expected


@pytest.mark.parametrize("platform", ["windows-x86_64", "musllinux-x86_64"])
def test_a_platform_without_a_rust_is_refused_with_its_reason(platform):
    target = BuildTarget("3.13", parse_platform(platform), parse_platform("linux-x86_64"))
    with pytest.raises(UsageError, match=f"cannot compile Rust for {platform}: .*conda-forge"):
        Rust.of(plan().spec, target, None)


def test_a_member_has_its_workspaces_lock_and_rust_version():
    files = {
        "pyproject.toml": f'{MATURIN}[tool.maturin]\nmanifest-path = "./src/rust/Cargo.toml"',
        "Cargo.toml": '[workspace.package]\nrust-version = "1.83"\nversion = "2.0.0-beta.1"',
        "src/rust/Cargo.toml": '[package]\nname="A_b"\nrust-version.workspace=true\nversion.workspace=true',
        "docs/example/Cargo.toml": manifest("example", rest='rust-version = "1.99"'),
    }
    project = RustProject(tree(files))
    assert project.workspaces == {PurePosixPath(): PurePosixPath("src/rust/Cargo.toml")}
    assert project.oldest_rust() == "1.83"
    metadata = static_metadata(project.tree)
    assert (metadata.name, metadata.version) == ("a-b", "2.0.0b1")


def test_manifests_that_setup_py_computes_are_the_outermost():
    names = ("one", "one/inner", "two", "tests/case", "third/vendored")
    files = {f"{name}/Cargo.toml": manifest("a") for name in names}
    files |= {"setup.py": "[join(name, 'Cargo.toml') for name in names]"}
    files["third/vendored/.cargo-checksum.json"] = "{}"
    assert [*map(str, RustProject(tree(files)).workspaces)] == ["one", "two"]


def test_a_workspace_outside_the_source_is_refused():
    project = RustProject(tree({"Cargo.toml": manifest("a", rest='workspace = "../elsewhere"')}))
    with pytest.raises(FelloeError, match="which is not in the source"):
        project.oldest_rust()


@pytest.mark.parametrize(("more", "expected"), [([], ["openssl"]), ([("openssl-src", "300.0.0")], [])])
def test_a_sys_crate_names_its_library_unless_it_carries_that(more, expected):
    files = {"pyproject.toml": MATURIN, **CRATE, "Cargo.lock": lock(("openssl-sys", "0.9.0"), *more)}
    assert libraries_of(RustProject(tree(files))) == expected


def test_the_first_format_of_a_lock_has_its_checksums_apart():
    text = f'[[package]]\nname = "a"\nversion = "1.0.0"\nsource = "{REGISTRY}"\n'
    assert CargoLock.parse(text) is None
    parsed = CargoLock.parse(f'{text}[metadata]\n"checksum a 1.0.0 ({REGISTRY})" = "{HASH}"')
    assert parsed.crates[0].pin.sha256 == HASH
    assert CargoLock.parse(parsed.text()) == CargoLock.from_facts(parsed.as_facts()) == parsed


@pytest.mark.parametrize(
    "text", ["", "[", "package = 1", "metadata = 1\n" + lock(("a", "1")), lock(("../a", "1"))]
)
def test_a_damaged_lock_is_none(text):
    assert CargoLock.parse(text) is None


@pytest.mark.parametrize(
    ("pyo3", "python", "features", "refusal"),
    [
        ("0.22.6", "3.13", "", ""),
        ("0.22.6", "3.14", "", r"maximum supported version \(3.13\)"),
        ("0.18.3", "3.12", "", r"maximum supported version \(3.11\)"),
        ("0.22.6", "3.14", "abi3-py38", ""),
        ("0.24.2", "3.14t", "abi3-py38", r"maximum supported version \(3.13\)"),
        ("0.22.6", "3.13t", "abi3-py38", "is free-threaded"),
        ("0.25.0", "3.14t", "", ""),
    ],
)
def test_an_old_pyo3_is_refused_before_any_tool_is_pinned(pyo3, python, features, refusal):
    files = {
        "pyproject.toml": MATURIN,
        "Cargo.toml": manifest("demo", rest=f'[dependencies]\npyo3.features = ["{features}"]'),
        "Cargo.lock": lock(("pyo3", pyo3), ("pyo3-ffi", pyo3)),
    }
    if not refusal:
        assert plan(python).with_source(tree(files)).builder.languages
        return
    with pytest.raises(FelloeError, match=refusal) as raised:
        plan(python).with_source(tree(files))
    assert "FORWARD_COMPATIBILITY" not in raised.value.fix


@pytest.mark.parametrize("newest", ["PY_3_16", "PythonVersion {\n major: 3,\n minor: 16,\n }"])
def test_a_later_pyo3_says_itself_which_python_it_knows(newest):
    script = f"const SUPPORTED_VERSIONS_CPYTHON: Versions = Versions {{ min: PY_3_9, max: {newest} }};"
    source, pyo3 = tree({"build.rs": script}), Crate("pyo3-ffi", "0.40.0")
    assert why_too_old(pyo3, "3.16", source) == ""
    assert "maximum supported version (3.16)" in why_too_old(pyo3, "3.17", source)
