"""Whichever key of a recipe changes, a build from a warm cache ends as a fresh one does.

The keys come from the model, so a new one is covered as it is added. The recipe's commands are witnesses: the
build's puts all that it can see into the wheel, and the test's writes all that it can see to a file.
"""

import copy
import itertools
import random
import shutil
import tomllib
import uuid
from pathlib import Path

import msgspec.inspect as types
import pytest
import tomlkit

import felloe as package
from felloe.pipeline.job import STEPS
from felloe.recipe.model import Recipe
from felloe.store.cache import Cache
from felloe.system.files import remove
from tests.support.cli import felloe
from tests.support.plain import write_files
from tests.support.server import tar_of
from tests.support.tiny import edit

# Every text that a key may be given. Each names a folder, so that it means something where a name is wanted.
WORDS = ["one", "two"]
WITNESS = """
    cd ..; files=$(find source recipe tests repositories bazelrc bin -type f 2> /dev/null | sort)
    { tail -n +1 $files; env | grep -iv _proxy=; echo "$@"; } | sed "s|$PWD|WORK|g" > seen; cd - > /dev/null
    mv ../seen "$0"
"""
EDITS = "reason = 'A sample.'\nedits = [{{ files = 'one/text', find = 'one', replace = 'one {}' }}]"
RECIPE = """
    schema = 3
    compiler.native = "system"
    sandbox.write = ["OUTSIDE"]
    name = "plain"
    python = ["3.13"]
    vars = { one = "one" }
    parameters.one_more = { help = "", default = "one" }
    releases = [{ version = "1.0" }]
    cases = [{ vars = { two = "one" } }]
    source = [{ url = "ARCHIVE" }]
    overlays = [{ into = "overlay", source = [{ url = "ARCHIVE" }] }]
    patches = [{ file = "a.toml" }, { file = "b.toml" }]
    needs.disk_mb = 1
    wheel.native = false
    proof = [{ level = "not run" }]
    [build]
    discover_requires = false
    files = ["one"]
    env = { one = "{{ one }}", three = "{{ two }} {{ one_more }}" }
    commands = [["sh", "-c", '''WITNESS''', "witness"]]
    stage = { "plain/witness" = "witness", plain = "one", "plain/text" = "two/text" }
    [test]
    files = ["one"]
    sources = ["one/*"]
    env = { one = "{{ one }}" }
    commands = [["sh", "-c", '''WITNESS''', "SEEN"]]
"""
# Bazel is supplied and set up, and runs only where a change gives it a target.
WITH_BAZEL = """
    [bazel]
    version = "5.4.1"
    downloads = false
    stubs = ["rules_cc"]
    repositories.one = { path = "one", files = { BUILD = "" } }
    repositories.two = { source = [{ url = "ARCHIVE" }] }
"""
OF_BZLMOD = [("bazel", key) for key in ("mode", "modules", "registries")]


def keys_of(info, path=()):
    """The path and type of every value in the model. 0 is an item of a list, and "one" one of a table."""
    if isinstance(info, types.UnionType):
        info = next((it for it in info.types if isinstance(it, types.StructType)), info.types[0])
    inner = getattr(info, "item_type", None) or getattr(info, "value_type", None)
    if isinstance(info, types.StructType):
        for field in info.fields:
            yield from keys_of(field.type, (*path, field.encode_name))
    elif isinstance(inner, types.StructType):
        yield from keys_of(inner, (*path, "one" if isinstance(info, types.DictType) else 0))
    else:
        yield path, info


def other_values(info, old, rng):
    """Values of a type that differ from the old one."""
    match info:
        case types.UnionType():
            return other_values(info.types[0], old, rng)
        case types.BoolType():
            return [value for value in (True, False) if value != old]
        case types.IntType():
            return [(old or 100) + 1]
        case types.LiteralType():
            return [value for value in info.values if value != old][-1:]
        case types.DictType():
            added = [{**(old or {}), "two": value} for value in other_values(info.value_type, None, rng)]
            return added + ([dict(reversed(old.items()))] if len(old or ()) > 1 else [])
        case types.VarTupleType():
            last = old[-1] if old else None
            kept = old[:-1] if isinstance(last, list) else old or []
            return [[*kept, value] for value in other_values(info.item_type, last, rng)[:1]]
    return [rng.choice([word for word in WORDS if word != old])]


def changes(document, path, info, rng):
    parent = document = copy.deepcopy(document)
    for key, following in itertools.pairwise(path):
        if isinstance(parent, dict):
            parent.setdefault(key, [{}] if following == 0 else {})
        parent = parent[key]
    for value in other_values(info, parent.get(path[-1]), rng):
        parent[path[-1]] = value
        yield document


