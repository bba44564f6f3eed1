"""Words a remedy for the person whose build failed: as lines of a recipe, or as commands to run by hand."""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import assert_never

from packaging.requirements import Requirement

from felloe.diagnose.remedies import (
    AddBazelFlags,
    AddBuildRequirement,
    AddCompilerFlags,
    AddConfigSetting,
    AddLibrary,
    AddProgram,
    RegenerateCython,
    Remedy,
    SetRecipeKey,
    SetVariable,
)
from felloe.diagnose.suppliers import stem_of, supplier_of
from felloe.recipe.toml_text import toml_value


@dataclass(frozen=True)
class UnknownPackage:
    """A header, library or program of no known conda-forge package. It can be worded, but not applied."""

    name: str
    # What to search a distribution's packages for.
    file: str
    is_program: bool


@dataclass(frozen=True)
class BuildContext:
    """Who ran a build and with what, which decides the terms of its advice."""

    by_felloe: bool = False
    # Whether felloe supplied the compiler, which then sees none of the machine's libraries.
    own_compiler: bool = False
    bazel: bool = False
    # The rest are for builds by hand. `package` is what the installer was asked for.
    uv: bool = False
    package_manager: str = "apt"
    package: str = "PACKAGE"

    @property
    def has_posix_shell(self) -> bool:
        return self.package_manager != "vcpkg"


def describe(remedy: Remedy | UnknownPackage, context: BuildContext) -> str:
    """Return what to type or write to follow a remedy."""
    match remedy:
        case AddLibrary() if context.own_compiler:
            line = _in_recipe("libraries", {"conda": remedy.conda})
            return (
                f"{line}\nBazel has to be told its folder, {{{{ paths.libraries }}}}."
                if context.bazel
                else line
            )
        case AddProgram() if context.by_felloe:
            return _in_recipe("tools", {"conda": remedy.conda})
        case AddLibrary() | AddProgram():
            return _system_package(remedy.name, remedy.name, context)
        case UnknownPackage(is_program=True) if context.own_compiler:
            install = _system_package(remedy.name, remedy.file, context)
            return f"Install it. {install}\n{_in_recipe('tools', {'programs': [remedy.name]})}"
        case UnknownPackage() if context.own_compiler:
            return from_this_machine(remedy.name, context)
        case UnknownPackage():
            return _system_package(remedy.name, remedy.file, context)
        case AddBuildRequirement():
            return _build_requirement(remedy.requirement, context)
        case RegenerateCython():
            return _in_recipe("build", {"requires": [remedy.requirement], "cythonize": True})
        case AddConfigSetting():
            return _in_recipe("build.config_settings", {remedy.key: [remedy.value]})
        case AddCompilerFlags():
            for_bazel = remedy.for_bazel() if context.bazel else None
            return describe(for_bazel, context) if for_bazel else _variables(remedy.variables({}), context)
        case SetVariable():
            return _variables({remedy.name: remedy.value}, context)
        case AddBazelFlags() if context.by_felloe and context.bazel:
            flags = shlex.join(f"--bazel-flag={flag}" for flag in remedy.flags)
            return f"Build again with: {flags}\nOr for good:\n{_in_recipe('bazel', {'flags': remedy.flags})}"
        case AddBazelFlags():
            return f"Add to .bazelrc: build {' '.join(remedy.flags)}"
        case SetRecipeKey():
            recipe = "the recipe" if context.by_felloe else "a felloe recipe"
            return f"In {recipe}, under [{remedy.table}], set: {remedy.key} = {toml_value(remedy.value)}"
        case _:
            assert_never(remedy)


def alternatives(remedies: Iterable[Remedy | UnknownPackage], context: BuildContext) -> str:
    return "\nOr:\n".join(describe(remedy, context) for remedy in remedies)


def from_this_machine(library: str, context: BuildContext) -> str:
    """Return how to build with the machine's own copy of a library that felloe cannot supply."""
    stem = stem_of(library.partition("/")[0]) or library
    lines = [
        f"If conda-forge has it under another name (conda search '*{stem}*'), add that to libraries.conda.",
        "Or build on a machine of that platform, with its own copy, and so for its glibc or macOS.",
        _system_package(library, library, context),
        _in_recipe("compiler", {"native": "system"}),
        _in_recipe("libraries", {"system": ["*"]}),
    ]
    return "\n".join(lines)


