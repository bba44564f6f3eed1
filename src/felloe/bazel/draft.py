"""The [bazel] table of a new recipe."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path, PurePosixPath

from felloe.bazel.features import Feature, has
from felloe.bazel.mode import Mode
from felloe.bazel.substitutes import Substitution, substitute_for, substitution_for
from felloe.bazel.survey import BazelSurvey, ExternalRepository, survey_bazel
from felloe.builders.base import Draft
from felloe.recipe.toml_text import comment, setting, toml_key
from felloe.system.redact import redact
from felloe.versions import version_order

_BAZELRC = """\
# Flags for Bazel, such as: build --cxxopt=-std=c++17
{% if platform.os == "macos" %}
# Python's symbols come from the interpreter that loads the module.
build --linkopt=-Wl,-undefined,dynamic_lookup
{% endif %}
"""
_ONLY_FRAGMENTS = """\
# The fragments have all that the wheel needs.
common --ignore_dev_dependency --noenable_workspace
"""


def draft_bazel(tree: Path, packages: list[str]) -> Draft | None:
    """Draft the Bazel part of a recipe; None for a source that does not use Bazel."""
    bazel = survey_bazel(tree)
    if not bazel:
        return None
    notes: list[str] = []
    substitution, bazelrc = substitution_for(bazel), _BAZELRC
    if substitution and bazel.mode is Mode.BZLMOD:
        bazelrc += _ONLY_FRAGMENTS
    return Draft(
        includes=substitution.includes if substitution else (),
        lines=[*_bazel_lines(bazel, substitution, notes), *_repository_lines(bazel, substitution, notes)],
        files={"bazelrc.j2": bazelrc},
        copies=_copies(bazel, packages, notes),
        notes=notes,
        rows=[
            ("bazel", f"{bazel.version} ({bazel.version_reason})"),
            *((f"@{repository.name}", repository.summary()) for repository in bazel.repositories),
        ],
        version=bazel.version,
        repositories=[asdict(repository) for repository in bazel.repositories],
    )


def _bazel_lines(bazel: BazelSurvey, substitution: Substitution | None, notes: list[str]) -> Iterator[str]:
    major = version_order(bazel.version)[0]
    yield f'\n[bazel]\nversion = "{bazel.version}"  {comment(bazel.version_reason)}'
    yield f'accepts = ">={bazel.version},<{major + 1}"'
    if has(bazel.version, Feature.BZLMOD_BY_DEFAULT):
        yield setting("mode", bazel.mode)
    yield 'bazelrc = "bazelrc.j2"'
    if bazel.called_for is not None:
        yield "# setup.py calls `bazel` itself. These are the targets whose downloads it needs."
        yield setting("fetch", [*(bazel.called_for or bazel.modules or ["//..."])])
    else:
        yield setting("targets", [*(bazel.modules or ["//..."])])
    if not (bazel.called_for or bazel.modules):
        notes.append(
            "No target looks like an extension module. Replace //... with those that the wheel needs."
        )
    names = {repository.name for repository in bazel.repositories}
    stubs = [stub for stub in ("rules_cc", "rules_java") if stub not in names]
    if substitution:
        stubs = substitution.stubs
    if stubs and has(bazel.version, Feature.STUBS_SUFFICE):
        yield setting("stubs", stubs)
    if substitution:
        yield "downloads = false  # None was seen to be needed."
        yield from (
            setting(f"modules.{module}.repo_name", name) for module, name in substitution.repo_names.items()
        )
    notes += [f"{name} could not be read, so its repositories are not listed." for name in bazel.unreadable]


def _repository_lines(
    bazel: BazelSurvey, substitution: Substitution | None, notes: list[str]
) -> Iterator[str]:
    stand_ins = substitution.stand_ins if substitution else {}
    if stand_ins:
        yield "\n# WORKSPACE calls these macros, and the wheel was not seen to need what they declare."
    for name, files in stand_ins.items():
        yield f"[bazel.repositories.{toml_key(name)}.files]"
        yield from (setting(toml_key(path), text) for path, text in files.items())
    others = [
        repository for repository in bazel.repositories if not (substitution or repository.is_python_headers)
    ]
    if others:
        yield "\n# Bazel fetches the source's external repositories, and felloe.lock pins them."
        yield "# To replace or patch one, uncomment its lines and change them."
    for repository in others:
        yield "\n" + "\n".join(comment(redact(line)) for line in _replacement(repository, bazel))
    if unpinned := [repository.name for repository in others if repository.is_unpinned]:
        notes.append(f"No pin in the source for {', '.join(unpinned)}. felloe.lock will pin what arrives.")
    for repository in bazel.repositories:
        if repository.is_python_headers:
            yield "\n" + comment(f"The headers of the Python built for, in place of {repository.origin}.")
            yield f'[bazel.repositories.{toml_key(repository.name)}]\npath = "{{{{ python.include }}}}"'
            if repository.build_file:
                yield setting("build_file", repository.build_file)
            else:
                yield setting("files.BUILD", repository.build_file_content)


def _replacement(repository: ExternalRepository, bazel: BazelSurvey) -> Iterator[str]:
    """A table that gives what the source asks for, as far as that is known."""
    is_module, origin, pin = repository.rule == "bazel_dep", repository.origin, repository.pin
    substitute = substitute_for(repository, bazel)
    offer = f'; or include = ["{substitute.fragment}"]' if substitute else ""
    section = "modules" if is_module else "repositories"
    yield f"[bazel.{section}.{toml_key(repository.name)}]  # {repository.summary()}{offer}"
    if "://" not in origin:
        yield 'patches = [{ file = "NAME.patch" }]'
    elif "git" in repository.rule:
        commit = pin if re.fullmatch("[0-9a-f]{40}", pin) else ""
        reference = setting("commit", commit) if commit else setting("tag", repository.tag or "TAG")
        yield f"source = [{{ {setting('git', origin)}, {reference} }}]"
    else:
        sha256 = f", {setting('sha256', pin)}" if re.fullmatch("[0-9a-f]{64}", pin) else ""
        yield f"source = [{{ {setting('url', origin)}{sha256} }}]"
    if repository.build_file:
        yield setting("build_file", repository.build_file)


def _copies(bazel: BazelSurvey, packages: list[str], notes: list[str]) -> dict[str, str]:
    """Return each module that Bazel makes, with its place in the package."""
    if bazel.called_for is not None:
        return {}
    copies = {}
    for label in bazel.modules:
        path = PurePosixPath(label[2:].replace(":", "/").lstrip("/"))
        if any(path.is_relative_to(package) for package in packages):
            copies[f"bazel-bin/{path}"] = str(path)
        elif len(packages) == 1:
            copies[f"bazel-bin/{path}"] = f"{packages[0]}/{path.name}"
        else:
            notes.append(f"Where {label} belongs in the wheel is not known: see build.commands.")
    return copies
