"""With the system's libstdc++, ordinary C++ still loads on manylinux2014, and shares objects with others."""

import subprocess

import pytest

from felloe.targets import LINUX_X86_64, host_platform
from felloe.toolchains.base import with_root
from felloe.toolchains.gcc import Gcc
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import PinnedNeeds
from felloe.versions import version_order
from felloe.wheels.formats.registry import read_binary
from tests.support.plain import write_files

pytestmark = pytest.mark.skipif(host_platform() != LINUX_X86_64, reason="It runs GCC for linux-64.")
LIBRARY = """
#include <condition_variable>
#include <iostream>
#include <memory>
#include <sstream>
#include <functional>
#include <vector>

void in_thread(std::function<void()>);
std::string describe(std::ostream& theirs, std::string& empty) {
  std::mutex mutex;
  std::condition_variable ready;
  std::exception_ptr failure;
  std::unique_lock<std::mutex> lock(mutex);
  in_thread([&] {
    std::lock_guard<std::mutex> held(mutex);
    try { std::vector<int>(2).at(7) = 1; } catch (...) { failure = std::current_exception(); }
    ready.notify_one();
  });
  ready.wait(lock, [&] { return bool(failure); });
  std::stringstream ours;
  try { std::rethrow_exception(failure); } catch (const std::out_of_range& error) { ours << error.what(); }
  theirs << *std::make_shared<double>(1.5);
  empty = std::string().append("filled").replace(0, 1, empty);
  std::cout << "out" << std::endl;
  return ours.str();
}

void refuse(const std::string& reason) { throw std::invalid_argument(reason); }
"""
PROGRAM = """
#include <iostream>
#include <sstream>
#include <functional>
#include <thread>
std::thread worker;
void in_thread(std::function<void()> work) { worker = std::thread(work); }
std::string describe(std::ostream&, std::string&);
void refuse(const std::string&);
int main() {
  std::ostringstream stream;
  std::string text;
  const std::string error = describe(stream, text);
  worker.join();
  std::cout << error.substr(0, 44) << '|' << stream.str() << '|' << text << '|';
  try { refuse("no"); } catch (const std::logic_error& caught) { std::cout << caught.what(); }
}
"""


@pytest.mark.parametrize("abi", ["0", "1"])
@pytest.mark.parametrize("gcc", ["9.*", "14.*"])
def test_a_library_needs_no_newer_libstdcxx_and_works_with_the_systems_compiler(gcc, abi, tmp_path):
    fetcher, toolchain = Fetcher.standalone(), Gcc(LINUX_X86_64, LINUX_X86_64, gcc, "shared")
    (need,) = toolchain.needs()
    toolchain.write(tmp_path, PinnedNeeds({need.name: need}, {need.name: need.pin(fetcher, {})}), fetcher)
    write_files(tmp_path, {"library.cc": LIBRARY, "program.cc": PROGRAM})
    flags = [f"-D_GLIBCXX_USE_CXX11_ABI={abi}", "-std=c++17", "-pthread"]
    link = with_root(toolchain.commands().link_flags, str(tmp_path))
    words = [tmp_path / "bin/gcc", *flags, "-O2", "-fPIC", "-shared", "library.cc", *link]
    subprocess.run([*words, "-o", "library.so"], check=True)
    subprocess.run(["c++", *flags, "program.cc", "./library.so"], check=True)

    (library,) = read_binary((tmp_path / "library.so").read_bytes())
    versions = [version.split("_") for version in library.versions["libstdc++.so.6"]]
    limits = {"GLIBCXX": (3, 4, 19), "CXXABI": (1, 3, 7)}
    assert [it for it in versions if version_order(it[1]) > limits[it[0]]] == []
    assert "__cxa_throw" in library.imports
    assert not [name for name in library.exports if "out_of_range_fmt" in name]
    printed = subprocess.check_output(["./a.out"], text=True)
    assert printed == "out\nvector::_M_range_check: __n (which is 7) >= |1.5|illed|no"

    # What must exist once is still the system's.
    write_files(tmp_path, {"library.cc": "#include <system_error>\nauto* one = &std::generic_category();"})
    subprocess.run([*words, "-o", "library.so"], check=True)
    assert "_ZNSt3_V216generic_categoryEv" in read_binary((tmp_path / "library.so").read_bytes())[0].imports
