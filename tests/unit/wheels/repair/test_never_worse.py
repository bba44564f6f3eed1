"""A repair keeps what worked, cures what it can, and refuses what it would spoil."""

import shutil
from pathlib import Path

import pytest

from felloe.errors import FelloeError
from felloe.wheels.formats.elf.editor import ElfEditor
from felloe.wheels.formats.registry import read_binary
from tests.support.native import HOST, MACOS, compile_library, named
from tests.support.packed import members_of
from tests.support.repairing import OUT, built, core_of, repair, warnings_of
from tests.support.wheel_samples import (
    CALLS_HELPER,
    HELPER,
    MODULE,
    PLAIN,
    both_formats,
    faults,
    library,
    linked_to,
    load,
    module,
    program,
    wheel_for,
    with_program_header,
    with_repeated_rpath,
    without_stack_header,
)

ANSWERS = PLAIN + "int answer(void) { return 42; }"
OTHER = "int other(void) { return 7; }"


def helper_in(folder, source, target=HOST):
    name = "libhelper.dylib" if target == MACOS else "libhelper.so"
    path = Path(folder, name).absolute()
    return compile_library(path, source, target, named(target, path if target == MACOS else name))


def test_a_library_that_lacks_a_symbol_is_refused():
    wheel = built(HOST, {MODULE: module(HOST, CALLS_HELPER, *linked_to(library(HOST)))})
    with pytest.raises(FelloeError, match=r"would have the error \[symbol-missing\]"):
        repair(wheel, library_paths=[helper_in("older", OTHER).parent])
    assert not OUT.exists()


def test_an_edit_that_does_not_cure_is_caught(monkeypatch):
    monkeypatch.setattr(ElfEditor, "relink", lambda *_: None)
    with pytest.raises(FelloeError, match="executable-stack"):
        repair(wheel_for(HOST, {MODULE: module(HOST, PLAIN, "-Wl,-z,execstack")}))


def test_an_error_that_is_not_for_repair_to_cure_is_passed_on_with_a_warning():
    repaired, said = warnings_of(repair, built(HOST, {MODULE: module(HOST, CALLS_HELPER)}))
    assert (faults(repaired.path), "does not cure the error [symbol-missing]" in said) == (
        {"symbol-missing"},
        True,
    )


def test_an_executable_stack_is_cleared():
    for core in (module(HOST, ANSWERS, "-Wl,-z,execstack"), without_stack_header(module(HOST, ANSWERS))):
        result = repair(built(HOST, {MODULE: core})).path
        assert (faults(result), load(result)) == (set(), "42")


def test_the_stack_of_a_library_that_a_program_leaves_for_a_copy_is_cleared():
    helper = library(HOST, "helper", HELPER, "-Wl,-z,execstack")
    source = "int helper(void); int main(void) { return helper(); }"
    tool = program("tool", source, *linked_to(helper), f"-Wl,-rpath,{helper.parent}")
    wheel = built(HOST, {"demo/libhelper.so": helper, "demo-1.0.data/data/bin/tool": tool})
    assert faults(repair(wheel).path) == set()


def test_the_stack_of_a_programs_library_is_cleared_once_a_module_reaches_it():
    helper = library(HOST, "helper", HELPER, "-Wl,-z,execstack")
    source = "int helper(void); int main(void) { return helper(); }"
    tool = program("tool", source, *linked_to(helper), "-Wl,-rpath,$ORIGIN")
    source = "int helper(void); int other(void) { return helper(); }"
    other = library(HOST, "other", source, *linked_to(helper))
    core = module(
        HOST, CALLS_HELPER.replace("helper", "other"), *linked_to(other), f"-Wl,-rpath,{other.parent}"
    )
    wheel = built(HOST, {MODULE: core, "demo/bin/libhelper.so": helper, "demo/bin/tool": tool})
    assert faults(repair(wheel).path) == set()


def test_an_alignment_that_a_segment_does_not_keep_is_lowered():
    core = with_program_header(module(HOST, ANSWERS), 1, lambda fields: {7: 1 << 24}, -1)
    result = repair(wheel_for(HOST, {MODULE: core})).path
    assert (faults(result), load(result)) == (set(), "42")


