"""Chooses a recipe's builder. Nothing else imports one."""

from felloe.bazel.builder import BazelBuilder
from felloe.bazel.logs import Compiles, count_compiles
from felloe.bazel.repositories import STUBS
from felloe.bazel.request import ROUTES
from felloe.builders.base import Builder
from felloe.python.builder import BackendBuilder
from felloe.recipe.model import Recipe

# A recipe that compiles Bazel has no [bazel] table, and yet uses the stubs and leaves profiles to count.
__all__ = ["ROUTES", "STUBS", "Compiles", "builder_for", "count_compiles", "uses_bazel", "uses_every_core"]


def builder_for(recipe: Recipe) -> type[Builder]:
    return BazelBuilder if recipe.bazel else BackendBuilder


def uses_bazel(recipe: Recipe) -> bool:
    return recipe.bazel is not None


def uses_every_core(recipe: Recipe) -> bool:
    """Bazel does, and so does a program's own build. Most Python builds compile one file at a time."""
    return bool(recipe.bazel) or recipe.product == "program"
