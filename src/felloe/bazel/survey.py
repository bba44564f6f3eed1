"""What a source tree says about its Bazel build."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from felloe.bazel.features import PREFERRED, Feature, has
from felloe.bazel.mode import MODULE_FILE, WORKSPACE_FILES, Mode, mode_of
from felloe.bazel.rc_files import build_options
from felloe.bazel.reach import external_labels, loads_in
from felloe.system.files import walk_files
from felloe.system.syntax import Script, text_in
from felloe.versions import version_matches

_REPOSITORY_KEYWORDS = {"url", "urls", "remote", "sha256", "build_file", "build_file_content"}


@dataclass(frozen=True)
class ExternalRepository:
    """A repository that the source declares."""

    name: str
    rule: str
    # An address, a folder or a module's version; empty where the source computes it.
    origin: str
    pin: str
    build_file: str = ""
    build_file_content: str = ""
    tag: str = ""
    repo_name: str = ""
    is_dev: bool = False

    @property
    def visible_as(self) -> str:
        return self.repo_name or self.name

    @property
    def is_python_headers(self) -> bool:
        return self.rule == "new_local_repository" and bool(re.search(r"include/python", self.origin))

    @property
    def is_unpinned(self) -> bool:
        return "://" in self.origin and not self.pin

    def summary(self) -> str:
        return " ".join(f"{self.rule} {self.origin}{' (no pin)' if self.is_unpinned else ''}".split())


@dataclass(frozen=True)
class BazelSurvey:
    """A source's Bazel build, as far as its files spell it out."""

    version: str
    version_reason: str
    mode: Mode
    repositories: tuple[ExternalRepository, ...]
    # The targets that setup.py names, if it calls Bazel itself; otherwise None.
    called_for: tuple[str, ...] | None
    # The targets that look like extension modules.
    modules: tuple[str, ...]
    unreadable: tuple[str, ...]
    # Those of other repositories that its targets lead to.
    labels: frozenset[str]
    # By their labels, the files of other repositories that WORKSPACE loads, with the names that it takes.
    workspace_loads: Mapping[str, list[str]]
    # Whether MODULE.bazel does so, which makes Bazel fetch them.
    registers_toolchains: bool

    @property
    def repositories_used(self) -> set[str]:
        return {label[1:].partition("//")[0] for label in self.labels}

    def labels_in(self, repository: str) -> set[str]:
        """Return the labels that are used of a repository, each without its name."""
        parts = (label[1:].partition("//") for label in self.labels)
        return {slashes + rest for name, slashes, rest in parts if name == repository}


def survey_bazel(tree: Path) -> BazelSurvey | None:
    if not any((tree / name).is_file() for name in (*WORKSPACE_FILES, MODULE_FILE)):
        return None
    names = sorted(name for name, _ in walk_files(tree, frozenset({".git"})))
    builds = {name: text_in(tree, name) for name in names if Path(name).name in ("BUILD", "BUILD.bazel")}
    version, reason, mode = _bazel_for(tree, builds)
    scripts = _with_loaded(
        tree, [MODULE_FILE, "WORKSPACE.bzlmod"] if mode is Mode.BZLMOD else [*WORKSPACE_FILES]
    )
    repositories: dict[str, ExternalRepository] = {}
    for repository in (found for script in scripts.values() for found in _repositories(script)):
        repositories.setdefault(repository.name, repository)
    words = list(Script(text_in(tree, "setup.py")).strings())
    calls_bazel = any(re.fullmatch(r"bazel(isk)?( build\b.*)?", word) for word in words)
    called_for = tuple(dict.fromkeys(word for word in words if re.fullmatch(r"//[\w./-]*:[\w./-]+", word)))
    modules = tuple(label for name, text in builds.items() for label in _modules(name, text))
    everything = [f"//{name.rpartition('/')[0]}:all" for name in builds]
    loads: dict[str, list[str]] = {}
    for label, symbols in (load for script in scripts.values() for load in loads_in(script)):
        if re.fullmatch(r"@(?!bazel_tools/)\w[\w.-]*//[\w/-]*:[\w/-]+\.bzl", label):
            loads[label] = [*dict.fromkeys([*loads.get(label, ()), *filter(str.isidentifier, symbols)])]
    root = scripts[MODULE_FILE].calls() if MODULE_FILE in scripts else ()
    return BazelSurvey(
        version,
        reason,
        mode,
        repositories=tuple(repositories.values()),
        called_for=called_for if calls_bazel else None,
        modules=modules,
        unreadable=tuple(name for name, script in scripts.items() if not script.is_readable),
        labels=frozenset(external_labels(tree, (calls_bazel and called_for) or modules or everything)),
        workspace_loads=loads,
        registers_toolchains=any(
            call.function == "register_toolchains" and not call.keywords.get("dev_dependency")
            for call in root
        ),
    )


