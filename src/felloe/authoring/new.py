"""`new`: pins a source, and writes the draft of its recipe."""

import os
import re
from pathlib import Path

from felloe.authoring import pinning
from felloe.authoring.new_remedies import write_remedies
from felloe.drafting.draft import NewRecipe, draft_recipe
from felloe.errors import UsageError
from felloe.recipe.lookup import available_recipes, find_recipe
from felloe.tools.fetcher import Fetcher


def start_recipe(
    name: str,
    fetcher: Fetcher,
    *,
    release: str = "",
    git: str = "",
    tag: str = "",
    url: str = "",
    debian: str = "",
) -> tuple[NewRecipe, Path]:
    """Draft a recipe in ./recipes, from the one source that is given or else from an sdist."""
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,100}", name, re.ASCII):
        raise UsageError(
            f"'{name}' cannot be a recipe's name.",
            "Use letters, digits and hyphens. A version goes in --release.",
        )
    folder, namesake = Path("recipes", name), available_recipes().get(name)
    if os.path.lexists(folder):
        raise UsageError(f"{folder} exists already.", "Choose another name, or move it away.")
    if git:
        location, release = pinning.pin_git(git, tag, release, fetcher)
    elif url:
        location, release = pinning.pin_url(url, release, fetcher)
    elif debian:
        location, release = pinning.pin_debian(debian, release, fetcher)
    else:
        location, release = pinning.pin_sdist(name, release, fetcher)
    draft = draft_recipe(name, release, location, fetcher, for_author=True)
    path = draft.write(folder)
    if location.pypi:
        draft.notes.extend(write_remedies(path, location, fetcher))
    if namesake:
        found = find_recipe(name)
        draft.notes.append(f"{namesake} has the same name. In this folder, the name finds {found}")
    return draft, path
