"""On generated projects, felloe's set is the one that the real uv, pip or Poetry would install.

Each seed makes one project and two loopback indexes. SET_SEEDS=0:1000 runs those seeds instead.
"""

import json
import os
import random
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import tomlkit
from uv import find_uv_bin

from felloe.errors import UsageError
from felloe.net import indexes
from felloe.orchestration.planning import Workload
from felloe.orchestration.request import BuildRequest, SetRequest
from felloe.recipe.matrix import Request
from felloe.resolve.formats.poetry import supplied_poetry
from felloe.system.report import Reporter
from felloe.tools.fetcher import Fetcher
from felloe.tools.pythons import python_spec
from tests.support.cli import environment
from tests.support.index_samples import hosting
from tests.support.sets import requirements
from tests.support.small_index import SmallIndex

SPANS = [span.split(":") for span in os.environ.get("SET_SEEDS", "0:12").split(",")]
SEEDS = [seed for first, end in SPANS for seed in range(int(first), int(end))]
HERE = "{}.{}.{}".format(*sys.version_info)
REFUSED = "refused"
MARKERS = (
    *("sys_platform == 'linux'", "sys_platform == 'win32'", "sys_platform != 'darwin'", "os_name == 'nt'"),
    *("python_version < '3.12'", "python_version >= '3.12'", "python_full_version >= '3.11.4'"),
    *("platform_machine == 'arm64' or python_version < '3.10'", "implementation_name == 'cpython'"),
)
RANGES = ("", "", "", "", ">=1.5", "<3", "<2", "!=3.0", "~=1.0", ">=1,<3")
PLATFORMS = {
    "linux-x86_64": "x86_64-manylinux_2_28",
    "macos-arm64": "aarch64-apple-darwin",
    "windows-x86_64": "windows",
}


class World:
    """Six projects that need each other, on a usual and a private index."""

    def __init__(self, seed, server, *, namesakes, steady):
        """With `steady`, a project's releases all have the same ranges, so that one solution is the best."""
        self.random = rolls = random.Random(seed)
        self.names = [f"s{seed}{letter}" for letter in "abcdef"]
        self.usual, self.private = (SmallIndex(server.folder / name) for name in ("usual", "private"))
        self.private.url = f"{server.url}/private/simple"
        self.on_private = [name for name in self.names if rolls.random() < 0.25]
        for name in self.names:
            needs = self.needs(name)
            for version in ("1.0", *rolls.sample(["1.5", "2.0", "3.0", "4.0b1"], rolls.randint(1, 3))):
                self.publish(self.private if name in self.on_private else self.usual, name, version, needs)
                needs = needs if steady else self.needs(name)
            if namesakes and name in self.on_private:
                self.usual.wheel(name, rolls.choice(["0.1", "2.0", "99.0"]))

    def publish(self, index, name, version, needs):
        roll = self.random.random()
        is_yanked = version != "1.0" and self.random.random() < 0.15
        if roll < 0.1:
            index.sdist(name, version, needs, builds_with=[], yanked=is_yanked)
        else:
            index.wheel(name, version, needs, yanked=is_yanked)
        if roll > 0.9:
            index.wheel(name, version, needs, build="1", yanked=is_yanked or self.random.random() < 0.5)

    def needs(self, name):
        others = [other for other in self.names if other != name]
        optional = f"{self.random.choice(others)}{self.random.choice(RANGES)}; extra == 'more'"
        return [*self.lines(0, 2, others), optional]

    def lines(self, least, most, names=None):
        rolls, found = self.random, []
        for name in rolls.sample(names or self.names, rolls.randint(least, most)):
            extra = "[more]" if rolls.random() < 0.2 else ""
            marker = f"; {rolls.choice(MARKERS)}" if rolls.random() < 0.3 else ""
            found.append(f"{name}{extra}{rolls.choice(RANGES)}{marker}")
        return found

    def some(self, names):
        return [name for name in names if self.random.random() < 0.4]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexes")
    with hosting(folder) as running:
        running.folder = folder
        yield running


@pytest.fixture(scope="module")
def tools():
    """Runs pip or Poetry in the current folder, and returns the exit code and the output."""
    fetcher = Fetcher.standalone()
    # A present pip, since felloe's own may be years old and choose among pre-releases otherwise.
    specs = ["pip >=26", python_spec("3.13")]
    pythons = {
        "pip": lambda: fetcher.conda_install("pip", fetcher.conda_pins(specs)) / "bin" / "python",
        "poetry": lambda: supplied_poetry(fetcher),
    }
    with ExitStack() as stack:
        started = {}

        def run(tool, *words):
            if tool not in started:
                command = [pythons[tool](), "-P", Path(__file__).parents[2] / "support/tool_server.py", tool]
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
                started[tool] = stack.enter_context(subprocess.Popen(command, **pipes))
            request = {"words": words, "cwd": os.getcwd(), "env": environment()}
            print(json.dumps(request), file=started[tool].stdin)
            return json.loads(started[tool].stdout.readline())

        yield run


