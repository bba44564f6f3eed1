"""`update`: adds a release to a recipe, with the pin of its source."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomlkit
from msgspec import structs
from packaging.version import Version
from tomlkit.items import Array

import felloe
from felloe.authoring.pinning import fetch_sdist
from felloe.errors import MissingError, UsageError
from felloe.net import git
from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import LoadedRecipe, load_recipe
from felloe.recipe.matrix import every_cell
from felloe.recipe.model import Location, Release
from felloe.recipe.toml_text import split_at_version, toml_value, with_tables_appended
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
    notes: list[str] = field(default_factory=list)


def add_release(name: str, version: str, fetcher: Fetcher) -> Updated:
    """Add this release or, without one, upstream's newest."""
    loaded = load_recipe(name)
    releases = loaded.recipe.releases
    latest = max(releases, key=lambda release: parse_version(release.version) or Version("0"))
    old_source = _location_of(loaded, latest)
    if version and not parse_version(version):
        raise UsageError(f"'{version}' is not a version.", "Write it as --release 1.2.3")
    wanted = version.removeprefix("v") or _newest(old_source, latest.version, fetcher)
    for known in releases:
        if parse_version(known.version) == Version(wanted):
            return Updated(loaded.path, known.version, added=False)
    _require_own_releases(loaded)

    release = _successor(loaded, latest, wanted)
    source = _location_of(loaded, release)
    pin = _pin_of(source, fetcher)
    old_pin = old_source.commit or old_source.sha256
    variables = {key: pin if old_pin and value == old_pin else value for key, value in release.vars.items()}
    sha256 = "" if source.git or pin in variables.values() else pin
    release = structs.replace(release, vars=variables, sha256=sha256)

    pinned = _location_of(loaded, release)
    if origin_of(pinned) == origin_of(old_source) or (pinned.commit or pinned.sha256) != pin:
        raise UsageError(
            f"{loaded.path}: its source does not follow from the release, so a new one cannot be pinned.",
            "In schema 2 or later, write {{ release }} in the source, and move its sha256 to the release. "
            'For git, give the release vars.commit, and the source commit = "{{ commit }}".',
        )
    table = _table_of(loaded, latest, release)
    # The file's own schema may have no place for the hash.
    if "sha256" in table and loaded.merged.files[0].schema == 1:
        raise UsageError(
            f"{loaded.path}: a release of schema 1 cannot hold its source's hash.",
            f"Run `felloe update {name} --schema` first.",
        )
    _write(loaded, table)
    return Updated(loaded.path, wanted, True, origin_of(pinned), pin, _notes(latest, release))


def _location_of(loaded: LoadedRecipe, release: Release) -> Location:
    """Return where a release's source comes from. The recipe need not have the release yet."""
    releases = loaded.recipe.releases
    if release not in releases:
        loaded = replace(loaded, recipe=structs.replace(loaded.recipe, releases=(*releases, release)))
    alone = replace(loaded, recipe=structs.replace(loaded.recipe, releases=(release,)))
    return make_plan(loaded, every_cell(alone)[0]).spec.source[0]


def _successor(loaded: LoadedRecipe, latest: Release, version: str) -> Release:
    """Return a release with the latest one's settings, as yet without a pin of its own.

    A variable takes the new version only if the source's address is made from it. Any other may spell
    the old version by chance.
    """

    def selector(old: str) -> str:
        """`2.8` for release 2.8.2 becomes `2.9` for 2.9.0."""
        follows = f"{latest.version}.".startswith(f"{old}.")
        return ".".join(version.split(".")[: old.count(".") + 1]) if follows else old

    def addresses(release: Release) -> Location:
        return structs.replace(_location_of(loaded, release), sha256="")

    selectors = {name: selector(old) for name, old in latest.selected_by.items()}
    release = structs.replace(latest, version=version, sha256="", selected_by=selectors)
    old_source = _location_of(loaded, latest)
    for name, value in latest.vars.items():
        if isinstance(value, str) and value not in (old_source.commit, old_source.sha256):
            renumbered = version.join(split_at_version(value, latest.version))
            changed = structs.replace(release, vars={**release.vars, name: renumbered})
            if renumbered != value and addresses(changed) != addresses(release):
                release = changed
    return release


