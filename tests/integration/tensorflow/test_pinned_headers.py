"""The headers of the libraries that each TensorFlow pins, under the newest compilers that the recipe uses.

TensorFlow's wheel carries them. Their sources cannot be had, so this is as near as a test comes to those.
"""

import re
import subprocess

import pytest

from felloe.pipeline.needs import needs_of
from felloe.targets import LINUX_X86_64, MACOS_ARM64
from felloe.toolchains.base import with_root
from felloe.toolchains.gcc import Gcc
from felloe.toolchains.zig import Zig
from felloe.tools.fetcher import Fetcher
from tests.support.tensorflow import MINORS, plan
from tests.support.toolchains import written

pytestmark = pytest.mark.slow
TOOLCHAINS = {
    "gcc-14": Gcc(LINUX_X86_64, LINUX_X86_64, "14.*", "shared"),
    "zig": Zig(MACOS_ARM64, LINUX_X86_64, "11.0"),
}
HEADERS = [
    *(f"absl/{part}/*.h" for part in ("container", "status", "strings", "synchronization", "time", "types")),
    *(f"google/protobuf/{name}.h" for name in ("descriptor", "map", "message", "text_format")),
    *(f"tensorflow/core/framework/{name}.h" for name in ("lookup_interface", "op_kernel", "resource_mgr")),
    "unsupported/Eigen/CXX11/Tensor",
]
# Templates are checked in full only where they are used.
USES = """
template class absl::flat_hash_map<std::string, int>;
int use(tensorflow::Tensor& tensor, google::protobuf::Map<int, std::string>& map) {
  absl::InlinedVector<std::string, 2> words = absl::StrSplit(absl::StrFormat("%s %d", map[0], 1), ' ');
  tensor.matrix<float>() = tensor.matrix<float>() * 2.0f;
  return words.size();
}
"""


@pytest.mark.parametrize("compiler", TOOLCHAINS)
@pytest.mark.parametrize("tf", MINORS)
def test_they_compile_with_the_recipes_flags(tf, compiler, tmp_path):
    fetcher, toolchain = Fetcher.standalone(), TOOLCHAINS[compiler]
    written(toolchain, tmp_path)
    wheel = next(need for need in needs_of(plan(tf)) if need.name == "framework")
    include = wheel.install(wheel.pin(fetcher, {}), fetcher) / "tensorflow/include"
    found = [sorted(include.glob(pattern)) for pattern in HEADERS]
    assert all(found)
    lines = [f'#include "{path.relative_to(include)}"' for paths in found for path in paths]
    (tmp_path / "use.cc").write_text("\n".join([*lines, USES]))

    commands, bazelrc = toolchain.commands(), plan(tf, str(toolchain.platform)).builder.stage.configuration()
    flags = with_root([*commands.compile_flags, *commands.cxx_flags], str(tmp_path))
    flags += re.findall(r"--c(?:xx)?opt=(\S+)", bazelrc)
    words = [tmp_path / "bin/gcc", *flags, "-isystem", include, "-c", "use.cc"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, [line for line in done.stderr.splitlines() if "error" in line]