class Builds:
    def __init__(self, folder, env=None):
        files = {f"{word}/text": f"{word} {uuid.uuid4()}" for word in WORDS}
        (archive := folder / "source.tar.gz").write_bytes(tar_of(write_files(folder / "source", files)))
        write_files(folder / "plain", {**files, "a.toml": EDITS.format("a"), "b.toml": EDITS.format("b")})
        (folder / "outside").mkdir()
        self.folder, self.env, self.seen = folder, env, folder / "outside" / "seen"
        self._places = {"WITNESS": WITNESS, "ARCHIVE": archive.as_uri(), "SEEN": str(self.seen)}
        self._places["OUTSIDE"] = str(self.seen.parent)
        self._others = self._results()

    def document(self, text):
        for name, value in self._places.items():
            text = text.replace(name, value)
        return tomllib.loads(text)

    def run(self, document, *words):
        """All that a user is left with, and the steps that were taken from the cache."""
        (self.folder / "plain/recipe.toml").write_text(tomlkit.dumps(document))
        remove(self.folder / "dist")
        result = felloe("build", "plain", "--json", *words, cwd=self.folder, env=self.env, code=None)
        cells = [*result.json.get("artifacts", ()), *result.json.get("failures", ())]
        reused = {step["name"] for cell in cells for step in cell["steps"] if step["status"] == "cached"}
        records = {path.name: path.read_text() for path in self.folder.glob("dist/*.json")}
        failures = [(it["step"], it["message"]) for it in result.json.get("failures", ())]
        return (result.code, failures, records, records and self.seen.read_text()), reused - {
            "fetch",
            "provision",
        }

    def stale_keys(self, base, keys):
        """Those for which the cache gave another result, and how many changes were compared."""
        rng, stale, compared = random.Random(13), [], 0
        # Offline, no change can ask a registry for a name that was made up.
        self.run(base, "--until=provision")
        assert self.run(base, "--offline")[0][:2] == (0, [])
        warm, seen = self._results() - self._others, self.seen.read_text()
        for path, info in keys:
            for document in changes(base, path, info, rng):
                self.seen.write_text(seen)
                cached, reused = self.run(document, "--offline")
                self._forget(keep=warm)
                if reused:
                    for entry in warm:
                        entry.rename(entry.with_name(f"aside-{entry.name}"))
                    fresh, reused = self.run(document, "--offline")
                    self._forget()
                    for entry in warm:
                        entry.with_name(f"aside-{entry.name}").rename(entry)
                    assert not reused
                    compared += 1
                    stale += [path] if cached != fresh else []
        return stale, compared

    def _results(self):
        return {path for step in STEPS for path in Cache().area("store").glob(f"{step}-*")}

    def _forget(self, keep=frozenset()):
        for entry in self._results() - self._others - keep:
            remove(entry)


def sample_of_keys():
    """Every key, but of the conditions, which are all read in one place, a seeded choice."""
    keys = list(keys_of(types.type_info(Recipe)))
    conditions = [key for key in keys if "when" in key[0]]
    return [key for key in keys if key not in conditions] + random.Random(13).sample(conditions, 8)


@pytest.mark.parametrize(
    "with_bazel", [pytest.param(False, marks=pytest.mark.slow), True], ids=["plain", "bazel"]
)
def test_a_cached_build_equals_a_fresh_one(tmp_path, with_bazel):
    builds = Builds(tmp_path)
    keys = [key for key in sample_of_keys() if (key[0][0] in ("bazel", "compiler")) == with_bazel]
    keys = [key for key in keys if key[0][:2] not in OF_BZLMOD]
    stale, compared = builds.stale_keys(builds.document(RECIPE + (WITH_BAZEL if with_bazel else "")), keys)
    assert not stale, stale
    assert compared > len(keys) / 3


@pytest.mark.slow
def test_a_cached_build_equals_a_fresh_one_with_discovered_requirements(tmp_path):
    builds = Builds(tmp_path)
    keys = [key for key in sample_of_keys() if key[0][0] in ("build", "libraries", "repair", "wheel", "test")]
    recipe = RECIPE.replace("discover_requires = false", "discover_requires = true")
    stale, compared = builds.stale_keys(builds.document(recipe), keys)
    assert not stale, stale
    assert compared > len(keys) / 3


def test_a_setting_that_is_left_out_of_a_key_is_found(tmp_path):
    broken = shutil.copytree(Path(package.__file__).parent, tmp_path / "broken/felloe")
    edit(broken / "python/packager.py", "    build: Build\n", "    build: Build = field(compare=False)\n")
    builds = Builds(tmp_path, {"PYTHONPATH": broken.parent})
    keys = [key for key in sample_of_keys() if key[0] == ("build", "env")]
    assert set(builds.stale_keys(builds.document(RECIPE), keys)[0]) == {("build", "env")}


@pytest.mark.slow
def test_a_cached_build_equals_a_fresh_one_with_modules(tmp_path):
    builds, keys = Builds(tmp_path), [key for key in sample_of_keys() if key[0][:2] in OF_BZLMOD]
    recipe = RECIPE + WITH_BAZEL.replace("repositories.", "modules.")
    stale, compared = builds.stale_keys(builds.document(recipe), keys)
    assert not stale, stale
    assert compared > len(keys) / 3