def in_brief(remedy: Remedy) -> str:
    """Return what a build has more of with a remedy, in words that can follow "with"."""
    match remedy:
        case AddLibrary() | AddProgram():
            return ", ".join(dict.fromkeys(spec.split()[0] for spec in remedy.conda))
        case AddBuildRequirement():
            return remedy.requirement
        case RegenerateCython():
            return f"Cython's output generated again by {remedy.requirement}"
        case AddConfigSetting():
            return f"{remedy.key}={remedy.value}"
        case AddCompilerFlags() | AddBazelFlags():
            return " ".join(remedy.flags)
        case SetVariable():
            return f"{remedy.name}={remedy.value}"
        case SetRecipeKey():
            return f"{remedy.table}.{remedy.key}"
        case _:
            assert_never(remedy)


def _in_recipe(table: str, keys: Mapping[str, object]) -> str:
    return "\n".join(
        f"In the recipe, under [{table}], add: {key} = {toml_value(value)}" for key, value in keys.items()
    )


def _variables(variables: Mapping[str, str], context: BuildContext) -> str:
    if context.by_felloe:  # It passes on none of the user's variables.
        return _in_recipe("build.env", variables)
    return f"Build again after: {setting(variables, context)}"


def setting(variables: Mapping[str, str], context: BuildContext) -> str:
    """Return the command that sets variables: in a POSIX shell, or in cmd."""
    if not context.has_posix_shell:
        return " && ".join(f'set "{name}={value}"' for name, value in variables.items())
    return f"export {' '.join(f'{name}={shlex.quote(value)}' for name, value in variables.items())}"


def _build_requirement(line: str, context: BuildContext) -> str:
    bounds = Requirement(line).specifier
    if context.by_felloe:
        caveat = "\nTake out any bound there that contradicts it." if bounds else ""
        return _in_recipe("build", {"requires": [line]}) + caveat
    pip = "uv pip" if context.uv else "python -m pip"
    if not any(bound.operator.startswith("<") for bound in bounds):
        quoted = shlex.quote(line) if context.has_posix_shell else f'"{line}"'
        return f"{pip} install {'' if bounds else '--upgrade '}{quoted}"
    # An isolated build installs the newest release for itself, so only a constraint holds it back.
    install = f"{pip} install --build-constraint build.txt {context.package} (pip 25.3 or later)"
    if context.uv:
        install = f"{pip} install --build-constraints build.txt {context.package}"
    if not context.has_posix_shell:  # cmd's echo would write the quotes too.
        return f"Write the line {line} into build.txt, then: {install}"
    return f"echo {shlex.quote(line)} > build.txt, then: {install}"


def _system_package(name: str, file: str, context: BuildContext) -> str:
    supplier = supplier_of(name)
    if context.package_manager == "vcpkg":
        packages = supplier and (supplier.conda_tools or supplier.conda)
        if supplier and packages and supplier.brew:  # What Homebrew lacks is for Linux alone.
            return f"In a conda environment: conda install -c conda-forge {packages}"
        return f"Install {name}, such as from conda-forge or vcpkg, where the build can find it."
    if context.package_manager == "apk":
        if re.search(r"\.so\.\d", name):  # apk knows each package by the libraries in it.
            return f"apk add so:{name}"
        if supplier and supplier.apk:
            return f"apk add {supplier.apk}"
        if file.startswith("bin/"):
            return f"apk add cmd:{name}"
        return f"Find its -dev package with: apk search {stem_of(name.partition('/')[0]) or name}"
    if context.package_manager == "brew":
        if supplier and supplier.brew:
            return f"brew install {supplier.brew}"
        return f"Find its package with: brew search {stem_of(name.partition('/')[0]) or name}"
    if supplier:
        fedora = f"\nFedora and RHEL: sudo dnf install {supplier.dnf}" if supplier.dnf else ""
        return f"Debian and Ubuntu: sudo apt install {supplier.apt}{fedora}"
    return f"Find its package with: apt-file search {file}, or dnf provides '*/{file}'"
