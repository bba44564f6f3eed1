"""Which shared fragments can stand in for a source's external repositories."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field

from felloe.bazel.features import Feature, has
from felloe.bazel.mode import Mode
from felloe.bazel.repositories import STUBS
from felloe.bazel.survey import BazelSurvey, ExternalRepository, path_of_label
from felloe.recipe.lookup import bundled_folder
from felloe.versions import version_order

_RULES = "bazel-rules"


@dataclass(frozen=True)
class Substitute:
    """A module of a fragment. It serves a source that asks for no newer version, and for no other labels."""

    fragment: str
    module: str
    repo_name: str
    newest: str = ""
    labels: str = ".*"


_SUBSTITUTES = (
    Substitute("abseil-2022", "abseil-cpp", "com_google_absl", "20220623.1"),
    Substitute("abseil-2024", "abseil-cpp", "com_google_absl", "20240722.0"),
    Substitute(
        "skylib",
        "bazel_skylib",
        "bazel_skylib",
        labels=r"//lib:.*|//:bzl_library.bzl|//rules:(copy_file|write_file|common_settings).bzl",
    ),
    Substitute("pybind11", "pybind11", "pybind11", "2.13.6", "(//:pybind11)?"),
    Substitute("pybind11", "pybind11_bazel", "pybind11_bazel", "2.13.6", "//:build_defs.bzl"),
)


@dataclass(frozen=True)
class Substitution:
    """All that a source's targets need, so that Bazel downloads nothing."""

    includes: list[str] = field(default_factory=list)
    stubs: list[str] = field(default_factory=list)
    # By module: the name that the source has for it, where that is not the fragment's.
    repo_names: dict[str, str] = field(default_factory=dict)
    # By repository: files with macros that do nothing, in place of those that WORKSPACE loads.
    stand_ins: dict[str, dict[str, str]] = field(default_factory=dict)


def substitute_for(repository: ExternalRepository, survey: BazelSurvey) -> Substitute | None:
    asked = re.findall(r"(?<![\w.])v?(\d+(?:\.\d+)+|20\d{6}(?!\w))", repository.origin.rpartition("/")[2])
    for substitute in _SUBSTITUTES:
        is_new_enough = not substitute.newest or (
            asked and version_order(asked[0]) <= version_order(substitute.newest)
        )
        if repository.name in (substitute.module, substitute.repo_name) and is_new_enough:
            labels = survey.labels_in(repository.visible_as)
            return substitute if all(re.fullmatch(substitute.labels, label) for label in labels) else None
    return None


def substitution_for(survey: BazelSurvey) -> Substitution | None:
    """Return the fragments that serve all of a source's needs, or None.

    It is all or nothing, since what is still downloaded may need newer versions than the fragments have.
    """
    if survey.unreadable or survey.registers_toolchains or not has(survey.version, Feature.OWN_CXX_RULES):
        return None
    is_bzlmod, found = survey.mode is Mode.BZLMOD, Substitution()
    declared = {repository.visible_as: repository for repository in survey.repositories}
    needed = survey.repositories_used - {"bazel_tools"}
    # Every module in the graph must be had, used or not.
    needed |= {
        name
        for name, repository in declared.items()
        if is_bzlmod and repository.rule == "bazel_dep" and not repository.is_dev
    }
    for name in sorted(needed):
        repository = declared.get(name)
        if repository and (substitute := substitute_for(repository, survey)) and not repository.is_dev:
            found.includes.append(substitute.fragment)
            if not is_bzlmod and name != substitute.repo_name:
                found.repo_names[substitute.module] = name
        elif not (
            (repository and repository.is_python_headers)
            or _is_built_in(repository.name if repository else name, survey.labels_in(name))
        ):
            return None
    if has(survey.version, Feature.STUBS_SUFFICE):
        found.stubs.extend(["rules_cc", "rules_java", *needed & {"rules_python"}])
    else:
        found.includes.insert(0, _RULES)
    found.includes[:] = dict.fromkeys(found.includes)
    if not is_bzlmod:
        found.stand_ins.update(_stand_ins(survey.workspace_loads, needed))
    return found


def _is_built_in(name: str, labels: set[str]) -> bool:
    if (STUBS / name).is_dir():
        files = (STUBS / name / path_of_label(label) for label in labels)
        return name == "platforms" or all(
            file.is_file() or file.name.startswith("current_py_cc_") for file in files
        )
    fragment = tomllib.loads((bundled_folder() / "_shared" / f"{_RULES}.toml").read_text("utf-8"))
    return not labels and name in fragment["bazel"]["modules"]


def _stand_ins(loads: Mapping[str, list[str]], needed: set[str]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for label, symbols in loads.items():
        name, _, rest = label.lstrip("@").partition("//")
        files, path = found.setdefault(name, {}), path_of_label(f"//{rest}")
        if name not in needed:
            files[path_of_label(f"//{rest.partition(':')[0]}:BUILD")] = ""
        files[path] = "\n".join(f"def {symbol}(*_, **__): pass" for symbol in symbols)
    return found
