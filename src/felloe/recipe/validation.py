"""What can be told of a recipe only once its templates are rendered."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from packaging.requirements import Requirement
from packaging.version import Version

from felloe.errors import UsageError
from felloe.recipe.loader import LoadedRecipe
from felloe.recipe.model import Location, Recipe
from felloe.versions import version_matches


class Validator:
    """Checks a recipe's values. Each method raises the recipe's error, with its key, for a wrong one."""

    def __init__(self, loaded: LoadedRecipe) -> None:
        self.loaded = loaded

    def require(self, good: object, key: str, problem: str, fix: str) -> None:
        if not good:
            raise self.loaded.error(key, problem, fix)

    def sha256(self, key: str, text: str) -> None:
        self.require(
            re.fullmatch("[0-9a-f]{64}", text), key, f"'{text}' is not a sha256.", "Give all 64 digits."
        )

    def relative(self, key: str, names: Iterable[str]) -> None:
        for name in names:
            path = PurePosixPath(name)
            inside = not path.is_absolute() and ".." not in path.parts
            self.require(
                inside, key, f"'{name}' leads out of its folder.", "Give a relative path without `..`."
            )

    def globs(self, key: str, patterns: Iterable[str]) -> None:
        """Check patterns for files of the source tree."""
        for pattern in patterns:
            self.relative(key, [pattern])
            parts = PurePosixPath(pattern).parts
            self.require(
                parts and not pattern.endswith(("/", "/.")),
                key,
                f"'{pattern}' names a folder, and no files.",
                'Give a glob, such as "tests/**/*".',
            )
            self.require(
                all(part == "**" or "**" not in part for part in parts),
                key,
                f"in '{pattern}', ** is only part of a name.",
                'It stands for any depth of folders, as in "**/*.py".',
            )

    def variables(self, key: str, names: Iterable[str]) -> None:
        for name in names:
            self.require(
                name and "=" not in name,
                key,
                f"'{name}' cannot name a variable.",
                'Write it as NAME = "value".',
            )

    def commands(self, key: str, commands: Iterable[Sequence[str]]) -> None:
        for words in commands:
            self.require(words[0].strip(), key, "a command names no program.", 'Write it as ["make", "all"].')

    def version_range(self, key: str, text: str) -> None:
        try:
            version_matches("0", text)
        except UsageError as error:
            raise self.loaded.error(key, error.message, error.fix) from None

    def requirements(self, key: str, lines: Iterable[str]) -> None:
        for line in lines:
            try:
                Requirement(line)
            except (ValueError, RecursionError):
                raise self.loaded.error(
                    key, f"'{line}' is not a requirement.", 'Write it as "numpy<2".'
                ) from None

    def locations(self, key: str, locations: Sequence[Location]) -> None:
        self.require(locations, key, "no location applies to this cell.", "Check their `when`.")
        for place in locations:
            if place.sha256:
                self.sha256(f"{key}.sha256", place.sha256)
            self.relative(f"{key}.subdir", [place.subdir])
            whole = re.fullmatch(r"([0-9a-f]{40}|[0-9a-f]{64})?", place.commit)
            self.require(whole, f"{key}.commit", f"'{place.commit}' is not a commit.", "Give all 40 digits.")
            exact = not place.pypi or _is_one_release(place.pypi)
            self.require(
                exact, f"{key}.pypi", f"'{place.pypi}' is not one release.", 'Write it as "name==1.2.3".'
            )


def _is_one_release(text: str) -> bool:
    project, _, version = text.partition("==")
    try:
        Version(version)
    except ValueError:
        return False
    return re.fullmatch(r"[\w.-]+", project) is not None and version[0].isdecimal()


def validate(loaded: LoadedRecipe, spec: Recipe) -> None:
    """Check all but a build system's own table, which is its builder's to check."""
    check = Validator(loaded)
    check.locations("source", spec.source)
    for overlay in spec.overlays:
        check.locations(f"overlay:{overlay.into}", overlay.source)
        check.relative("overlays.into", [overlay.into])
    check.relative("build.stage", spec.build.stage)
    check.relative("build.files", spec.build.files)
    check.relative("repair.library_paths", spec.repair.library_paths)
    check.relative("test.files", spec.test.files)
    check.globs("test.sources", spec.test.sources)
    check.variables("build.env", spec.build.env)
    check.variables("test.env", spec.test.env)
    check.commands("build.commands", spec.build.commands)
    check.commands("test.commands", spec.test.commands)
    check.require(
        spec.test.commands, "test.commands", "none applies to this cell.", "A build is proven by its tests."
    )
    minimum = spec.compiler.minimum_macos
    is_version = re.fullmatch(r"\d{2}(\.\d{1,2}){0,2}", minimum)
    check.require(is_version, "compiler.minimum_macos", f"'{minimum}' is not a macOS.", 'Write it as "11.0".')
    check.version_range("wheel.version", spec.wheel.version)
    check.requirements("build.requires", spec.build.requires)
    check.requirements("test.requires", spec.test.requires)
    check.requirements("framework.requirement", [spec.framework.requirement] if spec.framework else [])
    check.requirements("repair.requires", (line for lines in spec.repair.requires.values() for line in lines))
