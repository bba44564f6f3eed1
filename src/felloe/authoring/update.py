"""`update`: adds a release to a recipe, with the pin of its source."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomlkit
from msgspec import structs
from packaging.version import Version
from tomlkit.items import Array

import felloe
from felloe.errors import MissingError, UsageError
from felloe.net import git
from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import LoadedRecipe, load_recipe
from felloe.recipe.matrix import every_cell
from felloe.recipe.model import Location, Release
from felloe.recipe.toml_text import toml_value, with_tables_appended
from felloe.sources.locations import obtain, origin_of
from felloe.system.archives import unpack
from felloe.system.files import write_users_file
from felloe.system.formats import read_text
from felloe.tools.fetcher import Fetcher
from felloe.tools.git import git_for
from felloe.wheels.names import parse_version


@dataclass(frozen=True)
class Updated:
    """The release that a recipe now has. Without `added`, it had it already."""

    path: Path
    release: str
    added: bool
    source: str = ""
    source_pin: str = ""


def add_release(name: str, version: str, fetcher: Fetcher) -> Updated:
    """Add this release or, without one, upstream's newest."""
    loaded = load_recipe(name)
    releases = loaded.recipe.releases
    model = max(releases, key=lambda release: parse_version(release.version) or Version("0"))
    location = _location_of(loaded, model)
    if version and not parse_version(version):
        raise UsageError(f"'{version}' is not a version.", "Write it as --release 1.2.3")
    wanted = version.removeprefix("v") or _newest(location, model.version, fetcher)
    if known := [it for it in releases if parse_version(it.version) == Version(wanted)]:
        return Updated(loaded.path, known[0].version, added=False)
    _require_own_releases(loaded)
    table = _table_like(model, location, wanted)
    new = _location_of(*_with_release(loaded, table))
    archive, pin = obtain(structs.replace(new, sha256="", commit=""), "", fetcher)
    with fetcher.cache.scratch("update") as scratch:  # A server's error page must not be pinned.
        unpack(archive, scratch / "tree", origin_of(new))
    old_pin = location.commit or location.sha256
    table["vars"] = {key: pin if old_pin and it == old_pin else it for key, it in table["vars"].items()}
    if not new.git and pin not in table["vars"].values():
        table["sha256"] = pin
    final = _location_of(*_with_release(loaded, table))
    is_old = loaded.merged.files[0].schema == 1
    if (
        origin_of(final) == origin_of(location)
        or (final.commit or final.sha256) != pin
        or (is_old and "sha256" in table)
    ):
        raise UsageError(
            f"{loaded.path}: its source does not follow from the release, so a new one cannot be pinned.",
            "In schema 2, write {{ release }} in the source, and move its sha256 to the release. For git, "
            'give the release vars.commit, and the source commit = "{{ commit }}".',
        )
    _write(loaded, {key: value for key, value in table.items() if value})
    return Updated(loaded.path, wanted, True, origin_of(final), pin)


def _location_of(loaded: LoadedRecipe, release: Release) -> Location:
    alone = replace(loaded, recipe=structs.replace(loaded.recipe, releases=(release,)))
    return make_plan(loaded, every_cell(alone)[0]).spec.source[0]


def _with_release(loaded: LoadedRecipe, table: Mapping[str, Any]) -> tuple[LoadedRecipe, Release]:
    release = Release(**table)
    recipe = structs.replace(loaded.recipe, releases=(*loaded.recipe.releases, release))
    return replace(loaded, recipe=recipe), release


def _table_like(model: Release, location: Location, version: str) -> dict[str, Any]:
    """The newest release's settings, with the new version wherever they spell the old."""

    def renumbered(text: Any) -> Any:
        return (
            text.replace(model.version, version)
            if isinstance(text, str) and text != location.commit
            else text
        )

    def selector(old: str) -> str:
        """`2.8` for release 2.8.2 becomes `2.9` for 2.9.0."""
        follows = f"{model.version}.".startswith(f"{old}.")
        return ".".join(version.split(".")[: old.count(".") + 1]) if follows else old

    return {
        "version": version,
        "selected_by": {name: selector(old) for name, old in model.selected_by.items()},
        "python": model.python,
        "platforms": model.platforms,
        "vars": {name: renumbered(value) for name, value in model.vars.items()},
    }


def _newest(location: Location, current: str, fetcher: Fetcher) -> str:
    """Among the sdists, or the tags that are named as the current release's is."""
    archive = re.fullmatch(
        r"(https://[^/]+/[^/]+/[^/]+)/(?:archive(?:/refs/tags)?/(.+?)\.(?:zip|tar\.gz)|releases/download/([^/]+)/.+)",
        location.url,
    )
    if location.pypi:
        sdists = fetcher.index.sdists(location.pypi.partition("==")[0])
        found = [str(version) for version, file in sdists if not file.yanked]
    elif current in (tag := (archive[2] or archive[3]) if archive else location.tag):
        before, _, after = map(re.escape, tag.partition(current))
        refs = git.remote_refs(archive[1] if archive else location.git, git_for(fetcher))
        found = [it[1] for ref in refs if (it := re.fullmatch(f"refs/tags/{before}(\\d.*){after}", ref))]
    else:
        raise UsageError(
            f"The releases of {origin_of(location)} cannot be listed.", "Name one with --release."
        )
    final = [it for it in found if (version := parse_version(it)) and not version.is_prerelease]
    if not final:
        raise MissingError(f"No release was found beside {origin_of(location)}.", "Name one with --release.")
    return max([*final, current], key=lambda it: parse_version(it) or Version("0"))


def _require_own_releases(loaded: LoadedRecipe) -> None:
    if loaded.path.is_relative_to(Path(felloe.__file__).resolve().parent):
        raise UsageError(
            f"{loaded.recipe.name} is installed with felloe, and the next upgrade would undo the change.",
            f"Copy {loaded.path.parent} into recipes/, and update that.",
        )
    if "releases" not in loaded.merged.files[0].table:
        owner = loaded.merged.origin("releases[0]")[0].path
        raise UsageError(f"{loaded.path} takes its releases from {owner}.", "Update that, or list them here.")


def _write(loaded: LoadedRecipe, table: Mapping[str, Any]) -> None:
    """The last release is the default, so an older one goes before those that are newer."""
    own, new = loaded.merged.files[0].table["releases"], Version(table["version"])
    newer = (number for number, it in enumerate(own) if (parse_version(it["version"]) or new) > new)
    place, text = next(newer, len(own)), read_text(loaded.path)
    document = tomlkit.parse(text)
    if isinstance(inline := document.item("releases"), Array):
        inline.insert(place, tomlkit.value(f"{{ {toml_value(table)[1:-1].strip()} }}"))
        if "\n" not in inline.as_string():
            document["releases"] = tomlkit.array(
                "[\n" + "".join(f"  {it.as_string()},\n" for it in inline) + "]"
            )
        text = document.as_string()
    else:
        # As text, since tomlkit would gather the list's tables and part comments from theirs.
        starts = [it.start() for it in re.finditer(r"(?m)^(#.*\n)*[ \t]*\[\[ *releases *\]\]", text)]
        others = re.compile(r"(?m)^(#.*\n)*[ \t]*\[(?!\[? *releases\b)\[?[\w.\"' -]+\]\]?[ \t]*(#.*)?$")
        following = others.search(text, starts[-1])
        at = starts[place] if place < len(starts) else following.start() if following else len(text)
        added = with_tables_appended("", "releases", [table]).strip()
        text = f"{text[:at].rstrip()}\n\n{added}\n\n{text[at:]}".rstrip() + "\n"
    write_users_file(loaded.path, text)
