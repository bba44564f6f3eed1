"""Reads the rc files that a build runs under: the source's, the recipe's, and all that they import."""

import posixpath
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from felloe.recipe.templates import rc_word

_LOCAL_REGISTRY = "--registry=file://"


def first_lines(registries: Sequence[str], tree: Path, *, workspace_rc: bool) -> list[str]:
    """Bazel asks registries in the order of its rc files, so the recipe's precede the source's."""
    addresses = (
        registry.rstrip("/") if "://" in registry else f"file://{quote(posixpath.join(tree, registry))}"
        for registry in registries
    )
    lines = [f"common --registry={rc_word(address)}" for address in addresses]
    return [*lines, *(["try-import %workspace%/.bazelrc"] if workspace_rc else [])]


def registry_folders(text: str, tree: Path) -> list[Path]:
    """The registries of a bazelrc that are on this machine. Bazel keeps no hashes of their files."""
    options = (option for option in build_options(text, tree) if option.startswith(_LOCAL_REGISTRY))
    return [
        Path(unquote(option.removeprefix(_LOCAL_REGISTRY).replace("%workspace%", str(tree))))
        for option in options
    ]


def imported_files(text: str, tree: Path) -> list[Path]:
    """The files that a bazelrc imports, at any depth, whether or not they exist."""
    return [line for line in _lines(text, tree) if isinstance(line, Path)]


def all_words(text: str, tree: Path) -> list[str]:
    """The words of a bazelrc and its imports, for whichever command or config."""
    return [word for line in _lines(text, tree) if isinstance(line, list) for word in line]


def build_options(text: str, tree: Path) -> list[str]:
    """The options that a bazelrc and its imports give every build, in Bazel's order."""
    lines = [line for line in _lines(text, tree) if isinstance(line, list)]
    commands = ({"always", "common"}, {"build"})
    words = [word for names in commands for line in lines if line[0] in names for word in line[1:]]
    options: list[str] = []
    for word in words:
        if options and not word.startswith("-"):
            options[-1] += f"={word}"
        else:
            options.append(word)
    return options


def _lines(text: str, tree: Path, seen: frozenset[Path] = frozenset()) -> Iterator[Path | list[str]]:
    """The words of each line. An import gives its file, and then that file's lines."""
    for line in text.replace("\r\n", "\n").replace("\\\n", "").splitlines():
        with suppress(ValueError):  # Bazel will name the line with the open quote.
            match shlex.split(line, comments=True):
                case ["import" | "try-import", name]:
                    path = tree / name.replace("%workspace%", ".", 1)
                    yield path
                    if path.is_file() and path.resolve() not in seen:
                        yield from _lines(path.read_text(errors="replace"), tree, seen | {path.resolve()})
                case [_, *_] as words:
                    yield words
