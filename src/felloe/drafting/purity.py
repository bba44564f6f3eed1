"""Tells from a source tree, without running it, whether its wheel needs a compiler."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath

from felloe.drafting.survey import survey_project
from felloe.system.archives import unpack
from felloe.system.files import walk_files
from felloe.system.syntax import text_in
from felloe.tools.fetcher import Fetcher

_NATIVE_FILE = re.compile(
    r"(?i).*\.(c|cc|cpp|cxx|m|mm|cu|pyx|rs|go|zig|nim|f|f90|f95|s|asm|swift|so(\.\d+)*|dylib|dll|pyd|a)"
    r"|cmakelists\.txt|meson\.build|cargo\.toml|workspace|module\.bazel"
)
_NOT_BUILT = {"test", "tests", "testing", "doc", "docs", "example", "examples", "benchmarks"}
# What generates native code, or makes a wheel a platform's own.
_NATIVE_WORDS = re.compile(
    r"ext_modules|ext-modules|cffi_modules|rust_extensions|root_is_pure|is_pure|plat_name|pure_python|infer_tag"
    r"|mypycify|hatch-mypyc|hooks\.mypyc|cythonize|maturin|mesonpy|scikit[-_]build|nuitka|tool\.poetry\.build\b"
)


def is_pure(tree: Path) -> bool:
    """Return whether nothing in the tree hints at native code. In doubt it is taken to have some."""
    for name, _ in walk_files(tree, frozenset({".git"})):
        path = PurePosixPath(name)
        if _NATIVE_FILE.fullmatch(path.name) and _NOT_BUILT.isdisjoint(path.parts[:-1]):
            return False
    scripts = ("setup.py", "setup.cfg", "pyproject.toml", "hatch_build.py", "pdm_build.py", "build.py")
    return not any(_NATIVE_WORDS.search(text_in(tree, script)) for script in scripts)


@dataclass(frozen=True)
class SourceOutline:
    """What tells which machines can build a source."""

    is_pure: bool
    build_requires: list[str]


def outline_of(archive: Path, subdirectory: str, fetcher: Fetcher) -> SourceOutline:
    """Look at a source among the downloads, whose name is its hash."""

    def make(_: Path) -> dict[str, object]:
        with fetcher.cache.scratch("purity") as scratch:
            unpack(archive, scratch / "tree", archive.name)
            tree = scratch / "tree" / subdirectory
            return asdict(SourceOutline(is_pure(tree), survey_project(tree).build_requires))

    return SourceOutline(**fetcher.store.ensure("purity", [archive.name, subdirectory], make).data)