@pytest.fixture(autouse=True)
def _user(server, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_", "POETRY_"))]:
        monkeypatch.delenv(name)
    usual = f"{server.url}/usual/simple"
    own = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": usual, "UV_DEFAULT_INDEX": usual}
    own |= {"POETRY_VIRTUALENVS_CREATE": "false", "POETRY_KEYRING_ENABLED": "false"}
    for name, value in {
        **own,
        "XDG_CONFIG_HOME": str(server.folder),
        "XDG_CACHE_HOME": str(server.folder),
    }.items():
        monkeypatch.setenv(name, value)
    # Asking pip for these settings would take as long as a whole case.
    monkeypatch.setattr(indexes, "pip_settings", dict)
    monkeypatch.setattr("felloe.resolve.formats.pip.pip_settings", dict)
    indexes.index_settings.cache_clear()
    yield
    indexes.index_settings.cache_clear()


def ours(file, python=HERE, platform="", *, no_dev=False, files=False):
    """felloe's set: each package's release or, with `files`, its file."""
    request = BuildRequest(
        requirements=SetRequest([file], no_dev=no_dev), cells=Request(python=python, platform=platform)
    )
    try:
        workload = Workload(request)
        with workload.fetcher(Reporter(), read_only=True) as fetcher:
            (resolution,) = workload.resolutions(fetcher, pinned=False)
    except UsageError as error:
        print(error.message)
        return REFUSED
    if files:
        return sorted(next(iter(package.wheels), package.source).name for package in resolution.packages)
    return sorted(
        package.project if package.direct else "==".join(package.release) for package in resolution.packages
    )


def uv(*words):
    """What a dry run of uv would install, less the project itself."""
    done = subprocess.run(
        [find_uv_bin(), *words, f"--python={sys.executable}"], capture_output=True, text=True
    )
    print(done.stderr)
    found = re.findall(r"(?m)^ \+ (s\d+\w==\S+|member\d)", done.stderr)
    return REFUSED if done.returncode else sorted(found)


def with_pip(seed, server, tools):
    world = World(seed, server, namesakes=False, steady=True)
    requirements(*world.lines(0, 2), f"--extra-index-url {world.private.url}", name="base.txt")
    requirements(*(line.replace("[more]", "") for line in world.lines(0, 2)), name="limits.txt")
    requirements("-r base.txt", "-c limits.txt", *world.lines(1, 3), *world.some(["--pre"]))
    words = [
        "--dry-run",
        "--ignore-installed",
        "--no-build-isolation",
        "--no-cache-dir",
        "--disable-pip-version-check",
    ]
    code, said = tools("pip", "install", *words, "--report=report.json", "-r", "requirements.txt")
    print(said)
    report = {} if code else json.loads(Path("report.json").read_text())
    wanted = sorted(item["download_info"]["url"].rpartition("/")[2] for item in report.get("install", ()))
    assert ours("requirements.txt", "3.13", files=True) == (REFUSED if code else wanted)
    return code == 0


def with_uv_pip(seed, server, tools):
    world = World(seed, server, namesakes=True, steady=False)
    requirements(f"--extra-index-url {world.private.url}", *world.lines(1, 4))
    platform = world.random.choice([*PLATFORMS])
    words = [
        "--dry-run",
        "--target=site",
        "--index-strategy=unsafe-first-match",
        f"--python-platform={PLATFORMS[platform]}",
    ]
    wanted = uv("pip", "install", *words, "-r", "requirements.txt")
    assert ours("requirements.txt", platform=platform) == wanted
    return wanted != REFUSED


def with_uv(seed, server, tools):
    world = World(seed, server, namesakes=True, steady=False)
    rolls, members = world.random, world.some(["member1", "member2"])
    head = {"version": "1", "requires-python": ">=3.9"}
    for member in members:
        Path(member).mkdir()
        table = {
            "project": {"name": member, **head, "dependencies": world.lines(0, 2)},
            "tool": {"uv": {"package": True}},
        }
        Path(member, "pyproject.toml").write_text(tomlkit.dumps(table))
    is_explicit, shared = rolls.random() < 0.5, rolls.choice(world.names)
    settings = {
        "index": [{"name": "own", "url": world.private.url, "explicit": is_explicit}],
        "sources": {name: {"index": "own"} for name in world.on_private}
        | {name: {"workspace": True} for name in members},
        "workspace": {"members": members},
        "default-groups": rolls.choice([["dev"], ["docs"], "all"]),
        "override-dependencies": world.some(world.lines(0, 1)),
    }
    extras = {
        "old": world.lines(0, 1),
        "new": world.lines(0, 1),
        "all": [f"app[old]; {rolls.choice(MARKERS)}"],
    }
    if rolls.random() < 0.4:
        extras = {"old": [f"{shared}<1.5"], "new": [f"{shared}>=1.5"], "all": []}
        settings["conflicts"] = [[{"extra": "old"}, {"extra": "new"}]]
    own = {
        "name": "app",
        **head,
        "dependencies": [*world.lines(1, 2), *members[:1]],
        "optional-dependencies": extras,
    }
    groups = {"dev": [*world.lines(0, 1), *world.some([{"include-group": "lint"}])]}
    groups |= {"lint": world.lines(0, 1), "docs": world.lines(0, 1)}
    table = {"project": own, "dependency-groups": groups, "tool": {"uv": settings}}
    Path("pyproject.toml").write_text(tomlkit.dumps(table))
    chosen, no_dev, platform = world.some([*extras, "lint"]), rolls.random() < 0.3, rolls.choice([*PLATFORMS])
    flags = [f"--extra={name}" if name in extras else f"--group={name}" for name in chosen]
    flags += ["--no-default-groups"] if no_dev else []
    unlocked = ours(f"pyproject.toml[{','.join(chosen)}]", platform=platform, no_dev=no_dev)
    wanted = uv("lock")
    if wanted != REFUSED:
        wanted = uv("sync", "--dry-run", *flags, f"--python-platform={PLATFORMS[platform]}")
        assert ours(f"uv.lock[{','.join(chosen)}]", platform=platform, no_dev=no_dev) == wanted
    assert unlocked == wanted
    return wanted != REFUSED


def with_poetry(seed, server, tools):
    world = World(seed, server, namesakes=True, steady=False)
    rolls = world.random
    sources = [
        {"name": "own", "url": world.private.url},
        {"name": "usual", "url": f"{server.url}/usual/simple"},
    ]
    groups = {
        name: {
            "optional": name == "docs",
            "dependencies": {rolls.choice(world.names): rolls.choice(["*", "<3", "^1.0"])},
        }
        for name in ("dev", "docs")
    }
    extras = {"one": world.lines(1, 1), "two": world.lines(1, 2)}
    own = {"name": "app", "version": "1", "requires-python": ">=3.9,<4", "dependencies": world.lines(1, 2)}
    settings = {"package-mode": False, "source": sources, "group": groups}
    table = {"project": {**own, "optional-dependencies": extras}, "tool": {"poetry": settings}}
    Path("pyproject.toml").write_text(tomlkit.dumps(table))
    chosen, no_dev, form = (
        world.some([*extras, "docs"]),
        rolls.random() < 0.3,
        rolls.choice(["2.1", "2.1", "2.0", ""]),
    )
    flags = [f"--extras={name}" if name in extras else f"--with={name}" for name in chosen]
    selection = f"[{','.join(chosen)}]"
    found = None if form else ours(f"pyproject.toml{selection}", "3.13", no_dev=no_dev)
    code, said = tools("poetry", "lock")
    if code:
        print(said)
        assert found in (None, REFUSED)
        return False
    if form == "2.0":
        text = re.sub(r"(?m)^(groups|markers) = .*\n", "", Path("poetry.lock").read_text())
        Path("poetry.lock").write_text(text.replace('lock-version = "2.1"', 'lock-version = "2.0"'))
    code, said = tools("poetry", "install", "--dry-run", *flags, *(["--without=dev"] if no_dev else []))
    print(said)
    wanted = sorted(map("==".join, re.findall(r"(?m)Installing (s\d+\w) \((\S+)\)$", said)))
    # Under some extras Poetry installs two releases of one project over each other, which is no set.
    code = code or len({pin.partition("==")[0] for pin in wanted}) < len(wanted)
    assert (ours(f"poetry.lock{selection}", "3.13", no_dev=no_dev) if form else found) == (
        REFUSED if code else wanted
    )
    return code == 0


JUDGES = (with_pip, with_uv, with_poetry, with_uv_pip, with_uv, with_pip)


@pytest.mark.parametrize("seed", SEEDS, ids=lambda seed: f"{seed}-{JUDGES[seed % len(JUDGES)].__name__}")
def test_the_set_is_what_the_files_own_tool_would_install(seed, server, tools, record_property):
    judge = JUDGES[seed % len(JUDGES)]
    record_property("case", f"{judge.__name__} {'installs' if judge(seed, server, tools) else 'refuses'}")
