"""Sources of TensorFlow 2.8's time under today's compilers, with the recipe's flags.

2.8 pins protobuf 3.9.2, zlib 1.2.11, pybind11 2.6.0 and an Eigen of 2021. zlib and pybind11 are those very
releases here, and the other two the nearest that Debian 11 has. test_pinned_headers.py has the exact headers.
"""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from felloe.net import apt
from felloe.system.archives import unpack
from felloe.targets import MACOS_ARM64
from felloe.toolchains.base import with_root
from felloe.tools import pythons
from felloe.tools.fetcher import Fetcher
from felloe.wheels.formats.registry import read_binary
from tests.support.fake_mac import make_fake_mac
from tests.support.services import conda_prefix
from tests.support.tensorflow import native_plan
from tests.support.toolchains import written

pytestmark = pytest.mark.slow
ARCHIVES = {
    "protobuf": (
        "protobuf_3.12.4.orig.tar.gz",
        "512e5a674bf31f8b7928a64d8adf73ee67b8fe88339ad29adaa3b84dbaa570d8",
    ),
    "eigen3": (
        "eigen3_3.3.9.orig.tar.bz2",
        "0fa5cafe78f66d2b501b43016858070d52ba47bd9b1016b0165a7b8e04675677",
    ),
    "zlib": (
        "zlib_1.2.11.dfsg.orig.tar.gz",
        "80c481411a4fe8463aeb8270149a0e80bb9eaf7da44132b6e16f2b5af01bc899",
    ),
    "pybind11": ("pybind11-2.6.0.tar.gz", "4107de1fd612bf52953fd64dab7f94f11d2ab3548e1b761cbf8ebc87a2480912"),
}
EIGEN = """
#include <Eigen/Dense>
#include <unsupported/Eigen/CXX11/Tensor>
float use(Eigen::Tensor<float, 2>& tensor, Eigen::MatrixXf& matrix) {
  const Eigen::array<Eigen::IndexPair<int>, 1> axes = {Eigen::IndexPair<int>(1, 0)};
  Eigen::Tensor<float, 0> sum = tensor.contract(tensor, axes).cwiseMax(0.0f).sum();
  return sum() + (matrix * matrix.transpose()).maxCoeff() + float(Eigen::half(1.0f));
}
"""
MODULE = """
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
PYBIND11_MODULE(builder, module) {
  module.def("build", [](const std::vector<std::string>& words) { return pybind11::bytes(words.at(1)); });
}
"""
# Old code that a current Clang refuses even under -w, each by the flag that lets it pass.
REFUSED = {
    "-Wno-int-conversion": ("c", "int* address(long number) { return number; }"),
    "-Wno-incompatible-function-pointer-types": ("c", "void take(char*); void (*call)(int*) = take;"),
    "-Wno-c++11-narrowing-const-reference": (
        "cc",
        "struct Size { Size(const int&); }; Size size(long number) { return {number}; }",
    ),
    "-Wno-missing-template-arg-list-after-template-kw": (
        "cc",
        "template <class T> void run(T& kernel) { kernel.template start(1); }",
    ),
}


@dataclass
class Compiler:
    """One of the cell's two toolchains, with the flags that Bazel would give it."""

    root: Path
    commands: object
    c_flags: list
    cxx_flags: list
    is_mac: bool

    def run(self, *words):
        done = subprocess.run([self.root / "bin/gcc", *words], capture_output=True, text=True)
        return [line for line in done.stderr.splitlines() if "error" in line][:3] if done.returncode else []

    def compile(self, source, *more, without=""):
        """The errors, if any."""
        flags = self.c_flags if str(source).endswith(".c") else self.cxx_flags
        flags = [flag for flag in flags if flag != without]
        return self.run(*flags, "-fPIC", *more, "-c", source, "-o", f"{source}.o")

    def compile_all(self, sources, *more):
        assert len(sources) > 10
        with ThreadPoolExecutor(2) as pool:
            errors = pool.map(lambda source: self.compile(source, *more), sources)
        assert [line for lines in errors for line in lines] == []
        return [f"{source}.o" for source in sources]

    def link(self, *words):
        assert self.run(*words, *with_root(self.commands.link_flags, str(self.root))) == []


@pytest.fixture(scope="module")
def mac(tmp_path_factory):
    return make_fake_mac(tmp_path_factory.mktemp("mac"))


