"""Which languages a build compiles beside C and C++."""

from pathlib import Path

from felloe.builders.language import Language
from felloe.python.fortran import Fortran
from felloe.recipe.cell import BuildTarget
from felloe.recipe.model import Recipe
from felloe.rust.language import Rust, refuse_own_rust_across

LANGUAGES: tuple[type[Language], ...] = (Rust, Fortran)


def languages_of(spec: Recipe, target: BuildTarget, tree: Path | None) -> tuple[Language, ...]:
    """Return those that the recipe or the patched tree asks for. Only their toolchains are installed."""
    if target.pure:
        return ()
    refuse_own_rust_across(spec, target)
    named = spec.compiler.languages
    return tuple(
        language.of(spec, target, tree)
        for language in LANGUAGES
        if (language.is_used(spec, tree) if named is None else language.NAME in named)
    )