def path_of_label(label: str) -> str:
    """Return the path of a file in the main repository, and nothing for any other label."""
    found = re.fullmatch(r"(?:@{0,2}//)?([\w./-]*):?([\w./-]*)", label)
    return "/".join(filter(None, found.groups())) if found else ""


def _with_loaded(tree: Path, roots: list[str]) -> dict[str, Script]:
    """Read these files, and those of the same tree that they load."""
    scripts: dict[str, Script] = {}
    pending = list(roots)
    while pending:
        name = pending.pop(0)
        if name not in scripts and (text := text_in(tree, name)):
            scripts[name] = Script(text)
            for call in scripts[name].calls():
                path = path_of_label(call.first)
                if path and call.function in ("load", "use_extension", "include"):
                    is_relative = call.first.startswith(":")
                    pending.append(str(PurePosixPath(name).parent / path) if is_relative else path)
    return scripts


def _repositories(script: Script) -> Iterator[ExternalRepository]:
    for call in script.calls():
        is_named_so = call.function == "bazel_dep" or call.function.endswith(("_repository", "_configure"))
        if re.fullmatch(r"[A-Za-z0-9][\w.-]*", call.text("name"), re.ASCII) and (
            is_named_so or _REPOSITORY_KEYWORDS & set(call.keywords)
        ):
            origins = (
                text for key in ("url", "urls", "remote", "path", "version") for text in call.texts(key)
            )
            pins = (
                call.text(key) or "computed"
                for key in ("sha256", "integrity", "commit")
                if call.keywords.get(key, "") != ""
            )
            yield ExternalRepository(
                call.text("name"),
                call.function,
                next(origins, ""),
                next(pins, ""),
                path_of_label(call.text("build_file")),
                call.text("build_file_content"),
                call.text("tag"),
                call.text("repo_name"),
                bool(call.keywords.get("dev_dependency")),
            )


def _modules(build_file: str, text: str) -> Iterator[str]:
    package = build_file.rpartition("/")[0]
    for call in Script(text).calls() if re.search("linkshared|bind_extension", text) else ():
        name = call.text("name")
        if not re.fullmatch(r"\w+(\.so)?", name) or call.keywords.get("testonly"):
            continue
        if call.function in ("pybind_extension", "nanobind_extension"):
            yield f"//{package}:{name.removesuffix('.so')}.so"
        elif call.keywords.get("linkshared") and name.endswith(".so") and not name.startswith("lib"):
            yield f"//{package}:{name}"


def _bazel_for(tree: Path, builds: dict[str, str]) -> tuple[str, str, Mode]:
    """Return the Bazel version for a source, the reason for it, and the mode."""
    version, reason = _bazel_version(tree, builds)
    mode = mode_of(tree, version, None, build_options(text_in(tree, ".bazelrc"), tree))
    if not has(version, Feature.HASHES_REGISTRIES if mode is Mode.BZLMOD else Feature.READS_WORKSPACE):
        return PREFERRED["7"], f"felloe cannot build this source's {mode} with Bazel {version}", mode
    return version, reason, mode


def _bazel_version(tree: Path, builds: dict[str, str]) -> tuple[str, str]:
    written = re.search(r"^\s*(\d+)(\.\d+\.\d+)?", text_in(tree, ".bazelversion"), re.MULTILINE)
    if written:
        whole = written[0].strip() if written[2] else PREFERRED.get(written[1], f"{written[1]}.0.0")
        return whole, "from .bazelversion"
    if mode_of(tree, PREFERRED["7"], None, ()) is Mode.BZLMOD:
        calls = Script(text_in(tree, MODULE_FILE)).calls()
        written_limits = (limit for call in calls for limit in call.texts("bazel_compatibility"))
        limits = [limit for limit in written_limits if re.fullmatch(r"[<>]=?\d+(\.\d+)*", limit)]
        for version in (PREFERRED[major] for major in "789" if limits):
            if version_matches(version, ",".join(limits)):
                return version, "from bazel_compatibility in MODULE.bazel"
        return PREFERRED["7"], "a guess: the source has a MODULE.bazel"
    if any("@bazel_tools//platforms" in text for text in builds.values()):
        return PREFERRED["5"], "a guess: Bazel 6 dropped the @bazel_tools//platforms that the source uses"
    return PREFERRED["6"], "a guess: the source names no version"
