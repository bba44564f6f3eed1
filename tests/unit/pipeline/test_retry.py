"""Which remedy follows which failure, and what is kept of them. No cell is built."""

from pathlib import Path

import pytest

from felloe.diagnose.matching import Cause
from felloe.diagnose.remedies import (
    AddBuildRequirement,
    AddCompilerFlags,
    AddLibrary,
    SetRecipeKey,
    SetVariable,
)
from felloe.errors import FelloeError, MissingError, UsageError
from felloe.host.machine import detect_host
from felloe.pipeline.job import Options
from felloe.pipeline.plan import make_plan
from felloe.pipeline.retry import MOST_ATTEMPTS, Failure, Retries
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.store.cache import Cache
from felloe.store.pins import Pins
from felloe.system.report import Reporter
from felloe.tools.fetcher import Fetcher
from tests.support.plain import HEAD, write_recipe

LZO = AddLibrary("lzo1x.h", ("lzo",))
BUILD = '[build]\nrequires = ["cython<3"]\nenv.MODE = "fast"\n'


def start(more=BUILD, *, cache="cache", retry=True, **modes):
    loaded = load_recipe(str(write_recipe(Path.cwd(), more, head=HEAD)))
    plan = make_plan(loaded, expand(loaded, Request(python="3.13"), detect_host()).cells[0])
    own = Cache(Path(cache).absolute())
    fetcher = Fetcher(own, Reporter(), Pins(own, Reporter(), Path("felloe.lock"), **modes))
    return Retries(plan, Options(retry=retry), fetcher, None)


def failure(*remedies, guess=False):
    return Failure(FelloeError("It failed."), "build", [Cause("a-cause", 1, "", "", "", remedies, guess)])


def test_alternatives_are_tried_once_each():
    retries, both = start(), failure(LZO, AddBuildRequirement("cmake<4"))
    assert [retries.go_on(both) for _ in range(3)] == [True, True, False]
    spec = retries.plan().spec
    assert (spec.libraries.conda, spec.build.requires) == (("lzo",), ("cython<3", "cmake<4"))


def test_attempts_are_limited():
    retries = start()
    while retries.go_on(failure(AddCompilerFlags((f"-DX{retries.progress.attempts}",)))):
        pass
    assert retries.progress.attempts == MOST_ATTEMPTS


@pytest.mark.parametrize(
    "remedy",
    [
        SetRecipeKey("sandbox", "enabled", False),
        SetRecipeKey("build", "network", True),
        SetRecipeKey("compiler", "minimum_macos", "14.0"),
        SetVariable("NAME", "{{ paths.cache }}"),
        SetVariable("MODE", "slow"),
        AddBuildRequirement("cython>=3"),
        AddBuildRequirement("tool @ http://127.0.0.1:1/tool.whl"),
    ],
)
def test_some_remedies_are_left_to_the_author(remedy):
    assert not start().go_on(failure(remedy))


def test_nothing_is_tried_on_a_guess_when_locked_or_with_no_retry():
    assert not start().go_on(failure(LZO, guess=True))
    assert not start(locked=True).go_on(failure(LZO))
    assert not start(retry=False).go_on(failure(LZO))


def test_a_library_that_cannot_be_had_is_taken_back_and_named():
    retries, first = start(), failure(LZO)
    retries.go_on(first)
    assert retries.take_back(Failure(MissingError("conda-forge has no lzo."), "provision", []), first.error)
    assert first.error.message == "It failed.\nfelloe tried lzo: conda-forge has no lzo."
    assert not retries.go_on(first)
    assert not retries.progress.applied


def test_the_lock_file_keeps_remedies_until_the_recipe_changes():
    retries = start()
    retries.go_on(failure(LZO))
    retries.succeeded()
    assert start(cache="empty", locked=True).plan().spec.libraries.conda == ("lzo",)
    assert not start(retry=False).progress.applied
    assert not start(refresh=True).progress.applied
    assert not start(f'{BUILD}[libraries]\nconda = ["lzo 2.10"]').progress.applied


def test_a_lock_file_cannot_widen_the_sandbox():
    retries = start()
    retries.go_on(failure(SetRecipeKey("compiler", "old_python_api", True)))
    retries.succeeded()
    lock = Path("felloe.lock")
    lock.write_text(lock.read_text().replace('"compiler"', '"build"').replace("old_python_api", "network"))
    with pytest.raises(UsageError, match="a remedy that felloe does not apply"):
        start()


def missing(library, *remedies):
    cause = Cause("header-missing", 1, "", "It lacks a header.", "Add lzo.", remedies, library=library)
    return Failure(FelloeError("It failed."), "build", [cause])


def test_a_library_that_was_taken_back_is_not_advised_again():
    retries, first = start(), missing("lzo1x.h", LZO)
    assert retries.without_dead_ends(first.causes)[0].fix == "Add lzo."
    retries.go_on(first)
    retries.take_back(Failure(MissingError("conda-forge has no lzo."), "provision", []), first.error)
    (cause,) = retries.without_dead_ends(first.causes)
    assert 'native = "system"' in cause.fix
    assert "Add lzo." not in cause.fix


def test_a_package_that_is_tried_for_its_name_stays_only_if_it_had_the_header(monkeypatch):
    monkeypatch.setattr("felloe.pipeline.retry.packages_named_like", lambda *_: ["zz", "libzz"])
    retries, first = start(), missing("zz.h")
    assert retries.go_on(first)
    assert retries.take_back(missing("zz.h"), first.error)
    assert retries.go_on(first)
    assert not retries.take_back(missing("other.h"), first.error)
    assert retries.plan().spec.libraries.conda == ("libzz",)


def test_a_library_that_the_build_has_is_neither_tried_nor_advised():
    retries, first = start('[libraries]\nconda = ["lzo 2.10"]'), missing("lzo1x.h", LZO)
    assert not retries.go_on(first)
    assert "{{ paths.libraries }}" in retries.without_dead_ends(first.causes)[0].fix


def test_a_remedy_that_did_not_cure_leaves_the_rest_of_the_advice():
    remedy = SetRecipeKey("compiler", "old_python_api", True)
    fix = "In the recipe, under [compiler], set: old_python_api = true\nUse a newer release."
    retries, cause = start(), Cause("a-cause", 1, "", "", fix, (remedy,))
    assert retries.without_dead_ends([cause]) == [cause]
    retries.go_on(failure(remedy))
    assert retries.without_dead_ends([cause])[0].fix == "Use a newer release."