def _pin_of(source: Location, fetcher: Fetcher) -> str:
    """Download a source, and return its sha256 or commit."""
    project, _, version = source.pypi.partition("==")
    listed = [file for _, file in fetcher.index.sdists(project, Version(version))] if source.pypi else []
    if listed:
        archive = fetch_sdist(min(listed, key=lambda file: file.yanked), fetcher)
        pin = archive.name
    else:
        # A git source without a tag has only its commit to go by.
        unpinned = structs.replace(source, sha256="", commit="" if source.tag else source.commit)
        archive, pin = obtain(unpinned, "", fetcher)
    with fetcher.cache.scratch("update") as scratch:  # A server's error page must not be pinned.
        unpack(archive, scratch / "tree", origin_of(source))
    return pin


def _table_of(loaded: LoadedRecipe, latest: Release, release: Release) -> dict[str, Any]:
    """Return a new release as it is to be written, with the conditions that the latest has on list items."""
    written = loaded.merged.table["releases"][loaded.recipe.releases.index(latest)]
    changed = {name: value for name, value in release.vars.items() if value != latest.vars[name]}
    table = {
        **written,
        "version": release.version,
        "selected_by": release.selected_by,
        "vars": {**written.get("vars", {}), **changed},
        "sha256": release.sha256,
    }
    return {key: value for key, value in table.items() if value}


def _notes(latest: Release, release: Release) -> list[str]:
    """Name the variables that still spell the old version, for the author to judge."""
    return [
        f"vars.{name} is still '{value}', as the source does not use it. Change it if it means the release."
        for name, value in release.vars.items()
        if isinstance(value, str)
        and not re.fullmatch("[0-9a-f]{40,64}", value)
        and len(split_at_version(value, latest.version)) > 1
    ]


def _newest(location: Location, current: str, fetcher: Fetcher) -> str:
    """Return the newest final version among the sdists, or the tags that are named like the current one."""
    archive = re.fullmatch(
        r"(https://[^/]+/[^/]+/[^/]+)/(?:archive(?:/refs/tags)?/(.+?)\.(?:zip|tar\.gz)|releases/download/([^/]+)/.+)",
        location.url,
    )
    tag = (archive[2] or archive[3]) if archive else location.tag
    around_version = split_at_version(tag, current)
    if location.pypi:
        sdists = fetcher.index.sdists(location.pypi.partition("==")[0])
        found = [str(version) for version, file in sdists if not file.yanked]
    elif len(around_version) > 1:
        first, *rest = map(re.escape, around_version)
        pattern = re.compile(rf"refs/tags/{first}(?P<version>\d.*)" + "(?P=version)".join(rest))
        refs = git.remote_refs(archive[1] if archive else location.git, git_for(fetcher))
        found = [match["version"] for match in map(pattern.fullmatch, refs) if match]
    else:
        raise UsageError(
            f"The releases of {origin_of(location)} cannot be listed.", "Name one with --release."
        )
    final = [text for text in found if (version := parse_version(text)) and not version.is_prerelease]
    if not final:
        raise MissingError(f"No release was found beside {origin_of(location)}.", "Name one with --release.")
    return max([*final, current], key=lambda text: parse_version(text) or Version("0"))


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
    """Insert a release into the recipe's file, before any newer one, since the last is the default."""
    own, new = loaded.merged.files[0].table["releases"], Version(table["version"])
    newer = (number for number, release in enumerate(own) if (parse_version(release["version"]) or new) > new)
    place, text = next(newer, len(own)), read_text(loaded.path)
    document = tomlkit.parse(text)
    inline = document.item("releases")
    if isinstance(inline, Array):
        inline.insert(place, tomlkit.value(f"{{ {toml_value(table)[1:-1].strip()} }}"))
        if "\n" not in inline.as_string():
            document["releases"] = tomlkit.array(
                "[\n" + "".join(f"  {item.as_string()},\n" for item in inline) + "]"
            )
        text = document.as_string()
    else:
        # As text, since tomlkit would gather the list's tables and part comments from theirs.
        starts = [header.start() for header in re.finditer(r"(?m)^(#.*\n)*[ \t]*\[\[ *releases *\]\]", text)]
        others = re.compile(r"(?m)^(#.*\n)*[ \t]*\[(?!\[? *releases\b)\[?[\w.\"' -]+\]\]?[ \t]*(#.*)?$")
        following = others.search(text, starts[-1])
        at = starts[place] if place < len(starts) else following.start() if following else len(text)
        added = with_tables_appended("", "releases", [table]).strip()
        text = f"{text[:at].rstrip()}\n\n{added}\n\n{text[at:]}".rstrip() + "\n"
    write_users_file(loaded.path, text)