def test_test_data_is_neither_stripped_nor_a_reason_to_refuse():
    sample = library(HOST, "sample", CALLS_HELPER, "-g", *linked_to(library(HOST))).read_bytes()
    wheel = built(HOST, {MODULE: module(HOST), "demo/tests/libsample.so": sample})
    assert members_of(repair(wheel, strip_debug=True).path)["demo/tests/libsample.so"] == sample


def test_a_repeated_search_path_is_removed():
    result = repair(built(MACOS, {MODULE: with_repeated_rpath()})).path
    assert (core_of(result).rpaths, faults(result)) == (("@loader_path/aa", "@loader_path/cc"), set())


@both_formats
@pytest.mark.more
def test_two_libraries_of_one_name_are_both_bundled(target):
    files = {}
    for folder, source, call in (("a", HELPER, "helper"), ("b", OTHER, "other")):
        helper = helper_in(folder, source, target)
        flags = (*linked_to(helper), f"-Wl,-rpath,{helper.parent}")
        files[f"demo/{folder}/_core.so"] = module(target, CALLS_HELPER.replace("helper", call), *flags)
    repaired = repair(built(target, files))
    assert (len(repaired.bundled), faults(repaired.path)) == (2, set())


def test_one_library_under_two_names_is_bundled_once():
    first = compile_library("a/libhelper.so", HELPER)
    second = shutil.copy(first, first.with_name("libhelper.so.1"))
    files = {MODULE: module(HOST, CALLS_HELPER, first), "demo/b/_core.so": module(HOST, CALLS_HELPER, second)}
    repaired = repair(built(HOST, files))
    shutil.rmtree("a")
    assert (len(repaired.bundled), load(repaired.path)) == (1, "42")


def test_a_namesake_in_the_wheel_is_not_taken_for_the_library():
    helper = helper_in("a", HELPER)
    core = module(HOST, CALLS_HELPER, *linked_to(helper))
    files = {MODULE: core, "demo/libs/libhelper.so": helper_in("b", OTHER)}
    assert load(repair(built(HOST, files), library_paths=[helper.parent]).path) == "42"
    repaired = repair(built(HOST, files | {"demo/more/libhelper.so": helper}), "second")
    assert (repaired.bundled, load(repaired.path)) == ((), "42")


def test_namesakes_that_cannot_be_told_apart_are_refused():
    files = {f"demo/{n}/libhelper.so": helper_in(n, HELPER.replace("42", n)) for n in "12"}
    with pytest.raises(FelloeError, match="different libraries of that name"):
        repair(built(HOST, {MODULE: module(HOST, CALLS_HELPER, *linked_to(library(HOST))), **files}))


def test_the_paths_to_an_excluded_library_are_kept():
    helper, to_prefix = library(HOST), "$ORIGIN/../../../../lib"
    core = module(HOST, CALLS_HELPER, *linked_to(helper), f"-Wl,-rpath,/gone:{helper.parent}:{to_prefix}")
    wheel = built(HOST, {MODULE: core})
    assert core_of(repair(wheel, exclude=["libhelper*"]).path).rpaths == (str(helper.parent), to_prefix)
    assert core_of(repair(wheel, exclude=["libhelper*"], keep_machine_paths=False).path).rpaths == (
        to_prefix,
    )


def test_a_bundled_library_is_given_the_path_to_an_excluded_one():
    deep = library(HOST, "deep", "int deep(void) { return 42; }")
    helper = library(HOST, "helper", "int deep(void); int helper(void) { return deep(); }", *linked_to(deep))
    core = module(HOST, CALLS_HELPER, *linked_to(helper), "-Wl,--enable-new-dtags,-rpath,$ORIGIN/../other")
    result = repair(built(HOST, {MODULE: core}), exclude=["libdeep*"], library_paths=[helper.parent]).path
    Path("site/out/other").mkdir(parents=True)
    shutil.move(deep, "site/out/other")
    assert load(result) == "42"


def test_a_program_that_embeds_python_keeps_its_libpython():
    python = library(HOST, "python3.11", "int Py_Main(void) { return 0; }")
    tool = program("tool", "int Py_Main(void); int main(void) { return Py_Main(); }", *linked_to(python))
    repaired, said = warnings_of(repair, built(HOST, {"demo/tool": tool}))
    assert "libpython3.11.so" in read_binary(members_of(repaired.path)["demo/tool"])[0].needed
    assert ("embeds Python" in said, faults(repaired.path)) == (True, {"library-missing?"})
