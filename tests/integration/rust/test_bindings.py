"""A made-up extension module on the real PyO3 and cc, for each backend and kind of target."""

import zipfile

import pytest

from tests.support.cli import felloe
from tests.support.crates import manifest
from tests.support.sdists import build_set, published, sdist

pytestmark = pytest.mark.slow

# Importing it fails unless Rust, C and conda-forge's zlib give the right answer together.
MODULE = """
use pyo3_ffi::*;
use std::ptr::addr_of_mut;
extern "C" { fn checksum() -> u32; }
static mut DEFINITION: PyModuleDef = unsafe { std::mem::zeroed() };
#[no_mangle]
pub unsafe extern "C" fn PyInit_demo() -> *mut PyObject {
    assert!(std::panic::catch_unwind(|| assert_eq!(checksum(), 0)).is_err());
    assert_eq!(checksum(), 0xe8b7be43);
    DEFINITION.m_base = PyModuleDef_HEAD_INIT;
    DEFINITION.m_name = c"demo".as_ptr();
    PyModuleDef_Init(addr_of_mut!(DEFINITION))
}
"""
SCRIPT = """fn main() {
    let zlib = pkg_config::probe_library("zlib").unwrap();
    cc::Build::new().file("sum.c").includes(zlib.include_paths).compile("sum");
    println!("cargo:rustc-link-lib=z");
}"""
SUM = '#include <zlib.h>\nunsigned checksum(void) { return crc32(0, (const Bytef *)"a", 1); }'
BACKENDS = {
    "maturin": 'requires = ["maturin>=1.9"]\nbuild-backend = "maturin"',
    "setuptools-rust": 'requires = ["setuptools", "setuptools-rust"]\n'
    'build-backend = "setuptools.build_meta"\n'
    '[tool.setuptools]\npy-modules = []\n[[tool.setuptools-rust.ext-modules]]\ntarget = "demo"\n'
    'binding = "NoBinding"',
}


def project(backend, pyo3="0.27", features='"extension-module"'):
    rest = f"""
        [lib]
        crate-type = ["cdylib"]
        [dependencies]
        pyo3-ffi = {{ version = "{pyo3}", features = [{features}] }}
        [build-dependencies]
        cc = "1"
        pkg-config = "0.3"
        [profile.release]
        opt-level = 0
    """
    pyproject = f'[project]\nname = "demo"\nversion = "1.0"\n[build-system]\n{BACKENDS[backend]}\n'
    files = {"Cargo.toml": manifest("demo", rest=rest), "src/lib.rs": MODULE, "build.rs": SCRIPT}
    return published(sdist({**files, "sum.c": SUM, "pyproject.toml": pyproject}))


def build(python, platform):
    words = ("-r", "requirements.txt", f"--python={python}", f"--platform={platform}", "--json")
    return felloe("build", *words).json["artifacts"][0]


def names_in(result):
    with zipfile.ZipFile(result["path"]) as wheel:
        return wheel.namelist()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("python", "platform", "level", "suffix"),
    [
        ("3.14t", "linux-x86_64", "tested", "cpython-314t-x86_64-linux-gnu.so"),
        ("3.13", "linux-aarch64", "emulated", "cpython-313-aarch64-linux-gnu.so"),
        ("3.13", "macos-arm64", "inspected", "cpython-313-darwin.so"),
        ("3.14t", "macos-x86_64", "inspected", "cpython-314t-darwin.so"),
    ],
)
def test_a_module_with_c_and_a_library(backend, python, platform, level, suffix):
    with project(backend):
        result = build(python, platform)
    assert result["verified"] == level
    assert any(name.endswith(f"demo.{suffix}") for name in names_in(result))
    assert [remedy["kind"] for remedy in result["remedies"]] == ["library"]


@pytest.mark.parametrize("platform", ["linux-x86_64", "linux-aarch64"])
def test_an_old_pyo3_serves_a_newer_python_through_the_stable_abi(platform):
    with project("maturin", "0.22", '"extension-module", "abi3-py39"'):
        result = build("3.14", platform)
    assert "-cp39-abi3-" in result["path"]


def test_an_old_pyo3_that_only_speaks_of_the_stable_abi_is_stopped():
    """0.19 has no check of its own."""
    with project("maturin", "0.19", '"extension-module", # Not abi3.\n'):
        result = build_set(code=1)
    assert result["causes"][0]["id"] == "pyo3-python-too-new"
