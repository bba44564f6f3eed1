import tomllib
from pathlib import Path

import pytest

from felloe.errors import UsageError
from felloe.store import requests
from felloe.store.cache import Cache
from felloe.store.lock_file import Pin, PinGroup
from felloe.store.pins import Pins
from felloe.system.report import Reporter

LOCK = Path("felloe.lock")
A, B = ((Pin("demo", sha256=letter * 64),) for letter in "ab")
PYTHON = requests.CondaRequest(("python 3.13.*",), "linux-64")


def pins(**modes):
    return Pins(Cache(Path("cache")), Reporter(), LOCK, **modes)


def downloads(at_default=(), **parameters):
    return requests.DownloadsRequest(
        "demo", "1.0", "macos-arm64", "linux-x86_64", "3.9", parameters, at_default
    )


def write_schema_1(kind, text):
    files = f'[{{ name = "demo", sha256 = "{"a" * 64}" }}]'
    LOCK.write_text(f'schema = 1\n[[pins]]\nkind = "{kind}"\nrequest = "{text}"\nfiles = {files}\n')


def test_requests_are_stored_as_tables_whatever_text_they_hold():
    request = downloads(greeting='a "b", c = d\n\x7f', tf="2.8")
    pins().lock(request, A)
    (group,) = tomllib.loads(LOCK.read_text())["pins"]
    assert group["request"]["parameters"] == request.parameters
    assert pins(locked=True).known(request) == A
    assert pins(locked=True).known(downloads(tf="2.8", greeting=request.parameters["greeting"])) == A


@pytest.mark.parametrize("schema", [1, 2])
def test_a_recipe_that_gains_a_parameter_keeps_its_pins_for_the_default_alone(schema):
    if schema == 1:
        write_schema_1("bazel-downloads", "demo 1.0, tf 2.8, Python 3.9, macos-arm64")
    else:
        pins().lock(downloads(tf="2.8"), A)
    assert pins(locked=True).known(downloads(("lto",), lto="off", tf="2.8")) == A
    assert pins(locked=True).known(downloads(lto="on", tf="2.8")) is None
    assert pins(locked=True).known(downloads(("lto",), lto="off", tf="2.9")) is None


@pytest.mark.parametrize(
    ("request_", "text"),
    [
        (requests.CondaRequest(("a 1.*", "b"), "osx-arm64"), "a 1.*, b (osx-arm64)"),
        (requests.CondaRequest(("a",), "osx-64", "a"), "a (osx-64) alone"),
        (
            requests.NearestCondaRequest("bazel", "5.4.1", ">=4.2,<6", "linux-64"),
            "bazel 5.4.1, or else >=4.2,<6 (linux-64)",
        ),
        (
            requests.PythonRequest(("a", "b<2"), "3.9", "linux-aarch64", "2.17"),
            "a, b<2 (Python 3.9, linux-aarch64, glibc 2.17)",
        ),
        (
            requests.PythonRequest(("a",), "3.9", "macos-arm64", "14.0", alone=True),
            "a (Python 3.9, macos-arm64) alone",
        ),
        (
            requests.PythonRequest(("a",), "3.9", "macos-arm64", "13.0", without="b"),
            "a (Python 3.9, macos-arm64)",
        ),
        (requests.GitArchiveRequest("c" * 40, submodules=True), "c" * 40 + " with submodules"),
        (requests.ProgramRequest("bazel", "4.2.3", "linux-x86_64"), "bazel 4.2.3 (linux-x86_64)"),
        (requests.BazelBinaryRequest("bazel-6.5.0-linux-x86_64"), "bazel-6.5.0-linux-x86_64"),
    ],
)
def test_a_line_of_schema_1_answers_its_request_and_the_file_stays_as_it_is(request_, text):
    write_schema_1(request_.KIND, text)
    before = LOCK.read_text()
    assert pins(locked=True).get(request_, "", pytest.fail) == A
    assert pins().get(request_, "", pytest.fail) == A
    assert LOCK.read_text() == before


def test_a_new_pin_keeps_those_of_schema_1_and_a_refreshed_one_replaces_its_own():
    write_schema_1("conda", "python 3.13.* (linux-64)")
    pins().get(downloads(), "", lambda: B)
    assert tomllib.loads(LOCK.read_text())["schema"] == 3
    assert pins(locked=True).known(PYTHON) == A
    assert pins(refresh=True).get(PYTHON, "", lambda: B) == B
    assert pins(locked=True).known(PYTHON) == B
    assert "a" * 64 not in LOCK.read_text()


def test_the_lock_file_comes_before_a_bundle_and_the_cache_is_not_for_locked():
    write_schema_1("conda", "python 3.13.* (linux-64)")
    held = pins(locked=True)
    held.add_bundle([PinGroup("conda", PYTHON.fields(), B)])
    assert held.known(PYTHON) == A
    LOCK.unlink()
    assert pins().known(PYTHON) == B
    with pytest.raises(UsageError, match="no pin for Python"):
        pins(locked=True).get(PYTHON, "Python", pytest.fail)
