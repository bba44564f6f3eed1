"""Fills a rule's message, remedies and fix with what the log shows.

They are written in Jinja. Each gets the words that the rule's phrases name, the `LogEvidence` as `log`,
and the functions of this module that make remedies.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple, TypeGuard

from jinja2 import Environment, Template
from packaging.requirements import InvalidRequirement, Requirement

from felloe.diagnose.evidence import LogEvidence
from felloe.diagnose.remedies import (
    AddBazelFlags,
    AddBuildRequirement,
    AddCompilerFlags,
    AddLibrary,
    AddProgram,
    Language,
    Remedy,
    SetRecipeKey,
    SetVariable,
)
from felloe.diagnose.rules import Rule
from felloe.diagnose.suppliers import project_of, supplier_of
from felloe.diagnose.wording import UnknownPackage, alternatives, describe


class Advice(NamedTuple):
    """What a rule says of one log. `fix` words the remedies, and adds the rule's own text."""

    message: str
    fix: str
    remedies: tuple[Remedy, ...]
    library: str


def advise(rule: Rule, names: Mapping[str, str], log: LogEvidence) -> Advice:
    values = {**names, "log": log, "describe": lambda remedy: describe(remedy, log.context)}
    offered: list[Remedy | UnknownPackage] = [
        remedy for source in rule.remedies if (remedy := _expression(source)(**values))
    ]
    parts = [
        alternatives(offered, log.context),
        _render(rule.in_recipe if log.by_felloe else rule.by_hand, values),
        _render(rule.fix, values),
    ]
    return Advice(
        _render(rule.message, values),
        "\n".join(filter(None, parts)),
        tuple(remedy for remedy in offered if not isinstance(remedy, UnknownPackage)),
        next((remedy.name for remedy in offered if _is_library(remedy)), ""),
    )


def _is_library(remedy: Remedy | UnknownPackage) -> TypeGuard[AddLibrary | UnknownPackage]:
    return not remedy.is_program if isinstance(remedy, UnknownPackage) else isinstance(remedy, AddLibrary)


def package(name: str, file: str = "") -> Remedy | UnknownPackage:
    """Get a header, library or program. `file` is what to search for if its package is not known."""
    supplier = supplier_of(name)
    if supplier and supplier.conda:
        return AddLibrary(name, tuple(supplier.conda.split()))
    if supplier and supplier.conda_tools:
        return AddProgram(name, tuple(supplier.conda_tools.split()))
    # pg_config and its kin come with the library that they describe.
    return UnknownPackage(name, file or name, is_program=file.startswith("bin/") and "config" not in name)


def requirement(line: str) -> Remedy | None:
    """Build with a requirement. There is no remedy where a garbled log has made nonsense of it."""
    try:
        return AddBuildRequirement(str(Requirement(line)))
    except InvalidRequirement:
        return None


def flags(*words: str, language: Language = "c and c++") -> Remedy:
    return AddCompilerFlags(words, language)


FUNCTIONS: dict[str, Callable[..., object]] = {
    "package": package,
    "requirement": requirement,
    "project_of": project_of,
    "flags": flags,
    "variable": SetVariable,
    "bazel_flags": lambda *words: AddBazelFlags(words),
    "key": SetRecipeKey,
}


@cache
def environment() -> Environment:
    jinja = Environment()
    jinja.globals = dict(FUNCTIONS)  # Without Jinja's own, since `range` is a word that phrases name.
    jinja.filters["basename"] = lambda path: path and path.rpartition("/")[2]
    return jinja


@cache
def _expression(source: str) -> Callable[..., Remedy | UnknownPackage | None]:
    return environment().compile_expression(source)


@cache
def _template(source: str) -> Template:
    return environment().from_string(source)


def _render(source: str, values: Mapping[str, object]) -> str:
    return _template(source).render(values).strip() if "{" in source else source