@pytest.fixture(params=["linux-x86_64", "macos-arm64"])
def compiler(request, tmp_path, monkeypatch):
    """Returns a function of the role, `target` or `host`."""
    is_mac = request.param == "macos-arm64"
    if is_mac:
        monkeypatch.setenv("PATH", request.getfixturevalue("mac").path)
    stage = native_plan("2.8", request.param).builder.stage

    def of_role(role):
        toolchain, root = stage.toolchains[role], tmp_path / role
        commands, prefix = toolchain.commands(), "--host_" if role == "host" else "--"
        both, cxx = (
            re.findall(rf"{prefix}{name}=(\S+)", stage.configuration()) for name in ("copt", "cxxopt")
        )
        c_flags = [*with_root(commands.compile_flags, str(root)), "-DNDEBUG", *both]
        return Compiler(
            written(toolchain, root), commands, c_flags, [*c_flags, *commands.cxx_flags, *cxx], is_mac
        )

    return of_role


def source_of(name):
    fetcher, (file, digest) = Fetcher.standalone(), ARCHIVES[name]
    if name == "pybind11":
        archive = fetcher.downloads.fetch(file, digest, lambda: fetcher.index.urls_of(name, file))
    else:
        archive = fetcher.downloads.fetch(file, digest, apt.pool_urls(name, file), apt.download)
    folder = Path(name).absolute()
    folder.mkdir()
    unpack(archive, folder, file)
    return folder


def test_protoc_with_all_of_protobuf_and_zlib(compiler):
    host, zlib, protobuf = compiler("host"), source_of("zlib"), source_of("protobuf") / "src"
    # As TensorFlow's and protobuf's BUILD files define them.
    objects = host.compile_all(sorted(zlib.glob("*.c")), "-DZ_HAVE_UNISTD_H")
    sources = [
        path
        for path in sorted(protobuf.rglob("*.cc"))
        if not re.search("(?<!by)test|mock", path.parent.name + path.name)
    ]
    objects += host.compile_all(sources, f"-I{protobuf}", f"-I{zlib}", "-DHAVE_PTHREAD", "-DHAVE_ZLIB")
    host.link(*objects, "-lpthread", "-o", "protoc")
    if host.is_mac:  # Its tools may link with symbols undefined.
        (program,) = read_binary(Path("protoc").read_bytes())
        assert set(program.imports) <= set(program.bound_to)
    else:
        assert subprocess.check_output(["./protoc", "--version"], text=True) == "libprotoc 3.12.4\n"


def test_eigen(compiler):
    Path("use.cc").write_text(EIGEN)
    assert compiler("target").compile("use.cc", f"-I{source_of('eigen3')}", "-DEIGEN_MPL2_ONLY") == []


def test_a_module_of_pybind11_with_an_export_list_like_upstreams(compiler):
    target, fetcher, spec = compiler("target"), Fetcher.standalone(), pythons.python_spec("3.9")
    python = conda_prefix("python", [spec])
    names = ["initbuilder", "init_builder", "PyInit_builder", "BuildModel"]
    if target.is_mac:
        python = fetcher.conda_unpack(*fetcher.conda_pins([spec], MACOS_ARM64, only="python"))
        Path("exports").write_text("".join(f"_{name}\n" for name in names))
    else:
        Path("exports").write_text(f"{{ global: {'; '.join(names)}; local: *; }};")
    Path("builder.cc").write_text(MODULE)
    includes = [f"-I{source_of('pybind11')}/pybind11/include", f"-I{pythons.headers_in(python, '3.9')}"]
    assert target.compile("builder.cc", *includes, "-O2", "-fvisibility=hidden") == []
    exports = "-Wl,-w,-exported_symbols_list,exports" if target.is_mac else "-Wl,--version-script,exports"
    target.link("-shared", "builder.cc.o", exports, *target.commands.library_link_flags, "-o", "builder.so")

    assert "PyInit_builder" in read_binary(Path("builder.so").read_bytes())[0].exports
    if not target.is_mac:
        code = "import builder; assert builder.build(['a', 'b']) == b'b'"
        subprocess.run([python / "bin/python", "-c", code], check=True)


@pytest.mark.parametrize("compiler", ["macos-arm64"], indirect=True)
@pytest.mark.parametrize("role", ["target", "host"])
def test_each_flag_for_a_current_clang_lets_pass_what_it_would_refuse(compiler, role):
    clang = compiler(role)
    for flag, (suffix, code) in REFUSED.items():
        Path(f"old.{suffix}").write_text(code)
        assert clang.compile(f"old.{suffix}", without=flag), flag
        assert clang.compile(f"old.{suffix}") == []
